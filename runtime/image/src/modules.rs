//! The loader's list of modules.

use std::ffi::{c_int, c_void};

/// Calls `visit` for each loaded module, with the loader's lock held.
pub fn each_module(mut visit: impl FnMut(&libc::dl_phdr_info)) {
    unsafe extern "C" fn callback(
        info: *mut libc::dl_phdr_info,
        _: usize,
        visit: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader passes a valid description, and `visit` is the closure below.
        unsafe { (*visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info)>())(&*info) };
        0
    }
    let mut visit: &mut dyn FnMut(&libc::dl_phdr_info) = &mut visit;
    // SAFETY: the callback has the required signature, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(callback), (&raw mut visit).cast()) };
}

/// How many modules have ever been loaded.
pub fn count_loads() -> u64 {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, to: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `to` is the count below.
        unsafe { *to.cast() = (*info).dlpi_adds };
        1
    }
    let mut count = 0u64;
    // SAFETY: the callback has the required signature, and `count` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(first), (&raw mut count).cast()) };
    count
}
