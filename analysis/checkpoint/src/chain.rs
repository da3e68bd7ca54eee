//! The expected time of a period, for two levels or more.
//!
//! A period is made of like parts, and those of like parts in turn, so the chain is solved level by
//! level. The work does not depend on the counts.

use crate::passage::Passage;
use crate::{Level, Model, Schedule};

/// From one checkpoint of at least level `at` to the next, which costs `last`. Failures that return
/// to the first are left to the caller, since their restart depends on its level.
fn part(levels: &[Level], schedule: &Schedule, at: usize, last: f64) -> Passage {
    let used = || (0..at).filter(|&level| schedule.counts[level] > 0);
    // One for each level that can end a part, the lowest last.
    let ends = [last].into_iter().chain(used().rev().map(|level| levels[level].cost));
    let mut parts: Vec<Passage> =
        ends.map(|cost| Passage::step(levels, schedule.interval + cost)).collect();
    for level in used() {
        let restart = Passage::restart(levels, level);
        let Some(first) = parts.pop() else { break };
        let others = first.retried(level, &restart).times(f64::from(schedule.counts[level] - 1));
        let before = first.then(&others);
        parts.iter_mut().for_each(|end| *end = before.then(&end.retried(level, &restart)));
    }
    parts[0]
}

fn efficiency(schedule: &Schedule, period: f64) -> f64 {
    (schedule.interval * schedule.intervals(schedule.counts.len()) / period).min(1.0)
}

pub(crate) fn synchronous(model: &Model, schedule: &Schedule) -> f64 {
    let (levels, top) = (model.levels(), schedule.counts.len());
    let period = part(levels, schedule, top, levels[top].cost);
    efficiency(schedule, period.retried(top, &Passage::restart(levels, top)).time)
}

/// The time without failures between two checkpoints of the last level but one.
pub(crate) fn segment(model: &Model, schedule: &Schedule) -> f64 {
    let (levels, below) = (model.levels(), schedule.counts.len() - 1);
    let lower = levels.iter().zip(&schedule.counts[..below]);
    let inside = lower.fold(schedule.interval, |part, (level, &count)| {
        part + f64::from(count) * (part + level.cost)
    });
    inside + levels[below].cost
}

/// The segments from one flush to the next.
pub(crate) fn segments(schedule: &Schedule) -> f64 {
    schedule.counts.last().map_or(1.0, |&count| f64::from(count) + 1.0)
}

/// The segments that end before a flush can be used. Rounding errors add none.
pub(crate) fn lag(latency: f64, segment: f64) -> f64 {
    (latency / segment * (1.0 - 1e-9)).ceil()
}

/// A period here runs from the end of one flush to the end of the next, so it begins `lag` segments
/// after the checkpoint to which the worst failures return.
pub(crate) fn asynchronous(model: &Model, schedule: &Schedule, lag: f64) -> f64 {
    let (levels, top, count) = (model.levels(), schedule.counts.len(), segments(schedule));
    let (below, cost) = (top - 1, levels[top - 1].cost);
    let bare = [cost, cost + levels[top].cost].map(|last| part(levels, schedule, below, last));
    let restart = Passage::restart(levels, below);
    let [plain, flushing] = bare.map(|segment| segment.retried(below, &restart));
    // The segments after the first `from` of a flush's, up to the first `to`.
    let run = |from: f64, to: f64| match to == count && from < to {
        true => plain.times(to - from - 1.0).then(&flushing),
        false => plain.times(to - from),
    };
    let anew = bare[usize::from(count == 1.0)].then(&run(1.0, count)).then(&run(0.0, lag));
    let unbroken = if lag == 0.0 { anew } else { run(lag, count).then(&run(0.0, lag)) };
    let restart = Passage::restart(levels, top);
    let recovery = restart.time + anew.retried(top, &restart).time;
    let lost = if unbroken.failure() > 0.0 { unbroken.failure() * recovery } else { 0.0 };
    efficiency(schedule, unbroken.time + lost)
}
