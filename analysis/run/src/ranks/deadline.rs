//! When to stop reading calls, for a command that holds up a job's allocation.

use std::time::{Duration, Instant};

/// Reading symbols, or a busy machine, may use up the time. A job this small is still read whole.
const ALWAYS_ALLOWED: u64 = 1 << 18;
const BETWEEN_LOOKS: u64 = 1 << 10;

/// The default one never comes.
#[derive(Default)]
pub struct Deadline {
    at: Option<Instant>,
    steps: u64,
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

    /// Whether there is time for another step of a few microseconds.
    #[inline]
    pub fn allows_step(&mut self) -> bool {
        self.steps += 1;
        if self.steps >= ALWAYS_ALLOWED && self.steps.is_multiple_of(BETWEEN_LOOKS) {
            self.has_passed = self.at.is_some_and(|at| Instant::now() >= at);
        }
        !self.has_passed
    }
}
