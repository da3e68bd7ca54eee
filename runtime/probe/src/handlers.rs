//! Whether a thread is in a signal handler. Starting the collector calls `malloc`, which a handler
//! may have interrupted.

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

/// Whether a frame of the stack was interrupted. `None` if none was, but the stack does not unwind
/// to its very end.
fn was_interrupted() -> Option<bool> {
    let mut answer = None;
    crate::walk_stack(|frame| {
        answer = (frame.address == 0 || frame.was_interrupted).then_some(frame.was_interrupted);
        !frame.was_interrupted
    });
    answer
}
