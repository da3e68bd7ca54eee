//! How many threads record side by side, with a team counting as the thread that forked it.

use laggard_record::{Span, TimelineId};
use rustc_hash::FxHashMap;

/// Each thread's time in its outermost spans, since the last reading.
#[derive(Default)]
pub(super) struct Crowd(FxHashMap<TimelineId, u64>);

impl Crowd {
    /// Adds time that the thread of `like` spent in outermost spans.
    #[inline]
    pub fn add(&mut self, like: &Span, ns: u64) {
        if ns > 0 && (like.team.is_none() || like.thread == 0) {
            *self.0.entry(like.timeline).or_default() += ns;
        }
    }

    /// The mean number in a period that ends now, and at least 1.
    pub fn take(&mut self, period_ns: u64) -> f64 {
        let ns: u64 = self.0.drain().map(|(_, ns)| ns.min(period_ns)).sum();
        (ns as f64 / period_ns as f64).max(1.0)
    }
}
