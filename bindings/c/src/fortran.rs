//! The procedures of `bindings/fortran/laggard.f90`.
//!
//! They follow the convention that Linux's Fortran compilers share: an underscore after the name,
//! arguments by reference, and each string's length by value at the end. `bind(c)` could take such
//! strings only from gfortran 12 on, and wrappers in Fortran would need a library for each compiler.

use std::ffi::c_void;

use laggard_probe::{ThreadRecorder, Value, is_enabled, with_thread};

/// Some compilers pass 32 bits and some 64, in the same register.
type Length = i32;

/// A string without its padding, or the `c_null_char` that C interfaces have taught callers to add.
///
/// # Safety
/// `text` points to `len` bytes that outlive the result.
#[inline(always)]
unsafe fn trimmed<'a>(text: *const u8, len: Length) -> &'a [u8] {
    if len <= 0 {
        return b"";
    }
    // SAFETY: the caller's promise.
    let text = unsafe { std::slice::from_raw_parts(text, len as usize) };
    if matches!(text.last(), Some(b' ' | 0)) { without_blanks(text) } else { text }
}

#[inline(never)]
fn without_blanks(mut text: &[u8]) -> &[u8] {
    while let Some(rest) = text.strip_suffix(&[b' '; 8]) {
        text = rest;
    }
    &text[..text.iter().rposition(|byte| !matches!(byte, b' ' | 0)).map_or(0, |last| last + 1)]
}

/// # Safety
/// As for [`trimmed`].
#[inline(always)]
unsafe fn with_text(text: *const u8, len: Length, record: impl FnOnce(&mut ThreadRecorder, &[u8])) {
    if is_enabled() {
        // SAFETY: the caller's promise.
        with_thread(|thread| record(thread, unsafe { trimmed(text, len) }));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_begin_(name: *const u8, len: Length) {
    // SAFETY: the compiler passes a string with its length.
    unsafe { with_text(name, len, ThreadRecorder::begin) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_end_(name: *const u8, len: Length) {
    // SAFETY: as above.
    unsafe { with_text(name, len, ThreadRecorder::end) }
}

macro_rules! set_number {
    ($($function:ident: $number:ty => $kind:ident,)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $function(key: *const u8, value: &$number, len: Length) {
            let value = Value::$kind((*value).into());
            // SAFETY: as above.
            unsafe { with_text(key, len, |thread, key| thread.set(key, value)) }
        }
    )*};
}

set_number! {
    laggard_set_int32_: i32 => Int,
    laggard_set_int64_: i64 => Int,
    laggard_set_real32_: f32 => Double,
    laggard_set_real64_: f64 => Double,
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_set_string_(
    key: *const u8,
    value: *const u8,
    key_len: Length,
    value_len: Length,
) {
    // SAFETY: as above, for both.
    unsafe {
        let value = Value::Text(trimmed(value, value_len));
        with_text(key, key_len, |thread, key| thread.set(key, value))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_track_(
    name: *const u8,
    base: *const c_void,
    &element_size: &usize,
    &count: &usize,
    len: Length,
) {
    // SAFETY: as above.
    unsafe {
        with_text(name, len, |thread, name| {
            thread.track(name, base as u64, element_size as u64, count as u64)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn laggard_trigger_(reason: *const u8, len: Length) {
    // SAFETY: as above.
    laggard_collector::trigger(unsafe { trimmed(reason, len) });
}
