//! Logical time.
//!
//! A fork, a stretch and a barrier each take one step. A fork is a send that every member
//! receives; a barrier gives every member the latest of their times.

use laggard_record::{Arrival, TimelineId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(crate) struct Lamport {
    /// The step of each timeline's latest event.
    clocks: FxHashMap<TimelineId, u64>,
    /// The latest barrier's step at each level of nesting.
    levels: Vec<u64>,
}

impl Lamport {
    /// The step of a slice's stretches, given its arrivals with thread 0 first.
    pub fn step<'a>(&mut self, arrivals: impl Iterator<Item = &'a Arrival> + Clone) -> u64 {
        let Some(primary) = arrivals.clone().next() else { return 0 };
        let clock = |arrival: &Arrival| self.clocks.get(&arrival.timeline).copied().unwrap_or(0);
        let level = (primary.level as usize).clamp(1, 64) - 1;
        // An enclosing slice closes after those nested in it, so its fork has not reached this
        // timeline yet. It came after the latest barrier at its level.
        let outer_fork = self.levels.iter().take(level).map(|step| step + 1).max();
        let floor = outer_fork.unwrap_or(0).max(level as u64);
        let forked = u64::from(primary.ordinal == 0);
        let before =
            arrivals.clone().map(clock).max().unwrap_or(0).max(clock(primary).max(floor) + forked);
        let step = before + 1;
        for arrival in arrivals {
            self.clocks.insert(arrival.timeline, step + 1);
        }
        if self.levels.len() <= level {
            self.levels.resize(level + 1, 0);
        }
        self.levels[level] = self.levels[level].max(step + 1);
        step
    }

    pub fn forget(&mut self, timeline: TimelineId) {
        self.clocks.remove(&timeline);
    }
}
