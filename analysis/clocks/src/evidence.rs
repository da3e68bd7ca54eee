//! Everything that communication has shown, in memory that follows the pairs of domains that communicate.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use serde::{Deserialize, Serialize};

use crate::hull::Hull;

/// Ordered pairs of domains that are kept whatever they are, for each domain and at least.
const PAIRS_PER_DOMAIN: usize = 12;
const LEAST_PAIRS: usize = 16_384;
/// The domains of one communicator through which its collectives may be related.
const MOST_HUBS: usize = 4;

/// A domain, and a time at which it was inside a collective: from an entry to an exit.
pub(crate) type Visit = (u32, i64, i64);

#[derive(Serialize, Deserialize)]
pub(crate) struct Evidence {
    /// By sender and receiver.
    pub pairs: FxHashMap<(u32, u32), Hull>,
    /// By domain: its earliest and latest time.
    pub spans: Vec<Option<(i64, i64)>>,
    /// By domain: whether its own ranks contradict one another.
    pub contradicted: Vec<bool>,
}

impl Evidence {
    pub fn new(domains: usize) -> Self {
        Self {
            pairs: FxHashMap::default(),
            spans: vec![None; domains],
            contradicted: vec![false; domains],
        }
    }

    pub fn cover(&mut self, domain: u32, ns: i64) {
        let (first, last) = self.spans[domain as usize].get_or_insert((ns, ns));
        (*first, *last) = (ns.min(*first), ns.max(*last));
    }

    pub fn merge(&mut self, other: Self) {
        other
            .pairs
            .into_iter()
            .for_each(|(pair, hull)| self.pairs.entry(pair).or_default().merge(hull));
        for (domain, span) in (0..).zip(other.spans) {
            span.into_iter().flat_map(<[i64; 2]>::from).for_each(|ns| self.cover(domain, ns));
        }
        self.contradicted.iter_mut().zip(other.contradicted).for_each(|(own, other)| *own |= other);
    }

    /// Keeps what is worth solving. When everybody talks to everybody, most pairs add little. Those that connect
    /// add much.
    pub fn thin(&mut self) {
        let mut all: Vec<_> = std::mem::take(&mut self.pairs).into_iter().collect();
        all.sort_by_cached_key(|&((from, to), _)| {
            (FxBuildHasher.hash_one((from.min(to), from.max(to))), from, to)
        });
        let most = LEAST_PAIRS.max(PAIRS_PER_DOMAIN * self.spans.len());
        let mut parents: Vec<u32> = (0..self.spans.len() as u32).collect();
        for ((from, to), mut hull) in all {
            let (one, other) = (root(&mut parents, from), root(&mut parents, to));
            if self.pairs.len() < most || one != other || self.pairs.contains_key(&(to, from)) {
                parents[one as usize] = other;
                hull.thin();
                self.pairs.insert((from, to), hull);
            }
        }
    }

    /// Notes that one domain's time `sent` was no later than another's time `received`.
    pub fn precedes(&mut self, (from, sent): (u32, i64), (to, received): (u32, i64)) {
        if from == to {
            self.contradicted[from as usize] |= received < sent;
            return;
        }
        self.pairs.entry((from, to)).or_default().add(sent, received);
    }

    /// Notes that every entry preceded every exit. `hubs` belongs to the communicator.
    ///
    /// Relating each domain to one hub loses little if the hub's visit was short, and costs a pair
    /// for each domain and not for each two.
    pub fn synchronised(&mut self, mut visits: Vec<Visit>, hubs: &mut Vec<u32>) {
        visits.sort_unstable();
        visits.dedup_by(|next, kept| {
            if next.0 == kept.0 {
                *kept = (kept.0, kept.1.max(next.1), kept.2.min(next.2));
            }
            next.0 == kept.0
        });
        let is_allowed = |visit: &&Visit| hubs.len() < MOST_HUBS || hubs.contains(&visit.0);
        let shortest = visits.iter().filter(is_allowed).min_by_key(|(_, enter, exit)| exit - enter);
        let Some(&(hub, hub_enter, hub_exit)) = shortest.or(visits.first()) else { return };
        if hubs.len() < MOST_HUBS && !hubs.contains(&hub) {
            hubs.push(hub);
        }
        for &(domain, enter, exit) in &visits {
            self.precedes((domain, enter), (domain, exit));
            self.precedes((domain, enter), (hub, hub_exit));
            self.precedes((hub, hub_enter), (domain, exit));
        }
    }
}

/// In a union-find forest of the domains that pairs connect.
fn root(parents: &mut [u32], mut domain: u32) -> u32 {
    while parents[domain as usize] != domain {
        parents[domain as usize] = parents[parents[domain as usize] as usize];
        domain = parents[domain as usize];
    }
    domain
}
