//! The page of `laggard policy`, and the section on trials in that of a run.

use anyhow::Result;
use laggard_dump::Run;
use laggard_studies::policy::{CaseRow, Explored, LoopRow, Outcome};
use serde_json::{Value, json};

use super::words;
use crate::document::Unit::*;
use crate::document::{Axis, Block, Mark, Section, Series};

/// The loops that get a plot, and the points of one.
const MOST_PLOTS: usize = 24;
const MOST_POINTS: usize = 2000;

/// The models' scores, and each loop's times and choices.
pub fn sections(outcome: &Outcome) -> Vec<Section> {
    let mut blocks = words::blocks(outcome);
    if !outcome.models.is_empty() {
        let models = outcome.models.iter();
        let models = models.map(|it| (it.score.within_5_percent, words::model_title(it)));
        let fixed = outcome.fixed.iter();
        let fixed = fixed.map(|it| (it.score.within_5_percent, words::fixed_title(it)));
        let series = [
            Series::new("A model", Mark::Bars, Some(0), models),
            Series::new("A fixed policy", Mark::Bars, None, fixed),
        ];
        let x = Axis::new("Choices within 5% of the best", Share);
        blocks.push(Block::plot(words::sizes(outcome), x, Axis::new("", Text), series));
    }
    vec![
        Section { id: "models", title: "Models", blocks },
        Section { id: "loops", title: "Loops", blocks: plots(&outcome.loops, true) },
    ]
}

/// `None` if the run has no trials.
pub fn section(run: &Run) -> Result<Option<Section>> {
    let Some(Explored { loops, warnings }) = Explored::of(run)? else { return Ok(None) };
    let columns = [
        ("Loop", Text),
        ("Cases", Count),
        ("Trials", Count),
        ("With its first policy", Ns),
        ("With the best of each case", Ns),
    ];
    let rows = loops.iter().map(|it| {
        let trials: f64 = it.cases.iter().map(|it| it.executions as f64).sum();
        json!([it.name, it.cases.len(), trials, total(it, |it| it.times_ns[0]), total(it, best)])
    });
    let mut blocks = vec![Block::table("Loops that tried their policies", &columns, rows)];
    blocks.extend(Block::warnings(&warnings));
    blocks.extend(plots(&loops, false));
    Ok(Some(Section { id: "policies", title: "Policies", blocks }))
}

fn best(case: &CaseRow) -> f64 {
    case.times_ns.iter().copied().fold(f64::INFINITY, f64::min)
}

fn total(it: &LoopRow, time: fn(&CaseRow) -> f64) -> f64 {
    it.cases.iter().map(|case| time(case) * case.executions as f64).sum()
}

/// Of the loops that take most time.
fn plots(loops: &[LoopRow], with_choices: bool) -> Vec<Block> {
    let mut loops: Vec<&LoopRow> = loops.iter().collect();
    loops.sort_by(|a, b| total(b, best).total_cmp(&total(a, best)));
    let left_out = format!("Only the {MOST_PLOTS} loops that take most time are plotted.");
    let note = (loops.len() > MOST_PLOTS).then(|| Block::note(&left_out));
    loops.into_iter().take(MOST_PLOTS).map(|it| plot(it, with_choices)).chain(note).collect()
}

fn plot(it: &LoopRow, with_choices: bool) -> Block {
    let y = Axis::new("Time over the best policy's", Number);
    let relative = |case: &CaseRow, policy: usize| case.times_ns[policy] / best(case);
    let (Some(feature), [_, _, ..]) = (it.features.first(), &it.cases[..]) else {
        let bars =
            it.policies.iter().zip(0..).map(|(name, at)| (relative(&it.cases[0], at), &**name));
        let series = [Series::new("Time", Mark::Bars, Some(0), bars)];
        return Block::plot(&it.name, y, Axis::new("", Text), series);
    };
    let step = (it.cases.len() * it.policies.len()).div_ceil(MOST_POINTS);
    let points = |policy: &dyn Fn(&CaseRow) -> usize| -> Vec<(f64, Value)> {
        let cases = it.cases.iter().step_by(step);
        cases.map(|case| (case.features[0], relative(case, policy(case)).into())).collect()
    };
    // With more features, cases that are next to each other in the first need not be alike.
    let mark = if it.features.len() == 1 { Mark::Line } else { Mark::Points };
    let policies = it.policies.iter().zip(0..);
    let series = policies.map(|(name, at)| Series::new(name, mark, Some(at), points(&|_| at)));
    let chosen = Series::new("The model's choice", Mark::Points, None, points(&|it| it.choice));
    let x = Axis::new(feature, Number).log_if(it.cases[0].features[0] > 0.0);
    Block::plot(&it.name, x, y.log_if(true), series.chain(with_choices.then_some(chosen)))
}
