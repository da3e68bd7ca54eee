//! The adapters for Kokkos and RAJA: the entry points that each looks for in `liblaggard.so`.
//!
//! A kernel is a region with a launch site. Neither library says who called it, so the site is the
//! chain of return addresses, in which `laggard resolve` later finds the program's own.

mod hidden;
mod kokkos;
mod raja;
mod raja_header;

use std::ffi::{CStr, c_char};

use laggard_probe::{Callback, ThreadRecorder, is_enabled, with_thread};

/// The reporters that are not RAJA plugins, which go by their addresses.
#[derive(Clone, Copy)]
enum Reporter {
    Wrapper = 1,
    KokkosKernel,
    KokkosRegion,
}

impl Reporter {
    fn launcher(self) -> laggard_probe::Launcher {
        laggard_probe::Launcher { reporter: self as usize, token: 0 }
    }
}

#[inline(always)]
fn record(event: impl FnOnce(&mut ThreadRecorder)) {
    if is_enabled() {
        with_thread(event);
    }
}

/// `anchor` must be a local variable of `function` itself.
#[inline(always)]
fn callback(function: *const (), anchor: &u8, skip: usize, keep: usize) -> Callback<'_> {
    let is_runtime =
        |at| laggard_ompt::is_in_runtime(at) || laggard_gomp::is_in_caller_of_bodies(at);
    Callback { function: function as usize, anchor, skip, keep, is_runtime }
}

/// # Safety
/// `text` is null, or a terminated string that outlives the result.
#[inline(always)]
unsafe fn bytes<'a>(text: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's promise.
    if text.is_null() { b"" } else { unsafe { CStr::from_ptr(text) }.to_bytes() }
}
