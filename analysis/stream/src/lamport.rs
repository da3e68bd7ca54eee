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
        self.meet(arrivals.map(|arrival| arrival.timeline), level, before + 1);
        before + 1
    }

    /// The step of the slice that follows the one at `step`, if it has the same threads and is not nested.
    #[inline(always)]
    pub fn next(step: u64, ordinal: u64) -> u64 {
        step + 2 + u64::from(ordinal == 0)
    }

    /// The step of any slice that is not nested, with thread 0 first. Call [`meet`](Self::meet) afterwards.
    pub fn first(&self, timelines: &[TimelineId], ordinal: u64) -> u64 {
        let mut clocks = timelines.iter().map(|it| self.clocks.get(it).copied().unwrap_or(0));
        let forked = clocks.next().unwrap_or(0) + u64::from(ordinal == 0);
        clocks.fold(forked, u64::max) + 1
    }

    /// Ends a slice at its barrier. `level` is 0 for an outermost team.
    pub fn meet(&mut self, timelines: impl Iterator<Item = TimelineId>, level: usize, step: u64) {
        for timeline in timelines {
            self.clocks.insert(timeline, step + 1);
        }
        if self.levels.len() <= level {
            self.levels.resize(level + 1, 0);
        }
        self.levels[level] = self.levels[level].max(step + 1);
    }

    pub fn forget(&mut self, timeline: TimelineId) {
        self.clocks.remove(&timeline);
    }
}
