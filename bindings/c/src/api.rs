//! The functions of `laggard.h`. Their comments are copied into it.
#![allow(clippy::missing_safety_doc, reason = "the crate's conventions are the one contract")]

use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::AtomicU32;

pub(crate) use laggard_probe::c_bytes as bytes;
use laggard_probe::{ThreadRecorder, Value, is_enabled, with_thread, with_thread_to_open};

/// Runs `record` with a string's bytes, if recording is on.
///
/// # Safety
/// As for [`bytes`].
#[inline(always)]
pub(crate) unsafe fn with_text(
    text: *const c_char,
    record: impl FnOnce(&mut ThreadRecorder, &[u8]),
) {
    if is_enabled() {
        // SAFETY: the caller's promise.
        with_thread(|thread| record(thread, unsafe { bytes(text) }));
    }
}

/// Begins a region on this thread. For a literal name, `LAGGARD_BEGIN` is faster.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_begin(name: *const c_char) {
    if is_enabled() {
        // SAFETY: the crate's convention for strings.
        with_thread_to_open(|thread| thread.begin(unsafe { bytes(name) }));
    }
}

/// Ends this thread's innermost region of that name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_end(name: *const c_char) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(name, ThreadRecorder::end) }
}

/// What `LAGGARD_BEGIN` calls. `*cache` starts as 0, and is only ever used with this name.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_begin_literal(cache: *mut u32, name: *const c_char) {
    // SAFETY: the macro passes a static that only this library touches, and a literal.
    unsafe { laggard_probe::begin_literal(AtomicU32::from_ptr(cache), name) }
}

/// What `LAGGARD_END` calls.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_end_literal(cache: *mut u32, name: *const c_char) {
    // SAFETY: as above.
    unsafe { laggard_probe::end_literal(AtomicU32::from_ptr(cache), name) }
}

/// Sets an attribute for what follows on this thread, and in the teams that it forks.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_set_int(key: *const c_char, value: i64) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(key, |thread, key| thread.set(key, Value::Int(value))) }
}

/// As `laggard_set_int`, for a floating-point value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_set_double(key: *const c_char, value: f64) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(key, |thread, key| thread.set(key, Value::Double(value))) }
}

/// As `laggard_set_int`, for text. Each distinct value counts against the limit on names.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_set_string(key: *const c_char, value: *const c_char) {
    // SAFETY: the crate's convention for strings.
    unsafe { with_text(key, |thread, key| thread.set(key, Value::Text(bytes(value)))) }
}

/// Names an array in the trace's `objects` table. The array is never read.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_track(
    name: *const c_char,
    base: *const c_void,
    element_size: usize,
    count: usize,
) {
    // SAFETY: the crate's convention for strings.
    unsafe {
        with_text(name, |thread, name| {
            thread.track(name, base as u64, element_size as u64, count as u64)
        })
    }
}

/// Marks the end of the array at `base`.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_untrack(base: *const c_void) {
    if is_enabled() {
        with_thread(|thread| thread.untrack(base as u64));
    }
}

/// Adds one address to the trace's `accesses` table.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_access(address: *const c_void, is_write: c_int) {
    if is_enabled() {
        with_thread(|thread| thread.access(address as u64, is_write != 0));
    }
}

/// Returns once everything that has ended so far, on any thread, is in the run's files.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_flush() {
    if is_enabled() {
        laggard_probe::contain(laggard_collector::flush);
    }
}

/// Leaves what the whole process does out of the run, until `laggard_resume`. Call both outside
/// parallel regions. Pauses do not nest.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_pause() {
    if is_enabled() {
        laggard_probe::contain(|| laggard_collector::set_paused(true));
    }
}

/// Ends a pause.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_resume() {
    if is_enabled() {
        laggard_probe::contain(|| laggard_collector::set_paused(false));
    }
}
