//! The working directory, remembered so that a relative path needs no system call.
//!
//! A stale answer would book a call to another file. So each way to change it has its remedy:
//!
//! | Changed by | Remedy |
//! |---|---|
//! | `chdir`, `fchdir`, or a `rename`, perhaps of a parent | Their wrappers [forget it](forget_directory) |
//! | libc itself, as in `nftw`; `syscall`; or a thread or child that has one of its own | It is [never remembered again](distrust_directory) |
//! | An inlined system call, or another process's `rename` | It is believed only for [`INTERVAL_TICKS`] |

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, fence};

use laggard_probe::{KeepErrno, ticks};

use crate::life;

/// About 50 µs, so that asking again costs a program at most 1% of its time.
const INTERVAL_TICKS: u64 = 1 << 17;
/// A longer path is asked for each time.
const WORDS: usize = 40;

/// How often the directory may have changed.
static CHANGES: AtomicU64 = AtomicU64::new(0);
static IS_DISTRUSTED: AtomicBool = AtomicBool::new(false);
static MEMORY: Memory = Memory {
    version: AtomicU64::new(0),
    changes: AtomicU64::new(0),
    until: AtomicU64::new(0),
    len: AtomicUsize::new(0),
    path: [const { AtomicU64::new(0) }; WORDS],
};

/// A sequence lock on which nobody waits, since the caller may be a signal handler: whoever meets a
/// writer asks the kernel.
struct Memory {
    /// Odd while it is being written.
    version: AtomicU64,
    /// [`CHANGES`] before the kernel was asked.
    changes: AtomicU64,
    /// In ticks.
    until: AtomicU64,
    len: AtomicUsize,
    path: [AtomicU64; WORDS],
}

impl Memory {
    /// Copies the path into `room`, and returns its length.
    fn recall(&self, changes: u64, now: u64, room: &mut [u8]) -> Option<usize> {
        let version = self.version.load(Acquire);
        let is_fresh = self.changes.load(Relaxed) == changes && now < self.until.load(Relaxed);
        if version & 1 == 1 || !is_fresh {
            return None;
        }
        let len = self.len.load(Relaxed);
        let words = room.as_chunks_mut().0.get_mut(..len.div_ceil(8))?;
        for (to, from) in words.iter_mut().zip(&self.path) {
            *to = from.load(Relaxed).to_ne_bytes();
        }
        fence(Acquire);
        (self.version.load(Relaxed) == version).then_some(len)
    }

    /// Takes the first `len` bytes of `room`.
    fn keep(&self, changes: u64, now: u64, room: &[u8], len: usize) -> Option<()> {
        let words = room.as_chunks().0.get(..len.div_ceil(8)).filter(|it| it.len() <= WORDS)?;
        let version = self.version.load(Relaxed) & !1;
        self.version.compare_exchange(version, version + 1, Acquire, Relaxed).ok()?;
        fence(Release);
        for (to, from) in self.path.iter().zip(words) {
            to.store(u64::from_ne_bytes(*from), Relaxed);
        }
        self.len.store(len, Relaxed);
        self.changes.store(changes, Relaxed);
        self.until.store(now + INTERVAL_TICKS, Relaxed);
        self.version.store(version + 2, Release);
        Some(())
    }
}

/// Call after anything that may have changed the working directory or its path. Call it before
/// that too, for a signal handler that runs as the change returns.
pub fn forget_directory() {
    // A child in this memory moves alone.
    if life::has_own_table() { _ = CHANGES.fetch_add(1, SeqCst) } else { distrust_directory() }
}

/// Call before the working directory may change unseen, or differ between threads.
pub fn distrust_directory() {
    IS_DISTRUSTED.store(true, SeqCst);
}

fn ask_kernel(room: &mut [u8]) -> Option<usize> {
    let _errno = KeepErrno::default();
    // SAFETY: the kernel writes at most the length given.
    let len = unsafe { libc::syscall(libc::SYS_getcwd, room.as_mut_ptr(), room.len()) };
    usize::try_from(len).ok()?.checked_sub(1)
}

/// Puts it at the start of `room`, and keeps `errno`.
pub(crate) fn working(room: &mut [u8]) -> Option<&[u8]> {
    let (is_trusted, changes, now) = (!IS_DISTRUSTED.load(SeqCst), CHANGES.load(SeqCst), ticks());
    if is_trusted && let Some(len) = MEMORY.recall(changes, now, room) {
        return room.get(..len);
    }
    let len = ask_kernel(room)?;
    if is_trusted && life::has_own_table() {
        MEMORY.keep(changes, now, room, len);
    }
    room.get(..len)
}
