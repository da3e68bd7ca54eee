//! How often a site runs, and so how few of its executions can be recorded.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use super::{Budget, Sampling};
use crate::clock::{ticks, ticks_in};

/// A rate is measured over this many executions at least, so that a small burst is not thinned.
const FEWEST: u32 = 256;
/// Or else over this time, so that a site which has become rare is soon whole again.
const LONGEST_NS: u64 = 50_000_000;

/// Only its thread uses it. The fields are atomic because they lie among the [`Tallies`](super::Tallies).
#[derive(Default)]
pub(crate) struct Pace {
    since: AtomicU64,
    executions: AtomicU32,
    shift: AtomicU32,
}

impl Pace {
    /// Counts an execution, and returns `shift`: one in `1 << shift` fits the budget. `cost_ns` is that
    /// of recording one, and `recently` is a time that has passed.
    #[inline(always)]
    pub fn step(&self, cost_ns: impl FnOnce() -> u64, recently: u64, budget: &mut Budget) -> u32 {
        let executions = self.executions.load(Relaxed) + 1;
        self.executions.store(executions, Relaxed);
        let is_old = recently > self.since.load(Relaxed) + ticks_in(LONGEST_NS);
        if is_old || executions >= FEWEST.max(8 << self.shift.load(Relaxed)) {
            self.adapt(cost_ns(), budget);
        }
        self.shift.load(Relaxed)
    }

    #[cold]
    #[inline(never)]
    fn adapt(&self, cost_ns: u64, budget: &mut Budget) {
        let (now, since) = (ticks(), self.since.load(Relaxed));
        let cost = f64::from(self.executions.load(Relaxed)) * ticks_in(cost_ns) as f64;
        let allowed = now.saturating_sub(since).max(1) as f64 * budget.share_of_site(since);
        let stride = ((cost / allowed) as u32).min((1 << Sampling::MAX_SHIFT) - 1) + 1;
        self.shift.store(stride.next_power_of_two().ilog2(), Relaxed);
        self.executions.store(0, Relaxed);
        self.since.store(now, Relaxed);
    }
}
