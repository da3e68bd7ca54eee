//! How the threads of a team agree on what to record, without waiting for one another.
//!
//! Each word is written seldom, and before a barrier; it is read after that barrier. Teams may displace
//! each other's words. A slice then lacks members, and is only counted.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use crate::thinning::Sampling;

const WORDS: usize = 128;

/// A set of slices, each named by its team and ordinal, that remembers the latest.
pub(super) struct Marks([AtomicU64; WORDS]);

impl Marks {
    const fn new() -> Self {
        Self([const { AtomicU64::new(0) }; WORDS])
    }

    /// A thread may still be leaving one barrier when another reaches the next, so those have two words.
    #[inline(always)]
    fn word(&self, team: u64, ordinal: u64) -> (&AtomicU64, u64) {
        (&self.0[(2 * team + ordinal % 2) as usize % WORDS], team << 20 | ordinal & 0xf_ffff)
    }

    pub fn insert(&self, team: u64, ordinal: u64) {
        let (word, mark) = self.word(team, ordinal);
        word.store(mark, Relaxed);
    }

    #[inline(always)]
    pub fn contains(&self, team: u64, ordinal: u64) -> bool {
        let (word, mark) = self.word(team, ordinal);
        word.load(Relaxed) == mark
    }
}

/// The skipped slices that one member has found worth recording after all.
pub(super) static PROMOTED: Marks = Marks::new();
/// The slices whose tasks are thinned.
pub(super) static THINNED_GRAPHS: Marks = Marks::new();

/// Whether a skipped slice is to be recorded after all.
pub(crate) fn is_promoted(team: u64, ordinal: u64) -> bool {
    PROMOTED.contains(team, ordinal)
}

/// How a team that lasts is thinned: `team:24 | from ordinal:32 | shift before:4 | shift from then:4`.
static PLANS: [AtomicU64; WORDS] = [const { AtomicU64::new(0) }; WORDS];

#[inline(always)]
fn planned_shift(team: u64, ordinal: u64) -> u32 {
    let plan = PLANS[team as usize % WORDS].load(Relaxed);
    let has_begun = (ordinal as u32).wrapping_sub((plan >> 8) as u32) as i32 >= 0;
    match (plan >> 40 == team & 0xff_ffff, has_begun) {
        (false, _) => 0,
        (true, true) => plan as u32 & 15,
        (true, false) => plan as u32 >> 4 & 15,
    }
}

/// For thread 0, before the barrier that ends stretch `ordinal`: sets the shift of those that follow.
#[inline(always)]
pub(super) fn plan(team: u64, ordinal: u64, shift: u32) {
    let before = planned_shift(team, ordinal);
    if before != shift {
        let from = u64::from(ordinal as u32).wrapping_add(1) & 0xffff_ffff;
        let plan = team << 40 | from << 8 | u64::from(before << 4 | shift);
        PLANS[team as usize % WORDS].store(plan, Relaxed);
    }
}

/// What that plan says of a stretch. It is the same on every thread.
#[inline(always)]
pub(super) fn planned(team: u64, ordinal: u64) -> Sampling {
    let shift = planned_shift(team, ordinal);
    // One multiplication would choose at nearly even distances, which a program's period could match.
    let mixed = (team << 32 ^ ordinal).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let mixed = (mixed ^ mixed >> 32).wrapping_mul(0xd6e8_feb8_6659_fd93) >> 32;
    if mixed << shift >> 32 == 0 { Sampling::of_stretch(shift) } else { Sampling::SKIPPED }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_new_plan_leaves_the_current_stretch_alone_and_favours_no_period() {
        let team = 77;
        plan(team, 99, 4);
        assert!(planned(team, 99).is_whole() && planned(team + WORDS as u64, 100).is_whole());
        for period in [2, 3, 16, 21] {
            let kept =
                (0..16_000).filter(|n| !planned(team, 100 + n * period).is_skipped()).count();
            assert!((850..1150).contains(&kept), "{period}: {kept}");
        }
    }
}
