//! The outcome in words and tables.

use laggard_studies::policy::{FeatureSet, Fixed, Learner, LoopRow, Model, Outcome, Range, Score};
use laggard_units::{in_full, percent};
use laggard_words::{Grid, plural, shorten};
use serde_json::json;

use crate::document::{self, Block, Layout, Row, Table, Unit};

const OVER_SCORES: Grid = Grid { names: 34, figures: &[17, 25] };
const SCORES: Grid = Grid { names: 36, figures: &[5, 9, 9, 7, 7] };
const CHOICES: Grid = Grid { names: 22, figures: &[0] };
const MOST_LOOPS: usize = 20;
const MOST_RANGES: usize = 6;

const UNJUDGED: &str = "How good the model is cannot be told, since there is only one size and none to hold out; explore more sizes.";

/// The text of `laggard policy`.
pub fn render(outcome: &Outcome) -> String {
    let saved = match &outcome.saved {
        Some(path) => {
            let path = laggard_config::quote(path.as_ref());
            format!("Saved. Run the program with LAGGARD_MODEL={path}")
        }
        None => "Nothing is saved without -o MODEL.".into(),
    };
    let mut blocks = blocks(outcome);
    blocks.push(Block::note(&saved));
    document::text(&blocks)
}

pub fn blocks(outcome: &Outcome) -> Vec<Block> {
    let (judged, title) = match outcome.models.first() {
        Some(first) => (
            scores(outcome, first.score.cases),
            "The choices of the model marked *, trained on all sizes",
        ),
        None => (Block::note(UNJUDGED), "The model's choices"),
    };
    let rows = outcome.loops.iter().map(|it| Row::new(json!([it.name, choices(it)])));
    let layout = Layout { most_rows: MOST_LOOPS, ..Layout::headed(CHOICES, format!("{title}\n")) };
    let loops = Table::new(title, &[("Loop", Unit::Text), ("Choices", Unit::Text)], rows);
    let blocks = [Block::note(&basis(outcome)), judged, loops.laid_out(layout)];
    blocks.into_iter().chain(Block::warnings(&outcome.warnings)).collect()
}

fn scores(outcome: &Outcome, cases: usize) -> Block {
    let models = outcome.models.iter().map(|it| row(model_title(it), &it.score, it.chosen));
    let fixed = outcome.fixed.iter().map(|it| row(fixed_title(it), &it.score, false));
    let sizes = format!("{}, {}", sizes(outcome), plural(cases as u64, "case"));
    let titles = [&sizes, "best", "within 5%", "mean", "worst", "total", "chosen"];
    let heading = OVER_SCORES.heading("", &["choices that are", "slowdown from the best"])
        + &SCORES.heading(&shorten(&sizes, SCORES.names + 2), &titles[1..]);
    let title = "The choices that are the best or near it, and the slowdown from the best";
    let marked = outcome.models.iter().position(|it| it.chosen);
    Table::new(title, &titles.map(|it| (it, Unit::Text)), models.chain(fixed))
        .laid_out(Layout { marked, ..Layout::headed(SCORES, heading) })
}

fn basis(outcome: &Outcome) -> String {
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

fn row(title: String, it: &Score, is_chosen: bool) -> Row {
    // A share just under a bar must not be rounded up to it.
    let share = |share: f64| format!("{:.0}%", (share * 100.0 + 1e-9).floor());
    let slowdown = |by: f64| match by + 1.0 {
        ..10.0 => percent(by),
        ratio @ ..9999.0 => format!("{ratio:.0} x"),
        _ => ">9999 x".into(),
    };
    let [mean, worst, total] =
        [it.mean_slowdown, it.worst_slowdown, it.total_slowdown].map(slowdown);
    let (best, near) = (share(it.accuracy), share(it.within_5_percent));
    Row::new(json!([title, best, near, mean, worst, total, if is_chosen { "*" } else { "" }]))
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
fn choices(it: &LoopRow) -> String {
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
