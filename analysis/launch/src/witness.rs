//! Tells a signal that was sent to `laggard run` alone from one that the program has had too.
//!
//! Schedulers and `timeout` signal a whole process group or job. Passing such a signal on would
//! deliver it twice, and many programs take a second one to mean "quit without a checkpoint". A
//! signal does not say how it was addressed, so an idle process beside the program looks whether it
//! has had the same.

use std::ffi::{c_char, c_int};
use std::io::{self, Read, Write};
use std::mem::zeroed;
use std::os::fd::AsRawFd;
use std::os::unix::net::UnixStream;
use std::ptr::null_mut;

/// How long a sender that signals a job's processes one by one may take to reach the witness.
const PATIENCE: libc::timespec = libc::timespec { tv_sec: 0, tv_nsec: 30_000_000 };

unsafe extern "C" {
    /// The first of the process's arguments, which the others follow.
    static program_invocation_name: *mut c_char;
}

pub struct Witness {
    pid: libc::pid_t,
    socket: UnixStream,
}

impl Witness {
    pub fn start() -> io::Result<Self> {
        let (socket, its_socket) = UnixStream::pair()?;
        let argument_bytes = std::env::args_os().map(|word| word.len() + 1).sum();
        // SAFETY: the sets are plain data. The child makes only system calls, and never returns. It
        // is born with all signals blocked, so that they wait for it to ask.
        let pid = unsafe {
            let (mut all, mut before) = (zeroed(), zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let pid = libc::fork();
            if pid == 0 {
                // `pkill laggard` must not reach it.
                libc::prctl(libc::PR_SET_NAME, c"signal-witness".as_ptr());
                program_invocation_name.write_bytes(0, argument_bytes);
                libc::close(socket.as_raw_fd());
                answer(its_socket.as_raw_fd());
                libc::_exit(0);
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, null_mut());
            pid
        };
        if pid < 0 { Err(io::Error::last_os_error()) } else { Ok(Self { pid, socket }) }
    }

    pub fn has_had(&mut self, signal: c_int) -> bool {
        let mut answer = [0];
        let asked = self
            .socket
            .write_all(&[signal as u8])
            .and_then(|()| self.socket.read_exact(&mut answer));
        asked.is_ok() && answer == [1]
    }
}

/// The witness's life, which ends when its parent's does.
fn answer(socket: c_int) {
    let mut byte = 0u8;
    // SAFETY: the byte and the set are valid for the calls.
    unsafe {
        while libc::read(socket, (&raw mut byte).cast(), 1) == 1 {
            let mut set = zeroed();
            libc::sigaddset(&mut set, byte.into());
            byte = (libc::sigtimedwait(&set, null_mut(), &PATIENCE) > 0).into();
            libc::write(socket, (&raw const byte).cast(), 1);
        }
    }
}

impl Drop for Witness {
    fn drop(&mut self) {
        // SAFETY: it is not reaped yet, so the id is still its own.
        unsafe {
            libc::kill(self.pid, libc::SIGKILL);
            libc::waitpid(self.pid, null_mut(), 0);
        }
    }
}
