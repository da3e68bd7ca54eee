//! Which code addresses mean something to the user.

use std::ffi::c_void;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static RUNTIME_START: AtomicU64 = AtomicU64::new(0);
static RUNTIME_LEN: AtomicU64 = AtomicU64::new(0);

/// Learns where the OpenMP runtime is from an address in it, unless it is part of the executable.
pub(crate) fn note_runtime(address: u64) {
    if let Some((_, range)) =
        laggard_probe::code_range(address).filter(|(path, _)| !path.is_empty())
    {
        RUNTIME_START.store(range.start, Relaxed);
        RUNTIME_LEN.store(range.end - range.start, Relaxed);
    }
}

/// A return address as a site. Tail calls and some constructs give one inside the runtime, which
/// says nothing: that becomes 0, like a missing one.
#[inline(always)]
pub(crate) fn site(return_address: *const c_void) -> u64 {
    let address = return_address as u64;
    if is_in_runtime(address) { 0 } else { address }
}

/// Whether code belongs to the OpenMP runtime's shared library.
#[inline(always)]
pub fn is_in_runtime(address: u64) -> bool {
    address.wrapping_sub(RUNTIME_START.load(Relaxed)) < RUNTIME_LEN.load(Relaxed)
}

/// The site of the call into the runtime that led to this callback, or 0. It unwinds the stack,
/// which takes microseconds.
#[cold]
pub(crate) fn caller() -> u64 {
    let (mut has_seen_runtime, mut found) = (false, 0);
    laggard_probe::walk_stack(|frame| {
        if is_in_runtime(frame.address) {
            has_seen_runtime = true;
        } else if has_seen_runtime {
            found = frame.address;
        }
        found == 0
    });
    found
}
