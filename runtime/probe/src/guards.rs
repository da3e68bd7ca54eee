//! What Laggard holds while it does more than record on an application's thread.

use std::mem::zeroed;
use std::ptr::null_mut;

use crate::slot;

/// Restores `errno` when dropped. Hold one around any system call.
pub struct KeepErrno(libc::c_int);

impl Default for KeepErrno {
    fn default() -> Self {
        // SAFETY: libc returns a valid pointer to the calling thread's `errno`.
        Self(unsafe { *libc::__errno_location() })
    }
}

impl Drop for KeepErrno {
    fn drop(&mut self) {
        // SAFETY: as above.
        unsafe { *libc::__errno_location() = self.0 };
    }
}

/// Until dropped, a system call cannot act on `pthread_cancel`, which would unwind through Rust.
pub struct NoCancellation(libc::c_int);

unsafe extern "C" {
    fn pthread_setcancelstate(state: libc::c_int, before: *mut libc::c_int) -> libc::c_int;
}

impl Default for NoCancellation {
    fn default() -> Self {
        const DISABLE: libc::c_int = 1;
        let mut before = 0;
        // SAFETY: `before` is valid for writing.
        unsafe { pthread_setcancelstate(DISABLE, &mut before) };
        Self(before)
    }
}

impl Drop for NoCancellation {
    fn drop(&mut self) {
        // SAFETY: this restores the state that was saved.
        unsafe { pthread_setcancelstate(self.0, &mut 0) };
    }
}

/// Until dropped, the thread runs no signal handler and cannot be cancelled; then it has its `errno`
/// back. Threads started meanwhile have every signal blocked.
///
/// All of Laggard's locks are taken under one. So a handler may record, fork, exit or jump away, and
/// never finds that its own thread holds a lock. The outermost costs two system calls.
pub struct Undisturbed {
    _outermost: Option<Outermost>,
}

struct Outermost {
    mask: libc::sigset_t,
    _cancellation: NoCancellation,
    _errno: KeepErrno,
}

impl Default for Undisturbed {
    #[inline]
    fn default() -> Self {
        Self { _outermost: (!slot::is_undisturbed()).then(Outermost::new) }
    }
}

impl Outermost {
    #[cold]
    fn new() -> Self {
        let (_errno, _cancellation) = Default::default();
        // SAFETY: a signal set is plain data, and both are valid for the calls.
        let mask = unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            before
        };
        slot::set_undisturbed(true);
        Self { mask, _cancellation, _errno }
    }
}

impl Drop for Outermost {
    fn drop(&mut self) {
        slot::set_undisturbed(false);
        // SAFETY: this restores the mask that was saved.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.mask, null_mut()) };
    }
}

impl Undisturbed {
    /// Whether this thread has one, as Laggard's own threads always do.
    #[inline(always)]
    pub fn is_held() -> bool {
        slot::is_undisturbed()
    }

    /// Takes a signal that this thread has just caused, so that the application never sees it.
    pub fn discard(&self, signal: libc::c_int) {
        // SAFETY: a signal set is plain data, and a zero timeout does not wait.
        unsafe {
            let mut set = zeroed();
            libc::sigaddset(&mut set, signal);
            libc::sigtimedwait(&set, null_mut(), &zeroed());
        }
    }
}
