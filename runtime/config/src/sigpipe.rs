//! Starting a program with the action for `SIGPIPE` that it would have inherited.

use std::mem::zeroed;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Whether this process ignores `SIGPIPE`.
pub fn ignores_sigpipe() -> bool {
    // SAFETY: the action is plain data, and valid for writing.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(libc::SIGPIPE, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}

/// `std` gives every program the default action for `SIGPIPE`, where it should inherit `is_ignored`.
pub fn pass_sigpipe(command: &mut Command, is_ignored: bool) -> &mut Command {
    if is_ignored {
        // SAFETY: `signal` is safe between fork and exec.
        unsafe { command.pre_exec(|| Ok(_ = libc::signal(libc::SIGPIPE, libc::SIG_IGN))) };
    }
    command
}
