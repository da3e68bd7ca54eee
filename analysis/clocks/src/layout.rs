//! Which ranks share a clock, and what is believed about each clock beforehand.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Ranks in domains. Domains are numbered in the order of their lowest ranks.
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// By rank.
    pub(crate) domains: Vec<u32>,
    /// By domain: its clock, less any one that is common to all.
    pub(crate) priors: Vec<i64>,
    /// Whether the times are said to be on one clock already.
    pub(crate) is_claimed: bool,
}

impl Layout {
    /// For Laggard's own runs: each rank's host, and how far that host's clock is ahead of a common
    /// one, such as the time of day. That offset stands where communication says nothing.
    pub fn of_hosts<Host: Hash + Eq>(ranks: impl IntoIterator<Item = (Host, i64)>) -> Self {
        let (mut layout, mut numbers) = (Self::default(), FxHashMap::default());
        for (host, prior) in ranks {
            layout.domains.push(*numbers.entry(host).or_insert_with(|| {
                layout.priors.push(prior);
                layout.priors.len() as u32 - 1
            }));
        }
        layout
    }

    /// For another tool's trace: each rank's host. Times stay as they are unless communication
    /// contradicts them, and a host's ranks are not trusted to share a clock.
    pub fn of_trace<Host: Hash + Eq>(hosts: impl IntoIterator<Item = Host>) -> Self {
        Self { is_claimed: true, ..Self::of_hosts(hosts.into_iter().map(|host| (host, 0))) }
    }

    /// How many domains it has.
    pub fn clocks(&self) -> usize {
        self.priors.len()
    }

    /// The same, with a domain for each rank of the marked domains.
    pub(crate) fn split(&self, marked: &[bool]) -> Self {
        let ranks = self.domains.iter().enumerate();
        Self::of_trace(
            ranks.map(|(rank, &domain)| (domain, marked[domain as usize].then_some(rank))),
        )
    }
}
