//! How late a timeline is, by where that came from.

use std::cell::Cell;
use std::rc::Rc;

use laggard_record::Causes;
use smallvec::SmallVec;

use crate::Key;
use crate::stretch::Stretch;

/// The bound on a debt's size, and how many of its newest entries are safe from larger ones.
const MAX_ENTRIES: usize = 8;
const NEWEST: usize = 3;

/// A stretch's excess, and its known parts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Why {
    pub excess_ns: u64,
    pub causes: Causes,
    pub io_ns: u64,
    pub file: Option<u32>,
}

/// One stretch that ran long or, until someone waits for them, several like it in a row.
pub(crate) struct Delay {
    pub key: Key,
    pub timeline: usize,
    pub round: (u32, u64),
    pub start: i64,
    /// The length of its first stretch, and of the one that that was compared with.
    pub first_ns: u64,
    pub usual_ns: u64,
    /// The timeline that it was compared with, if there was no other.
    pub only_peer: Cell<Option<usize>>,
    /// Of its first stretch.
    pub why: Cell<Why>,
    /// What Laggard's own work added to its stretches, until the ledger takes that.
    pub tool_ns: Cell<u64>,
    pub count: Cell<u64>,
    /// How much of it the ledger has, and against what usual time.
    pub booked_ns: Cell<u64>,
    pub booked_usual_ns: Cell<u64>,
}

impl Delay {
    pub fn new(key: Key, stretch: &Stretch, usual_ns: u64) -> Rc<Self> {
        let Stretch { timeline, round, start, ns: first_ns, .. } = *stretch;
        Rc::new(Self {
            key,
            timeline,
            round,
            start,
            first_ns,
            usual_ns,
            only_peer: Cell::new(None),
            why: Cell::default(),
            tool_ns: Cell::new(0),
            count: Cell::new(1),
            booked_ns: Cell::new(0),
            booked_usual_ns: Cell::new(0),
        })
    }
}

#[derive(Clone)]
pub(crate) struct Entry {
    pub delay: Rc<Delay>,
    pub ns: u64,
    /// When its last stretch ended.
    pub end: i64,
}

/// Oldest first. Timelines that waited for one another share it.
#[derive(Clone, Default)]
pub(crate) struct Debt(Option<Rc<SmallVec<[Entry; MAX_ENTRIES + 1]>>>);

impl Debt {
    pub fn entries(&self) -> &[Entry] {
        self.0.as_deref().map_or(&[], |entries| entries)
    }

    /// The delay that an excess of this size can join, so that many small ones add up.
    pub fn open_delay(&self, key: Key, timeline: usize, ns: u64) -> Option<&Rc<Delay>> {
        let is_like = |Entry { delay, ns: total_ns, .. }: &&Entry| {
            let mean_ns = total_ns / delay.count.get();
            (delay.key, delay.timeline, delay.booked_ns.get()) == (key, timeline, 0)
                && ns / 4 <= mean_ns
                && mean_ns / 4 <= ns
        };
        self.entries().iter().rfind(is_like).map(|entry| &entry.delay)
    }

    pub fn add(&mut self, mut entry: Entry) {
        let entries = Rc::make_mut(self.0.get_or_insert_default());
        if let Some(at) = entries.iter().position(|known| Rc::ptr_eq(&known.delay, &entry.delay)) {
            entry.ns = entry.ns.saturating_add(entries.remove(at).ns);
        }
        entries.push(entry);
        if entries.len() > MAX_ENTRIES {
            let smallest = (0..entries.len() - NEWEST).min_by_key(|&at| entries[at].ns);
            entries.remove(smallest.unwrap_or(0));
        }
    }
}
