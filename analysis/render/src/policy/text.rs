//! The outcome in words.

use std::fmt::Write;

use laggard_studies::policy::{FeatureSet, Fixed, Learner, LoopRow, Model, Outcome, Range, Score};
use laggard_units::{in_full, percent};
use laggard_words::{Grid, beside, plural, shorten, wrap};

const OVER_SCORES: Grid = Grid { names: 34, figures: &[17, 25] };
const SCORES: Grid = Grid { names: 36, figures: &[5, 9, 9, 7, 7] };
const MOST_LOOPS: usize = 20;
const MOST_RANGES: usize = 6;

pub const UNJUDGED: &str = "How good the model is cannot be told, since there is only one size and none to hold out; explore more sizes.";

/// The text of `laggard policy`.
pub fn render(outcome: &Outcome) -> String {
    let mut out = wrap("", &basis(outcome));
    if let Some(first) = outcome.models.first() {
        out += &format!(
            "\n{}",
            OVER_SCORES.heading("", &["choices that are", "slowdown from the best"])
        );
        let title = format!("{}, {}", sizes(outcome), plural(first.score.cases as u64, "case"));
        out += &line(&title, ["best", "within 5%", "mean", "worst", "total"].map(String::from));
        for model in &outcome.models {
            let mark = if model.chosen { '*' } else { ' ' };
            out += &row(&format!("{mark} {}", model_title(model)), &model.score);
        }
        outcome
            .fixed
            .iter()
            .for_each(|it| out += &row(&format!("  {}", fixed_title(it)), &it.score));
        out += "\nThe choices of the model marked *, trained on all sizes\n";
    } else {
        out += &wrap("", UNJUDGED);
        out += "\nThe model's choices\n";
    }
    for it in outcome.loops.iter().take(MOST_LOOPS) {
        let name = beside(&it.name, 22, "");
        out += &wrap(&format!("  {name}"), &choices(it));
    }
    if let Some(more) = outcome.loops.len().checked_sub(MOST_LOOPS).filter(|it| *it > 0) {
        let _ = writeln!(out, "  and {more} more; --json has all");
    }
    out += "\n";
    outcome.warnings.iter().for_each(|warning| out += &wrap("Warning: ", warning));
    out + &match &outcome.saved {
        Some(path) => {
            let path = laggard_config::quote(path.as_ref());
            wrap("", &format!("Saved. Run the program with LAGGARD_MODEL={path}"))
        }
        None => "Nothing is saved without -o MODEL.\n".into(),
    }
}

pub fn basis(outcome: &Outcome) -> String {
    let counts = [
        (outcome.trials, "trial"),
        (outcome.loops.len() as u64, "loop"),
        (outcome.cases as u64, "case"),
        (outcome.runs as u64, "run"),
    ];
    let [trials, loops, cases, runs] = counts.map(|(count, noun)| plural(count, noun));
    format!("Trained on {trials} of {loops} in {cases}, from {runs}.")
}

pub fn sizes(outcome: &Outcome) -> &'static str {
    if outcome.tested { "New sizes of --test" } else { "Held-out sizes" }
}

fn line(title: &str, cells: [String; 5]) -> String {
    SCORES.heading(&shorten(title, SCORES.names + 2), &cells.each_ref().map(String::as_str))
}

fn row(title: &str, it: &Score) -> String {
    // A share just under a bar must not be rounded up to it.
    let share = |share: f64| format!("{:.0}%", (share * 100.0 + 1e-9).floor());
    let slowdown = |by: f64| match by + 1.0 {
        ..10.0 => percent(by),
        ratio @ ..9999.0 => format!("{ratio:.0} x"),
        _ => ">9999 x".into(),
    };
    let [mean, worst, total] =
        [it.mean_slowdown, it.worst_slowdown, it.total_slowdown].map(slowdown);
    line(title, [share(it.accuracy), share(it.within_5_percent), mean, worst, total])
}

pub fn model_title(model: &Model) -> String {
    let features = match model.features {
        FeatureSet::Size => "size and loop type",
        FeatureSet::Callsite => "with the callsite",
        FeatureSet::Mix => "with the instruction mix",
    };
    format!("{}, {features}", if model.learner == Learner::Tree { "tree" } else { "forest" })
}

pub fn fixed_title(fixed: &Fixed) -> String {
    format!("always {}", fixed.policy.as_deref().unwrap_or("a loop's first"))
}

/// As in `sequential up to 2300; then static`.
pub fn choices(it: &LoopRow) -> String {
    let Some(ranges) = &it.ranges else {
        let used: std::collections::BTreeSet<_> = it.cases.iter().map(|it| it.choice).collect();
        let used: Vec<&str> = used.into_iter().map(|policy| &*it.policies[policy]).collect();
        return format!("{}, by {}", used.join(" or "), it.features.join(" and "));
    };
    let words = |range: &Range| match (&it.policies[range.policy], range.up_to) {
        (policy, Some(end)) => format!("{policy} up to {}", in_full(end)),
        (policy, None) if ranges.len() > 1 => format!("then {policy}"),
        (policy, None) => format!("always {policy}"),
    };
    let mut all: Vec<String> = ranges.iter().map(words).collect();
    if all.len() > MOST_RANGES {
        all.splice(MOST_RANGES - 2..all.len() - 1, ["...".into()]);
    }
    all.join("; ")
}
