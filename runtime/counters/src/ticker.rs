//! Timed samples of where a thread is, and of what a group of its counters reads at that moment.
//!
//! The clock is a member of the group, so the kernel reads them all in its interrupt, and the
//! thread does nothing.

use std::os::fd::AsRawFd;

use laggard_perf::{Drained, Event, Refusal, Ring, abi};

/// CPU time between ticks. Not a round number, so as not to keep step with the program's loops.
const PERIOD_NS: u64 = 1_993_000;
/// Holds 1.3 s of ticks with 16 counters.
const RING_BYTES: usize = 128 << 10;

/// The same for the ticks that are always taken: at most 250 a second, of which the ring holds 2.7 s.
pub const SLOW_PERIOD_NS: u64 = 3_989_000;
const SLOW_RING_BYTES: usize = 16 << 10;

/// One sample.
pub struct Tick<'a> {
    /// On `CLOCK_MONOTONIC_RAW`.
    pub time_ns: u64,
    /// The instruction.
    pub address: u64,
    /// The places of its group's events in the list that was asked for.
    pub events: &'a [usize],
    /// Their counts since they were opened.
    pub counts: &'a [u64],
}

/// Samples one thread while it runs outside the kernel. Any thread may drain it.
pub struct Ticker {
    ring: Ring,
    events: Vec<usize>,
}

impl Ticker {
    /// One for the caller, that reads no counters.
    pub fn alone() -> Result<Self, Refusal> {
        Ok(Self { ring: Ring::open(&Self::attributes(), 0, RING_BYTES)?, events: Vec::new() })
    }

    /// One for any thread of this process, that ticks once in so many of [`SLOW_PERIOD_NS`].
    pub fn slow(tid: u32, periods: u32) -> Result<Self, Refusal> {
        let mut attributes = Self::attributes();
        attributes.sample_period = SLOW_PERIOD_NS * u64::from(periods);
        Ok(Self { ring: Ring::open(&attributes, tid, SLOW_RING_BYTES)?, events: Vec::new() })
    }

    /// Becomes the last member of a group, so that the kernel reads all of that with each tick.
    pub(crate) fn in_group(leader: &impl AsRawFd, events: Vec<usize>) -> Result<Self, Refusal> {
        let mut attributes = Self::attributes();
        attributes.sample_type |= u64::from(abi::PERF_SAMPLE_READ);
        attributes.read_format = abi::PERF_FORMAT_GROUP.into();
        Ok(Self { ring: Ring::map(&Event::open_beside(&attributes, leader)?, RING_BYTES)?, events })
    }

    fn attributes() -> laggard_perf::Attributes {
        let mut attributes =
            laggard_perf::attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_TASK_CLOCK.into());
        attributes.sample_period = PERIOD_NS;
        attributes.sample_type = (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TIME).into();
        attributes
    }

    /// Hands over each new tick.
    pub fn drain(&mut self, mut take: impl FnMut(Tick)) -> Drained {
        self.ring.drain(|record| {
            let (abi::PERF_RECORD_SAMPLE, &[address, time_ns, ref group @ ..]) =
                (record.kind, record.words)
            else {
                return;
            };
            // The group has its size first. It is smaller if the program closed a descriptor.
            let (events, counts) = match group {
                [_, counts @ .., _] if counts.len() == self.events.len() => (&*self.events, counts),
                _ => (&[][..], &[][..]),
            };
            take(Tick { time_ns, address, events, counts });
        })
    }
}
