//! Where the time of one thread's stretch went.

use laggard_record::{ContextId, Span};
use smallvec::SmallVec;

use crate::tree::Node;

/// Past this many regions and loops in one stretch, its region is reported as unknown.
const MAX_PARTS: usize = 64;

#[derive(Default)]
pub(crate) struct Usage {
    /// Time by context: a region's without the regions in it, a worksharing construct's in full.
    parts: SmallVec<[(ContextId, u64); 2]>,
    /// Whether some of `parts` is missing.
    pub partial: bool,
    /// Most stretches have none, and are moved often.
    waits: Option<Box<Waits>>,
    /// Waiting for room in the ring.
    pub stall_ns: u64,
}

/// A stretch's locks and files.
#[derive(Clone, Copy, Default)]
pub(crate) struct Waits {
    /// Waiting for locks.
    pub lock_ns: u64,
    /// Its longest wait for a lock, and the locks that it held.
    pub longest_wait: Option<(u64, u64)>,
    pub held: Held,
    pub io: Io,
}

/// The lock that a stretch held longest: its context, start and end. And whether it held no other.
#[derive(Clone, Copy, Default)]
pub(crate) struct Held {
    pub longest: Option<(ContextId, u64, u64)>,
    pub has_others: bool,
}

/// The only context that can hold most of some time, and its lead over all others.
pub(crate) type Leader = (ContextId, u64);

pub(crate) fn vote(leader: &mut Leader, (context, time_ns): Leader) {
    let (known, lead_ns) = *leader;
    *leader = match () {
        _ if context == known => (known, lead_ns + time_ns),
        _ if time_ns > lead_ns => (context, time_ns - lead_ns),
        _ => (known, lead_ns - time_ns),
    };
}

/// The time in calls on files.
#[derive(Clone, Copy, Default)]
pub(crate) struct Io {
    pub ns: u64,
    /// The call on a named file that took longest, counting those in a row as one.
    longest: Leader,
    latest: Leader,
}

impl Io {
    /// What happens inside a collective call is that call's, and no part of a stretch.
    pub fn add(&mut self, context: ContextId, node: &Node, time_ns: u64) {
        if node.is_in_mpi {
            return;
        }
        self.ns += time_ns;
        if node.names_file {
            let before_ns = if self.latest.0 == context { self.latest.1 } else { 0 };
            self.latest = (context, before_ns + time_ns);
            self.longest = std::cmp::max_by_key(self.longest, self.latest, |it| it.1);
        }
    }

    pub fn append(&mut self, later: Self) {
        self.ns += later.ns;
        self.longest = std::cmp::max_by_key(self.longest, later.longest, |it| it.1);
    }

    pub fn file(&self) -> Option<ContextId> {
        (self.longest.1 > 0).then_some(self.longest.0)
    }
}

impl Waits {
    pub fn wait_for_lock(&mut self, span: &Span) {
        self.lock_ns += span.duration_ns;
        if self.longest_wait.is_none_or(|(start_ns, end_ns)| end_ns - start_ns < span.duration_ns) {
            self.longest_wait = Some((span.start_ns, span.end_ns()));
        }
    }

    pub fn hold(&mut self, span: &Span) {
        let Held { longest, has_others } = &mut self.held;
        *has_others |= longest.is_some_and(|(context, ..)| context != span.context);
        if longest.is_none_or(|(_, start_ns, end_ns)| end_ns - start_ns < span.duration_ns) {
            *longest = Some((span.context, span.start_ns, span.end_ns()));
        }
    }
}

impl Usage {
    #[inline(always)]
    pub fn waits(&self) -> Waits {
        self.waits.as_deref().copied().unwrap_or_default()
    }

    pub fn waits_mut(&mut self) -> &mut Waits {
        self.waits.get_or_insert_default()
    }

    #[inline]
    pub fn add(&mut self, context: ContextId, time_ns: u64) {
        if let Some((_, total)) = self.parts.iter_mut().find(|(known, _)| *known == context) {
            *total += time_ns;
        } else if self.parts.len() < MAX_PARTS {
            self.parts.push((context, time_ns));
        } else {
            self.partial = true;
        }
    }

    pub fn parts(&self) -> impl Iterator<Item = (ContextId, u64)> {
        self.parts.iter().copied()
    }

    pub fn time_in(&self, context: ContextId) -> u64 {
        self.parts().find(|(known, _)| *known == context).map_or(0, |(_, time_ns)| time_ns)
    }
}

/// Separates a region's own time in a stretch from that of the regions nested in it.
///
/// A span's `nested_ns` will not do: it includes loops, and time before the stretch began.
#[derive(Default)]
pub(crate) struct Nesting {
    /// By depth, the time of the regions that ended since their parent began.
    below: SmallVec<[u64; 4]>,
    /// When the stretch began, or 0 for a team's first, which no region of the team precedes.
    since_ns: u64,
}

impl Nesting {
    #[inline]
    pub fn restart(&mut self, since_ns: u64) {
        self.below.clear();
        self.since_ns = since_ns;
    }

    /// Adds the time of regions at a depth.
    #[inline(always)]
    pub fn add(&mut self, time_ns: u64, depth: u16) {
        let depth = usize::from(depth);
        if self.below.len() < depth + 2 {
            self.below.resize(depth + 2, 0);
        }
        self.below[depth] += time_ns;
    }

    pub fn own_time(&mut self, region: &Span, depth: u16) -> u64 {
        let inside = region.end_ns().saturating_sub(region.start_ns.max(self.since_ns));
        self.add(inside, depth);
        inside.saturating_sub(std::mem::take(&mut self.below[usize::from(depth) + 1]))
    }
}
