//! The page of `laggard policy`, and the section on trials in that of a run.

use anyhow::Result;
use laggard_dump::Run;
use laggard_studies::policy::{CaseRow, Explored, LoopRow, Outcome, Score};
use serde_json::{Value, json};

use super::text;
use crate::page::blocks::Unit::*;
use crate::page::blocks::{Axis, Block, Mark, Section, Series};

/// The loops that get a plot, and the points of one.
const MOST_PLOTS: usize = 24;
const MOST_POINTS: usize = 2000;

/// The models' scores, and each loop's times and choices.
pub fn sections(outcome: &Outcome) -> Vec<Section> {
    let models = outcome.models.iter().map(|it| (text::model_title(it), &it.score));
    let scores: Vec<_> =
        models.chain(outcome.fixed.iter().map(|it| (text::fixed_title(it), &it.score))).collect();
    let mut blocks = vec![Block::note(&text::basis(outcome))];
    blocks.extend(outcome.warnings.iter().map(|it| Block::note(&format!("Warning: {it}."))));
    if scores.is_empty() {
        blocks.push(Block::note(text::UNJUDGED));
    } else {
        let (models, fixed) = scores.split_at(outcome.models.len());
        let bars = |name, look, rows: &[(String, &Score)]| {
            let points = rows.iter().map(|(title, it)| (it.within_5_percent, title.clone()));
            Series::new(name, Mark::Bars, look, points)
        };
        let axes = (Axis::new("Choices within 5% of the best", Share), Axis::new("", Text));
        let series = [bars("A model", Some(0), models), bars("A fixed policy", None, fixed)];
        blocks.push(Block::plot(text::sizes(outcome), axes.0, axes.1, series));
        let columns = [
            ("Chosen by", Text),
            ("Best", Share),
            ("Within 5%", Share),
            ("Mean slowdown", Share),
            ("Worst", Share),
            ("Of the total time", Share),
        ];
        let rows = scores.iter().map(|(title, it)| {
            json!([
                title,
                it.accuracy,
                it.within_5_percent,
                it.mean_slowdown,
                it.worst_slowdown,
                it.total_slowdown
            ])
        });
        blocks.push(Block::table("Against the best policy", &columns, rows));
    }
    let rows = outcome.loops.iter().map(|it| json!([it.name, it.loop_type, text::choices(it)]));
    let columns = [("Loop", Text), ("Type", Text), ("Choices", Text)];
    let mut loops = vec![Block::table("The model, trained on all sizes", &columns, rows)];
    loops.extend(plots(&outcome.loops, true));
    vec![
        Section { id: "models", title: "Models", blocks },
        Section { id: "loops", title: "Loops", blocks: loops },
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
    blocks.extend(warnings.iter().map(|it| Block::note(&format!("Warning: {it}."))));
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
