//! One thread's events: the CPU's own, a timer and page faults.

use std::ops::Range;

use laggard_perf::{Refusal, Ring, abi};

use crate::faults::Faults;
use crate::hardware::Hardware;

/// A thread's CPU time between timer samples. A prime, so as not to beat with the kernel's tick.
pub const PERIOD_NS: u64 = 1_009_003;
/// An unlimited stack is said to reach down to the heap, which will grow into that range.
const MAX_STACK_BYTES: u64 = 1 << 30;

const TIMER_BYTES: usize = 64 << 10;
const NOT_ASKED: &str = "LAGGARD_MEMORY is set to timer";

/// What samples one thread.
pub struct Sampler {
    pub(crate) tid: u32,
    pub(crate) start_ns: u64,
    pub(crate) stack: Option<Range<u64>>,
    pub(crate) hardware: Result<Hardware, String>,
    /// It runs beside hardware too, since causes need samples that are weighted by time.
    pub(crate) timer: Result<Ring, String>,
    pub(crate) faults: Result<Faults, String>,
}

impl Sampler {
    /// Starts to sample the calling thread, as far as the system allows.
    pub fn of_this_thread(with_hardware: bool) -> Self {
        // SAFETY: no preconditions. Old glibc has no wrapper.
        let tid = unsafe { libc::syscall(libc::SYS_gettid) } as u32;
        let (start_ns, stack) = (laggard_probe::monotonic_ns(), stack());
        let (timer, faults) = (timer(), Faults::open(tid, start_ns).map_err(explain));
        let hardware = if with_hardware { Hardware::open() } else { Err(NOT_ASKED.into()) };
        Self { tid, start_ns, stack, hardware, timer, faults }
    }
}

/// How addresses can be sampled here or, if they cannot, why and what to do.
pub fn check(with_hardware: bool) -> Result<String, String> {
    let Sampler { hardware, timer, faults, .. } = Sampler::of_this_thread(with_hardware);
    timer.and(faults.map(drop))?;
    crate::code::obstacle().or_else(crate::pages::obstacle).map_or(Ok(()), Err)?;
    Ok(match hardware {
        Ok(it) => format!(
            "--memory can sample by {}, timers and page faults",
            it.source.name().to_uppercase()
        ),
        Err(why) => {
            format!("--memory can sample timers and page faults, but gives no latency: {why}")
        }
    })
}

/// Its samples are: instruction, time, CPU, the registers' ABI, and the 16 general registers.
fn timer() -> Result<Ring, String> {
    if !cfg!(target_arch = "x86_64") {
        return Err("timer samples are decoded only on x86-64; call laggard_access".into());
    }
    let mut event = software(abi::PERF_COUNT_SW_CPU_CLOCK, abi::PERF_SAMPLE_REGS_USER);
    (event.sample_period, event.sample_regs_user) = (PERIOD_NS, 0xff_00ff);
    Ring::open(&event, 0, TIMER_BYTES).map_err(explain)
}

pub(crate) fn software(config: u32, field: u32) -> laggard_perf::Attributes {
    let mut event = laggard_perf::attributes(abi::PERF_TYPE_SOFTWARE, config.into());
    event.sample_type =
        (abi::PERF_SAMPLE_IP | abi::PERF_SAMPLE_TIME | abi::PERF_SAMPLE_CPU | field).into();
    event
}

fn explain(refusal: Refusal) -> String {
    format!("addresses are not sampled: {refusal}")
}

fn stack() -> Option<Range<u64>> {
    let whole = guarded_stack().or_else(stack_from_libc)?;
    Some(whole.start.max(whole.end.saturating_sub(MAX_STACK_BYTES))..whole.end)
}

/// A stack that glibc made: the mapping that we run in, above its guard and up to the thread's
/// descriptor. Asking glibc calls `malloc`, which would reserve 64 MiB of address space for the thread.
fn guarded_stack() -> Option<Range<u64>> {
    let maps = std::fs::read_to_string("/proc/thread-self/maps").ok()?;
    // SAFETY: no preconditions.
    let (here, descriptor) = (&raw const maps as u64, unsafe { libc::pthread_self() } as u64);
    let parse = |line: &str| {
        let (range, access) = line.split_once(' ')?;
        let [start, end] =
            <[&str; 2]>::from(range.split_once('-')?).map(|it| u64::from_str_radix(it, 16).ok());
        Some((start?..end?, access.starts_with("---")))
    };
    let mappings: Vec<(Range<u64>, bool)> = maps.lines().filter_map(parse).collect();
    let [(guard, is_guard), (stack, _)] =
        mappings.windows(2).find(|pair| pair[1].0.contains(&here))?
    else {
        return None;
    };
    (*is_guard && guard.end == stack.start && stack.contains(&descriptor))
        .then_some(stack.start..descriptor)
}

fn stack_from_libc() -> Option<Range<u64>> {
    let (mut low, mut bytes) = (std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read only once they are initialised, and destroyed after.
    unsafe {
        let mut attributes = std::mem::zeroed();
        if libc::pthread_getattr_np(libc::pthread_self(), &mut attributes) != 0 {
            return None;
        }
        libc::pthread_attr_getstack(&attributes, &mut low, &mut bytes);
        libc::pthread_attr_destroy(&mut attributes);
    }
    Some(low as u64..low as u64 + bytes as u64)
}
