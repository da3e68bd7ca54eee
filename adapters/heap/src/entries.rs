//! The allocator's functions. Each is unsafe just as its namesake in C is.

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;

use crate::blocks::{allocated, freeing};
use crate::next::*;

/// Exports `$name`, which jumps to `$inner` with its return address after its `$count` arguments.
macro_rules! with_caller {
    ($($name:ident $inner:ident $count:tt;)*) => {$(
        // SAFETY: the register is free at entry, and the jump leaves the stack as the caller made it.
        #[unsafe(naked)]
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name() {
            laggard_arch::jump_with_caller!($inner, $count)
        }
    )*};
}

with_caller! {
    malloc on_malloc 1;
    calloc on_calloc 2;
    realloc on_realloc 2;
    memalign on_memalign 2;
    aligned_alloc on_aligned_alloc 2;
    posix_memalign on_posix_memalign 3;
}

unsafe extern "C" fn on_malloc(bytes: usize, caller: usize) -> *mut c_void {
    // SAFETY: the program's own call, passed on.
    allocated(bytes, caller, || MALLOC.get().map_or(null_mut(), |next| unsafe { next(bytes) }))
}

unsafe extern "C" fn on_calloc(count: usize, size: usize, caller: usize) -> *mut c_void {
    // SAFETY: as above.
    let call = || CALLOC.get().map_or(null_mut(), |next| unsafe { next(count, size) });
    allocated(count.saturating_mul(size), caller, call)
}

/// A block that fails to grow loses its name, and nothing else.
unsafe extern "C" fn on_realloc(old: *mut c_void, bytes: usize, caller: usize) -> *mut c_void {
    freeing(old);
    // SAFETY: as above.
    let call = || REALLOC.get().map_or(null_mut(), |next| unsafe { next(old, bytes) });
    allocated(bytes, caller, call)
}

unsafe extern "C" fn on_memalign(align: usize, bytes: usize, caller: usize) -> *mut c_void {
    // SAFETY: as above.
    let call = || MEMALIGN.get().map_or(null_mut(), |next| unsafe { next(align, bytes) });
    allocated(bytes, caller, call)
}

unsafe extern "C" fn on_aligned_alloc(align: usize, bytes: usize, caller: usize) -> *mut c_void {
    // SAFETY: as above.
    let call = || ALIGNED_ALLOC.get().map_or(null_mut(), |next| unsafe { next(align, bytes) });
    allocated(bytes, caller, call)
}

unsafe extern "C" fn on_posix_memalign(
    result: *mut *mut c_void,
    align: usize,
    bytes: usize,
    caller: usize,
) -> c_int {
    let mut status = libc::ENOMEM;
    // SAFETY: as above; on success the allocator has just written `*result`.
    allocated(bytes, caller, || unsafe {
        status = POSIX_MEMALIGN.get().map_or(status, |next| next(result, align, bytes));
        if status == 0 { *result } else { null_mut() }
    });
    status
}

#[unsafe(no_mangle)]
unsafe extern "C" fn free(block: *mut c_void) {
    freeing(block);
    if let Some(next) = FREE.get() {
        // SAFETY: as above.
        unsafe { next(block) }
    }
}
