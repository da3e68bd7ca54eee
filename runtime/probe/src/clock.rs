//! Time: raw ticks on the application's threads, converted to nanoseconds by the collector.
//!
//! The reference is `CLOCK_MONOTONIC_RAW`. All processes of a host share it, and NTP does not slew
//! it, so it stays in a fixed ratio to the cycle counter.
//!
//! The map from ticks is piecewise linear. So start-up need not wait for a calibration, and a tick
//! never changes its time.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

static USE_COUNTER: AtomicBool = AtomicBool::new(false);
/// In 1,024ths. A guess, until the collector has measured it.
static TICKS_PER_NS: AtomicU64 = AtomicU64::new(1024);

/// Bits after the binary point in a rate.
const RATE_SHIFT: u32 = 40;
/// Anchors are good to about 30 ns, so this gives a first rate within 1 part in 10,000.
const SHORTEST_BASELINE_NS: u64 = 300_000;

pub(crate) fn use_counter(wanted: bool) {
    USE_COUNTER.store(wanted, Relaxed);
    let hz = if wanted { laggard_arch::counter_hz() } else { 1_000_000_000 };
    TICKS_PER_NS.store(((hz << 10) / 1_000_000_000).max(1), Relaxed);
}

/// About how many ticks a time has, for a thread's thresholds.
#[inline(always)]
pub(crate) fn ticks_in(ns: u64) -> u64 {
    (ns * TICKS_PER_NS.load(Relaxed)) >> 10
}

/// The time in ticks. The counter is read unfenced: a fence would double the cost of an event.
#[inline(always)]
pub fn ticks() -> u64 {
    if uses_counter() { counter() } else { monotonic_ns() }
}

#[inline(always)]
pub(crate) fn uses_counter() -> bool {
    USE_COUNTER.load(Relaxed)
}

/// [`ticks`], for a caller that knows that they are the counter's.
#[inline(always)]
pub(crate) fn counter() -> u64 {
    laggard_arch::counter()
}

/// The same, but no earlier than the loads before it. So whatever another thread did before this one
/// saw it has an earlier time.
#[inline(always)]
pub(crate) fn ordered_ticks() -> u64 {
    laggard_arch::order_counter();
    ticks()
}

/// The time on the reference clock.
#[cold]
#[inline(never)]
pub fn monotonic_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing, and Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}

/// Whether the cycle counter runs at one rate on all CPUs. `kernel_sources` is the kernel's list of
/// clock sources, from which it removes a counter that it finds out of step.
pub fn counter_is_usable(kernel_sources: Option<&str>) -> bool {
    let is_trusted =
        |list: &str| list.split_whitespace().any(|it| it == laggard_arch::COUNTER_SOURCE);
    laggard_arch::counter_is_invariant() && kernel_sources.is_none_or(is_trusted)
}

#[derive(Clone, Copy)]
struct Anchor {
    ticks: u64,
    ns: u64,
}

impl Anchor {
    /// The tightest of a few readings, in case one is interrupted.
    fn now() -> Self {
        let readings = (0..5).map(|_| (ticks(), monotonic_ns(), ticks()));
        let tightest = readings.min_by_key(|(before, _, after)| after.wrapping_sub(*before));
        let (before, ns, after) = tightest.unwrap_or_default();
        Self { ticks: before.midpoint(after), ns }
    }
}

#[derive(Clone, Copy)]
struct Segment {
    from: Anchor,
    /// Nanoseconds per tick, in fixed point.
    rate: u64,
}

impl Segment {
    #[inline(always)]
    fn scale(&self, ticks: u64) -> u64 {
        ((u128::from(ticks) * u128::from(self.rate)) >> RATE_SHIFT) as u64
    }
}

/// Converts ticks to nanoseconds without making start-up wait for a calibration.
///
/// The conversion is continuous and piecewise linear. A new piece begins whenever the run has
/// doubled in length, and steers towards the reference. Old pieces are kept, so a tick always
/// converts to the same time, and spans that nest in ticks nest in nanoseconds.
#[derive(Clone)]
pub struct Clock {
    origin: Anchor,
    earlier: Vec<Segment>,
    current: Segment,
    /// When the next piece is due; never, if ticks are nanoseconds already.
    due_ns: u64,
}

impl Clock {
    /// Takes the first anchor. Call [`calibrate`](Self::calibrate) before converting anything.
    pub fn start() -> Self {
        let (origin, due_ns) = match USE_COUNTER.load(Relaxed) {
            true => (Anchor::now(), 0),
            false => (Anchor { ticks: 0, ns: 0 }, u64::MAX),
        };
        let current = Segment { from: origin, rate: 1 << RATE_SHIFT };
        Self { origin, earlier: Vec::new(), current, due_ns }
    }

    /// Begins a new piece if one is due.
    pub fn calibrate(&mut self) {
        if monotonic_ns() < self.due_ns {
            return;
        }
        while monotonic_ns() < self.origin.ns + SHORTEST_BASELINE_NS {
            std::thread::yield_now();
        }
        self.steer(Anchor::now());
        TICKS_PER_NS.store((1024 << RATE_SHIFT) / self.current.rate.max(1), Relaxed);
    }

    fn steer(&mut self, now: Anchor) {
        let (run_ticks, run_ns) =
            (now.ticks.saturating_sub(self.origin.ticks), now.ns - self.origin.ns);
        let rate = |ns: u64| ((u128::from(ns) << RATE_SHIFT) / u128::from(run_ticks.max(1))) as u64;
        if self.due_ns == 0 {
            self.current.rate = rate(run_ns);
        } else {
            // Aim to agree with the reference when the run has doubled again.
            let from = Anchor { ticks: now.ticks, ns: self.ns(now.ticks) };
            let rate = rate((now.ns + run_ns).saturating_sub(from.ns).max(run_ns / 2));
            self.earlier.push(std::mem::replace(&mut self.current, Segment { from, rate }));
        }
        self.due_ns = now.ns + run_ns;
    }

    /// The present time.
    pub fn now_ns(&self) -> u64 {
        self.ns(ticks())
    }

    /// The time of a reading of [`ticks`].
    #[inline(always)]
    pub fn ns(&self, ticks: u64) -> u64 {
        match ticks.checked_sub(self.current.from.ticks) {
            Some(since) => self.current.from.ns + self.current.scale(since),
            None => self.earlier_ns(ticks),
        }
    }

    /// The time at which `length` ticks up to `end` began, and their duration.
    #[inline(always)]
    pub(crate) fn period_ns(&self, end: u64, length: u32) -> (u64, u64) {
        let (start, Segment { from, .. }) = (end.wrapping_sub(length.into()), self.current);
        let Some(since) = start.checked_sub(from.ticks) else {
            return self.earlier_period_ns(start, end);
        };
        let before_ns = self.current.scale(since);
        (from.ns + before_ns, self.current.scale(since + u64::from(length)) - before_ns)
    }

    #[cold]
    fn earlier_period_ns(&self, start: u64, end: u64) -> (u64, u64) {
        (self.ns(start), self.ns(end).saturating_sub(self.ns(start)))
    }

    #[cold]
    fn earlier_ns(&self, ticks: u64) -> u64 {
        let segment = self.earlier.iter().rfind(|segment| segment.from.ticks <= ticks);
        segment.map_or(self.origin.ns, |old| old.from.ns + old.scale(ticks - old.from.ticks))
    }

    /// The length of so many ticks.
    #[inline(always)]
    pub fn duration_ns(&self, ticks: u64) -> u64 {
        self.current.scale(ticks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bad_first_rate_is_steered_out_and_old_ticks_keep_their_time() {
        let origin = Anchor { ticks: 1000, ns: 5000 };
        let true_at = |ns: u64| Anchor { ticks: origin.ticks + ns * 3, ns: origin.ns + ns };
        let current = Segment { from: origin, rate: 0 };
        let mut clock = Clock { origin, earlier: Vec::new(), current, due_ns: 0 };
        clock.steer(Anchor { ns: true_at(300_000).ns + 40, ..true_at(300_000) });
        let early_ns = clock.ns(true_at(200_000).ticks);

        for doubling in 1..28 {
            clock.steer(true_at(300_000 << doubling));
        }
        let after_a_day = true_at(300_000 << 28);
        assert!(clock.ns(after_a_day.ticks).abs_diff(after_a_day.ns) < 1000);
        assert_eq!(clock.ns(true_at(200_000).ticks), early_ns);
    }

    #[test]
    fn a_counter_that_the_kernel_distrusts_is_not_used() {
        assert!(!counter_is_usable(Some("hpet acpi_pm\n")));
    }
}
