//! Which detached task an event belongs to. It may be fulfilled before its task has begun.

use rustc_hash::FxHashMap;

/// More are pending only if records were lost, or tasks were cancelled.
const MAX_EVENTS: usize = 65_536;

#[derive(Clone, Copy)]
enum State {
    AwaitedBy(u64),
    Fulfilled,
}

#[derive(Default)]
pub(super) struct Events(FxHashMap<u64, State>);

impl Events {
    /// Gives a task its event. Returns whether that is fulfilled already.
    pub fn assign(&mut self, event: u64, task: u64) -> bool {
        let is_fulfilled = matches!(self.0.remove(&event), Some(State::Fulfilled));
        if !is_fulfilled {
            self.insert(event, State::AwaitedBy(task));
        }
        is_fulfilled
    }

    /// Returns the event's task, if that is known yet.
    pub fn fulfil(&mut self, event: u64) -> Option<u64> {
        if let Some(State::AwaitedBy(task)) = self.0.remove(&event) {
            return Some(task);
        }
        self.insert(event, State::Fulfilled);
        None
    }

    fn insert(&mut self, event: u64, state: State) {
        if self.0.len() == MAX_EVENTS {
            self.0.clear();
        }
        self.0.insert(event, state);
    }
}
