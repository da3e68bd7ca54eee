//! Samples of a thread's call stack, which the kernel walks by frame pointers. No signal is involved.

use laggard_perf::{Refusal, Ring, abi};

/// CPU time between samples. Not a round number, so as not to keep step with the program's loops.
pub const SAMPLE_PERIOD_NS: u64 = 9_973_000;
const DEEPEST: u16 = 64;
/// Holds 1.2 s of the deepest stacks.
const RING_BYTES: usize = 64 << 10;
/// The least of the markers in a call chain.
const FIRST_MARKER: u64 = -4095i64 as u64;

/// Samples the thread that opened it. Any thread may drain it.
pub struct Sampler(Ring);

impl Sampler {
    /// Starts sampling the calling thread.
    pub fn open() -> Result<Self, Refusal> {
        let mut attributes =
            laggard_perf::attributes(abi::PERF_TYPE_SOFTWARE, abi::PERF_COUNT_SW_TASK_CLOCK.into());
        attributes.sample_period = SAMPLE_PERIOD_NS;
        attributes.sample_type = (abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CALLCHAIN).into();
        attributes.sample_max_stack = DEEPEST;
        attributes.set_exclude_callchain_kernel(1);
        Ring::open(&attributes, 0, RING_BYTES).map(Self)
    }

    /// Hands over each new stack's time and frames, innermost first, and returns how many the
    /// kernel had no room for.
    pub fn drain(&mut self, mut take: impl FnMut(u64, &[u64])) -> u64 {
        self.0.samples(|record| {
            let &[time_ns, _depth, ref chain @ ..] = record.words else { return };
            let chain = chain.iter().filter(|&&at| at < FIRST_MARKER);
            let mut stack = [0; DEEPEST as usize];
            let depth = stack.iter_mut().zip(chain).map(|(slot, at)| *slot = *at).count();
            take(time_ns, &stack[..depth]);
        })
    }
}
