//! The running totals of each barrier and each origin.

use laggard_record::{Barrier, ContextId, Origin};
use rustc_hash::FxHashMap;

use crate::debt::{Debt, OriginKey, Source};
use crate::pool::Pool;

/// The bound on origins for each thread number. At it, the lesser half go to the pool.
const MAX_ORIGINS_PER_THREAD: usize = 1024;

#[derive(Default)]
pub(crate) struct Ledger {
    barriers: FxHashMap<ContextId, Barrier>,
    origins: FxHashMap<OriginKey, Box<Origin>>,
    origins_per_thread: FxHashMap<u32, usize>,
    pub pool: Pool,
}

/// How much of a wait was charged to whom.
#[derive(Clone, Copy, Default)]
pub(crate) struct Charged {
    pub origins_ns: u64,
    pub tool_ns: u64,
}

impl Ledger {
    #[inline]
    pub fn barrier(&mut self, context: ContextId) -> &mut Barrier {
        self.barriers.entry(context).or_insert_with(|| Barrier { context, ..Barrier::default() })
    }

    /// The totals of an origin.
    pub fn origin(&mut self, key: OriginKey) -> &mut Origin {
        if !self.origins.contains_key(&key) {
            self.make_room(key.thread);
        }
        let OriginKey { context, outer_thread, thread, region, workshare } = key;
        let new =
            || Origin { context, outer_thread, thread, region, workshare, ..Origin::default() };
        self.origins.entry(key).or_insert_with(|| Box::new(new()))
    }

    /// The same, if it has any yet.
    #[inline(always)]
    pub fn known_origin(&mut self, key: &OriginKey) -> Option<&mut Origin> {
        self.origins.get_mut(key).map(|origin| &mut **origin)
    }

    /// Counts a new origin of a thread.
    #[cold]
    fn make_room(&mut self, thread: u32) {
        let known = self.origins_per_thread.entry(thread).or_default();
        if *known == MAX_ORIGINS_PER_THREAD {
            let own = self.origins.iter().filter(|(key, _)| key.thread == thread);
            let mut by_delay: Vec<_> = own.map(|(key, origin)| (origin.delay_ns, *key)).collect();
            by_delay.sort_unstable();
            for (_, key) in by_delay.into_iter().take(MAX_ORIGINS_PER_THREAD / 2) {
                self.pool.add(key, *self.origins.remove(&key).unwrap_or_default());
                *known -= 1;
            }
        }
        *known += 1;
    }

    /// Charges the sources of a debt with waiting, and with the elapsed time that it cost.
    pub fn charge(&mut self, debt: &Debt, wait_ns: u64, cost_ns: u64, charged: &mut Charged) {
        for ((source, wait_ns), (_, cost_ns)) in debt.split(wait_ns).zip(debt.split(cost_ns)) {
            match source {
                Source::Tool => charged.tool_ns += wait_ns,
                Source::Origin(key) => {
                    let origin = match self.origins.get_mut(&key) {
                        Some(origin) => origin,
                        None => self.pool.origin(key),
                    };
                    origin.wait_ns += wait_ns;
                    origin.cost_ns += cost_ns;
                    charged.origins_ns += wait_ns;
                }
            }
        }
    }

    pub fn barriers(&self) -> impl Iterator<Item = Barrier> {
        let mut barriers: Vec<&Barrier> = self.barriers.values().collect();
        barriers.sort_unstable_by_key(|barrier| barrier.context);
        barriers.into_iter().cloned()
    }

    /// Those that are kept apart, and then the pool's.
    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        let mut origins: Vec<_> = self.origins.iter().collect();
        origins.sort_unstable_by_key(|(key, _)| *key);
        origins.into_iter().map(|(_, origin)| &**origin).chain(self.pool.origins()).cloned()
    }
}

/// Adds `amount` under a delay's power of two.
#[inline(always)]
pub(crate) fn count_delay(counts: &mut Vec<u64>, delay_ns: u64, amount: u64) {
    #[cold]
    fn lengthen(counts: &mut Vec<u64>, len: usize) {
        counts.reserve_exact(len - counts.len());
        counts.resize(len, 0);
    }
    let Some(octave) = delay_ns.checked_ilog2().map(|octave| octave as usize) else { return };
    if counts.len() <= octave {
        lengthen(counts, octave + 1);
    }
    counts[octave] += amount;
}

/// Adds a delay, `weight` times, to an origin's sum and distribution.
#[inline(always)]
pub(crate) fn add_delay(origin: &mut Origin, delay_ns: u64, weight: u64) {
    origin.delay_ns += delay_ns * weight;
    count_delay(&mut origin.delay_counts, delay_ns, weight);
    count_delay(&mut origin.delay_sums_ns, delay_ns, delay_ns * weight);
}

/// What one slice adds to its barrier's totals.
pub(crate) struct Solved {
    pub team_size: u32,
    pub usual_ns: u64,
    pub wait_ns: u64,
    pub largest_delay_ns: u64,
    /// Unlike the others, times `weight` already.
    pub charged: Charged,
    pub weight: u64,
}

impl Solved {
    #[inline(always)]
    pub fn add_to(self, barrier: &mut Barrier) {
        let Self { team_size, usual_ns, wait_ns, largest_delay_ns, charged, weight } = self;
        barrier.slices += 1;
        barrier.team_size = barrier.team_size.max(team_size);
        barrier.usual_ns += usual_ns * weight;
        barrier.wait_ns += wait_ns * weight;
        barrier.tool_ns += charged.tool_ns;
        barrier.structural_ns +=
            (wait_ns * weight).saturating_sub(charged.origins_ns + charged.tool_ns);
        count_delay(&mut barrier.delay_counts, largest_delay_ns, weight);
    }
}
