//! With `LAGGARD_SIGTERM=on`: write everything, then die of the signal all the same. That is not the
//! default, since a program can see the handler, and may decide by it whether to install its own.
//!
//! The handler is installed only over the default action, and as late as the first record, by when
//! most programs have set their own.

use std::ffi::{c_int, c_void};
use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::SeqCst;
use std::time::Duration;

use laggard_probe::KeepErrno;

use crate::host::control::Control;

/// If closing takes longer than this, the interrupted thread may hold a lock that it needs.
const SUSPICIOUS: Duration = Duration::from_millis(250);

fn ours() -> libc::sighandler_t {
    on_sigterm as *const () as libc::sighandler_t
}

fn current() -> libc::sighandler_t {
    // SAFETY: the action is plain data, and valid for writing.
    unsafe {
        let mut action: libc::sigaction = zeroed();
        libc::sigaction(libc::SIGTERM, null(), &mut action);
        action.sa_sigaction
    }
}

pub(crate) fn install() {
    // The first process of a container does not die of a signal that it does not handle.
    if current() != libc::SIG_DFL || std::process::id() == 1 {
        return;
    }
    // SAFETY: both actions are plain data, the handler has the signature that its flags say, and the
    // library is never unloaded.
    unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = (zeroed(), zeroed());
        action.sa_sigaction = ours();
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART | libc::SA_ONSTACK;
        libc::sigfillset(&mut action.sa_mask);
        libc::sigaction(libc::SIGTERM, &action, &mut before);
        // Another thread has just installed its own.
        if before.sa_sigaction != libc::SIG_DFL {
            libc::sigaction(libc::SIGTERM, &before, null_mut());
        }
    }
}

/// In a forked child, which has nothing to write yet.
pub(crate) fn uninstall() {
    if current() == ours() {
        // SAFETY: no preconditions.
        unsafe { libc::signal(libc::SIGTERM, libc::SIG_DFL) };
    }
}

/// Call once the keeper is done.
pub(crate) fn die_if_due(control: &Control) {
    if control.is_terminated.load(SeqCst) {
        die();
    }
}

fn die() {
    // SAFETY: the set is plain data, and each call is safe in a signal handler.
    unsafe {
        let mut set = zeroed();
        libc::sigaddset(&mut set, libc::SIGTERM);
        libc::signal(libc::SIGTERM, libc::SIG_DFL);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &set, null_mut());
        libc::raise(libc::SIGTERM);
    }
}

extern "C" fn on_sigterm(_: c_int, info: *mut libc::siginfo_t, context: *mut c_void) {
    let _errno = KeepErrno::default();
    // A handler that replaced this one passes the signal on, and decides what happens next.
    if ![ours(), libc::SIG_DFL].contains(&current()) {
        return Control::get().map_or((), Control::flush);
    }
    let Some(control) = Control::get().filter(|it| it.has_keeper.load(SeqCst)) else {
        return die();
    };
    control.set(&control.is_terminated);
    let is_done = || control.is_done.load(SeqCst);
    // SAFETY: a handler that is installed is called by the kernel, with these arguments.
    if !control.bell.wait(SUSPICIOUS, is_done) && unsafe { may_go_on(info, context) } {
        // As if the signal had come later. The keeper ends the process.
        return;
    }
    control.bell.wait(crate::host::session::longest_exit(control), is_done);
    die();
}

/// Whether the thread can resume without noticing: it neither sent the signal nor gets `EINTR`.
///
/// # Safety
/// The arguments are those that the kernel gave a handler.
unsafe fn may_go_on(info: *mut libc::siginfo_t, _context: *mut c_void) -> bool {
    // SAFETY: the caller's promise.
    let is_own = unsafe { (*info).si_pid() } as u32 == std::process::id();
    #[cfg(target_arch = "x86_64")]
    // SAFETY: the caller's promise.
    let result =
        unsafe { (*_context.cast::<libc::ucontext_t>()).uc_mcontext.gregs[libc::REG_RAX as usize] };
    #[cfg(not(target_arch = "x86_64"))]
    let result = -i64::from(libc::EINTR);
    !is_own && result != -i64::from(libc::EINTR)
}
