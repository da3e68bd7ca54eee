//! A rank's events that are not solved yet.

use std::collections::VecDeque;
use std::ops::Range;

use smallvec::SmallVec;

use crate::Row;
use crate::links::LinkId;

pub(crate) struct Event {
    /// So far only what the rank itself knows.
    pub row: Row,
    pub links: SmallVec<[LinkId; 4]>,
    /// Its receives that cannot be matched until earlier postings complete.
    pub unnumbered: u32,
    /// Whether it is in one phase with the event before it.
    pub joins_previous: bool,
}

/// Events are numbered from the start of the run, so that a number outlives `pop`.
#[derive(Default)]
pub(crate) struct Queue {
    events: VecDeque<Event>,
    pub first: u64,
    /// No later event can join those before this number.
    pub settled: u64,
}

impl Queue {
    pub fn len(&self) -> usize {
        self.events.len()
    }

    /// The number that the next event will have.
    pub fn end(&self) -> u64 {
        self.first + self.events.len() as u64
    }

    pub fn push(&mut self, event: Event) {
        self.events.push_back(event);
    }

    pub fn pop(&mut self) -> Option<Event> {
        self.events.pop_front().inspect(|_| self.first += 1)
    }

    pub fn get(&self, number: u64) -> Option<&Event> {
        self.events.get(number.checked_sub(self.first)? as usize)
    }

    /// The events with these numbers, which must all be queued.
    pub fn range(&self, numbers: Range<u64>) -> impl Iterator<Item = &Event> {
        self.events
            .range((numbers.start - self.first) as usize..(numbers.end - self.first) as usize)
    }

    pub fn get_mut(&mut self, number: u64) -> Option<&mut Event> {
        self.events.get_mut(number.checked_sub(self.first)? as usize)
    }

    /// The last place, at or before `number`, at which the queue may be cut.
    pub fn boundary(&self, mut number: u64) -> u64 {
        while number > self.first && self.get(number).is_some_and(|event| event.joins_previous) {
            number -= 1;
        }
        number.max(self.first)
    }
}
