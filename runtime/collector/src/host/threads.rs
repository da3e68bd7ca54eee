//! Laggard's own threads.
//!
//! They are bare pthreads that never call `malloc`, since glibc reserves 64 MiB of address space
//! for each thread that does. `std`'s threads, parking, `read_dir` and `canonicalize` all would.
//! They block all signals, so that they never run the application's handlers.

use std::ffi::{CString, c_long, c_void};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::SeqCst};
use std::time::{Duration, Instant};

use laggard_probe::{Undisturbed, contain, registry};

use crate::host::system;

/// Private descriptors start here. A preloaded I/O profiler knows files by number, and would take a
/// low one for the application's.
const FIRST_DESCRIPTOR: c_long = 512;

/// For a thread that runs other people's code.
pub(crate) const USUAL_STACK_BYTES: usize = 2 << 20;

/// Those that have been created and do not count as alive yet.
static STARTING: AtomicU32 = AtomicU32::new(0);
static ALIVE: AtomicU32 = AtomicU32::new(0);
/// The kernel's ids for the last that ended, and their number. It lists each for a moment longer.
static LAST_ENDED: [AtomicU32; 16] = [const { AtomicU32::new(0) }; 16];
static ENDED: AtomicUsize = AtomicUsize::new(0);

struct Task {
    name: CString,
    work: Box<dyn FnOnce() + Send>,
}

/// Starts a thread that takes none of the application's signals, and does not keep it alive.
///
/// One of `std`'s would call `malloc`, for which glibc reserves 64 MiB of address space a thread.
pub(crate) fn spawn(
    name: &str,
    stack_bytes: usize,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<()> {
    extern "C" fn run(task: *mut c_void) -> *mut c_void {
        let undisturbed = Undisturbed::default();
        // SAFETY: this is the box from below, which is given to one thread.
        let Task { name, work } = *unsafe { Box::from_raw(task.cast::<Task>()) };
        // SAFETY: the name is terminated.
        unsafe { libc::prctl(libc::PR_SET_NAME, name.as_ptr()) };
        ALIVE.fetch_add(1, SeqCst);
        STARTING.fetch_sub(1, SeqCst);
        contain(work);
        LAST_ENDED[ENDED.fetch_add(1, SeqCst) % LAST_ENDED.len()]
            .store(system::thread_id(), SeqCst);
        ALIVE.fetch_sub(1, SeqCst);
        std::mem::forget(undisturbed);
        std::ptr::null_mut()
    }

    let _undisturbed = Undisturbed::default();
    let task = Box::into_raw(Box::new(Task { name: CString::new(name)?, work: Box::new(work) }));
    // glibc takes a thread's own variables out of its stack, and Fortran's `threadprivate` may be large.
    let stack_bytes = stack_bytes + registry::thread_local_bytes();
    STARTING.fetch_add(1, SeqCst);
    // SAFETY: the attributes are initialised before use. The task is freed here only if no thread has it.
    unsafe {
        let (mut attributes, mut thread) = (std::mem::zeroed(), 0);
        libc::pthread_attr_init(&mut attributes);
        libc::pthread_attr_setdetachstate(&mut attributes, libc::PTHREAD_CREATE_DETACHED);
        libc::pthread_attr_setstacksize(&mut attributes, stack_bytes);
        let error = libc::pthread_create(&mut thread, &attributes, run, task.cast());
        libc::pthread_attr_destroy(&mut attributes);
        if error != 0 {
            STARTING.fetch_sub(1, SeqCst);
            drop(Box::from_raw(task));
            return Err(io::Error::from_raw_os_error(error));
        }
    }
    Ok(())
}

/// In a forked child.
pub(crate) fn forget() {
    for count in [&STARTING, &ALIVE].into_iter().chain(&LAST_ENDED) {
        count.store(0, SeqCst);
    }
}

/// The process's threads, with a main thread that has left. This opens no descriptor.
fn count_all() -> Option<u64> {
    // The directory has two links, and one for each thread.
    std::fs::metadata("/proc/self/task").ok()?.nlink().checked_sub(2)
}

fn wait_briefly(patience: Duration, is_done: impl Fn() -> bool) -> bool {
    let start = Instant::now();
    while !is_done() {
        if start.elapsed() > patience {
            return false;
        }
        std::thread::sleep(Duration::from_micros(50));
    }
    true
}

/// How many of them are not Laggard's.
pub(crate) fn of_application() -> Option<u64> {
    let is_gone = |ended: &AtomicU32| match ended.load(SeqCst) {
        0 => true,
        // SAFETY: signal 0 only asks whether the thread exists.
        thread => (unsafe { libc::syscall(libc::SYS_tgkill, std::process::id(), thread, 0) }) != 0,
    };
    let is_settled = || STARTING.load(SeqCst) == 0 && LAST_ENDED.iter().all(is_gone);
    loop {
        let ours = ALIVE.load(SeqCst);
        wait_briefly(Duration::from_secs(1), is_settled);
        let all = count_all()?;
        if STARTING.load(SeqCst) == 0 && ALIVE.load(SeqCst) == ours {
            return all.checked_sub(ours.into());
        }
    }
}

/// Call in a process in which the application has one thread.
pub(crate) fn await_end_of_ours(patience: Duration) {
    wait_briefly(patience, || count_all().is_none_or(|all| all == 1));
}

/// Whether the main thread has left by `pthread_exit`, and only ours remain.
pub(crate) fn are_alone() -> bool {
    let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
    std::fs::read_link("/proc/self/cwd").is_err_and(is_gone) && of_application() == Some(1)
}

/// Gives this thread, and those that it starts, a descriptor table of their own. The application can
/// then neither close our files, nor be given their numbers, nor pass them to a child.
///
/// Where the system refuses, the table stays shared, and a file is open only while it is written.
pub(crate) fn take_private_descriptors() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: descriptors are closed only in a table that has just become this thread's alone, in
    // which nothing owns any. The path is terminated, and `limit` is valid for writing. The calls are
    // raw, so that no preloaded library takes them for the application's.
    unsafe {
        if libc::syscall(libc::SYS_close_range, 0, u32::MAX, libc::CLOSE_RANGE_UNSHARE) != 0 {
            if std::fs::metadata("/proc/thread-self/fd").is_err()
                || libc::unshare(libc::CLONE_FILES) != 0
            {
                return;
            }
            // Before Linux 5.9. A copy would keep the application's pipes and sockets open.
            for number in inherited() {
                libc::syscall(libc::SYS_close, number);
            }
        }
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit);
        let first = FIRST_DESCRIPTOR.min((limit.rlim_cur / 2).min(1 << 20) as c_long);
        let filler = libc::syscall(libc::SYS_openat, libc::AT_FDCWD, c"/".as_ptr(), libc::O_PATH);
        while (0..first - 1).contains(&libc::syscall(libc::SYS_dup, filler)) {}
    }
}

/// The descriptors in this thread's table.
fn inherited() -> Vec<c_long> {
    // With its table full, the thread could not even list it.
    // SAFETY: the table is this thread's alone.
    unsafe { libc::syscall(libc::SYS_close, 0) };
    let entries = laggard_sensors::entries("/proc/thread-self/fd").into_iter();
    entries.filter_map(|entry| entry.file_name()?.to_str()?.parse().ok()).collect()
}

/// Does something on a new thread, and leaves it behind if `patience` runs out. Where there is no
/// thread to be had, nothing is done.
pub fn within<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, result) = std::sync::mpsc::channel();
    spawn("laggard", USUAL_STACK_BYTES, move || drop(sender.send(work()))).ok()?;
    result.recv_timeout(patience).ok()
}
