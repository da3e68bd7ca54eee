//! What the bindings for other languages call. These are not in the header.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

static HAS_YIELDED: AtomicBool = AtomicBool::new(false);

/// Closes this process's files, for an interpreter that is about to leave by `_exit`.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_binding1_finish() {
    laggard_probe::contain(laggard_collector::finish);
}

/// For a worker of a Python pool, which its parent ends with `SIGTERM` as a matter of course.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_binding1_expect_sigterm() {
    laggard_probe::contain(laggard_collector::keep_all_at_sigterm);
}

/// Masks the secrets in a command line. Returns the result's length, and writes it if it fits.
///
/// # Safety
/// `line` must have `len` bytes, and `out` room for `room` others.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_binding1_mask(
    line: *const u8,
    len: usize,
    out: *mut u8,
    room: usize,
) -> usize {
    // SAFETY: the caller's promise.
    let line = unsafe { std::slice::from_raw_parts(line, len) };
    let mask = || laggard_secrets::presentable(&String::from_utf8_lossy(line));
    let masked = laggard_probe::contain(mask).unwrap_or_default();
    if masked.len() <= room {
        // SAFETY: the caller's promise.
        unsafe { out.copy_from_nonoverlapping(masked.as_ptr(), masked.len()) };
    }
    masked.len()
}

/// Keeps this copy of the library from starting. See `static/forward.c`.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_binding1_yield() {
    HAS_YIELDED.store(true, Relaxed);
}

pub(crate) fn has_yielded() -> bool {
    HAS_YIELDED.load(Relaxed)
}
