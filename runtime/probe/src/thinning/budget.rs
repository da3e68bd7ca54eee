//! One thread's account of what its records cost, against what they may.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::clock::ticks_in;

/// What a thread may spend ahead of its budget, so that a short program or a burst is recorded
/// whole.
const ALLOWANCE_NS: u64 = 2_000_000;
/// The most that it may save up.
const MOST_SAVED_NS: u64 = 200_000_000;
/// What a slot of the ring costs the thread itself.
const SLOT_NS: u64 = 16;
/// Samples get one over this of the budget. The rest is for counting.
const SAMPLES_PART: f64 = 4.0;
/// Sites are counted as active if they have run within about this time.
const EPOCH_NS: u64 = 100_000_000;

static COLLECTOR_SLOT_NS: AtomicU64 = AtomicU64::new(30);

/// Tells the threads how much of the application's time the collector takes for each slot.
pub fn set_collector_cost(slot_ns: u64) {
    COLLECTOR_SLOT_NS.store(slot_ns, Relaxed);
}

/// All times are in ticks.
pub(crate) struct Budget {
    /// The share of the run time, if there is a budget.
    share: Option<f64>,
    /// Whether sites that run often are to be thinned.
    pub is_thinning: bool,
    /// Since the last review.
    pub skipped: u64,
    /// The threads that wait when the collector takes a CPU from one.
    pub stalled_threads: u32,
    /// What a full trace would have cost beyond the budget. Savings are negative.
    debt: i64,
    /// The time of the last review, and the slots pushed by then.
    reviewed: (u64, usize),
    epoch_start: u64,
    /// The sites that have run in this epoch, and in the one before.
    sites: [u32; 2],
    random: u64,
}

impl Budget {
    pub fn new(share: Option<f64>, now: u64) -> Self {
        Self {
            share,
            is_thinning: false,
            skipped: 0,
            stalled_threads: 1,
            debt: 0,
            reviewed: (now, 0),
            epoch_start: now,
            sites: [0; 2],
            random: now,
        }
    }

    #[inline(always)]
    pub fn is_limited(&self) -> bool {
        self.share.is_some()
    }

    /// Books what has happened since the last review. A skipped execution counts as a slot, so that
    /// thinning lasts until a full trace would fit again. A ring that `is_filling` is reason enough to thin.
    pub fn review(&mut self, now: u64, pushed: usize, is_filling: bool) {
        let Some(share) = self.share else { return };
        let (then, pushed_then) = std::mem::replace(&mut self.reviewed, (now, pushed));
        let slot_ns = SLOT_NS + COLLECTOR_SLOT_NS.load(Relaxed) * u64::from(self.stalled_threads);
        let spent_ns =
            ((pushed - pushed_then) as u64 + std::mem::take(&mut self.skipped)) * slot_ns;
        let earned = (now.saturating_sub(then) as f64 * share) as i64;
        let [allowance, most_saved, spent] =
            [ALLOWANCE_NS, MOST_SAVED_NS, spent_ns].map(|ns| ticks_in(ns) as i64);
        self.debt = ((self.debt - earned).max(-most_saved) + spent).min(allowance + 1);
        self.is_thinning = is_filling || self.debt > if self.is_thinning { 0 } else { allowance };
        if now > self.epoch_start + ticks_in(EPOCH_NS) {
            (self.epoch_start, self.sites) = (now, [0, self.sites[0]]);
        }
    }

    /// The share of the time that one site may spend on samples. It was last asked for at `asked`.
    pub fn share_of_site(&mut self, asked: u64) -> f64 {
        self.sites[0] += u32::from(asked < self.epoch_start);
        self.share.unwrap_or(1.0)
            / SAMPLES_PART
            / f64::from(self.sites[0].max(self.sites[1]).max(1))
    }

    /// 32 random bits. A fixed stride would keep step with a program's own period.
    #[inline(always)]
    pub fn random(&mut self) -> u32 {
        self.random = self.random.wrapping_mul(0x5851_f42d_4c95_7f2d).wrapping_add(1);
        (self.random >> 32) as u32
    }

    /// True once in `1 << shift` times.
    #[inline(always)]
    pub fn draw(&mut self, shift: u32) -> bool {
        u64::from(self.random()) << shift >> 32 == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether it is thinning after each of these: so many milliseconds with so many slots in each.
    fn thins<const N: usize>(phases: [(u64, usize); N]) -> [bool; N] {
        let (mut budget, mut now, mut pushed) = (Budget::new(Some(0.02), 0), 0, 0);
        phases.map(|(ms, slots)| {
            for _ in 0..ms {
                (now, pushed) = (now + ticks_in(1_000_000), pushed + slots);
                budget.review(now, pushed, false);
            }
            budget.is_thinning
        })
    }

    #[test]
    fn what_fits_and_a_short_burst_are_whole_but_a_lasting_excess_is_thinned_until_repaid() {
        // 400 slots in a millisecond are 1.8% of it.
        assert_eq!(thins([(10_000, 400), (2, 20_000)]), [false, false]);
        assert_eq!(
            thins([(2, 20_000), (2, 20_000), (50, 0), (1000, 0)]),
            [false, true, true, false]
        );
    }

    #[test]
    fn a_quiet_time_pays_for_a_later_burst() {
        assert_eq!(thins([(5000, 0), (100, 20_000), (100, 20_000)]), [false, false, true]);
    }
}
