//! What Laggard cost the run, and what it left out to cost no more.

use laggard_dump::tables::Process;

use super::add;
use super::model::Overview;
use crate::across::Summary;
use crate::terminal::{duration, percent, plural};

/// From this share of the run, and this time, the report begins by saying so.
const DISTORTING: f64 = 0.1;
const DISTORTING_NS: f64 = 20e6;

/// Sums over the processes that give an estimate. Earlier releases and other tools do not.
#[derive(Default)]
pub struct Overhead {
    added_ns: u64,
    lived_ns: u64,
}

impl Overhead {
    pub fn add(&mut self, process: &Process) {
        if let Some(added_ns) = process.overhead_ns {
            add(&mut self.added_ns, added_ns);
            add(&mut self.lived_ns, process.duration_ns);
        }
    }

    /// A rank loses its own part, and waits for other ranks while they lose theirs.
    pub fn share(&self, run_ns: u64, jobs: &[Summary]) -> Option<f64> {
        let waited_ns: f64 = jobs.iter().map(|it| it.job.tool_ns as f64).sum();
        let share = (self.added_ns as f64 + waited_ns) / self.lived_ns.max(run_ns) as f64;
        (self.lived_ns > 0).then_some(share.min(1.0))
    }
}

/// What must be read before any finding, if Laggard changed the run's timing.
pub fn distortion(run: &Overview) -> Option<String> {
    let share = run.overhead_share.filter(|&share| share >= DISTORTING)?;
    let added_ns = share * run.duration_ns as f64;
    let advice = match run.has_budget {
        true => "Its events are too short even to count cheaply: try fewer and longer ones",
        false => "`laggard run --mode auto` costs least, without counters or samples",
    };
    (added_ns >= DISTORTING_NS).then(|| {
        format!(
            "Laggard distorted this run: about {} of it, {}, is not the program's, and short events look longer than they are. {advice}.",
            percent(share),
            duration(added_ns as u64)
        )
    })
}

/// Says that the figures marked `~` are estimates.
pub fn thinning(run: &Overview) -> Option<String> {
    (run.skipped > 0).then(|| {
        format!(
            "To keep to its budget, Laggard only counted {}: times marked ~ are estimates. --mode trace keeps every event.",
            plural(run.skipped, "short event")
        )
    })
}

/// The warning of a command that reads single spans, if some process has only a sample of them.
pub fn sampled_trace<'a>(processes: impl IntoIterator<Item = &'a Process>) -> Option<String> {
    let skipped = processes.into_iter().filter_map(|it| it.skipped).fold(0, u64::saturating_add);
    (skipped > 0).then(|| {
        format!(
            "the trace is a sample: to keep to the budget, {} only counted; --mode trace keeps every event",
            if skipped == 1 { "1 short span was".into() } else { format!("{} were", plural(skipped, "short span")) }
        )
    })
}

/// A time, marked if it is an estimate.
pub fn marked(time: String, is_estimate: bool) -> String {
    if is_estimate { format!("~{time}") } else { time }
}
