//! Saves reading a group whose counts follow from the clock while its thread stays on a CPU.
//!
//! A reading takes two system calls. But until the thread is next switched out, `task-clock` goes
//! with the time, and `context-switches` and `cpu-migrations` stand still. The kernel tells of each
//! switch in a ring, which is plain memory.
//!
//! Faults could be told in the same way, but a record for each would make it a fifth slower.

use laggard_perf::{Ring, abi};

/// The kernel's clock for counters is not quite ours. Over this time they differ by nanoseconds,
/// which the next reading makes up for.
const LONGEST_UNREAD_NS: u64 = 1_000_000;
/// The least. Any record says enough.
const RING_BYTES: usize = 4096;

/// Watches the thread that opened it.
pub(crate) struct Switches {
    ring: Ring,
    /// The time of the last reading, unless there has been a switch since.
    read_at_ns: Option<u64>,
}

impl Switches {
    /// `None` if the kernel refuses, which only costs time.
    pub fn watch() -> Option<Self> {
        let mut attributes =
            laggard_perf::attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_DUMMY.into());
        attributes.set_context_switch(1);
        Some(Self { ring: Ring::open(&attributes, 0, RING_BYTES).ok()?, read_at_ns: None })
    }

    /// How long the thread has run since the last reading, if it has done so without a break.
    /// Otherwise the caller must read, and then call [`note_reading`](Self::note_reading).
    pub fn unbroken_ns(&mut self) -> Option<u64> {
        // The clock comes first, so that the ring covers all of the time that is returned.
        let now_ns = now_ns();
        self.ring.drain(|_| self.read_at_ns = None);
        now_ns.checked_sub(self.read_at_ns?).filter(|ns| *ns < LONGEST_UNREAD_NS)
    }

    pub fn note_reading(&mut self) {
        self.read_at_ns = Some(now_ns());
    }
}

fn now_ns() -> u64 {
    let mut now = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `now` is valid for writing, and Linux always has this clock.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC_RAW, &mut now) };
    now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64
}
