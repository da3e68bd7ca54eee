//! How threads wake the collector, or start it if it has no thread.
//!
//! `std`'s parking would do, but it makes a thread call `malloc`, and glibc then reserves 64 MiB of
//! the application's address space for that thread.
//!
//! The futex is not a private one. Since Linux 6.17 those share as few as 16 buckets in a process, and a
//! sleeper in the bucket of libgomp's barrier would make each of its wake-ups take a contended lock.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::SeqCst};
use std::time::Duration;

use crate::{keep_beat, monotonic_ns};

const AWAKE: u32 = 0;
const ASLEEP: u32 = 1;
/// Its next sleep ends at once.
const CALLED: u32 = 2;

/// The collector hears this soon of threads that come and go. libgomp makes new ones for each nested
/// team, and a pass for each would cost more than they do.
const THREAD_NEWS_NS: u64 = 5_000_000;

static LAST_THREAD_NEWS_NS: AtomicU64 = AtomicU64::new(0);
static STATE: AtomicU32 = AtomicU32::new(AWAKE);
static START: OnceLock<fn()> = OnceLock::new();
static IS_START_DUE: AtomicBool = AtomicBool::new(false);

/// Ends the collector's sleep, or else its next one. A signal handler may call it.
pub fn wake_collector() {
    if STATE.swap(CALLED, SeqCst) == ASLEEP {
        // SAFETY: the word is valid, and is not accessed.
        unsafe { libc::syscall(libc::SYS_futex, STATE.as_ptr(), libc::FUTEX_WAKE, 1) };
    }
}

fn since_thread_news_ns() -> u64 {
    monotonic_ns().saturating_sub(LAST_THREAD_NEWS_NS.load(SeqCst))
}

/// Call when a thread has begun or ended.
pub(crate) fn announce_thread() {
    if since_thread_news_ns() >= THREAD_NEWS_NS {
        LAST_THREAD_NEWS_NS.store(monotonic_ns(), SeqCst);
        wake_collector();
    }
}

/// The collector's sleep. It may end early.
pub fn sleep_until_woken(mut longest: Duration) {
    // More news may have come, or may come, without waking it.
    if since_thread_news_ns() < 2 * THREAD_NEWS_NS {
        longest = longest.min(Duration::from_nanos(THREAD_NEWS_NS));
    }
    let end_ns = monotonic_ns().saturating_add(longest.as_nanos().try_into().unwrap_or(u64::MAX));
    let _ = STATE.compare_exchange(AWAKE, ASLEEP, SeqCst, SeqCst);
    while STATE.load(SeqCst) == ASLEEP
        && let rest_ns @ 1.. = end_ns.saturating_sub(monotonic_ns())
    {
        let nap = Duration::from_nanos(keep_beat().map_or(rest_ns, |due_ns| due_ns.min(rest_ns)));
        let nap = libc::timespec { tv_sec: nap.as_secs() as _, tv_nsec: nap.subsec_nanos() as _ };
        // SAFETY: the word and the timeout are valid for reading.
        unsafe { libc::syscall(libc::SYS_futex, STATE.as_ptr(), libc::FUTEX_WAIT, ASLEEP, &nap) };
    }
    STATE.swap(AWAKE, SeqCst);
}

/// Has `start` called with the next record of a thread that is new, or that has called
/// [`look_for_collector`](crate::ThreadRecorder::look_for_collector). It is always the same function.
pub fn start_collector_later(start: fn()) {
    let _ = START.set(start);
    IS_START_DUE.store(true, SeqCst);
}

pub(crate) fn is_start_due() -> bool {
    IS_START_DUE.load(SeqCst)
}

#[cold]
pub(crate) fn start_if_due() {
    if let Some(start) = START.get().filter(|_| IS_START_DUE.swap(false, SeqCst)) {
        start();
    }
}
