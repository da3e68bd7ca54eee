//! What the first stage hands to the others. One rank's part refers to no other's.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::End;
use crate::sample::Edge;
use crate::work::Work;

/// The calls that one analyst's ranks entered in a span of time. All analysts have the same spans.
pub struct Window {
    /// The end of that span. Calls may last beyond it.
    pub until: i64,
    /// How many calls all analysts have in it.
    pub calls: u64,
    /// When the job's first call began.
    pub(crate) start: i64,
    /// In order of rank.
    pub(crate) ranks: Vec<Visits>,
    pub(crate) edge: Option<Edge>,
}

/// One rank's calls in a window.
#[derive(Default)]
pub(crate) struct Visits {
    /// In order of entry.
    pub visits: Vec<Visit>,
    /// Whether the rank will never have more.
    pub are_last: bool,
    pub ends: Vec<End>,
}

impl Visits {
    /// What one of them did. A posted receive has the envelope of what it got, or else no peer.
    #[inline]
    pub fn ends(&self, visit: &Visit) -> &[End] {
        &self.ends[visit.ends.start as usize..visit.ends.end as usize]
    }
}

/// A [`Call`](crate::Call), with the way that its thread came to it.
pub(crate) struct Visit {
    /// As in the call.
    pub site: u32,
    /// No sooner than the thread's previous exit.
    pub enter: i64,
    /// No sooner than its entry.
    pub exit: i64,
    pub is_finalize: bool,
    /// As in the call.
    pub lost: u64,
    /// A rank's threads are numbered from 0, as they first make a call.
    pub timeline: u32,
    pub thread: u32,
    pub context: u32,
    pub ends: Range<u32>,
    /// The thread of its team that it goes on from, as they take turns at MPI.
    pub relieves: Option<u32>,
    /// `None` for polls and for a loss.
    pub approach: Option<Approach>,
    /// The same, should the slow polls before it prove to have been a wait.
    pub if_polled: Option<Box<Approach>>,
    pub outlook: Outlook,
}

impl Visit {
    /// When it may have waited.
    #[inline]
    pub fn stay(&self) -> Stay {
        let from = self.approach(self.if_polled.is_some()).map_or(self.enter, |it| it.arrival);
        Stay { from, enter: self.enter, exit: self.exit }
    }

    /// `has_polled` says whether its slow polls were a wait.
    #[inline]
    pub(crate) fn approach(&self, has_polled: bool) -> Option<&Approach> {
        if has_polled { self.if_polled.as_deref() } else { self.approach.as_ref() }
    }
}

/// The times of a call.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Stay {
    /// Its entry, or the start of the polling that it may end.
    pub from: i64,
    pub enter: i64,
    pub exit: i64,
}

impl Stay {
    /// Whether it may have waited for something that came at this time.
    #[inline]
    pub fn covers(&self, time: i64) -> bool {
        self.from < time && time <= self.exit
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
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Round {
    /// The site of the call before it.
    pub before: u32,
    /// Whether the timeline has had another stretch with this number.
    pub is_repeated: bool,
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
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) struct TimelineId {
    pub rank: u32,
    /// As [`Visit::timeline`].
    pub index: u32,
}
