//! Notices pages and cache lines that several threads write at about the same time.

use laggard_record::TimelineId;

use crate::Sample;

const SLOT_BITS: u32 = 12;
/// Ten timer periods: long enough to catch both writers, and short enough to keep phases apart.
const WINDOW_NS: u64 = 10_000_000;

#[derive(Clone, Copy)]
struct Write {
    address: u64,
    time_ns: u64,
    timeline: TimelineId,
}

/// The last sampled write to each unit of `1 << BITS` bytes. A collision only forgets one.
#[derive(Default)]
pub(crate) struct LastWrites<const BITS: u32>(Vec<Option<Write>>);

impl<const BITS: u32> LastWrites<BITS> {
    /// Notes a write, and returns the address in its unit that another thread has just written.
    pub fn rival(&mut self, &Sample { address, time_ns, timeline, .. }: &Sample) -> Option<u64> {
        self.0.resize(1 << SLOT_BITS, None);
        let slot = (address >> BITS).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - SLOT_BITS);
        let last = self.0[slot as usize].replace(Write { address, time_ns, timeline })?;
        let is_near = last.address >> BITS == address >> BITS;
        (is_near && last.timeline != timeline && time_ns.abs_diff(last.time_ns) <= WINDOW_NS)
            .then_some(last.address)
    }
}
