//! A machine that was busier for one side, where there are no repeats to show how much runs vary.

use super::sides::Side;
use super::statistics::mean;
use crate::terminal::percent;

/// A smaller difference between the shares is within what runs are taken to vary by.
const MATTERS: f64 = 0.05;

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
        if before.0.len().min(after.0.len()) > 1 || sizes().min() != sizes().max() {
            return None;
        }
        let share = |side: &Side| {
            Some(mean(&side.0.iter().map(|run| run.queued).collect::<Option<Vec<_>>>()?))
        };
        let shares = [share(before)?, share(after)?];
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
