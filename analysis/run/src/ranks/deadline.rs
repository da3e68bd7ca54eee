//! When to stop reading calls, for a command that holds up a job's allocation.

use std::time::{Duration, Instant};

/// Reading symbols, or a busy machine, may use up the time. A job this small is still read whole.
const ALWAYS_ALLOWED: u64 = 1 << 17;
const BETWEEN_LOOKS: u64 = 1 << 10;

/// The default one never comes.
#[derive(Clone, Default)]
pub struct Deadline {
    at: Option<Instant>,
    calls: u64,
    next_look: u64,
    has_passed: bool,
}

impl Deadline {
    /// From now.
    pub fn after(time: Duration) -> Self {
        Self { at: Instant::now().checked_add(time), ..Self::default() }
    }

    /// One for a first pass over the calls, which leaves most of the time to the second.
    pub fn for_first_pass(&self) -> Self {
        let left = |at: Instant| at.saturating_duration_since(Instant::now());
        self.at.map_or_else(Self::default, |at| Self::after(left(at) / 3))
    }

    /// Notes calls that a copy of it has allowed.
    pub fn count(&mut self, calls: u64) {
        self.calls = self.calls.saturating_add(calls);
    }

    /// Whether there is time for so many more calls.
    #[inline]
    pub fn allows(&mut self, calls: u64) -> bool {
        if self.calls >= self.next_look.max(ALWAYS_ALLOWED) {
            self.has_passed = self.at.is_some_and(|at| Instant::now() >= at);
            self.next_look = self.calls + BETWEEN_LOOKS;
        }
        self.count(calls);
        !self.has_passed
    }
}
