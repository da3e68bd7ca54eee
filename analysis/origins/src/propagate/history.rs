//! A timeline's last stretches, as they were at some moment.

use std::cell::{Ref, RefCell};
use std::rc::Rc;

use laggard_blame::scale;
use laggard_blame::thresholds::HISTORY;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::delay::Delay;
use crate::window::{Round, TimelineId};
use crate::work::Work;
use crate::{Key, Where, since};

/// A stretch that has ended.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Past {
    pub thread: u32,
    /// The call that ends it.
    pub site: u32,
    pub pair: u32,
    pub round: Round,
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
        match time <= self.start {
            true => self.work.ns,
            false => scale(self.work.ns, since(time, self.end), since(self.start, self.end)),
        }
    }

    pub fn key(&self, timeline: TimelineId, within: Where) -> Key {
        Key { rank: timeline.rank, thread: self.thread, site: self.site, within }
    }
}

/// A copy costs one pointer, and does not change when the original grows.
#[derive(Clone, Default)]
pub(super) struct History {
    all: Rc<RefCell<Vec<Past>>>,
    len: usize,
}

impl History {
    #[inline]
    pub fn push(&mut self, past: Past) {
        let (kept, room) = (HISTORY.get(), HISTORY.get() * 3 / 2);
        if self.len == room {
            match Rc::get_mut(&mut self.all) {
                Some(all) => _ = all.get_mut().drain(..room - kept),
                None => {
                    let recent = self.recent().to_vec();
                    self.all = Rc::new(RefCell::new(recent));
                }
            }
            self.len = kept;
        }
        let mut all = self.all.borrow_mut();
        if all.capacity() < room {
            all.reserve_exact(room - self.len);
        }
        all.push(past);
        self.len += 1;
    }

    /// Oldest first.
    #[inline]
    pub fn recent(&self) -> Ref<'_, [Past]> {
        Ref::map(self.all.borrow(), |all| &all[self.len.saturating_sub(HISTORY.get())..self.len])
    }
}

impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.recent().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let all = Vec::deserialize(deserializer)?;
        Ok(Self { len: all.len(), all: Rc::new(RefCell::new(all)) })
    }
}

/// The time from which some recent stretches are all that there were.
pub(super) fn remembered_from(recent: &[Past]) -> i64 {
    match recent.first() {
        Some(oldest) if recent.len() == HISTORY.get() => oldest.start,
        Some(_) => i64::MIN,
        None => i64::MAX,
    }
}

/// Those that reach beyond a time, newest first.
pub(super) fn after(recent: &[Past], time: i64) -> impl Iterator<Item = &Past> {
    recent.iter().rev().take_while(move |it| it.end > time || it.start >= time)
}
