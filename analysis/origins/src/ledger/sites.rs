//! The largest delay of any rank in each execution of a site.
//!
//! What does not raise that among one analyst's ranks cannot among all, and so stays with that analyst.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::recount;
use crate::window::Round;

/// The executions that are told apart. A rank that is further behind does not count.
const ROUNDS: u64 = 256;

/// A delay has proved to be so many stretches of some excess.
#[derive(Serialize, Deserialize)]
pub(super) struct Raise {
    /// That of its charge.
    pub order: (i64, u32, u32),
    pub site: u32,
    pub round: Round,
    pub each_ns: u64,
    pub count: u64,
}

#[derive(Clone, Copy, Default)]
struct Largest {
    round: u64,
    each_ns: u64,
    count: u64,
}

#[derive(Default)]
struct Stretch {
    /// By round, going round.
    largest: Vec<Largest>,
    delay_counts: Vec<u64>,
}

/// By the sites before and after.
#[derive(Default)]
pub(super) struct Sites(FxHashMap<(u32, u32), Stretch>);

impl Sites {
    /// Returns whether it is the largest of its execution.
    #[inline]
    pub fn raise(&mut self, &Raise { site, round, each_ns, count, .. }: &Raise) -> bool {
        let Stretch { largest, delay_counts } = self.0.entry((round.before, site)).or_default();
        let at = (round.number % ROUNDS) as usize;
        largest.resize(largest.len().max(at + 1), Largest::default());
        let old = largest[at];
        let is_larger = (round.number, each_ns) > (old.round, old.each_ns);
        if is_larger {
            let counted_ns = if old.round == round.number { old.each_ns } else { 0 };
            recount(delay_counts, (counted_ns, old.count), (each_ns, count));
            largest[at] = Largest { round: round.number, each_ns, count };
        }
        is_larger
    }

    /// In order of site.
    pub fn delay_counts(&self) -> Vec<(u32, Vec<u64>)> {
        let mut sites: BTreeMap<u32, Vec<u64>> = BTreeMap::new();
        for ((_, site), Stretch { delay_counts, .. }) in &self.0 {
            let sums = sites.entry(*site).or_default();
            sums.resize(sums.len().max(delay_counts.len()), 0);
            sums.iter_mut().zip(delay_counts).for_each(|(sum, count)| crate::add(sum, *count));
        }
        sites.into_iter().collect()
    }
}
