//! Locks and critical sections. Locks need not nest, so they stay off the stack.

use laggard_record::{ContextId, Kind};

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::ticks;
use crate::wire::{Tag, Wide};

/// The locks that one thread can be timed holding at once.
const MAX_HELD: usize = 64;

#[derive(Clone, Copy)]
struct Held {
    lock: u64,
    context: ContextId,
    since: u64,
    /// How often a nestable lock has been taken again.
    retaken: u32,
}

pub(super) struct Locks {
    /// The last request. One that was only a test is never granted, and is overwritten.
    requested: Option<(u64, u64)>,
    held: Vec<Held>,
    /// Whether it has been in an ordered section since it last asked for iterations.
    pub has_had_turn: bool,
}

impl Default for Locks {
    fn default() -> Self {
        Self { requested: None, held: Vec::with_capacity(MAX_HELD), has_had_turn: false }
    }
}

impl ThreadRecorder {
    /// Starts to wait for a lock.
    #[inline]
    pub fn request_lock(&mut self, site: u64) {
        self.locks.requested = Some((ticks(), site));
    }

    /// Takes a nestable lock again, if this thread holds it. Returns whether it does.
    #[inline]
    pub fn retake_lock(&mut self, lock: u64) -> bool {
        let held = self.locks.held.iter_mut().rfind(|held| held.lock == lock);
        held.map(|held| held.retaken += 1).is_some()
    }

    /// Gets the lock last requested. `wait` is the kind of wait that this ends.
    #[inline]
    pub fn acquire_lock(&mut self, wait: Kind, lock: u64) {
        let now = ticks();
        let Some((asked, site)) = self.locks.requested.take() else { return };
        self.locks.has_had_turn |= wait == Kind::OrderedWait;
        let kind = if wait == Kind::LockWait { Kind::Lock } else { Kind::Critical };
        let (start, context) = (asked.min(now), self.child(wait, site));
        self.stack.top().add_nested(now - start);
        let span = Wide { context, start, second: self.task, ..self.record(Tag::Span, now) };
        self.send(&span, if wait.is_idle() { Priority::Structure } else { Priority::Detail });

        if self.locks.held.len() == MAX_HELD {
            self.locks.held.remove(0);
            self.stack.count_drop();
        }
        let context = self.child(kind, site);
        self.locks.held.push(Held { lock, context, since: now, retaken: 0 });
    }

    /// Records no span of holding the lock last acquired, whose release will not be told.
    pub fn forget_lock(&mut self) {
        self.locks.held.pop();
    }

    /// Releases a lock. Its span overlaps the thread's others, so it has no exclusive time.
    #[inline]
    pub fn release_lock(&mut self, lock: u64) {
        let now = ticks();
        let Some(at) = self.locks.held.iter().rposition(|held| held.lock == lock) else { return };
        if let Some(retaken) = self.locks.held[at].retaken.checked_sub(1) {
            self.locks.held[at].retaken = retaken;
            return;
        }
        let Held { context, since, .. } = self.locks.held.remove(at);
        let start = since.min(now);
        let span = Wide {
            context,
            start,
            first: u64::MAX,
            second: self.task,
            ..self.record(Tag::Span, now)
        };
        self.send(&span, Priority::Detail);
    }
}
