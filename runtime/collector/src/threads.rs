//! Laggard's own threads.

use std::ffi::c_long;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread::JoinHandle;
use std::time::Duration;

use laggard_probe::Undisturbed;

/// Private descriptors start here. A preloaded I/O profiler knows files by number, and would take a
/// low one for the application's.
const FIRST_DESCRIPTOR: c_long = 512;

static ALIVE: AtomicU32 = AtomicU32::new(0);

struct Counted;

impl Drop for Counted {
    fn drop(&mut self) {
        ALIVE.fetch_sub(1, SeqCst);
    }
}

/// Starts a thread that takes none of the application's signals, and does not keep it alive.
pub(crate) fn spawn<T: Send + 'static>(
    name: &str,
    work: impl FnOnce() -> T + Send + 'static,
) -> io::Result<JoinHandle<T>> {
    let _undisturbed = Undisturbed::default();
    // With a size, `std` does not read the environment, which another thread may be changing.
    std::thread::Builder::new().name(name.into()).stack_size(2 << 20).spawn(move || {
        let _undisturbed = Undisturbed::default();
        ALIVE.fetch_add(1, SeqCst);
        let _counted = Counted;
        work()
    })
}

/// In a forked child.
pub(crate) fn forget() {
    ALIVE.store(0, SeqCst);
}

/// Whether the main thread has left by `pthread_exit`, and only ours remain. This
/// opens no descriptor.
pub(crate) fn are_alone() -> bool {
    let is_gone = |error: io::Error| error.kind() == io::ErrorKind::NotFound;
    let ours = ALIVE.load(SeqCst);
    // The directory has two links, and one for each thread, the dead main one included.
    std::fs::read_link("/proc/self/cwd").is_err_and(is_gone)
        && std::fs::metadata("/proc/self/task")
            .is_ok_and(|tasks| tasks.nlink() == u64::from(3 + ours))
        && ALIVE.load(SeqCst) == ours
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
    let entries = std::fs::read_dir("/proc/thread-self/fd").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Does something on a new thread, and leaves it behind if `patience` runs out. Where there is no
/// thread to be had, nothing is done.
pub fn within<T: Send + 'static>(
    patience: Duration,
    work: impl FnOnce() -> T + Send + 'static,
) -> Option<T> {
    let (sender, result) = std::sync::mpsc::channel();
    spawn("laggard", move || drop(sender.send(work()))).ok()?;
    result.recv_timeout(patience).ok()
}
