//! A clock that costs one load to read, and moves every few milliseconds.
//!
//! A thread that skips an execution looks at it before and after. If it has moved, the thread reads
//! the real clock. The collector moves it only while threads keep asking.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};

use crossbeam_utils::CachePadded;
use laggard_record::LONG_SPAN_NS;

use crate::clock::{monotonic_ns, ticks, ticks_in};

/// Each beat wakes the collector, which costs a busy thread some microseconds.
const PERIOD_NS: u64 = 5_000_000;
const NUMBER_MASK: u64 = 0xff;

/// When it last moved, in ticks, with the beat's number in the lowest bits. Never 0.
static BEAT: CachePadded<AtomicU64> = CachePadded::new(AtomicU64::new(1));
static DUE_NS: AtomicU64 = AtomicU64::new(0);
static IS_WANTED: AtomicBool = AtomicBool::new(false);
/// Whether the collector will look at that without being woken.
static IS_BEATING: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(crate) fn current() -> u64 {
    BEAT.load(Relaxed)
}

/// For the collector, as often as it likes. Returns the nanoseconds within which to call it again, if any.
pub fn keep_beat() -> Option<u64> {
    if !IS_BEATING.load(SeqCst) {
        return None;
    }
    let now_ns = monotonic_ns();
    if let rest_ns @ 1.. = DUE_NS.load(Relaxed).saturating_sub(now_ns) {
        return Some(rest_ns);
    }
    DUE_NS.store(now_ns + PERIOD_NS, Relaxed);
    // In this order, a thread that asks meanwhile either is seen here or wakes the collector.
    IS_BEATING.store(false, SeqCst);
    let is_wanted = IS_WANTED.swap(false, SeqCst);
    BEAT.store(ticks() & !NUMBER_MASK | (current() + 1) & NUMBER_MASK, SeqCst);
    (IS_BEATING.fetch_or(is_wanted, SeqCst) || is_wanted).then_some(PERIOD_NS)
}

/// What one thread has heard of the beat. Times are in ticks.
#[derive(Default)]
pub(crate) struct Heard {
    beat: u64,
    /// When it noticed that, and the one before.
    noticed: [u64; 2],
    /// When the first came that it had missed, or a later time.
    first_missed: u64,
}

impl Heard {
    #[inline(always)]
    pub fn is_current(&self) -> bool {
        self.beat == current()
    }

    /// Takes in the latest beat, and makes sure that another follows.
    pub fn catch_up(&mut self, now: u64) {
        let beat = BEAT.load(SeqCst);
        IS_WANTED.store(true, SeqCst);
        if !IS_BEATING.swap(true, SeqCst) {
            crate::wake_collector();
        }
        let has_missed_several = beat.wrapping_sub(self.beat) & NUMBER_MASK != 1;
        self.first_missed =
            beat.saturating_sub(if has_missed_several { ticks_in(PERIOD_NS) } else { 0 });
        (self.beat, self.noticed) = (beat, [now, self.noticed[0]]);
    }

    /// Whether a beat has been noticed since a reading of the clock.
    #[inline(always)]
    pub fn has_come_since(&self, clocked: u64) -> bool {
        clocked < self.noticed[0]
    }

    /// Whether something that began after `clocked`, and before the next beat, is certainly long by
    /// `now`. How soon after that reading it began is unknown, so only the time since the beat counts.
    pub fn proves_long(&self, clocked: u64, now: u64) -> bool {
        let since = if clocked < self.noticed[1] { self.noticed[1] } else { self.first_missed };
        self.has_come_since(clocked)
            && now.saturating_sub(since.max(clocked)) >= ticks_in(LONG_SPAN_NS)
    }
}
