//! The calls into `liblaggard`, which holds the rings and all else that is recorded.

use std::ffi::{CStr, c_char};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicI32, AtomicU32, AtomicU64};

use laggard_record::{Interface, IoAction, IoCall, PollAllowance, Transfer};

use crate::entries::Function;
use crate::frame::Frame;
use crate::roles::Role;

// SAFETY: these are the definitions in `bindings/c`.
unsafe extern "C" {
    safe static laggard_enabled: AtomicI32;
    pub safe fn laggard_flush();
    pub safe fn laggard_pause();
    pub safe fn laggard_resume();
    fn laggard_call3_begin(
        cache: &AtomicU32,
        name: *const u8,
        len: usize,
        site: u64,
        anchor: *const u8,
        allowance: *const PollAllowance,
    ) -> *const [AtomicU64; 2];
    safe fn laggard_call3_begin_late(cache: &AtomicU32, site: u64);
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

/// Where a call shows what it is for, in case it hangs. It is valid until the call ends.
pub struct Purpose(*const [AtomicU64; 2]);

impl Purpose {
    #[inline(always)]
    pub fn show(self, [first, second]: [u64; 2]) {
        // SAFETY: it is null, or part of this thread's recorder.
        if let Some(words) = unsafe { self.0.as_ref() } {
            words[0].store(first, Relaxed);
            words[1].store(second, Relaxed);
        }
    }
}

/// `frame` is that of the program's call, and `allowance` is this thread's own.
#[inline(always)]
pub fn begin(
    Function { id, name, role, .. }: &Function,
    frame: Frame,
    allowance: &PollAllowance,
) -> Purpose {
    // Polls that go untimed are known by their site alone.
    let anchor =
        if matches!(role, Role::Test | Role::Probe) { std::ptr::null() } else { frame.anchor() };
    let site = frame.return_address();
    // SAFETY: the pointer and length describe the name, the anchor is in a frame that outlasts the call,
    // and the allowance lasts as the thread does.
    Purpose(unsafe { laggard_call3_begin(id, name.as_ptr(), name.len(), site, anchor, allowance) })
}

/// Begins a call that has already run, as an untimed poll.
pub fn begin_late(function: &Function, site: u64) {
    laggard_call3_begin_late(function.id, site);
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
