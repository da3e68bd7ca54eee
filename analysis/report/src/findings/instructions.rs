//! Tells more work from slower work, where instructions were counted.

use std::collections::BTreeSet;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{BURST_COUNTERS, BurstCount};
use laggard_record::ContextId;
use serde::Serialize;

use crate::add;

/// Counts that cover less of their time than this say too little.
const LEAST_COVERAGE: f64 = 0.25;

/// A late one's stretches against its peers'.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Instructions {
    /// Its instructions over a peer's.
    pub ratio: f64,
    /// Whether its further instructions, at the peers' speed, explain half of its further time on a CPU.
    pub is_more_work: bool,
}

/// The sums of some threads' bursts.
#[derive(Default)]
pub(super) struct Counted {
    threads: u64,
    instructions: u64,
    enabled_ns: u64,
    running_ns: u64,
}

impl Counted {
    /// Adds those of a process's bursts that one of `ends` ends.
    pub fn add(
        &mut self,
        run: &Run,
        process: &str,
        ends: &BTreeSet<ContextId>,
        is_wanted: impl Fn(&BurstCount) -> bool,
    ) -> Result<()> {
        let mut threads = BTreeSet::new();
        for burst in run.rows(&BURST_COUNTERS, process)? {
            let burst = burst?;
            if burst.event == "instructions" && ends.contains(&burst.context) && is_wanted(&burst) {
                threads.insert(burst.thread);
                add(&mut self.instructions, burst.count.unwrap_or(0));
                add(&mut self.enabled_ns, burst.enabled_ns.unwrap_or(0));
                add(&mut self.running_ns, burst.count.and(burst.running_ns).unwrap_or(0));
            }
        }
        self.threads += threads.len() as u64;
        Ok(())
    }

    /// One thread's instructions, and its time on a CPU.
    fn mean(&self) -> Option<(f64, f64)> {
        let coverage = self.running_ns as f64 / self.enabled_ns as f64;
        let threads = self.threads as f64;
        (self.instructions > 0 && coverage >= LEAST_COVERAGE).then(|| {
            (self.instructions as f64 / coverage / threads, self.enabled_ns as f64 / threads)
        })
    }

    pub fn against(&self, peers: &Self) -> Option<Instructions> {
        let ((own, own_ns), (theirs, their_ns)) = (self.mean()?, peers.mean()?);
        let (ratio, longer) = (own / theirs, own_ns / their_ns - 1.0);
        (longer > 0.0).then_some(Instructions { ratio, is_more_work: ratio - 1.0 >= longer / 2.0 })
    }
}
