//! Regions whose name never changes: the hottest path.
//!
//! Each function first tries a way that calls nothing, and so saves no register. `id` starts as 0,
//! and caches the name.

use std::ffi::{CStr, c_char};
use std::sync::atomic::AtomicU32;

use crate::current::{try_with_thread, with_thread, with_thread_to_open};

/// Begins a region.
///
/// # Safety
/// `name` is null, or terminated.
#[inline(always)]
pub unsafe fn begin_literal(id: &AtomicU32, name: *const c_char) {
    #[inline(never)]
    unsafe extern "C" fn in_general(id: &AtomicU32, name: *const c_char) {
        // SAFETY: the caller's promise.
        with_thread_to_open(|thread| thread.begin_cached(id, move || unsafe { c_bytes(name) }));
    }
    if !try_with_thread(|thread| thread.begin_directly(id)) {
        // SAFETY: the caller's promise.
        unsafe { in_general(id, name) }
    }
}

/// Ends a region.
///
/// # Safety
/// As for [`begin_literal`].
#[inline(always)]
pub unsafe fn end_literal(id: &AtomicU32, name: *const c_char) {
    #[inline(never)]
    unsafe extern "C" fn in_general(id: &AtomicU32, name: *const c_char) {
        // SAFETY: the caller's promise.
        with_thread(|thread| thread.end_cached(id, move || unsafe { c_bytes(name) }));
    }
    if !try_with_thread(|thread| thread.end_directly(id)) {
        // SAFETY: the caller's promise.
        unsafe { in_general(id, name) }
    }
}

/// The bytes of a name that C gave.
///
/// # Safety
/// `text` is null, or a terminated string that outlives the result.
#[inline(always)]
pub unsafe fn c_bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { b"(null)" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
