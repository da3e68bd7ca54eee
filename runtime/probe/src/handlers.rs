//! Whether a thread is in a signal handler. Starting the collector calls `malloc`, which a handler
//! may have interrupted.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;

use crate::KeepErrno;

/// Whether it cannot be ruled out.
pub fn may_be_in_handler() -> bool {
    let _errno = KeepErrno::default();
    signals_allow_it() && was_interrupted() != Some(false)
}

/// Whether the stack shows it.
pub fn is_surely_in_handler() -> bool {
    let _errno = KeepErrno::default();
    signals_allow_it() && was_interrupted() == Some(true)
}

/// While a handler runs, its signal is blocked, unless it asked otherwise, as `dd` does.
fn signals_allow_it() -> bool {
    const FAULTS: [i32; 5] =
        [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
    // SAFETY: the set and the action are plain data, valid for writing, and nothing is changed.
    unsafe {
        let mut blocked = zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, std::ptr::null(), &mut blocked);
        (1..=libc::SIGRTMAX()).any(|signal| {
            let mut action: libc::sigaction = zeroed();
            libc::sigaction(signal, std::ptr::null(), &mut action);
            // A handler for one use has been removed by the time that it runs, but not its flags.
            let is_handled =
                action.sa_sigaction > libc::SIG_IGN || action.sa_flags & libc::SA_RESETHAND != 0;
            // Many runtimes catch crashes in that way, and would never be recorded.
            let is_hidden = action.sa_flags & libc::SA_NODEFER != 0 && !FAULTS.contains(&signal);
            is_handled && (is_hidden || libc::sigismember(&blocked, signal) == 1)
        })
    }
}

type Visit = extern "C" fn(*mut c_void, &mut Option<bool>) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visit, answer: &mut Option<bool>) -> c_int;
    fn _Unwind_GetIPInfo(frame: *mut c_void, was_interrupted: &mut c_int) -> usize;
}

/// Whether a frame of the stack was interrupted. `None` if none was, but the stack does not unwind
/// to its very end, which has address 0.
fn was_interrupted() -> Option<bool> {
    extern "C" fn visit(frame: *mut c_void, answer: &mut Option<bool>) -> c_int {
        let mut was_interrupted = 0;
        // SAFETY: the unwinder passes a frame that is valid for the call.
        let address = unsafe { _Unwind_GetIPInfo(frame, &mut was_interrupted) };
        *answer = (address == 0 || was_interrupted != 0).then_some(was_interrupted != 0);
        // Anything but 0 ends the walk.
        was_interrupted
    }

    let mut answer = None;
    // SAFETY: `visit` has the required signature, and its argument outlives the call.
    unsafe { _Unwind_Backtrace(visit, &mut answer) };
    answer
}
