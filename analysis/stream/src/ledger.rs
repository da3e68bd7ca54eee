//! The running totals of each barrier and each origin.

use laggard_record::{Barrier, ContextId, Origin};
use rustc_hash::FxHashMap;

use crate::debt::{Debt, OriginKey, Source};

/// The bound on origins for each thread number. Waiting for later ones counts as structural.
const MAX_ORIGINS_PER_THREAD: usize = 1024;

#[derive(Default)]
pub(crate) struct Ledger {
    barriers: FxHashMap<ContextId, Barrier>,
    origins: FxHashMap<OriginKey, Box<Origin>>,
    origins_per_thread: FxHashMap<u32, usize>,
}

/// How much of a wait was charged to whom.
#[derive(Clone, Copy, Default)]
pub(crate) struct Charged {
    pub origins_ns: u64,
    pub tool_ns: u64,
}

impl Ledger {
    pub fn barrier(&mut self, context: ContextId) -> &mut Barrier {
        self.barriers.entry(context).or_insert_with(|| Barrier { context, ..Barrier::default() })
    }

    /// The totals of an origin, unless it is new and there is no room.
    pub fn origin(&mut self, key: OriginKey) -> Option<&mut Origin> {
        use std::collections::hash_map::Entry;
        let vacant = match self.origins.entry(key) {
            Entry::Occupied(known) => return Some(known.into_mut()),
            Entry::Vacant(vacant) => vacant,
        };
        let known = self.origins_per_thread.entry(key.thread).or_default();
        if *known == MAX_ORIGINS_PER_THREAD {
            return None;
        }
        *known += 1;
        let OriginKey { context, outer_thread, thread, region, workshare } = key;
        let origin =
            Origin { context, outer_thread, thread, region, workshare, ..Origin::default() };
        Some(vacant.insert(Box::new(origin)))
    }

    /// Charges the sources of a debt with waiting, and with the elapsed time that it cost.
    pub fn charge(&mut self, debt: &Debt, wait_ns: u64, cost_ns: u64, charged: &mut Charged) {
        for ((source, wait_ns), (_, cost_ns)) in debt.split(wait_ns).zip(debt.split(cost_ns)) {
            match source {
                Source::Tool => charged.tool_ns += wait_ns,
                Source::Origin(key) => {
                    if let Some(origin) = self.origins.get_mut(&key) {
                        origin.wait_ns += wait_ns;
                        origin.cost_ns += cost_ns;
                        charged.origins_ns += wait_ns;
                    }
                }
            }
        }
    }

    pub fn barriers(&self) -> impl Iterator<Item = Barrier> {
        let mut barriers: Vec<&Barrier> = self.barriers.values().collect();
        barriers.sort_unstable_by_key(|barrier| barrier.context);
        barriers.into_iter().cloned()
    }

    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        let mut origins: Vec<_> = self.origins.iter().collect();
        origins.sort_unstable_by_key(|(key, _)| *key);
        origins.into_iter().map(|(_, origin)| Origin::clone(origin))
    }
}

/// Adds `amount` under a delay's power of two.
pub(crate) fn count_delay(counts: &mut Vec<u64>, delay_ns: u64, amount: u64) {
    let Some(octave) = delay_ns.checked_ilog2().map(|octave| octave as usize) else { return };
    if counts.len() <= octave {
        counts.reserve_exact(octave + 1 - counts.len());
        counts.resize(octave + 1, 0);
    }
    counts[octave] += amount;
}
