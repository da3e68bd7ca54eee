//! When a thread left its CPU and why, and when it took page faults: exactly, from a perf event, or
//! now and then, from the scheduler's totals.
#![allow(unsafe_code)]

use laggard_perf::{Record, Refusal, Ring, abi};

/// The page faults that one [`Switch::Faults`] stands for.
pub const FAULT_PERIOD: u64 = 256;
/// Room for 8,192 switches.
const RING_BYTES: usize = 128 << 10;

/// Something that happened to a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// It was taken off its CPU while it could still run.
    Preempted,
    /// It gave its CPU up.
    Blocked,
    /// It got a CPU.
    Resumed,
    /// It took another [`FAULT_PERIOD`] page faults, the last of them at this instruction.
    Faults(u64),
}

/// One thread's event.
pub struct Switches(Ring);

impl Switches {
    /// Watches a thread of this process, or with 0 the caller. The first event on a machine takes
    /// the kernel tens of milliseconds.
    pub fn open(tid: u32) -> Result<Self, Refusal> {
        Self::with_ring_of(RING_BYTES, tid)
    }

    /// Watches the caller, for the sake of having an event open.
    pub fn open_small() -> Result<Self, Refusal> {
        Self::with_ring_of(0, 0)
    }

    fn with_ring_of(bytes: usize, tid: u32) -> Result<Self, Refusal> {
        let faults = abi::PERF_COUNT_SW_PAGE_FAULTS.into();
        let mut attributes = laggard_perf::attributes(abi::PERF_TYPE_SOFTWARE, faults);
        attributes.sample_period = FAULT_PERIOD;
        attributes.sample_type = (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TIME).into();
        attributes.set_context_switch(1);
        attributes.set_sample_id_all(1);
        Ring::open(&attributes, tid, bytes).map(Self)
    }

    /// Hands over what is new, with its time on `CLOCK_MONOTONIC_RAW`. Returns false if the ring was
    /// full, so that what followed the last of them is lost.
    pub fn drain(&mut self, mut visit: impl FnMut(Switch, u64)) -> bool {
        let drained = self.0.drain(|Record { kind, flags, words }| {
            let is = |flag| flags & flag != 0;
            let switch = match kind {
                abi::PERF_RECORD_SAMPLE => Switch::Faults(words.first().copied().unwrap_or(0)),
                abi::PERF_RECORD_SWITCH if !is(abi::PERF_RECORD_MISC_SWITCH_OUT) => Switch::Resumed,
                abi::PERF_RECORD_SWITCH if is(abi::PERF_RECORD_MISC_SWITCH_OUT_PREEMPT) => {
                    Switch::Preempted
                }
                abi::PERF_RECORD_SWITCH => Switch::Blocked,
                _ => return,
            };
            words.last().inspect(|&&time_ns| visit(switch, time_ns));
        });
        !drained.was_full
    }
}

/// A thread's totals since it started.
#[derive(Clone, Copy, Debug)]
pub struct SchedulerTotals {
    /// On a CPU.
    pub run_ns: u64,
    /// Waiting for one, up to when it last got one.
    pub queued_ns: u64,
    /// Its minor page faults.
    pub faults: u64,
    /// Whether it is running now, or could be.
    pub is_runnable: bool,
}

impl SchedulerTotals {
    /// Those of a thread of this process, if it is alive and the kernel keeps them.
    pub fn read(tid: u32) -> Option<Self> {
        let read = |file| std::fs::read_to_string(format!("/proc/self/task/{tid}/{file}")).ok();
        let (schedstat, stat) = (read("schedstat")?, read("stat")?);
        let mut fields = stat.rsplit(')').next()?.split_whitespace();
        let (state, faults) = (fields.next()?, fields.nth(6)?.parse().ok()?);
        // The file's own run time lags by up to a tick. This is the id that glibc would make.
        let (clock, mut run) =
            (!(tid as libc::clockid_t) << 3 | 6, libc::timespec { tv_sec: 0, tv_nsec: 0 });
        // SAFETY: `run` is valid for writing.
        let run_ns = (unsafe { libc::clock_gettime(clock, &mut run) } == 0)
            .then(|| run.tv_sec as u64 * 1_000_000_000 + run.tv_nsec as u64)?;
        // A kernel that keeps no statistics shows zeros.
        let [_, queued_ns, 1..=u64::MAX] =
            schedstat.split_whitespace().flat_map(str::parse).collect::<Vec<u64>>()[..]
        else {
            return None;
        };
        Some(Self { run_ns, queued_ns, faults, is_runnable: state == "R" })
    }
}
