//! The chain of computation and messages that led to a point, summed by site.

use std::collections::BTreeMap;
use std::rc::Rc;

use crate::PathShare;

/// Links after which a chain is folded into its sums, so that its memory is bounded.
const MAX_LINKS: u32 = 128;

#[derive(Clone, Copy, Default)]
struct Sum {
    compute_ns: u64,
    mpi_ns: u64,
    /// A weighted majority vote: the only rank that can hold over half, and at least its share.
    rank: u32,
    lead_ns: u64,
    held_ns: u64,
}

impl Sum {
    fn add(&mut self, rank: u32, compute_ns: u64, mpi_ns: u64) {
        let ns = compute_ns.saturating_add(mpi_ns);
        self.compute_ns = self.compute_ns.saturating_add(compute_ns);
        self.mpi_ns = self.mpi_ns.saturating_add(mpi_ns);
        if rank == self.rank {
            (self.lead_ns, self.held_ns) =
                (self.lead_ns.saturating_add(ns), self.held_ns.saturating_add(ns));
        } else if ns > self.lead_ns {
            (self.rank, self.lead_ns, self.held_ns) = (rank, ns - self.lead_ns, ns);
        } else {
            self.lead_ns -= ns;
        }
    }
}

enum Node {
    Sums(BTreeMap<u32, Sum>),
    Link { before: Path, links: u32, site: u32, rank: u32, compute_ns: u64, mpi_ns: u64 },
}

/// A timeline that waits takes over its partner's, which costs one pointer.
#[derive(Clone, Default)]
pub(crate) struct Path(Option<Rc<Node>>);

impl Path {
    pub fn extend(&mut self, site: u32, rank: u32, compute_ns: u64, mpi_ns: u64) {
        let mut links =
            if let Some(Node::Link { links, .. }) = self.0.as_deref() { *links + 1 } else { 1 };
        if links > MAX_LINKS {
            (self.0, links) = (Some(Rc::new(Node::Sums(self.sums()))), 1);
        }
        let before = std::mem::take(self);
        self.0 = Some(Rc::new(Node::Link { before, links, site, rank, compute_ns, mpi_ns }));
    }

    fn sums(&self) -> BTreeMap<u32, Sum> {
        match self.0.as_deref() {
            None => BTreeMap::new(),
            Some(Node::Sums(sums)) => sums.clone(),
            Some(&Node::Link { ref before, site, rank, compute_ns, mpi_ns, .. }) => {
                let mut sums = before.sums();
                sums.entry(site).or_default().add(rank, compute_ns, mpi_ns);
                sums
            }
        }
    }

    pub fn shares(&self) -> Vec<PathShare> {
        let total_ns = |share: &PathShare| share.compute_ns.saturating_add(share.mpi_ns);
        let share = |(site, Sum { compute_ns, mpi_ns, rank, held_ns, .. })| {
            let share = PathShare { site, compute_ns, mpi_ns, rank: None };
            PathShare { rank: (held_ns > total_ns(&share) / 2).then_some(rank), ..share }
        };
        let mut shares: Vec<PathShare> =
            self.sums().into_iter().map(share).filter(|share| total_ns(share) > 0).collect();
        shares.sort_by_key(|share| std::cmp::Reverse(total_ns(share)));
        shares
    }
}
