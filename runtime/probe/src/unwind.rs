//! The calling thread's stack, through the system's unwinder. A walk takes microseconds.

use std::ffi::{c_int, c_void};

/// A call that is in progress.
#[derive(Clone, Copy)]
pub struct StackFrame {
    /// Where it goes on. The frame past the outermost has 0.
    pub address: u64,
    /// Its stack pointer when it made its call.
    pub top: usize,
    /// Where it keeps its own return address, on a processor whose calls do not push that; or 0.
    pub link: usize,
    /// Whether a signal interrupted it.
    pub was_interrupted: bool,
}

type Visit<'a> = &'a mut dyn FnMut(StackFrame) -> bool;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        each: unsafe extern "C" fn(*mut c_void, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: &mut c_int) -> usize;
    fn _Unwind_GetCFA(frame: *mut c_void) -> usize;
    fn _Unwind_GetGR(frame: *mut c_void, register: c_int) -> usize;
}

/// Passes the frames to `visit`, innermost first, while that returns true and the stack unwinds.
pub fn walk_stack(mut visit: impl FnMut(StackFrame) -> bool) {
    unsafe extern "C" fn each(frame: *mut c_void, visit: *mut c_void) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the frame is valid for the call, and `visit` is the `Visit` below.
        let (address, top, visit) = unsafe {
            let address = _Unwind_GetIPInfo(frame, &mut was_interrupted) as u64;
            (address, _Unwind_GetCFA(frame), &mut *visit.cast::<Visit>())
        };
        // The frame pointer leads to a pair of words: the caller's, and the return address.
        const FRAME_POINTER: c_int = 29;
        // SAFETY: as above. The unwinder's own frame has saved that register, so its place is always known.
        let link =
            cfg!(target_arch = "aarch64").then(|| unsafe { _Unwind_GetGR(frame, FRAME_POINTER) });
        let link = link.map_or(0, |pair| pair.wrapping_add(8));
        // Anything but 0 ends the walk.
        c_int::from(!visit(StackFrame {
            address,
            top,
            link,
            was_interrupted: was_interrupted != 0,
        }))
    }

    let _errno = crate::KeepErrno::default();
    let mut visit: Visit = &mut visit;
    // SAFETY: `each` has the required signature, and `visit` outlives the call.
    unsafe { _Unwind_Backtrace(each, (&raw mut visit).cast()) };
}
