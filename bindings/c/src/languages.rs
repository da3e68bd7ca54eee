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

/// Keeps this copy of the library from starting. See `static/forward.c`.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_binding1_yield() {
    HAS_YIELDED.store(true, Relaxed);
}

pub(crate) fn has_yielded() -> bool {
    HAS_YIELDED.load(Relaxed)
}
