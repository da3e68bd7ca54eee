//! Keeps a descriptor's position true when something else moves it: a parent, a child, or a call
//! that is not wrapped.
//!
//! Asking the kernel for every transfer would cost as much as a small one. So it is asked now and
//! then, and around every transfer for a while after it has disagreed.

use std::ffi::c_int;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laggard_probe::KeepErrno;
use laggard_record::IoCall;

use crate::descriptors;

/// About 50 µs: less than a fork takes, and hundreds of times what the question does.
const INTERVAL_TICKS: u64 = 1 << 17;
/// The kernel must agree this many times running before it is asked only now and then again.
const PROBATION: u64 = 256;

/// When a description's position is next compared with the kernel's. A time of up to
/// [`PROBATION`] is always past, and counts the agreements that are still needed.
pub(crate) struct Checks(AtomicU64);

impl Checks {
    #[inline(always)]
    pub fn is_due(&self, now: u64) -> bool {
        now >= self.0.load(Relaxed)
    }

    /// Notes that the position was right at `now`. Returns whether it is still in doubt.
    fn agree(&self, now: u64) -> bool {
        let needed = self.0.load(Relaxed);
        let is_in_doubt = (2..=PROBATION).contains(&needed);
        self.0.store(if is_in_doubt { needed - 1 } else { now + INTERVAL_TICKS }, Relaxed);
        is_in_doubt
    }

    pub fn trust(&self, now: u64) {
        self.0.store(now + INTERVAL_TICKS, Relaxed);
    }

    fn doubt(&self) {
        self.0.store(PROBATION, Relaxed);
    }

    /// For a pipe or a device.
    fn end(&self) {
        self.0.store(u64::MAX, Relaxed);
    }
}

fn ask_kernel(descriptor: c_int) -> Option<u64> {
    let _errno = KeepErrno::default();
    // SAFETY: it changes nothing. It is raw, so that nobody takes it for the program's.
    unsafe { libc::syscall(libc::SYS_lseek, descriptor, 0i64, libc::SEEK_CUR) }.try_into().ok()
}

/// Call before a transfer at the descriptor's own position, if that is due for a check. Returns
/// the kernel's position if the transfer must be ended by [`end_checked`].
pub fn check(call: IoCall, descriptor: c_int) -> Option<u64> {
    let description = descriptors::description(call.position)?;
    let checks = &description.checks;
    let Some(tracked) = description.position() else {
        checks.trust(call.start);
        return None;
    };
    let Some(actual) = ask_kernel(descriptor) else {
        checks.end();
        return None;
    };
    if actual != tracked {
        checks.doubt();
    }
    checks.agree(call.start).then_some(actual)
}

/// Ends a transfer that found the kernel at `before`. It has no offset if something else moved the
/// position meanwhile.
pub fn end_checked(mut call: IoCall, descriptor: c_int, before: u64, result: Option<u64>) {
    let found = descriptors::description(call.position).zip(result);
    let Some(((description, bytes), after)) = found.zip(ask_kernel(descriptor)) else {
        return crate::end(call, None, result);
    };
    if bytes > 0 && after == before {
        description.checks.end();
        return crate::end(call, None, result);
    }
    description.seek(after);
    let offset = Some(before).filter(|_| after == before + bytes);
    if offset.is_none() {
        description.checks.doubt();
        call.position = IoCall::NO_POSITION;
    }
    crate::end(call, offset, result);
}
