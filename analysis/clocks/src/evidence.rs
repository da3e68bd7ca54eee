//! Everything that communication has shown, in memory that follows the number of domains.

use std::collections::hash_map::Entry;

use rustc_hash::FxHashMap;

use crate::hull::Hull;

/// Ordered pairs of domains that are kept whatever they are, for each domain and at least.
const PAIRS_PER_DOMAIN: usize = 12;
const LEAST_PAIRS: usize = 16_384;
/// The domains of one communicator through which its collectives may be related.
const MOST_HUBS: usize = 4;

/// A domain, and a time at which it was inside a collective: from an entry to an exit.
pub(crate) type Visit = (u32, i64, i64);

pub(crate) struct Evidence {
    /// By sender and receiver.
    pub pairs: FxHashMap<(u32, u32), Hull>,
    /// By domain: its earliest and latest time.
    pub spans: Vec<Option<(i64, i64)>>,
    /// By domain: whether its own ranks contradict one another.
    pub contradicted: Vec<bool>,
    /// A union-find forest of the domains that pairs connect.
    parent: Vec<u32>,
}

impl Evidence {
    pub fn new(domains: usize) -> Self {
        Self {
            pairs: FxHashMap::default(),
            spans: vec![None; domains],
            contradicted: vec![false; domains],
            parent: (0..domains as u32).collect(),
        }
    }

    pub fn cover(&mut self, domain: u32, ns: i64) {
        let (first, last) = self.spans[domain as usize].get_or_insert((ns, ns));
        (*first, *last) = (ns.min(*first), ns.max(*last));
    }

    fn root(&mut self, mut domain: u32) -> u32 {
        while self.parent[domain as usize] != domain {
            self.parent[domain as usize] = self.parent[self.parent[domain as usize] as usize];
            domain = self.parent[domain as usize];
        }
        domain
    }

    /// Notes that one domain's time `sent` was no later than another's time `received`.
    pub fn precedes(&mut self, (from, sent): (u32, i64), (to, received): (u32, i64)) {
        if from == to {
            self.contradicted[from as usize] |= received < sent;
            return;
        }
        if let Entry::Occupied(mut hull) = self.pairs.entry((from, to)) {
            return hull.get_mut().add(sent, received);
        }
        // When everybody talks to everybody, most pairs add little. Those that connect add much.
        let (one, other) = (self.root(from), self.root(to));
        let has_room = self.pairs.len() < LEAST_PAIRS.max(PAIRS_PER_DOMAIN * self.parent.len());
        if has_room || one != other || self.pairs.contains_key(&(to, from)) {
            self.parent[one as usize] = other;
            self.pairs.entry((from, to)).or_default().add(sent, received);
        }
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
