//! Waiting without a lock.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// Wakes whoever waits for some atomic state to change. It is a bare futex, so a signal handler may
/// use it, and it is no cancellation point.
#[derive(Default)]
pub(crate) struct Bell(AtomicU32);

impl Bell {
    /// Call after changing the state.
    pub fn ring(&self) {
        self.0.fetch_add(1, SeqCst);
        let wake = libc::FUTEX_WAKE | libc::FUTEX_PRIVATE_FLAG;
        // SAFETY: the word is valid, and is not accessed.
        unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), wake, i32::MAX) };
    }

    pub fn wait_for_ever(&self, mut is_done: impl FnMut() -> bool) {
        while !self.wait(Duration::from_secs(3600), &mut is_done) {}
    }

    /// Waits until `is_done`, and returns false if `patience` runs out first.
    pub fn wait(&self, patience: Duration, mut is_done: impl FnMut() -> bool) -> bool {
        let start = Instant::now();
        loop {
            let rung = self.0.load(SeqCst);
            if is_done() {
                return true;
            }
            let Some(left) = patience.checked_sub(start.elapsed()) else { return false };
            let left =
                libc::timespec { tv_sec: left.as_secs() as _, tv_nsec: left.subsec_nanos() as _ };
            let wait = libc::FUTEX_WAIT | libc::FUTEX_PRIVATE_FLAG;
            // SAFETY: the word and the timeout are valid for reading.
            unsafe { libc::syscall(libc::SYS_futex, self.0.as_ptr(), wait, rung, &left) };
        }
    }
}
