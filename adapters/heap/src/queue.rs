//! Events on their way from any thread to the collector. Nobody ever waits: a full queue drops.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};

const SLOTS: usize = 8192;

struct Slot {
    /// One more than the position of the event that it holds.
    filled: AtomicUsize,
    event: [AtomicU64; 4],
}

static QUEUE: [Slot; SLOTS] =
    [const { Slot { filled: AtomicUsize::new(0), event: [const { AtomicU64::new(0) }; 4] } };
        SLOTS];
static HEAD: AtomicUsize = AtomicUsize::new(0);
static TAIL: AtomicUsize = AtomicUsize::new(0);
/// When an event was first dropped since the collector last heard of a loss, or 0.
static LOST_NS: AtomicU64 = AtomicU64::new(0);

#[cold]
pub fn now_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing. Linux always has this clock, so `errno` is left alone.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// An event is a time, an address, a size and a return address. The size is 0 for a free.
#[cold]
pub fn push(event: [u64; 4]) {
    let advance = |head: usize| (head < TAIL.load(Acquire) + SLOTS).then_some(head + 1);
    let Ok(at) = HEAD.fetch_update(Relaxed, Relaxed, advance) else {
        let _ = LOST_NS.compare_exchange(0, event[0], Release, Relaxed);
        return;
    };
    let slot = &QUEUE[at % SLOTS];
    slot.event.iter().zip(event).for_each(|(word, value)| word.store(value, Relaxed));
    slot.filled.store(at + 1, Release);
}

/// Private to Laggard's collector: when an event was first dropped since it last asked, or 0.
#[unsafe(no_mangle)]
extern "C" fn laggard_heap_lost_v2() -> u64 {
    LOST_NS.swap(0, Acquire)
}

/// Private to Laggard's one collector thread: takes the oldest event, if there is one.
#[unsafe(no_mangle)]
extern "C" fn laggard_heap_next_v2(event: &mut [u64; 4]) -> bool {
    let at = TAIL.load(Relaxed);
    let slot = &QUEUE[at % SLOTS];
    if slot.filled.load(Acquire) != at + 1 {
        return false;
    }
    *event = slot.event.each_ref().map(|word| word.load(Relaxed));
    TAIL.store(at + 1, Release);
    true
}
