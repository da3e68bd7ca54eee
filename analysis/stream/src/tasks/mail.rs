//! The messages that have been sent and not received.

use std::collections::VecDeque;

use rustc_hash::FxHashMap;

use super::gate::Stamp;

/// They are in two generations of this size. The older is forgotten for a new one.
const GENERATION: u64 = 16_384;

/// A channel and a message.
type Key = (u64, u64);

#[derive(Default)]
struct Generation {
    queues: FxHashMap<Key, VecDeque<Stamp>>,
    len: u64,
}

impl Generation {
    fn take(&mut self, key: Key) -> Option<Stamp> {
        let queue = self.queues.get_mut(&key)?;
        let stamp = queue.pop_front();
        if queue.is_empty() {
            self.queues.remove(&key);
        } else if queue.len() < queue.capacity() / 4 {
            queue.shrink_to_fit();
        }
        self.len -= 1;
        stamp
    }
}

#[derive(Default)]
pub(super) struct Mail {
    young: Generation,
    old: Generation,
    pub forgotten: u64,
}

impl Mail {
    pub fn send(&mut self, key: Key, stamp: Stamp) {
        if self.young.len == GENERATION {
            self.forgotten += self.old.len;
            self.old = std::mem::take(&mut self.young);
        }
        let queue = self.young.queues.entry(key).or_insert_with(|| VecDeque::with_capacity(1));
        queue.push_back(stamp);
        self.young.len += 1;
    }

    /// The oldest with this key.
    pub fn receive(&mut self, key: Key) -> Option<Stamp> {
        self.old.take(key).or_else(|| self.young.take(key))
    }

    pub fn unreceived(&self) -> u64 {
        self.young.len + self.old.len + self.forgotten
    }
}
