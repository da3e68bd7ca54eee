//! Which ring a new thread gets, if any.
//!
//! A thread touches only the first mebibyte of its ring, after starting the collector. Touching all
//! of it is a quarter of a short process's cost.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::registry;
use crate::ring::{Slot, Slots};

const RING_BYTES: usize = 1 << 20;
/// A thread at full rate fills a mebibyte in 2 ms, which one time slice of another process
/// outlasts. A few threads at a time can have more, out of the fixed part of the memory budget.
const LARGE_RING_BYTES: usize = 4 << 20;
const LARGE_RINGS: usize = 2;
/// Of threads that are alive, or have ended and are not yet drained.
const MAX_RINGS: usize = 4096;

static IN_USE: AtomicUsize = AtomicUsize::new(0);
static LARGE_IN_USE: AtomicUsize = AtomicUsize::new(0);
/// Touching a ring takes far longer than starting a thread, so it stops once threads come and go.
static SOME_THREAD_ENDED: AtomicBool = AtomicBool::new(false);

/// A ring's place in the budget, which its reader holds.
pub(crate) struct Lease {
    is_large: bool,
}

fn take(count: &AtomicUsize, most: usize) -> bool {
    count.fetch_update(Relaxed, Relaxed, |n| (n < most).then_some(n + 1)).is_ok()
}

/// Also whether the slots are worth touching.
pub(super) fn lease() -> Option<(Lease, Slots, bool)> {
    if !take(&IN_USE, MAX_RINGS) {
        registry::warn("threads", || {
            format!(
                "the process had more than {MAX_RINGS} threads at once; the records of the rest are counted as dropped"
            )
        });
        return None;
    }
    let lease = Lease { is_large: take(&LARGE_IN_USE, LARGE_RINGS) };
    let bytes = if lease.is_large { LARGE_RING_BYTES } else { RING_BYTES };
    let touch = !SOME_THREAD_ENDED.load(Relaxed) && IN_USE.load(Relaxed) <= MAX_RINGS / 8;
    let slots = Slots::map(bytes / size_of::<Slot>(), touch);
    if slots.is_none() {
        registry::warn("ring", || {
            "there was no memory for a thread's ring, so its records are counted as dropped".into()
        });
    }
    Some((lease, slots?, touch))
}

pub(super) fn note_ended_thread() {
    SOME_THREAD_ENDED.store(true, Relaxed);
}

/// In a forked child, where the parent's rings take no memory.
pub(crate) fn forget_rings() {
    IN_USE.store(0, Relaxed);
    LARGE_IN_USE.store(0, Relaxed);
}

impl Drop for Lease {
    fn drop(&mut self) {
        IN_USE.fetch_sub(1, Relaxed);
        LARGE_IN_USE.fetch_sub(self.is_large.into(), Relaxed);
    }
}
