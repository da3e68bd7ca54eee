//! The system calls that `std` lacks.

use std::ffi::OsString;
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use rustix::fs::{Mode, OFlags};

/// The CPUs that a thread may run on.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Affinity([u64; 128]);

impl Affinity {
    pub fn of_this_thread() -> Option<Self> {
        let mut mask = [0; 128];
        // SAFETY: the kernel writes at most the size given.
        let status =
            unsafe { libc::sched_getaffinity(0, size_of_val(&mask), mask.as_mut_ptr().cast()) };
        (status == 0).then_some(Self(mask))
    }

    /// The CPUs that are left, if any are.
    pub fn without(mut self, cpus: &[u16]) -> Option<Self> {
        for &cpu in cpus {
            if let Some(word) = self.0.get_mut(usize::from(cpu) / 64) {
                *word &= !(1 << (cpu % 64));
            }
        }
        self.0.iter().any(|&word| word != 0).then_some(self)
    }

    pub fn apply_to_this_thread(&self) {
        // SAFETY: the kernel reads at most the size given.
        unsafe { libc::sched_setaffinity(0, size_of_val(&self.0), self.0.as_ptr().cast()) };
    }
}

/// The kernel's id for this thread.
pub(crate) fn thread_id() -> u32 {
    // SAFETY: no preconditions. Old glibc has no wrapper.
    unsafe { libc::syscall(libc::SYS_gettid) as u32 }
}

/// To nice 19, which on Linux is a property of a thread.
pub(crate) fn lower_priority_of_this_thread() {
    // SAFETY: no preconditions.
    unsafe { libc::setpriority(libc::PRIO_PROCESS, thread_id(), 19) };
}

/// The CPU time that this thread has used.
pub(crate) fn thread_cpu_ns() -> u64 {
    cpu_ns(libc::CLOCK_THREAD_CPUTIME_ID)
}

/// The same, for all threads.
pub(crate) fn process_cpu_ns() -> u64 {
    cpu_ns(libc::CLOCK_PROCESS_CPUTIME_ID)
}

/// The most memory that the process has had resident.
pub(crate) fn peak_bytes() -> Option<u64> {
    let mut usage = std::mem::MaybeUninit::<libc::rusage>::zeroed();
    // SAFETY: `usage` is valid for writing, and zeros are a valid `rusage`.
    unsafe {
        let is_known = libc::getrusage(libc::RUSAGE_SELF, usage.as_mut_ptr()) == 0;
        is_known.then(|| usage.assume_init().ru_maxrss as u64 * 1024)
    }
}

fn cpu_ns(clock: libc::clockid_t) -> u64 {
    let mut used = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `used` is valid for writing.
    unsafe { libc::clock_gettime(clock, &mut used) };
    used.tv_sec as u64 * 1_000_000_000 + used.tv_nsec as u64
}

/// The command line. The program may be rearranging its own `argv`, so the kernel copies it.
pub(crate) fn arguments() -> Vec<OsString> {
    let line = std::fs::read("/proc/self/cmdline").unwrap_or_default();
    // Once the main thread has left, only a living thread's own entry has it.
    let line = match line.is_empty() {
        true => std::fs::read("/proc/thread-self/cmdline").unwrap_or_default(),
        false => line,
    };
    let words = line.strip_suffix(&[0]).unwrap_or(&line).split(|&byte| byte == 0);
    words.map(|word| OsString::from_vec(word.to_vec())).collect()
}

/// Whether the process has more privilege than whoever set its environment.
pub(crate) fn is_privileged() -> bool {
    // SAFETY: no preconditions.
    unsafe { libc::getauxval(libc::AT_SECURE) != 0 }
}

/// As `fs::canonicalize`, which would call `malloc`.
pub(crate) fn real_path(path: &str) -> std::io::Result<PathBuf> {
    let file = rustix::fs::open(path, OFlags::PATH | OFlags::CLOEXEC, Mode::empty())?;
    std::fs::read_link(format!("/proc/thread-self/fd/{}", file.as_raw_fd()))
}

pub(crate) fn online_cpus() -> usize {
    // SAFETY: no preconditions.
    unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize
}
