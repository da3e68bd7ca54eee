//! Whom a call under a lock on a window waited for. The target's analyst works that out from times alone.
//!
//! It is the last to unlock during the call what the two cannot hold together. Or it is the target, since some MPIs
//! move no data while that computes. Each such call is taken as a collective, whose other members are those two.

use laggard_analysts::Blocks;
use laggard_blame::thresholds::TARGET_REPLY_PART;
use laggard_record::OneSided;
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use super::plan::{Apart, Orders, Plan, Request, Seat, Witness, Word};
use crate::window::Stay;
use crate::{Window, since};

/// The unlocks that are looked through for one that conflicts.
const MOST_UNLOCKS: usize = 64;

/// One rank's memory in one window.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(super) struct Target {
    pub window: u64,
    pub rank: u32,
}

/// A call that locks, flushes or unlocks.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) struct Access {
    pub rank: u32,
    pub visit: u32,
    pub target: Target,
    /// A [`OneSided`].
    pub tag: u32,
    pub stay: Stay,
}

/// An entry that may have let a call end.
#[derive(Clone, Copy)]
struct Entry {
    time: i64,
    rank: u32,
    visit: u32,
    is_exclusive: bool,
}

struct Waiter {
    access: Access,
    is_exclusive: bool,
    /// Where its answer goes, until it has been given one.
    answer: Option<usize>,
    id: Option<u64>,
    /// The last entry so far, with its seat; and the analysts that have seats.
    last: Option<(Entry, u32)>,
    analysts: SmallVec<[usize; 2]>,
}

#[derive(Default)]
pub(super) struct Locks {
    /// Who holds which exclusively.
    exclusive: FxHashSet<(u32, Target)>,
    /// Those of this window.
    unlocks: Vec<(Target, Entry)>,
    waiters: Vec<Waiter>,
}

impl Locks {
    /// `answer` is its place among its analyst's steps.
    pub fn add(&mut self, access: Access, answer: usize) {
        let Access { rank, visit, target, tag, stay } = access;
        let is_exclusive = match OneSided::of(tag) {
            Some(OneSided::ExclusiveLock) => {
                self.exclusive.insert((rank, target));
                true
            }
            Some(OneSided::Unlock) => {
                let is_exclusive = self.exclusive.remove(&(rank, target));
                self.unlocks.push((target, Entry { time: stay.enter, rank, visit, is_exclusive }));
                is_exclusive
            }
            _ => self.exclusive.contains(&(rank, target)),
        };
        self.waiters.push(Waiter {
            access,
            is_exclusive,
            answer: Some(answer),
            id: None,
            last: None,
            analysts: SmallVec::new(),
        });
    }

    /// Call after a window's last access.
    pub fn plan(
        &mut self,
        blocks: Blocks,
        window: &Window,
        orders: &mut [Orders],
        mut new_id: impl FnMut() -> u64,
    ) {
        self.unlocks.sort_by_key(|(target, entry)| (*target, entry.time, entry.rank));
        self.waiters.retain_mut(|waiter| {
            let entries = [waiter.holder(&self.unlocks), waiter.target(blocks, window)];
            let (entry, is_over) = (
                entries.into_iter().flatten().max_by_key(|it| it.time),
                waiter.access.stay.exit <= window.until,
            );
            // Most calls wait for nobody, and need no seat.
            if waiter.id.is_some() || entry.is_some() || !is_over {
                let collective = *waiter.id.get_or_insert_with(&mut new_id);
                waiter.seat(collective, entry, blocks, orders);
                if is_over {
                    waiter.end(collective, blocks, orders);
                }
            }
            !is_over
        });
        self.unlocks.clear();
    }
}

impl Waiter {
    /// The call must have ended sooner after that than it had waited for it.
    fn holder(&self, unlocks: &[(Target, Entry)]) -> Option<Entry> {
        let Access { rank, target, stay, .. } = self.access;
        let before_exit = &unlocks
            [..unlocks.partition_point(|(its, entry)| (*its, entry.time) <= (target, stay.exit))];
        let may_hold_up = |(its, it): &&(Target, Entry)| {
            *its == target && since(it.time, stay.exit) < since(stay.enter, it.time)
        };
        let mut entries = before_exit
            .iter()
            .rev()
            .take_while(may_hold_up)
            .take(MOST_UNLOCKS)
            .map(|(_, entry)| *entry);
        entries.find(|it| it.rank != rank && (it.is_exclusive || self.is_exclusive))
    }

    /// It must have computed for most of the call, which then ended almost at once.
    fn target(&self, blocks: Blocks, window: &Window) -> Option<Entry> {
        let Access { rank, target: Target { rank: target, .. }, stay, .. } = self.access;
        let visits = &window.ranks
            [(target != rank && blocks.own().contains(&target)).then(|| blocks.place(target))?]
        .visits;
        let length_ns = since(stay.enter, stay.exit);
        let at = visits
            .partition_point(|it| since(it.enter, stay.exit) > TARGET_REPLY_PART.of(length_ns));
        let visit = visits.get(at).filter(|it| it.enter <= stay.exit)?;
        let start = visit.approach.as_ref()?.stretch.as_ref().filter(|it| it.polled_ns == 0)?.start;
        let entry =
            Entry { time: visit.enter, rank: target, visit: at as u32, is_exclusive: false };
        (since(start.max(stay.enter), visit.enter) > length_ns / 2).then_some(entry)
    }

    /// Gives it a seat if it has none, and one to a new entry.
    fn seat(
        &mut self,
        collective: u64,
        entry: Option<Entry>,
        blocks: Blocks,
        orders: &mut [Orders],
    ) {
        if let Some(answer) = self.answer.take() {
            let analyst = blocks.analyst_of(self.access.rank);
            orders[analyst].answers[answer].seat = Some(Seat { collective, index: 0 });
            self.analysts.push(analyst);
        }
        if let Some(entry) = entry {
            let (analyst, index) =
                (blocks.analyst_of(entry.rank), self.last.map_or(1, |(_, index)| index + 1));
            orders[analyst].witnesses.push(Witness {
                rank: entry.rank,
                visit: entry.visit,
                seat: Seat { collective, index },
            });
            self.analysts.extend((!self.analysts.contains(&analyst)).then_some(analyst));
            self.last = Some((entry, index));
        }
    }

    fn end(&self, collective: u64, blocks: Blocks, orders: &mut [Orders]) {
        let own = blocks.analyst_of(self.access.rank);
        let word = self.last.map(|(Entry { rank, .. }, index)| {
            let request = Request {
                seat: Seat { collective, index },
                word: Word::Begun(rank),
                to: own as u32,
            };
            orders[blocks.analyst_of(rank)].requests.push(request);
            Word::Begun(rank)
        });
        let plan = Plan::Apart(Apart { possible: [word, None], ..Apart::default() });
        orders[own].plans.push((Seat { collective, index: 0 }, plan));
        self.analysts.iter().for_each(|&analyst| orders[analyst].done.push(collective));
    }
}
