//! Locks, and critical, atomic and ordered sections.

use laggard_probe::{ThreadRecorder, ticks};
use laggard_record::Kind;

use crate::entry::Call;
use crate::record;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Exclusion {
    Lock,
    NestableLock,
    NamedCritical,
    Critical,
    /// The lock for updates that the processor cannot make at once, and for some reductions.
    Atomic,
    Ordered,
}

impl Exclusion {
    fn wait(self) -> Kind {
        match self {
            Self::Lock | Self::NestableLock | Self::Atomic => Kind::LockWait,
            Self::NamedCritical | Self::Critical => Kind::CriticalWait,
            Self::Ordered => Kind::OrderedWait,
        }
    }

    /// What tells it from other locks. A runtime has one of each sort that has no argument.
    fn lock(self, call: &Call) -> u64 {
        match self {
            Self::Lock | Self::NestableLock | Self::NamedCritical => call.argument(0) as u64,
            _ => call.runtime().id() + self as u64,
        }
    }

    #[inline(always)]
    fn acquire(self, call: &Call, thread: &mut ThreadRecorder) {
        if !(self == Self::NestableLock && thread.retake_lock(self.lock(call))) {
            thread.acquire_lock(self.lock(call));
        }
    }
}

#[inline(never)]
pub(crate) fn enter(call: &mut Call, exclusion: Exclusion) -> usize {
    record(|thread| thread.request_lock(exclusion.wait(), call.site()));
    let result = call.forward();
    record(|thread| exclusion.acquire(call, thread));
    result
}

#[inline(never)]
pub(crate) fn leave(call: &mut Call, exclusion: Exclusion) -> usize {
    let result = call.forward();
    record(|thread| thread.release_lock(exclusion.lock(call)));
    result
}

#[inline(never)]
pub(crate) fn test(call: &mut Call, exclusion: Exclusion) -> usize {
    let result = call.forward();
    if result as u32 != 0 {
        record(|thread| {
            thread.request_lock(exclusion.wait(), call.site());
            exclusion.acquire(call, thread);
        });
    }
    result
}

#[inline(never)]
pub(crate) fn next_ordered(call: &mut Call) -> usize {
    let called = ticks();
    let result = call.forward();
    record(|thread| thread.pass_turn(called));
    result
}
