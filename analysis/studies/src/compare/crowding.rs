//! What a busy machine does to runs, where there are no repeats to show how much runs vary.

use laggard_dump::tables::{BINDINGS, Binding};
use laggard_run::survey::Survey;
use laggard_units::percent;

use super::sides::Side;
use super::statistics::mean;

/// A smaller share, or difference between shares, is within what runs are taken to vary by.
const MATTERS: f64 = 0.05;

/// Runs are taken to vary by this much of the time in which they competed for CPUs.
const UNSTEADY: f64 = 0.5;

/// Shares of the processes' time, each for a process's unluckiest thread.
#[derive(Clone, Copy)]
pub struct Load {
    /// It waited for a CPU.
    queued: f64,
    /// The same, but no more than it ran: a thread that mostly sleeps competes for little.
    contested: f64,
}

impl Load {
    pub fn of(survey: &Survey) -> Option<Self> {
        let (mut queued_ns, mut contested_ns, mut all_ns) = (0.0, 0.0, 0.0);
        for member in &survey.members {
            let threads = survey.run.read(&BINDINGS, member.process).ok()?;
            let longest = |of: fn(&Binding) -> Option<u64>| {
                Some(threads.iter().filter_map(of).max()?.min(member.row.duration_ns) as f64)
            };
            queued_ns += longest(|it| it.queued_ns)?;
            contested_ns += longest(|it| it.queued_ns.min(it.running_ns))?;
            all_ns += member.row.duration_ns as f64;
        }
        (all_ns > 0.0)
            .then(|| Self { queued: queued_ns / all_ns, contested: contested_ns / all_ns })
    }
}

/// Each side's mean, unless both were repeated.
fn shares(before: &Side, after: &Side, of: fn(Load) -> f64) -> Option<[f64; 2]> {
    let share = |side: &Side| {
        Some(mean(&side.0.iter().map(|run| run.load.map(of)).collect::<Option<Vec<_>>>()?))
    };
    let shares = [share(before)?, share(after)?];
    (before.0.len().min(after.0.len()) == 1).then_some(shares)
}

/// What competition on both sides adds to the standard deviation of a time's logarithm.
pub fn unsteadiness(before: &Side, after: &Side) -> f64 {
    let contested = shares(before, after, |it| it.contested).map(|[old, new]| old.min(new));
    contested.filter(|share| *share >= MATTERS).map_or(0.0, |share| UNSTEADY * share)
}

/// One side waited more for CPUs than the other.
pub struct Crowding {
    /// Each side's share of time waiting for a CPU.
    shares: [f64; 2],
    /// The side that waited more.
    pub side: usize,
}

impl Crowding {
    pub fn of(before: &Side, after: &Side) -> Option<Self> {
        let sizes = || {
            before.0.iter().chain(&after.0).map(|it| (it.overview.processes, it.overview.threads))
        };
        // A program that starts more threads crowds the machine by itself.
        if sizes().min() != sizes().max() {
            return None;
        }
        let shares = shares(before, after, |it| it.queued)?;
        let side = usize::from(shares[1] > shares[0]);
        ((shares[1] - shares[0]).abs() >= MATTERS).then_some(Self { shares, side })
    }

    /// The share of that side's time that it would have saved on the other's machine.
    pub fn excess(&self) -> f64 {
        1.0 - (1.0 - self.shares[self.side]) / (1.0 - self.shares[1 - self.side])
    }

    pub fn warning(&self) -> String {
        let [before, after] = self.shares.map(percent);
        format!(
            "threads waited for a CPU for {before} of the time before and {after} after. What that could explain is not counted as a change; repeat both runs to be sure"
        )
    }
}
