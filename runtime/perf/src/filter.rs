//! Finds out whether a seccomp filter kills whoever opens an event, as systemd's do.
//!
//! The kernel does not tell what a filter does, so a child makes the call first.

use std::io;
use std::ptr::{null, null_mut};
use std::sync::OnceLock;

/// Fails, as if a filter had refused the call, unless the calling thread can safely open events.
pub fn check_filter() -> io::Result<()> {
    static IS_SAFE: OnceLock<bool> = OnceLock::new();
    // SAFETY: this only reads the thread's mode.
    let is_filtered = unsafe { libc::prctl(libc::PR_GET_SECCOMP) } > 0;
    // Nobody waits for another's trial, since a forked child would wait for ever.
    let is_safe = || {
        IS_SAFE.get().copied().unwrap_or_else(|| {
            let has_survived = a_child_survives();
            *IS_SAFE.get_or_init(|| has_survived)
        })
    };
    match !is_filtered || is_safe() {
        true => Ok(()),
        false => Err(io::Error::from_raw_os_error(libc::EPERM)),
    }
}

/// The child has no exit signal, so the program neither hears of it nor reaps it. It has memory of
/// its own, because before Linux 5.16 such a death took with it all who shared that.
fn a_child_survives() -> bool {
    // SAFETY: with no stack given, the child goes on in a copy of this one. It makes only system
    // calls, and never returns. The kernel refuses the null attributes before it opens anything.
    unsafe {
        let child = libc::syscall(libc::SYS_clone, libc::CLONE_FILES, 0, 0, 0, 0) as libc::pid_t;
        if child == 0 {
            // It must leave no core, and run no handler of the program's.
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(libc::SIGSYS, libc::SIG_DFL);
            libc::syscall(libc::SYS_perf_event_open, null::<u8>(), 0, -1, -1, 0);
            libc::syscall(libc::SYS_exit, 0);
        }
        let mut status = -1;
        let was_interrupted = || io::Error::last_os_error().kind() == io::ErrorKind::Interrupted;
        while child > 0
            && libc::wait4(child, &mut status, libc::__WCLONE, null_mut()) < 0
            && was_interrupted()
        {}
        status == 0
    }
}
