//! What travels along edges: logical time, and the longest path so far.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_record::{ContextId, Edge, EdgeKind};
use smallvec::SmallVec;

/// The sites that a path tells apart. The one with least work makes room.
const MAX_SITES: usize = 16;
/// The edges that are kept of those that lead to one execution. Steps and paths count them all.
const MAX_EDGES: usize = 256;
/// The same, for one address: there may be very many of those.
const MAX_READERS: usize = 16;

/// The work along a chain of edges, by site.
#[derive(Clone, Default)]
pub(super) struct Path {
    pub total_ns: u64,
    /// The site that the path is at, and its work there since it came.
    last: (ContextId, u64),
    earlier: Option<Rc<[(ContextId, u64)]>>,
}

impl Path {
    /// Goes on at a site.
    pub fn turn_to(&mut self, site: ContextId) {
        if self.last.0 != site && self.last.1 > 0 {
            self.earlier = Some(self.sites()[..].into());
            self.last.1 = 0;
        }
        self.last.0 = site;
    }

    pub fn longer_by(&self, work_ns: u64) -> Self {
        let last = (self.last.0, self.last.1 + work_ns);
        Self { total_ns: self.total_ns + work_ns, last, earlier: self.earlier.clone() }
    }

    pub fn keep_longer(&mut self, other: &Self) {
        if other.total_ns > self.total_ns {
            self.clone_from(other);
        }
    }

    pub fn sites(&self) -> SmallVec<[(ContextId, u64); MAX_SITES]> {
        let earlier = self.earlier.as_deref().unwrap_or_default();
        let mut sites = SmallVec::<[_; MAX_SITES]>::from_slice(earlier);
        if let Some(known) = sites.iter_mut().find(|known| known.0 == self.last.0) {
            known.1 += self.last.1;
        } else if sites.len() < MAX_SITES {
            sites.push(self.last);
        } else if let Some(least) = sites.iter_mut().min_by_key(|known| known.1)
            && least.1 < self.last.1
        {
            *least = self.last;
        }
        sites
    }
}

/// A point in an execution, as those that come after it know it.
#[derive(Clone)]
pub(super) struct Stamp {
    pub step: u64,
    pub path: Path,
    /// From there. Where it leads is filled in later.
    pub edge: Edge,
}

/// Gathers the stamps of all that something waits for.
///
/// It needs no count: events come in order of time, so whoever passes it finds them all there.
#[derive(Default)]
pub(super) struct Gate {
    pub step: u64,
    pub path: Path,
    pub edges: SmallVec<[Edge; 1]>,
}

/// A gate that several tasks know, and the kind of the edges through it.
#[derive(Clone)]
pub(super) struct Shared(Rc<RefCell<Gate>>, EdgeKind);

impl Shared {
    pub fn new(kind: EdgeKind) -> Self {
        Self(Rc::default(), kind)
    }

    pub fn add(&self, stamp: &Stamp) {
        let most = if self.1 == EdgeKind::Dependence { MAX_READERS } else { MAX_EDGES };
        let mut gate = self.0.borrow_mut();
        gate.add(stamp, self.1);
        gate.trim(most, 2 * most);
    }
}

impl Gate {
    pub fn is_empty(&self) -> bool {
        self.edges.is_empty()
    }

    pub fn add(&mut self, stamp: &Stamp, kind: EdgeKind) {
        self.step = self.step.max(stamp.step);
        self.path.keep_longer(&stamp.path);
        self.edges.push(Edge { kind, ..stamp.edge });
        self.trim(MAX_EDGES, 2 * MAX_EDGES);
    }

    pub fn merge(&mut self, shared: &Shared) {
        let other = shared.0.borrow();
        self.step = self.step.max(other.step);
        self.path.keep_longer(&other.path);
        // Two tasks may share several addresses.
        let known = if shared.1 == EdgeKind::Dependence { self.edges.len() } else { 0 };
        for edge in &other.edges {
            if !self.edges[..known].contains(edge) {
                self.edges.push(*edge);
            }
        }
        self.trim(MAX_EDGES, MAX_EDGES);
    }

    /// Keeps the last `most` edges, once there are more than `limit`.
    fn trim(&mut self, most: usize, limit: usize) {
        if self.edges.len() > limit {
            self.edges.drain(..self.edges.len() - most);
        }
    }
}
