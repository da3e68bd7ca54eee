//! The messages on one channel that have only one end so far, oldest first.

use std::collections::VecDeque;

use crate::links::LinkId;

pub(crate) enum Places {
    Recorded(LinkId),
    Lost(u64),
    /// Ends that a forced cut has taken.
    Solved(u64),
}

pub(crate) struct Channel {
    pub are_sends: bool,
    pub places: VecDeque<Places>,
}

impl Places {
    pub fn count(&self) -> u64 {
        match *self {
            Self::Recorded(_) => 1,
            Self::Lost(count) | Self::Solved(count) => count,
        }
    }
}

impl Channel {
    pub fn push(&mut self, places: Places) {
        match (self.places.back_mut(), places) {
            (Some(Places::Lost(count)), Places::Lost(more))
            | (Some(Places::Solved(count)), Places::Solved(more)) => {
                *count = count.saturating_add(more)
            }
            (_, places) => self.places.push_back(places),
        }
    }

    /// Takes the first places, at most `most` of them.
    pub fn take(&mut self, most: u64) -> Places {
        match self.places.front_mut() {
            Some(Places::Lost(count)) if *count > most => {
                *count -= most;
                Places::Lost(most)
            }
            Some(Places::Solved(count)) if *count > most => {
                *count -= most;
                Places::Solved(most)
            }
            _ => self.places.pop_front().unwrap_or(Places::Lost(0)),
        }
    }
}
