//! What has been decided for one execution.

use laggard_record::{Estimate, Span, Weight};

use crate::reader::Sink;

/// Whether an execution is recorded, and how many it then stands for, as powers of two:
///
/// ```text
/// skipped:1 | in its stretch:4 | in its parent:4 | overall:4
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Sampling(u16);

impl Sampling {
    /// Recorded, and standing for itself alone.
    pub const WHOLE: Self = Self(0);
    /// Only counted, unless it turns out to be long.
    pub const SKIPPED: Self = Self(1 << 12);
    pub const MAX_SHIFT: u32 = 15;

    /// One in `1 << shift`, inside a span and a stretch that are samples with those shifts, or less.
    #[inline(always)]
    pub fn sample(shift: u32, parent: u32, stretch: u32) -> Self {
        Self(((shift - stretch) << 8 | (shift - parent) << 4 | shift) as u16)
    }

    /// Of what is recorded whenever its stretch is.
    #[inline(always)]
    pub fn of_stretch(shift: u32) -> Self {
        Self::sample(shift, shift, shift)
    }

    #[inline(always)]
    pub fn is_whole(self) -> bool {
        self == Self::WHOLE
    }

    #[inline(always)]
    pub fn is_skipped(self) -> bool {
        self == Self::SKIPPED
    }

    #[inline(always)]
    pub fn shift(self) -> u32 {
        u32::from(self.0) & Self::MAX_SHIFT
    }

    pub fn weight(self) -> Weight {
        let [overall, in_parent, in_stretch] = [0, 4, 8].map(|at| 1 << (self.0 >> at & 15));
        Weight { overall, in_parent, in_stretch }
    }

    /// Delivers a span that was recorded in this way.
    #[inline(always)]
    pub fn deliver(self, span: &Span, sink: &mut impl Sink) {
        sink.span(span);
        self.deliver_weight(span, sink);
    }

    /// The part of that which follows the span itself.
    #[inline(always)]
    pub fn deliver_weight(self, span: &Span, sink: &mut impl Sink) {
        if !self.is_whole() {
            sink.estimate(Estimate::Sample(*span, self.weight()));
        }
    }

    #[inline(always)]
    pub fn to_wire(self) -> u64 {
        self.0.into()
    }

    #[inline(always)]
    pub fn from_wire(bits: u64) -> Self {
        Self(bits as u16)
    }
}
