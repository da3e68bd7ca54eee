//! A timeline's last stretches, as they were at some moment. One that runs far without waiting also has sums of
//! the stretches before those, since all of them may be what another then waits for.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use laggard_blame::scale;
use laggard_blame::thresholds::HISTORY;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::delay::Delay;
use crate::window::{Round, TimelineId};
use crate::work::Work;
use crate::{Key, Where, add, since};

/// Older stretches are summed in so many sorts. One more starts the sums afresh.
const MOST_SORTS: usize = 64;
/// Shorter ones are not told apart by their length.
const ALIKE_BELOW_NS: u64 = 4096;

/// A stretch that has ended.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Past {
    pub thread: u32,
    /// The call that ends it.
    pub site: u32,
    pub pair: u32,
    pub round: Round,
    /// How many it stands for. If several, `work` is their mean, and they lie between `start` and `end`.
    pub count: u32,
    pub start: i64,
    pub end: i64,
    pub work: Work,
    /// If it was longer than the usual one.
    pub delay: Option<Rc<Delay>>,
}

impl Past {
    /// The part of its work, in proportion, that lies after `time`.
    #[inline]
    pub fn ns_after(&self, time: i64) -> u64 {
        self.part_after(time, self.work.ns.saturating_mul(self.count.into()))
    }

    #[inline]
    fn part_after(&self, time: i64, whole: u64) -> u64 {
        if time <= self.start {
            whole
        } else {
            scale(whole, since(time, self.end), since(self.start, self.end))
        }
    }

    /// Those that it stands for from a time on, less so many.
    pub fn only_after(&self, time: i64, fewer: u64) -> Self {
        let count = self.part_after(time, self.count.into()).saturating_sub(fewer).max(1) as u32;
        Self { count, start: self.start.max(time), ..self.clone() }
    }

    pub fn key(&self, timeline: TimelineId, within: Where) -> Key {
        Key { rank: timeline.rank, thread: self.thread, site: self.site, within }
    }
}

/// The stretches that a history has let go of, since its timeline last waited.
#[derive(Clone, Default, Serialize, Deserialize)]
struct Older {
    /// The first of each sort, with their count and the last one's work; and the sum of their work.
    sorts: Vec<(Past, u64)>,
    start: i64,
    end: i64,
}

impl Older {
    /// A stretch is of one sort with those between the same sites that are about as long.
    fn add(&mut self, past: &Past) {
        let sort = |it: &Past| (it.pair, it.work.ns.max(ALIKE_BELOW_NS).ilog2());
        match self.sorts.iter_mut().find(|(first, _)| sort(first) == sort(past)) {
            Some((first, total_ns)) => {
                (first.count, first.work) = (first.count.saturating_add(1), past.work.clone());
                add(total_ns, past.work.ns);
            }
            None => {
                if self.sorts.is_empty() || self.sorts.len() == MOST_SORTS {
                    *self = Self { start: past.start, ..Self::default() };
                }
                self.sorts.push((past.clone(), past.work.ns));
            }
        }
        self.end = past.end;
    }

    fn stretches(&self) -> impl Iterator<Item = Past> {
        self.sorts.iter().map(|(first, total_ns)| {
            let mut past = first.clone();
            if past.count > 1 {
                (past.start, past.end, past.delay) = (self.start, self.end, None);
                past.work.ns = total_ns / u64::from(past.count);
            }
            past
        })
    }
}

/// A copy costs two pointers, and does not change when the original grows.
#[derive(Clone, Default)]
pub(super) struct History {
    all: Rc<RefCell<Vec<Past>>>,
    len: usize,
    older: Option<Rc<Older>>,
}

impl History {
    /// `in_step` is when the timeline last waited.
    #[inline]
    pub fn push(&mut self, past: Past, in_step: i64) {
        let room = HISTORY.get() * 3 / 2;
        if self.len == room {
            self.let_go(room - HISTORY.get(), in_step);
        }
        let mut all = self.all.borrow_mut();
        if all.capacity() < room {
            all.reserve_exact(room - self.len);
        }
        all.push(past);
        self.len += 1;
    }

    fn let_go(&mut self, count: usize, in_step: i64) {
        self.older.take_if(|older| older.start < in_step);
        for past in self.all.borrow()[..count].iter().filter(|past| past.start >= in_step) {
            Rc::make_mut(self.older.get_or_insert_default()).add(past);
        }
        match Rc::get_mut(&mut self.all) {
            Some(all) => _ = all.get_mut().drain(..count),
            None => {
                let kept = self.recent()[count..].to_vec();
                self.all = Rc::new(RefCell::new(kept));
            }
        }
        self.len -= count;
    }

    /// Oldest first.
    #[inline]
    pub fn recent(&self) -> Ref<'_, [Past]> {
        Ref::map(self.all.borrow(), |all| &all[..self.len])
    }

    /// The same with the older ones, in order of their ends, and when the first began. `None` if none is after a time.
    #[inline]
    pub fn with_older(&self, time: i64) -> Option<(Vec<Past>, i64)> {
        let older = self.older.as_ref().filter(|older| older.end > time)?;
        let mut all: Vec<Past> = older.stretches().collect();
        all.sort_by_key(|past| past.end);
        all.extend_from_slice(&self.recent());
        Some((all, older.start))
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&*self.recent(), &self.older).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (all, older): (Vec<Past>, _) = Deserialize::deserialize(deserializer)?;
        Ok(Self { len: all.len(), all: Rc::new(RefCell::new(all)), older })
    }
}

/// The time from which some recent stretches are all that there were.
pub(super) fn remembered_from(recent: &[Past]) -> i64 {
    match recent.first() {
        Some(oldest) if recent.len() >= HISTORY.get() => oldest.start,
        Some(_) => i64::MIN,
        None => i64::MAX,
    }
}

/// Those that reach beyond a time, newest first.
pub(super) fn after(recent: &[Past], time: i64) -> impl Iterator<Item = &Past> {
    recent.iter().rev().take_while(move |it| it.end > time || it.start >= time)
}
