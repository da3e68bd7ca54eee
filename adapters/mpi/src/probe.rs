//! The calls into `liblaggard`, which holds the rings and all else that is recorded.

use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicI32, AtomicU32, Ordering::Relaxed};

use laggard_record::{Interface, IoAction, IoCall, Transfer};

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
    pub safe fn laggard_call1_follow_loader(notice: unsafe extern "C" fn());
    fn laggard_call1_warn(text: *const u8, len: usize);
    safe fn laggard_io1_begin_by_path(interface: Interface, action: IoAction) -> IoCall;
    safe fn laggard_io1_end(call: IoCall, offset: i64, result: i64);
    fn laggard_io1_mpi_file(path: *const c_char, hints: *const c_char) -> u16;
    fn laggard_io1_mpi_begin(cache: &AtomicU32, name: *const u8, len: usize, site: u64);
    safe fn laggard_io1_mpi_end();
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

pub fn begin_io() -> IoCall {
    laggard_io1_begin_by_path(Interface::MpiIo, IoAction::Other)
}

pub fn end_io(call: IoCall, offset: Option<u64>, bytes: u64) {
    laggard_io1_end(call, offset.map_or(-1, |offset| offset as i64), bytes as i64);
}

pub fn mpi_file(path: &CStr, hints: Option<&CStr>) -> u16 {
    // SAFETY: both are terminated, or null.
    unsafe { laggard_io1_mpi_file(path.as_ptr(), hints.map_or(std::ptr::null(), CStr::as_ptr)) }
}

/// An MPI-IO call that involves no other rank. Dropping it ends the call.
pub struct Independent(());

impl Independent {
    pub fn begin(Function { id, name, .. }: &Function, site: u64) -> Self {
        // SAFETY: the pointer and length describe the name.
        unsafe { laggard_io1_mpi_begin(id, name.as_ptr(), name.len(), site) };
        Self(())
    }
}

impl Drop for Independent {
    fn drop(&mut self) {
        laggard_io1_mpi_end();
    }
}

pub fn warn(text: &str) {
    if is_enabled() {
        // SAFETY: the pointer and length describe the text.
        unsafe { laggard_call1_warn(text.as_ptr(), text.len()) }
    }
}
