//! How far a stream has come.

/// A promise about a stream: if a thread left a barrier before this time, every record that
/// happened before that exit has been delivered.
///
/// Operators hold a result back until the frontier passes it, and release results in time order.
/// That is why batching cannot change them.
///
/// ```
/// use laggard_record::Frontier;
/// assert!(Frontier::at_ns(100).has_passed(99));
/// assert!(!Frontier::at_ns(100).has_passed(100));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Frontier(u64);

impl Frontier {
    /// The end of the stream.
    pub const END: Self = Self(u64::MAX);

    /// The frontier at a time in nanoseconds.
    pub fn at_ns(time_ns: u64) -> Self {
        Self(time_ns)
    }

    /// The frontier after draining every ring in a pass that began at `start_ns`.
    pub fn of_pass(start_ns: u64) -> Self {
        /// Covers unfenced counter reads, and counters that differ slightly between CPUs.
        const MARGIN_NS: u64 = 50_000;
        Self(start_ns.saturating_sub(MARGIN_NS))
    }

    /// Whether everything that happened before `time_ns` is known.
    pub fn has_passed(self, time_ns: u64) -> bool {
        time_ns < self.0 || self == Self::END
    }
}
