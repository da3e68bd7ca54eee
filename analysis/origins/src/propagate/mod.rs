//! The fourth stage: charges each wait to the debts behind it, and passes those on.
//!
//! How a rank leaves a call depends only on its own past, and on [`Snapshot`]s of the ranks that entered theirs
//! meanwhile. So each rank goes on until it lacks one, and any order gives the same answer. When all of an analyst's
//! ranks are held up, the analysts exchange the snapshots that the others need.

mod charge;
mod delay;
mod direct;
mod explain;
mod history;
mod leaving;
mod partners;
mod path;
mod post;
mod schedule;
mod summing;
mod timeline;

use std::iter::Peekable;
use std::vec::IntoIter;

use laggard_analysts::{Analyst, Blocks, Broken};
use smallvec::SmallVec;

use crate::baseline::Usual;
use crate::join::{Joined, Link, Polled, Role, Subject};
use crate::window::{Approach, Outlook, TimelineId, Visit, Visits};
use crate::{Clock, Wait, Waiting, Window};
use charge::Books;
pub(crate) use charge::Charge;
pub(crate) use delay::Delay;
use post::{Gatherings, Post};
pub(crate) use timeline::Snapshot;
use timeline::{Entry, Mark, Timeline};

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
    /// How many of those lack nothing.
    settled: usize,
    /// Its entry, or the start of the polling that it may end.
    from: i64,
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
    blocks: Blocks,
    /// For every rank of the job.
    clocks: Vec<Clock>,
    ranks: Vec<Rank>,
    gatherings: Gatherings,
    waiting: Waiting,
}

/// How far a rank has come in its part of a window.
struct Cursor<'a> {
    rank: u32,
    own: &'a Visits,
    /// The place of the next visit.
    at: usize,
    /// They are used up, so that a message is freed while it is still in the cache.
    links: IntoIter<Link>,
    polled: Polled,
    usual: Peekable<IntoIter<Usual>>,
    waits: Vec<Wait>,
}

/// What all ranks use in one window.
struct Pass<'a> {
    until: i64,
    post: Post<'a>,
    books: Books<'a>,
}

/// What comes of a window.
pub(crate) struct Propagated {
    /// By rank, and then as their calls ended.
    pub waits: Vec<Wait>,
    /// By the analyst of the late rank.
    pub charges: Vec<Vec<Charge>>,
}

impl Propagation {
    pub fn new(blocks: Blocks, clocks: Vec<Clock>) -> Self {
        let ranks = blocks.own().map(|_| Rank::default()).collect();
        Self {
            blocks,
            clocks,
            ranks,
            gatherings: Gatherings::default(),
            waiting: Waiting::default(),
        }
    }

    /// `usual` is in order of rank, and `first_polls` has an entry for every rank of the job.
    pub fn run(
        &mut self,
        analyst: &Analyst,
        window: &Window,
        joined: Joined,
        usual: Vec<Vec<Usual>>,
        first_polls: &[i64],
    ) -> Result<Propagated, Broken> {
        let Self { blocks, clocks, ranks, gatherings, waiting } = self;
        let parts = blocks.own().zip(&window.ranks).zip(joined.ranks).zip(usual);
        let cursors = parts.map(|(((rank, own), links), usual)| Cursor {
            rank,
            own,
            at: 0,
            links: links.links.into_iter(),
            polled: links.polled,
            usual: usual.into_iter().peekable(),
            waits: Vec::new(),
        });
        let mut cursors: Vec<Cursor> = cursors.collect();
        let mut post = Post::new(analyst, *blocks, gatherings, joined.foreign, first_polls);
        let done = post.take_orders(joined.orders, ranks);
        let mut pass = Pass {
            until: window.until,
            post,
            books: Books::new(analyst, *blocks, clocks, waiting),
        };

        loop {
            // None of these may see what another of them does next.
            for place in pass.post.schedule.take_forced() {
                ranks[place].leave_first(&mut cursors[place], &mut pass);
            }
            while let Some(place) = pass.post.schedule.next() {
                if let Some(exit) = ranks[place].advance(&mut cursors[place], &mut pass) {
                    pass.post.schedule.hold(place, exit);
                }
            }
            if !pass.post.exchange(analyst)? {
                break;
            }
        }
        let charges = pass.books.charges;
        done.iter().for_each(|collective| _ = gatherings.remove(collective));
        Ok(Propagated { waits: cursors.into_iter().flat_map(|it| it.waits).collect(), charges })
    }
}

impl Rank {
    /// Enters and leaves its calls in order of time. Returns the exit at which it is held up, if it is.
    fn advance(&mut self, cursor: &mut Cursor, pass: &mut Pass) -> Option<i64> {
        loop {
            let leaving = self.first_exit().filter(|(exit, _)| *exit <= pass.until);
            // At one instant entries come first, since an exit may have waited for them.
            let may_enter = |visit: &&Visit| {
                leaving.is_none_or(|(exit, _)| visit.enter <= exit)
                    && self.inside.iter().all(|it| it.mark.timeline.index != visit.timeline)
            };
            if let Some(visit) = cursor.own.visits.get(cursor.at).filter(may_enter) {
                self.prepare(cursor.rank, visit);
                let has_polled = cursor.polled.has(cursor.at);
                if let Some(approach) = visit.approach(has_polled) {
                    self.enter(visit, approach, has_polled, cursor, &mut pass.post);
                }
                cursor.at += 1;
                continue;
            }
            let (exit, at) = leaving?;
            if !pass.post.has_all_for(&mut self.inside[at]) {
                return Some(exit);
            }
            self.leave_first(cursor, pass);
        }
    }

    /// With its place among the calls that the rank is inside.
    #[inline]
    fn first_exit(&self) -> Option<(i64, usize)> {
        self.inside.iter().enumerate().map(|(at, call)| (call.exit, at)).min()
    }

    #[inline]
    fn leave_first(&mut self, cursor: &mut Cursor, pass: &mut Pass) {
        let Some((_, at)) = self.first_exit() else { return };
        let call = &self.inside[at];
        pass.leave(&mut self.timelines[call.mark.timeline.index as usize], call, &mut cursor.waits);
        self.inside.remove(at);
    }

    /// Makes the visit's timeline, or has it go on from another's, or from a loss.
    #[inline]
    fn prepare(&mut self, rank: u32, visit: &Visit) {
        while self.timelines.len() <= visit.timeline as usize {
            let id = TimelineId { rank, index: self.timelines.len() as u32 };
            self.timelines.push(Timeline::new(id, self.timelines.first()));
        }
        if let Some(other) = visit.relieves {
            self.timelines[visit.timeline as usize].standing =
                self.timelines[other as usize].hand_on();
        }
        if visit.lost > 0 {
            self.timelines[visit.timeline as usize].forget(visit.enter);
        }
    }

    #[inline]
    fn enter(
        &mut self,
        visit: &Visit,
        approach: &Approach,
        has_polled: bool,
        cursor: &mut Cursor,
        post: &mut Post,
    ) {
        let timeline = &mut self.timelines[visit.timeline as usize];
        let is_its = |at: u32| at as usize == cursor.at;
        let entry = timeline.enter(visit, approach, cursor.usual.next_if(|it| is_its(it.visit)));
        let mut entering = post::Entering {
            timeline,
            time: visit.enter,
            arrival: entry.arrival,
            has_polled,
            snapshot: None,
        };
        let count = cursor.links.as_slice().iter().take_while(|it| is_its(it.visit)).count();
        let mut awaited = SmallVec::with_capacity(count);
        for link in cursor.links.by_ref().take(count) {
            post.enter(&link, &mut entering);
            if link.role != Role::Begins {
                awaited
                    .push(Awaited { subject: link.subject, is_probe: link.role == Role::Probes });
            }
        }
        if awaited.is_empty() {
            return timeline.leave(entry, entry.arrival, visit.exit);
        }
        self.inside.push(Inside {
            mark: timeline.mark(entry.arrival, has_polled),
            entry,
            thread: visit.thread,
            context: visit.context,
            exit: visit.exit,
            is_finalize: visit.is_finalize,
            outlook: visit.outlook,
            awaited,
            settled: 0,
            from: visit.stay().from,
        });
    }
}
