//! The trials of a process, by case: a loop with one set of values of its features.
//!
//! Trials are summed in a table that only grows, and are not records: a loop must know whose turn it
//! is, and the collector should not compete with what is being timed.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::MAX_POLICIES;

pub(crate) const MAX_CASES: usize = 8192;
pub(crate) const MAX_TALLIES: usize = 32_768;
/// Half are always free, so a search ends.
const SLOTS: usize = 2 * MAX_CASES;
/// The latest durations that a tally keeps.
const KEPT: usize = 32;
/// After each policy has run once, each runs this often in a row. The first of a streak finds the
/// caches and the threads as another policy left them, which a steady choice would not.
const STREAK: u64 = 4;
/// The golden ratio's fraction, of 2⁶⁴.
const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// A feature with seven significant bits. Values that round alike are one case, so that a size which
/// never quite repeats is still tried with each policy.
pub fn rounded(value: f64) -> f64 {
    const DROPPED: u64 = (1 << 46) - 1;
    // Adding zero turns -0 into 0.
    f64::from_bits((value + 0.0).to_bits() & !DROPPED)
}

/// The executions of one case with one policy.
#[derive(Default)]
pub struct Tally {
    count: AtomicU64,
    total_ns: AtomicU64,
    /// 0 where there is none yet.
    latest_ns: [AtomicU64; KEPT],
}

impl Tally {
    pub(crate) fn add(&self, duration_ns: u64) {
        let at = self.count.fetch_add(1, Relaxed) as usize % KEPT;
        self.total_ns.fetch_add(duration_ns, Relaxed);
        self.latest_ns[at].store(duration_ns.max(1), Relaxed);
    }

    /// How many there were.
    pub fn count(&self) -> u64 {
        self.count.load(Relaxed)
    }

    /// The sum of their durations.
    pub fn total_ns(&self) -> u64 {
        self.total_ns.load(Relaxed)
    }

    /// The durations of the latest, oldest first.
    pub fn latest_ns(&self) -> Vec<u64> {
        let (newer, older) = self.latest_ns.split_at(self.count() as usize % KEPT);
        older.iter().chain(newer).map(|it| it.load(Relaxed)).filter(|&it| it > 0).collect()
    }
}

/// A loop with one set of values.
pub struct Case {
    /// The loop.
    pub loop_id: u32,
    /// The values of its first execution.
    pub features: Box<[f64]>,
    /// One for each policy.
    pub tallies: Box<[Tally]>,
    turns: AtomicU64,
}

impl Case {
    /// The policy whose turn it is. Each round starts with another, in an order that has no period:
    /// if the program's work had the period of a round, one policy would always get the heavy part.
    pub(crate) fn take_turn(&self) -> u32 {
        let (turn, policies) = (self.turns.fetch_add(1, Relaxed), self.tallies.len() as u64);
        let Some(streak) = turn.checked_sub(policies).map(|it| it / STREAK) else {
            return turn as u32;
        };
        // Multiples of the golden ratio spread evenly.
        let fraction = (streak / policies).wrapping_mul(GOLDEN) >> 32;
        ((streak + ((fraction * policies) >> 32)) % policies) as u32
    }

    fn is(&self, loop_id: u32, features: &[f64]) -> bool {
        self.loop_id == loop_id
            && self.features.iter().zip(features).all(|(a, b)| rounded(*a) == rounded(*b))
    }
}

/// A hash table that only grows, so that it is read with no lock. A case's id is its slot.
pub(crate) struct Cases {
    slots: Box<[OnceLock<Box<Case>>]>,
    count: AtomicUsize,
    tallies: AtomicUsize,
    pub is_full: AtomicBool,
}

impl Cases {
    pub fn new() -> Self {
        let (count, tallies, is_full) = Default::default();
        Self { slots: (0..SLOTS).map(|_| OnceLock::new()).collect(), count, tallies, is_full }
    }

    /// The case with its id, or else the slot that it would take.
    pub fn find(&self, loop_id: u32, features: &[f64]) -> Result<(u32, &Case), usize> {
        let mix = |hash: u64, word: u64| (hash.rotate_left(29) ^ word).wrapping_mul(GOLDEN);
        let hash = features.iter().map(|it| rounded(*it).to_bits()).fold(loop_id.into(), mix);
        let mut at = (mix(hash, 0) >> (64 - SLOTS.ilog2())) as usize;
        loop {
            match self.slots[at].get() {
                Some(case) if case.is(loop_id, features) => return Ok((at as u32, case)),
                Some(_) => at = (at + 1) % SLOTS,
                None => return Err(at),
            }
        }
    }

    /// Finds a case, or adds it if there is room. Only one thread may do so at a time.
    pub fn add(&self, loop_id: u32, features: &[f64], policies: usize) -> Option<(u32, &Case)> {
        let at = match self.find(loop_id, features) {
            Ok(found) => return Some(found),
            Err(free) => free,
        };
        if self.count.fetch_add(1, Relaxed) >= MAX_CASES
            || self.tallies.fetch_add(policies, Relaxed) + policies > MAX_TALLIES
        {
            self.is_full.store(true, Relaxed);
            return None;
        }
        let tallies = (0..policies).map(|_| Tally::default()).collect();
        let case = Case { loop_id, features: features.into(), tallies, turns: 0.into() };
        Some((at as u32, self.slots[at].get_or_init(|| Box::new(case))))
    }

    /// The number by which [`tally`](Self::tally) finds one. It is never 0.
    pub fn trial(case: u32, policy: u32) -> u32 {
        case * MAX_POLICIES as u32 + policy + 1
    }

    pub fn tally(&self, trial: u32) -> Option<&Tally> {
        let at = (trial as usize).checked_sub(1)?;
        self.slots.get(at / MAX_POLICIES)?.get()?.tallies.get(at % MAX_POLICIES)
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, &Case)> {
        self.slots.iter().zip(0..).filter_map(|(slot, id)| Some((id, &**slot.get()?)))
    }

    pub fn forget_trials(&self) {
        for (_, case) in self.iter() {
            case.turns.store(0, Relaxed);
            for Tally { count, total_ns, latest_ns } in &case.tallies {
                latest_ns.iter().chain([count, total_ns]).for_each(|it| it.store(0, Relaxed));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_policy_runs_once_and_then_in_streaks() {
        let cases = Cases::new();
        let (_, case) = cases.add(1, &[5.0], 2).unwrap();
        let turns: Vec<u32> = (0..12).map(|_| case.take_turn()).collect();
        assert_eq!(turns, [0, 1, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1]);
    }

    #[test]
    fn work_with_the_period_of_a_round_is_shared_among_the_policies() {
        let cases = Cases::new();
        let (_, case) = cases.add(1, &[5.0], 2).unwrap();
        let turns: Vec<u32> = (0..2 + 8 * 100).map(|_| case.take_turn()).collect();
        let rounds: Vec<&[u32]> = turns[2..].chunks(8).collect();
        assert!(rounds.iter().all(|it| it.iter().sum::<u32>() == 4));
        // Of the eight rounds that a tally keeps.
        let leads = |kept: &[&[u32]]| kept.iter().map(|it| it[0]).sum::<u32>();
        assert!(rounds.windows(8).all(|it| (3..=5).contains(&leads(it))));
    }

    #[test]
    fn near_sizes_are_one_case_and_small_integers_are_not() {
        let cases = Cases::new();
        let id = |loop_id, size| cases.add(loop_id, &[size], 2).unwrap().0;
        assert_eq!(id(1, 1_000_000.0), id(1, 1_000_900.0));
        assert_eq!(id(1, 0.0), id(1, -0.0));
        assert_ne!(id(1, 126.0), id(1, 127.0));
        assert_ne!(id(1, 7.0), id(2, 7.0));
    }

    #[test]
    fn a_tally_keeps_its_latest_durations_in_order() {
        let tally = Tally::default();
        (1..=40).for_each(|ns| tally.add(ns));
        assert_eq!((tally.count(), tally.total_ns()), (40, 820));
        assert_eq!(tally.latest_ns(), (9..=40).collect::<Vec<_>>());
    }

    #[test]
    fn a_full_table_keeps_what_it_has() {
        let cases = Cases::new();
        let added = (0..20_000).filter(|&id| cases.add(id, &[1.0], 1).is_some()).count();
        assert_eq!((added, cases.iter().count()), (MAX_CASES, MAX_CASES));
        assert!(cases.find(7, &[1.0]).is_ok() && cases.find(19_000, &[1.0]).is_err());
    }
}
