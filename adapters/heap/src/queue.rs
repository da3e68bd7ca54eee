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
pub fn push(address: usize, bytes: usize, caller: usize) {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing. Linux always has this clock, so `errno` is left alone.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    let now_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
    let advance = |head: usize| (head < TAIL.load(Acquire) + SLOTS).then_some(head + 1);
    let Ok(at) = HEAD.fetch_update(Relaxed, Relaxed, advance) else {
        let _ = LOST_NS.compare_exchange(0, now_ns, Relaxed, Relaxed);
        return;
    };
    let (slot, event) = (&QUEUE[at % SLOTS], [now_ns, address as u64, bytes as u64, caller as u64]);
    slot.event.iter().zip(event).for_each(|(word, value)| word.store(value, Relaxed));
    slot.filled.store(at + 1, Release);
}

/// Private to Laggard's one collector thread: takes the oldest event's time, address, size and
/// return address. The size is 0 for a free, and the address too if events were lost from then on.
#[unsafe(no_mangle)]
extern "C" fn laggard_heap_next_v1(event: &mut [u64; 4]) -> bool {
    let at = TAIL.load(Relaxed);
    let slot = &QUEUE[at % SLOTS];
    if slot.filled.load(Acquire) != at + 1 {
        *event = [LOST_NS.swap(0, Relaxed), 0, 0, 0];
        return event[0] != 0;
    }
    *event = slot.event.each_ref().map(|word| word.load(Relaxed));
    TAIL.store(at + 1, Release);
    true
}
