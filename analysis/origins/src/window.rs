//! What the first stage hands to the others. One rank's part refers to no other's.

use std::ops::Range;

use crate::End;
use crate::sample::Edge;
use crate::work::Work;

/// The calls that all ranks entered in one span of time.
pub struct Window {
    /// The end of that span. Calls may last beyond it.
    pub until: i64,
    /// By rank.
    pub ranks: Vec<Visits>,
    pub(crate) edge: Option<Edge>,
}

/// One rank's calls in a window.
#[derive(Default)]
pub struct Visits {
    /// In order of entry.
    pub visits: Vec<Visit>,
    /// Whether the rank will never have more.
    pub are_last: bool,
    pub(crate) ends: Vec<End>,
}

impl Visits {
    /// What one of them did. A posted receive has the envelope of what it got, or else no peer.
    #[inline]
    pub fn ends(&self, visit: &Visit) -> &[End] {
        &self.ends[visit.ends.start as usize..visit.ends.end as usize]
    }
}

/// A [`Call`](crate::Call), with the way that its thread came to it.
pub struct Visit {
    /// As in the call.
    pub site: u32,
    /// No sooner than the thread's previous exit.
    pub enter: i64,
    /// No sooner than its entry.
    pub exit: i64,
    /// As in the call.
    pub follows_region: bool,
    /// As in the call.
    pub lost: u64,
    /// A rank's threads are numbered from 0, as they first make a call.
    pub(crate) timeline: u32,
    pub(crate) thread: u32,
    pub(crate) context: u32,
    pub(crate) ends: Range<u32>,
    /// The thread of its team that it goes on from, as they take turns at MPI.
    pub(crate) relieves: Option<u32>,
    /// `None` for polls and for a loss.
    pub(crate) approach: Option<Approach>,
    /// The same, should the slow polls before it prove to have been a wait.
    pub(crate) if_polled: Option<Box<Approach>>,
    pub(crate) outlook: Outlook,
}

impl Visit {
    /// `has_polled` says whether its slow polls were a wait.
    #[inline]
    pub(crate) fn approach(&self, has_polled: bool) -> Option<&Approach> {
        if has_polled { self.if_polled.as_deref() } else { self.approach.as_ref() }
    }
}

/// The time before a call.
pub(crate) struct Approach {
    /// When the computation ended: the call's entry, or the start of the polling loop that it ends.
    pub arrival: i64,
    /// `None` before the start of MPI, and after a loss.
    pub stretch: Option<Stretch>,
}

/// A thread's computation between two calls.
pub(crate) struct Stretch {
    pub start: i64,
    pub round: Round,
    /// A timeline's pairs of sites are numbered from 0, as it first meets them.
    pub pair: u32,
    /// The site of the polls within it, and the time inside them.
    pub poll_site: u32,
    pub polled_ns: u64,
    pub work: Work,
}

/// Which execution of a stretch this is.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Round {
    /// The site of the call before it.
    pub before: u32,
    /// How many stretches the timeline has had between that site and the next.
    pub number: u64,
}

/// What is known of a thread's future when it leaves a call.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outlook {
    /// How long it then computes, and the site of the call after that.
    pub next: Option<(u64, u32)>,
    /// Whether it receives from several ranks at this site.
    pub has_many_senders: bool,
}

/// A thread that calls MPI.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TimelineId {
    pub rank: u32,
    /// As [`Visit::timeline`].
    pub index: u32,
}
