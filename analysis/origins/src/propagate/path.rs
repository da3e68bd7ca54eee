//! The chain of computation and messages that led to a point, summed by site.
//!
//! Most of what a timeline does is dropped at its next wait, when it takes over its partner's chain.
//! So it keeps its latest steps to itself, and seals them only when somebody may wait for it.

use std::cell::RefCell;
use std::rc::Rc;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use crate::{PathShare, add};

/// The steps that a timeline keeps to itself.
const MAX_OWN: usize = 64;
/// Steps after which a chain is folded into its sums, so that its memory is bounded.
const MAX_STEPS: usize = 512;

/// The computation before a call, and the time inside it.
#[derive(Clone, Copy)]
struct Step {
    site: u32,
    compute_ns: u64,
    mpi_ns: u64,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Sum {
    compute_ns: u64,
    mpi_ns: u64,
    /// A weighted majority vote: the only rank that can hold over half, and at least its share.
    rank: u32,
    lead_ns: u64,
    held_ns: u64,
}

impl Sum {
    fn add(&mut self, rank: u32, Step { compute_ns, mpi_ns, .. }: Step) {
        let ns = compute_ns.saturating_add(mpi_ns);
        add(&mut self.compute_ns, compute_ns);
        add(&mut self.mpi_ns, mpi_ns);
        if rank == self.rank {
            add(&mut self.lead_ns, ns);
            add(&mut self.held_ns, ns);
        } else if ns > self.lead_ns {
            (self.rank, self.lead_ns, self.held_ns) = (rank, ns - self.lead_ns, ns);
        } else {
            self.lead_ns -= ns;
        }
    }
}

type Sums = FxHashMap<u32, Sum>;

enum Node {
    /// By site.
    Sums(Sums),
    /// `length` counts the steps since the last sums.
    Steps { before: Trail, length: usize, rank: u32, steps: Box<[Step]> },
}

/// A sealed chain. Taking it over costs one pointer.
#[derive(Clone, Default)]
pub(super) struct Trail(Option<Rc<RefCell<Node>>>);

impl Trail {
    fn sums(&self) -> Sums {
        match self.0.as_ref().map(|node| node.borrow()).as_deref() {
            None => Sums::default(),
            Some(Node::Sums(sums)) => sums.clone(),
            Some(Node::Steps { before, rank, steps, .. }) => {
                let mut sums = before.sums();
                steps.iter().for_each(|step| sums.entry(step.site).or_default().add(*rank, *step));
                sums
            }
        }
    }

    /// Its steps since the last sums. A long chain is folded first, for all who share it.
    fn length(&self) -> usize {
        let Some(node) = &self.0 else { return 0 };
        match *node.borrow() {
            Node::Sums(_) => return 0,
            Node::Steps { length, .. } if length <= MAX_STEPS => return length,
            Node::Steps { .. } => {}
        }
        node.replace(Node::Sums(self.sums()));
        0
    }
}

/// Only the sums travel. The chain is folded for that, so that the next need not go through it again.
impl Serialize for Trail {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let sums = self.sums();
        let serialized = sums.serialize(serializer);
        self.0.iter().zip([sums]).for_each(|(node, sums)| _ = node.replace(Node::Sums(sums)));
        serialized
    }
}

impl<'de> Deserialize<'de> for Trail {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self(Some(Rc::new(RefCell::new(Node::Sums(Sums::deserialize(deserializer)?))))))
    }
}

/// One timeline's chain.
#[derive(Clone, Default)]
pub(super) struct Path {
    trail: Trail,
    own: Vec<Step>,
    /// Whether the last of those may still grow.
    is_open: bool,
}

impl Path {
    #[inline]
    pub fn extend(&mut self, rank: u32, site: u32, compute_ns: u64, mpi_ns: u64) {
        let is_open = std::mem::replace(&mut self.is_open, true);
        if let Some(last) = self.own.last_mut().filter(|last| is_open && last.site == site) {
            add(&mut last.compute_ns, compute_ns);
            return add(&mut last.mpi_ns, mpi_ns);
        }
        if self.own.len() == MAX_OWN {
            self.seal(rank);
        }
        self.own.push(Step { site, compute_ns, mpi_ns });
    }

    pub fn end_step(&mut self) {
        self.is_open = false;
    }

    /// Goes on from a partner's.
    pub fn follow(&mut self, trail: &Trail) {
        self.trail = trail.clone();
        self.own.clear();
    }

    /// All of it so far.
    pub fn seal(&mut self, rank: u32) -> Trail {
        if !self.own.is_empty() {
            let (length, steps) = (self.trail.length() + self.own.len(), self.own[..].into());
            let node = Node::Steps { before: std::mem::take(&mut self.trail), length, rank, steps };
            self.follow(&Trail(Some(Rc::new(RefCell::new(node)))));
        }
        self.trail.clone()
    }

    /// Largest first.
    pub fn shares(mut self, rank: u32) -> Vec<PathShare> {
        let total_ns = |share: &PathShare| share.compute_ns.saturating_add(share.mpi_ns);
        let share = |(site, Sum { compute_ns, mpi_ns, rank, held_ns, .. })| {
            let share = PathShare { site, compute_ns, mpi_ns, rank: None };
            PathShare { rank: (held_ns > total_ns(&share) / 2).then_some(rank), ..share }
        };
        let shares = self.seal(rank).sums().into_iter().map(share);
        let mut shares: Vec<PathShare> = shares.filter(|share| total_ns(share) > 0).collect();
        shares.sort_by_key(PathShare::order);
        shares
    }
}
