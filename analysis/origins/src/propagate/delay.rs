//! Stretches that ran long, and the debts that carry them from rank to rank.

use std::cell::Cell;
use std::rc::Rc;

use laggard_blame::thresholds::ALIKE;

use super::timeline::Past;
use crate::window::{Round, TimelineId};
use crate::work::{Why, Work};
use crate::{Key, Where};

/// One stretch that ran long or, until someone waits for them, several like it.
pub(super) struct Delay {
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
    pub count: Cell<u64>,
    /// What Laggard's own work added to its stretches, until the ledger takes that.
    pub tool_ns: Cell<u64>,
    pub booked: Cell<Option<Booked>>,
}

/// What the ledger has of a delay.
#[derive(Clone, Copy, Default)]
pub(super) struct Booked {
    /// The place of its origin there.
    pub origin: usize,
    pub delay_ns: u64,
    pub usual_ns: u64,
}

impl Delay {
    /// A stretch that was `excess_ns` longer than a peer's.
    pub fn against(
        key: Key,
        timeline: TimelineId,
        past: &Past,
        peer: &Work,
        excess_ns: u64,
        only_peer: Option<TimelineId>,
    ) -> Rc<Self> {
        Rc::new(Self {
            key,
            timeline,
            round: past.round,
            start: past.start,
            first_ns: past.work.ns,
            usual_ns: past.work.ns.saturating_sub(excess_ns),
            why: past.work.why_beyond(peer, excess_ns),
            only_peer,
            count: Cell::new(1),
            tool_ns: Cell::new(past.work.tool_ns().saturating_sub(peer.tool_ns())),
            booked: Cell::new(None),
        })
    }

    /// Laggard's own work in a stretch.
    pub fn of_tool(timeline: TimelineId, past: &Past) -> Rc<Self> {
        Self::against(past.key(timeline, Where::Tool), timeline, past, &past.work, 0, None)
    }

    /// Adds another stretch to it.
    pub fn repeat(self: &Rc<Self>, past: &Past, peer: &Work) -> Rc<Self> {
        let tool_ns = past.work.tool_ns().saturating_sub(peer.tool_ns());
        self.tool_ns.update(|ns| ns.saturating_add(tool_ns));
        self.count.update(|count| count + 1);
        self.clone()
    }
}

/// A delay, in somebody's debt.
#[derive(Clone)]
pub(super) struct Owed {
    pub delay: Rc<Delay>,
    /// When its last stretch ended.
    pub end: i64,
}

impl PartialEq for Owed {
    fn eq(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.delay, &other.delay)
    }
}

/// Oldest first. Timelines that waited for one another share it, until one adds to it.
#[derive(Clone, Default)]
pub(super) struct Debt(Option<Rc<laggard_blame::Debt<Owed, 9>>>);

impl Debt {
    pub fn entries(&self) -> &[(Owed, u64)] {
        self.0.as_deref().map_or(&[], |debt| debt.entries())
    }

    pub fn add(&mut self, delay: Rc<Delay>, end: i64, ns: u64) {
        Rc::make_mut(self.0.get_or_insert_default()).renew(Owed { delay, end }, ns);
    }

    /// The delay that an excess of this size can join, so that many small ones add up.
    pub fn open_delay(&self, key: Key, timeline: TimelineId, ns: u64) -> Option<&Rc<Delay>> {
        let is_like = |(Owed { delay, .. }, total_ns): &&(Owed, u64)| {
            let is_open = delay.key.site == key.site && delay.booked.get().is_none();
            is_open && delay.timeline == timeline && delay.key == key && {
                let mean_ns = total_ns / delay.count.get();
                ALIKE.of(ns) <= mean_ns && ALIKE.of(mean_ns) <= ns
            }
        };
        self.entries().iter().rfind(is_like).map(|(owed, _)| &owed.delay)
    }
}
