//! A comparison, for people.

use laggard_studies::compare::{Comparison, Figure, Kind, PRIOR_SD, Values, Verdict};
use laggard_units::{duration, percent};
use laggard_words::{Grid, plural, wrap};

const FIGURES: Grid = Grid { names: 37, figures: &[15, 15, 8] };
/// The most rows under a heading, without `--all`.
const ROWS: usize = 12;
/// A number of executions is mentioned if it changed by this share.
const OTHER_COUNT: f64 = 0.05;

/// The text of `laggard compare`. With `all`, it lists figures that did not change too.
pub fn render(comparison: &Comparison, all: bool) -> String {
    let Comparison {
        regressed,
        failure,
        before,
        after,
        tested,
        assumed_sd,
        warnings,
        losses,
        figures,
    } = comparison;
    let mut out = wrap("Before  ", &side(before)) + &wrap("After   ", &side(after));
    let is_listed = |it: &&Figure| all || it.verdict != Verdict::Same || it.kind == Kind::Time;
    let grid = FIGURES.holding(figures.iter().filter(is_listed).map(name));
    if !losses.is_empty() {
        out += &format!("\n{}", grid.heading("What mending would save", &["before", "after"]));
    }
    for loss in losses {
        let times = [loss.before_ns, loss.after_ns]
            .map(|ns| if ns > 0 { duration(ns) } else { "-".into() });
        out += &grid.row(crate::report::losses::name(loss.kind), &times);
    }
    for group in figures.chunk_by(|a, b| a.verdict == b.verdict) {
        let heading = match group[0].verdict {
            Verdict::Worse => "Worse",
            Verdict::Better => "Better",
            Verdict::New => "Only after",
            Verdict::Gone => "Only before",
            Verdict::Same => "Not told from noise",
            Verdict::Slight => "Too slight to test",
        };
        let listed: Vec<&Figure> = group.iter().filter(is_listed).collect();
        if !listed.is_empty() {
            out += &format!("\n{}", grid.heading(heading, &["before", "after", "change"]));
        }
        for kind in listed.chunk_by(|a, b| a.kind == b.kind) {
            let shown = if all { kind.len() } else { kind.len().min(ROWS) };
            out.extend(kind[..shown].iter().map(|figure| row(grid, figure)));
            if shown < kind.len() {
                out += &format!("  and {} more, which --all lists\n", kind.len() - shown);
            }
        }
    }
    let count = |verdict| figures.iter().filter(|figure| figure.verdict == verdict).count();
    let (worse, better) = (count(Verdict::Worse), count(Verdict::Better));
    let tested = plural(*tested as u64, "figure");
    let mut verdict = match worse + better {
        0 => format!("Of {tested}, none changed by more than runs vary."),
        _ => format!("Of {tested}, {worse} got worse and {better} better."),
    };
    if let Some(failure) = failure {
        verdict =
            format!("Failed: {failure}. It may have skipped work, so nothing is called better.");
    }
    if worse > 0 && !regressed {
        verdict += " --gate passes those.";
    }
    if *assumed_sd > PRIOR_SD {
        verdict += &format!(
            " Threads competed for CPUs, so runs are assumed to vary by {}. Repeated runs of both sides measure that, and reveal smaller changes.",
            percent(*assumed_sd)
        );
    } else if before.len() + after.len() == 2 {
        verdict += " Two runs do not show how much runs vary, so 4% is assumed. Repeated runs measure it, and reveal smaller changes.";
    }
    out += "\n";
    out += &wrap("", &verdict);
    out.extend(warnings.iter().map(|warning| wrap("Warning: ", warning)));
    out
}

fn side(runs: &[String]) -> String {
    match runs {
        [first, .., last] => format!("{} runs, from {first} to {last}", runs.len()),
        _ => runs.concat(),
    }
}

fn name(Figure { kind, name, .. }: &Figure) -> String {
    match kind {
        Kind::Time | Kind::Region => name.clone(),
        Kind::Origin => format!("waiting for {name}"),
        Kind::Remote => format!("remote share of {name}"),
        Kind::Latency => format!("latency of {name}"),
    }
}

fn row(grid: Grid, figure: &Figure) -> String {
    let kind = &figure.kind;
    let change = match figure.change {
        _ if figure.before.is_none() || figure.after.is_none() => String::new(),
        _ if *kind == Kind::Remote => format!("{:+.0} pt", figure.difference() * 100.0),
        Some(change) if change < 9.0 => format!("{:+.0}%", change * 100.0),
        Some(change) if change < 999.0 => format!("{:.0} x", change + 1.0),
        _ => String::new(),
    };
    let [before, after] = [&figure.before, &figure.after].map(|values| value(*kind, values));
    let notes = notes(figure).join("; ");
    grid.row(&name(figure), &[before, after, change])
        + &if notes.is_empty() { notes } else { wrap("      ", &notes) }
}

fn value(kind: Kind, values: &Option<Values>) -> String {
    let Some(Values { mean, sd, .. }) = values else { return "-".into() };
    let (text, spread) = match kind {
        Kind::Remote => (percent(*mean), sd.map(|sd| format!("{:.0}", sd * 100.0))),
        _ => (
            if kind == Kind::Latency { format!("{mean:.0} cy") } else { duration(*mean as u64) },
            sd.filter(|_| *mean > 0.0).map(|sd| format!("{:.0}%", sd / mean * 100.0)),
        ),
    };
    spread.into_iter().fold(text, |text, spread| format!("{text} +-{spread}"))
}

fn notes(figure: &Figure) -> Vec<String> {
    let mut notes = Vec::new();
    let has_changed = matches!(figure.verdict, Verdict::Worse | Verdict::Better);
    if let Some(late) = figure.late.filter(|_| has_changed) {
        let rank = if late.has_ranks { format!("rank {}, ", late.rank) } else { String::new() };
        notes.push(format!("most for {rank}thread {}", late.thread));
    }
    notes.extend(figure.call.iter().map(|call| format!("before {call}")));
    notes.extend(figure.region.iter().map(|region| format!("in region \"{region}\"")));
    if has_changed && figure.own_difference_ns.is_some_and(|own| own / figure.difference() < 0.5) {
        notes.push("mostly through what is inside it".into());
    }
    let executions = [&figure.before, &figure.after].map(|it| it.as_ref()?.executions);
    if let [Some(old), Some(new)] = executions
        && has_changed
        && (new - old).abs() >= (old * OTHER_COUNT).max(1.0)
    {
        notes.push(format!("from {old:.0} to {}", plural(new.round() as u64, "execution")));
    }
    notes.extend(figure.name_before.iter().map(|name| format!("was {name}")));
    notes
}
