//! Locks and critical sections. Locks need not nest, so they stay off the stack.

use laggard_record::{ContextId, Kind};

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::ticks;
use crate::thinning::Sampling;
use crate::wire::{Tag, Wide};

/// The locks that one thread can be timed holding at once.
const MAX_HELD: usize = 64;

/// A wait for a lock, or the holding of one, that has not ended.
#[derive(Clone, Copy)]
struct Open {
    kind: Kind,
    context: ContextId,
    since: u64,
    sampling: Sampling,
}

#[derive(Clone, Copy)]
struct Held {
    lock: u64,
    open: Open,
    /// How often a nestable lock has been taken again.
    retaken: u32,
}

pub(super) struct Locks {
    /// The last request, and its site. One that was only a test is never granted, and is overwritten.
    requested: Option<(Open, u64)>,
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
    /// Starts a wait of this kind for a lock.
    #[inline]
    pub fn request_lock(&mut self, kind: Kind, site: u64) {
        let context = self.child(kind, site);
        // A wait for one's turn is no work, so lateness needs every one.
        let sampling = if kind.is_idle() { Sampling::WHOLE } else { self.choose(context) };
        let since = self.start_time(sampling);
        self.locks.requested = Some((Open { kind, context, since, sampling }, site));
    }

    /// Takes a nestable lock again, if this thread holds it. Returns whether it does.
    #[inline]
    pub fn retake_lock(&mut self, lock: u64) -> bool {
        let held = self.locks.held.iter_mut().rfind(|held| held.lock == lock);
        held.map(|held| held.retaken += 1).is_some()
    }

    /// Gets the lock last requested.
    #[inline]
    pub fn acquire_lock(&mut self, lock: u64) {
        let Some((wait, site)) = self.locks.requested.take() else { return };
        self.locks.has_had_turn |= wait.kind == Kind::OrderedWait;
        let since = self.end_lock_span(wait).unwrap_or(wait.since);

        if self.locks.held.len() == MAX_HELD {
            self.locks.held.remove(0);
            self.stack.count_drop();
        }
        let kind = if wait.kind == Kind::LockWait { Kind::Lock } else { Kind::Critical };
        let open = Open { kind, context: self.child(kind, site), since, ..wait };
        self.locks.held.push(Held { lock, open, retaken: 0 });
    }

    /// Records or counts it. Returns its end, if that was read.
    #[inline(always)]
    fn end_lock_span(&mut self, Open { kind, context, since, sampling }: Open) -> Option<u64> {
        let now = if sampling.is_skipped() { self.end_if_long(since) } else { Some(ticks()) };
        let Some(now) = now else {
            self.count(context, 0);
            return None;
        };
        let start = since.min(now);
        let mut span = Wide { context, start, second: self.task, ..self.record(Tag::Span, now) };
        match kind {
            // It overlaps the thread's other spans, so it has no exclusive time.
            Kind::Lock | Kind::Critical => span.first = u64::MAX,
            _ => self.stack.top().add_nested(now - start),
        }
        if !sampling.is_whole() {
            self.weigh(&mut span, kind, sampling);
        }
        self.send_span(&span, if kind.is_idle() { Priority::Structure } else { Priority::Detail });
        Some(now)
    }

    /// Records no span of holding the lock last acquired, whose release will not be told.
    pub fn forget_lock(&mut self) {
        self.locks.held.pop();
    }

    /// Releases a lock.
    #[inline]
    pub fn release_lock(&mut self, lock: u64) {
        let Some(at) = self.locks.held.iter().rposition(|held| held.lock == lock) else { return };
        if let Some(retaken) = self.locks.held[at].retaken.checked_sub(1) {
            self.locks.held[at].retaken = retaken;
            return;
        }
        let held = self.locks.held.remove(at);
        self.end_lock_span(held.open);
    }
}
