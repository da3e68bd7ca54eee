//! Stretches that ran long, and the debts that carry them from rank to rank.

use std::cell::Cell;
use std::rc::Rc;

use laggard_blame::thresholds::ALIKE;
use serde::{Deserialize, Serialize};

use super::history::Past;
use crate::window::{Round, TimelineId};
use crate::work::{Why, Work};
use crate::{Key, Where};

/// One stretch that ran long or, until someone may wait for them, several like it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Delay {
    pub key: Key,
    pub timeline: TimelineId,
    /// These five are of its first stretch.
    pub round: Round,
    pub start: i64,
    pub first_ns: u64,
    pub usual_ns: u64,
    pub why: Option<Box<Why>>,
    /// The timeline that it was compared with, if there was no other.
    pub only_peer: Option<TimelineId>,
    /// If the usual stretch is nothing beside it: the sites before which its own timeline computes nothing.
    pub idle_sites: Box<[u32]>,
    pub count: Cell<u64>,
    /// What Laggard's own work added to its stretches.
    pub tool_ns: Cell<u64>,
    /// Whether more may join it. Once another timeline can see it, it never changes.
    #[serde(skip)]
    pub is_open: Cell<bool>,
    /// The place of its origin in the ledger of its rank's analyst.
    #[serde(skip)]
    pub place: Cell<Option<u32>>,
}

impl Delay {
    /// A stretch that was `excess_ns` longer than a peer's.
    pub(super) fn against(
        key: Key,
        timeline: TimelineId,
        past: &Past,
        peer: &Work,
        excess_ns: u64,
    ) -> Self {
        Self {
            key,
            timeline,
            round: past.round,
            start: past.start,
            first_ns: past.work.ns,
            usual_ns: past.work.ns.saturating_sub(excess_ns),
            why: past.work.why_beyond(peer, excess_ns),
            only_peer: None,
            idle_sites: Box::default(),
            count: Cell::new(past.count.into()),
            tool_ns: Cell::new(past.work.tool_ns().saturating_sub(peer.tool_ns())),
            is_open: Cell::new(false),
            place: Cell::new(None),
        }
    }

    /// Laggard's own work in a stretch.
    pub(super) fn of_tool(timeline: TimelineId, past: &Past) -> Self {
        Self::against(past.key(timeline, Where::Tool), timeline, past, &past.work, 0)
    }

    /// Adds another stretch to it.
    pub(super) fn repeat(self: &Rc<Self>, past: &Past, peer: &Work) -> Rc<Self> {
        let tool_ns = past.work.tool_ns().saturating_sub(peer.tool_ns());
        self.tool_ns.update(|ns| ns.saturating_add(tool_ns));
        self.count.update(|count| count + 1);
        self.clone()
    }
}

/// A delay, in somebody's debt.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Owed {
    pub delay: Rc<Delay>,
    /// When its last stretch ended.
    pub end: i64,
}

/// Another analyst has a copy, and each waiter makes its own of a stretch that it compares directly.
impl PartialEq for Owed {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        let (a, b) = (&*self.delay, &*other.delay);
        a.start == b.start && a.timeline == b.timeline && a.round == b.round && a.key == b.key
    }
}

/// Oldest first. Timelines that waited for one another share it, until one adds to it.
#[derive(Clone, Default, Serialize, Deserialize)]
pub(super) struct Debt(Option<Rc<laggard_blame::Debt<Owed, 9>>>);

impl Debt {
    pub fn entries(&self) -> &[(Owed, u64)] {
        self.0.as_deref().map_or(&[], |debt| debt.entries())
    }

    pub fn add(&mut self, delay: Rc<Delay>, end: i64, ns: u64) {
        Rc::make_mut(self.0.get_or_insert_default()).renew(Owed { delay, end }, ns);
    }

    /// Lets no more join its delays.
    pub fn close(&self) {
        self.entries().iter().for_each(|(owed, _)| owed.delay.is_open.set(false));
    }

    /// The delay that an excess of this size can join, so that many small ones add up.
    pub fn open_delay(&self, key: Key, ns: u64) -> Option<&Rc<Delay>> {
        let is_like = |(Owed { delay, .. }, total_ns): &&(Owed, u64)| {
            delay.is_open.get() && delay.key == key && {
                let mean_ns = total_ns / delay.count.get();
                ALIKE.of(ns) <= mean_ns && ALIKE.of(mean_ns) <= ns
            }
        };
        self.entries().iter().rfind(is_like).map(|(owed, _)| &owed.delay)
    }
}
