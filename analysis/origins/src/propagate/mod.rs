//! The last stage: goes through the waits in order of time, charges each to the debts behind it, and
//! passes those on.
//!
//! Only two things must happen in order: leaving a call that others take part in, and entering a
//! collective. In between, a rank is left behind, and *caught up* in one go when its state is needed.
//! Most calls then cost no ordering, and thousands of ranks do not push one another out of the cache.

mod delay;
mod direct;
mod explain;
mod leaving;
mod ledger;
mod partners;
mod path;
mod subjects;
mod summing;
mod timeline;

use std::iter::Peekable;
use std::vec::IntoIter;

use laggard_record::Operation;
use smallvec::SmallVec;

use crate::baseline::Usual;
use crate::join::{Links, Role};
use crate::window::{Approach, Outlook, TimelineId};
use crate::{Clock, Visit, Visits, Wait, Window};
use ledger::Ledger;
pub(crate) use subjects::{Collective, Message, Needs, Subject};
use timeline::{Entry, Mark, Timeline};

/// At one instant entries come first, since an exit may have waited for them.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Event {
    time: i64,
    is_exit: bool,
    rank: u32,
}

/// A call that has been entered, and that others take part in.
struct Inside {
    mark: Mark,
    entry: Entry,
    thread: u32,
    context: u32,
    exit: i64,
    is_finalize: bool,
    outlook: Outlook,
    awaited: SmallVec<[Awaited; 2]>,
}

struct Awaited {
    subject: Subject,
    is_probe: bool,
}

#[derive(Default)]
struct Rank {
    /// By [`TimelineId::index`].
    timelines: SmallVec<[Timeline; 1]>,
    inside: SmallVec<[Inside; 1]>,
}

/// What lasts from one window to the next.
pub(crate) struct Propagation {
    clocks: Vec<Clock>,
    ranks: Vec<Rank>,
    /// The exits that lie beyond the last window.
    later: Vec<Event>,
    ledger: Ledger,
}

/// How far a rank has come in its part of a window.
struct Cursor<'a> {
    own: &'a Visits,
    /// The place of the next visit.
    at: usize,
    links: Links,
    /// The place of that visit's first link.
    link: usize,
    usual: Peekable<IntoIter<Usual>>,
}

/// The work on one window.
struct Pass<'a> {
    job: &'a mut Propagation,
    cursors: Vec<Cursor<'a>>,
    /// By rank, when its next visit begins. It is apart, since it is asked for so often.
    next_entries: Vec<Option<i64>>,
    now: i64,
    waits: Vec<Wait>,
}

impl Propagation {
    pub fn new(clocks: Vec<Clock>) -> Self {
        let ranks = clocks.iter().map(|_| Rank::default()).collect();
        Self { clocks, ranks, later: Vec::new(), ledger: Ledger::default() }
    }

    /// `links` and `usual` are by rank.
    pub fn run(&mut self, window: &Window, links: Vec<Links>, usual: Vec<Vec<Usual>>) -> Vec<Wait> {
        let events = self.events(window, &links);
        let parts = window.ranks.iter().zip(links).zip(usual);
        let cursors = parts.map(|((own, links), usual)| Cursor {
            own,
            at: 0,
            links,
            link: 0,
            usual: usual.into_iter().peekable(),
        });
        let first_entry = |own: &Visits| own.visits.first().map(|visit| visit.enter);
        let mut pass = Pass {
            job: self,
            cursors: cursors.collect(),
            next_entries: window.ranks.iter().map(first_entry).collect(),
            now: i64::MIN,
            waits: Vec::new(),
        };
        for Event { time, is_exit, rank } in events {
            pass.now = time;
            pass.catch_up(rank);
            while is_exit && pass.leave_one(rank) {
                pass.catch_up(rank);
            }
        }
        pass.now = window.until;
        (0..window.ranks.len() as u32).for_each(|rank| pass.catch_up(rank));
        pass.waits
    }

    /// Those up to the end of the window, in order.
    fn events(&mut self, window: &Window, links: &[Links]) -> Vec<Event> {
        let mut events = std::mem::take(&mut self.later);
        for ((rank, own), links) in (0..).zip(&window.ranks).zip(links) {
            for links in links.links.chunk_by(|a, b| a.visit == b.visit) {
                let visit = &own.visits[links[0].visit as usize];
                if links.iter().any(|link| matches!(link.subject, Subject::Collective(..))) {
                    events.push(Event { time: visit.enter, is_exit: false, rank });
                }
                if links.iter().any(|link| link.role != Role::Begins) {
                    events.push(Event { time: visit.exit, is_exit: true, rank });
                }
            }
        }
        events.sort();
        self.later = events.split_off(events.partition_point(|event| event.time <= window.until));
        events
    }

    fn timeline(&self, id: TimelineId) -> &Timeline {
        &self.ranks[id.rank as usize].timelines[id.index as usize]
    }

    fn timeline_mut(&mut self, id: TimelineId) -> &mut Timeline {
        &mut self.ranks[id.rank as usize].timelines[id.index as usize]
    }
}

impl Pass<'_> {
    /// Has a rank enter its calls up to now. One beyond the job has none.
    #[inline]
    fn catch_up(&mut self, rank: u32) {
        let next = self.next_entries.get(rank as usize).copied().flatten();
        if next.is_some_and(|enter| enter <= self.now) {
            let cursor = &mut self.cursors[rank as usize];
            self.job.ranks[rank as usize].catch_up(rank, cursor, self.now);
            self.next_entries[rank as usize] = cursor.own.visits.get(cursor.at).map(|it| it.enter);
        }
    }
}

impl Rank {
    fn catch_up(&mut self, rank: u32, cursor: &mut Cursor, now: i64) {
        while let Some(visit) = cursor.own.visits.get(cursor.at).filter(|it| it.enter <= now) {
            // Its last call ended at this very instant, and its turn to leave has not come.
            if self.inside.iter().any(|it| it.mark.timeline.index == visit.timeline) {
                return;
            }
            self.prepare(rank, visit);
            let has_polled = cursor.links.has_polled(cursor.at);
            if let Some(approach) = visit.approach(has_polled) {
                self.enter(visit, approach, has_polled, cursor);
            }
            cursor.at += 1;
        }
    }

    /// Makes the visit's timeline, or has it go on from another's, or from a loss.
    #[inline]
    fn prepare(&mut self, rank: u32, visit: &Visit) {
        while self.timelines.len() <= visit.timeline as usize {
            let id = TimelineId { rank, index: self.timelines.len() as u32 };
            self.timelines.push(Timeline::new(id, self.timelines.first()));
        }
        if let Some(other) = visit.relieves {
            let standing = self.timelines[other as usize].standing.clone();
            self.timelines[visit.timeline as usize].standing = standing;
        }
        if visit.lost > 0 {
            self.timelines[visit.timeline as usize].forget();
        }
    }

    #[inline]
    fn enter(&mut self, visit: &Visit, approach: &Approach, has_polled: bool, cursor: &mut Cursor) {
        let timeline = &mut self.timelines[visit.timeline as usize];
        let is_its = |at: u32| at as usize == cursor.at;
        let entry = timeline.enter(visit, approach, cursor.usual.next_if(|it| is_its(it.visit)));
        let (mut snapshot, mut awaited) = (None, SmallVec::new());
        while let Some(link) = cursor.links.links.get(cursor.link).filter(|it| is_its(it.visit)) {
            cursor.link += 1;
            link.subject.enter(link.role, visit, entry.arrival, timeline.standing.ideal_ns, || {
                snapshot.get_or_insert_with(|| timeline.snapshot(entry.arrival, has_polled)).clone()
            });
            if link.role != Role::Begins {
                let (subject, is_probe) = (link.subject.clone(), link.role == Role::Probes);
                awaited.push(Awaited { subject, is_probe });
            }
        }
        if awaited.is_empty() {
            return timeline.leave(entry, entry.arrival, visit.exit);
        }
        let is_finalize = |end: &crate::End| end.operation == Operation::Finalize;
        self.inside.push(Inside {
            mark: timeline.mark(entry.arrival, has_polled),
            entry,
            thread: visit.thread,
            context: visit.context,
            exit: visit.exit,
            is_finalize: cursor.own.ends(visit).first().is_some_and(is_finalize),
            outlook: visit.outlook,
            awaited,
        });
    }
}
