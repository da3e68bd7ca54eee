//! What `liblaggard_mpi.so` calls. These are not in the header: the two libraries are installed
//! together, and the number in the names changes with their contract.

use std::sync::atomic::{AtomicU32, AtomicU64};

use laggard_probe::{is_enabled, registry, with_thread, with_thread_to_open};
use laggard_record::{Operation, PollAllowance, Transfer};

use crate::python_lines;

/// Begins a call whose return address is `site`. `cache` starts as 0, and goes with this name.
/// With an `anchor` just below that address on the stack, the call's callers are recorded too.
/// Returns null, or where to put the first words of the transfer that the call is for.
///
/// # Safety
/// `name` points to `len` bytes. `allowance` is the same in all calls of a thread, and lasts as
/// long as that does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_call3_begin(
    cache: &AtomicU32,
    name: *const u8,
    len: usize,
    site: u64,
    anchor: Option<&u8>,
    allowance: &'static PollAllowance,
) -> *const [AtomicU64; 2] {
    // SAFETY: the caller's promise.
    let name = move || unsafe { std::slice::from_raw_parts(name, len) };
    let (mut purpose, anchor) =
        (std::ptr::null(), anchor.filter(|_| !python_lines::is_mpi4py(site)));
    with_thread_to_open(|thread| purpose = thread.begin_call(cache, name, site, anchor, allowance));
    purpose
}

/// Begins a call that has already run, as an untimed poll.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_call3_begin_late(cache: &AtomicU32, site: u64) {
    with_thread_to_open(|thread| thread.begin_call_late(cache, site));
}

/// Ends the call.
///
/// # Safety
/// `transfers` is not null, and points to `len` of them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_call1_end(transfers: *const Transfer, len: usize) {
    if is_enabled() {
        // SAFETY: the caller's promise.
        let transfers = unsafe { std::slice::from_raw_parts(transfers, len) };
        // Polls are too many, and are known by their site alone.
        if !matches!(transfers, [only] if only.0[0] == Operation::Poll as u64) {
            python_lines::place_call();
        }
        with_thread(|thread| thread.end_call(transfers));
    }
}

/// Notes a problem, once, and makes sure that there is a run to hold the note.
///
/// # Safety
/// `text` points to `len` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_call1_warn(text: *const u8, len: usize) {
    // SAFETY: the caller's promise.
    let text = String::from_utf8_lossy(unsafe { std::slice::from_raw_parts(text, len) });
    with_thread(|_| registry::warn(&text, || text.to_string()));
}
