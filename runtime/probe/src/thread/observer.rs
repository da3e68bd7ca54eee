//! Lets something, such as a reader of counters, follow a thread from context to context.
//!
//! The fast paths of regions and calls do not test for an observer. An observed thread keeps their
//! caches empty instead, so that it always takes the general ones.

use std::sync::OnceLock;

use laggard_record::{ContextId, Kind, Thread};

use super::ThreadRecorder;

/// A thread entering or leaving a region or construct.
#[derive(Clone, Copy, Debug)]
pub struct Move {
    /// Its number just before.
    pub thread: u32,
    /// What it entered or left.
    pub through: ContextId,
    /// Where it is now.
    pub to: ContextId,
    /// Whether it now computes, and does not wait for other threads or ranks.
    pub computes: bool,
    /// Whether it entered or left a team.
    pub changes_team: bool,
}

/// Runs on the thread itself, and is dropped when that ends.
pub type Observer = Box<dyn FnMut(Move)>;

static MAKE: OnceLock<fn(Thread) -> Option<Observer>> = OnceLock::new();

/// Has `make` called on each thread that first records from now on. Only the first call counts.
pub fn observe_threads(make: fn(Thread) -> Option<Observer>) {
    let _ = MAKE.set(make);
}

pub(super) fn observer_for(thread: Thread) -> Option<Observer> {
    MAKE.get()?(thread)
}

impl ThreadRecorder {
    /// Call after pushing or popping the frame at `depth`.
    #[inline(always)]
    pub(super) fn moved(&mut self, depth: usize) {
        if self.observer.is_some() {
            self.tell_observer(depth);
        }
    }

    #[cold]
    #[inline(never)]
    fn tell_observer(&mut self, depth: usize) {
        let _errno = crate::KeepErrno::default();
        let (frame, top) = (self.stack.frame(depth), self.stack.top());
        let (kind, changes_team) = (top.label().kind(), frame.label().kind() == Kind::Parallel);
        let is_in_pool = changes_team && kind == Kind::Root && frame.label().detail() != 0;
        let computes = !(kind == Kind::Barrier || kind.is_idle() || is_in_pool);
        let (thread, through, to) = (self.thread, frame.context(), top.context());
        if let Some(observer) = &mut self.observer {
            observer(Move { thread, through, to, computes, changes_team });
        }
    }
}
