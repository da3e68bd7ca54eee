//! The calls into `liblaggard`, which holds the rings and all else that is recorded.

use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};

use laggard_record::Transfer;

use crate::entries::Function;

// SAFETY: these are the definitions in `bindings/c`.
unsafe extern "C" {
    safe static laggard_enabled: AtomicI32;
    pub safe fn laggard_flush();
    fn laggard_call1_begin(
        cache: &AtomicU32,
        name: *const u8,
        len: usize,
        site: u64,
        first: u64,
        second: u64,
    );
    fn laggard_call1_end(transfers: *const Transfer, len: usize);
    fn laggard_call1_warn(text: *const u8, len: usize);
}

#[inline(always)]
pub fn is_enabled() -> bool {
    laggard_enabled.load(Relaxed) != 0
}

#[inline(always)]
pub fn begin(function: &Function, site: u64, [first, second]: [u64; 2]) {
    // SAFETY: the pointer and length describe the name.
    unsafe {
        laggard_call1_begin(
            function.id,
            function.name.as_ptr(),
            function.name.len(),
            site,
            first,
            second,
        )
    }
}

#[inline(always)]
pub fn end(transfers: &[Transfer]) {
    // SAFETY: the pointer and length describe the slice.
    unsafe { laggard_call1_end(transfers.as_ptr(), transfers.len()) }
}

pub fn warn(text: &str) {
    // SAFETY: the pointer and length describe the text.
    unsafe { laggard_call1_warn(text.as_ptr(), text.len()) }
}
