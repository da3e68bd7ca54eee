//! Messages to the user, from inside someone else's process.

use std::sync::OnceLock;

use laggard_probe::Undisturbed;

use crate::host::control::Control;

/// How long a line waits for room in a pipe that nobody reads.
const PATIENCE_MS: libc::c_int = 200;

/// The device and inode of standard error.
fn stderr() -> Option<(u64, u64)> {
    // SAFETY: the status is plain data, and valid for writing.
    unsafe {
        let mut status: libc::stat = std::mem::zeroed();
        (libc::fstat(libc::STDERR_FILENO, &mut status) == 0)
            .then_some((status.st_dev, status.st_ino))
    }
}

/// Whether standard error is the file that it was at the first call. An application that closes it
/// may get the number back for its data.
pub(crate) fn has_stderr() -> bool {
    static FIRST: OnceLock<Option<(u64, u64)>> = OnceLock::new();
    FIRST.get_or_init(stderr).is_some_and(|first| Some(first) == stderr())
}

/// Writes one line to standard error, in one call. A failure raises no signal in the application.
pub(crate) fn say(message: &str) {
    let undisturbed = Undisturbed::default();
    let printable = |c: char| if c.is_control() { '?' } else { c };
    let line = format!("laggard: {}\n", message.chars().map(printable).collect::<String>());
    let mut stream = libc::pollfd { fd: libc::STDERR_FILENO, events: libc::POLLOUT, revents: 0 };
    // SAFETY: the pointers and lengths describe `stream` and `line`.
    let has_failed = unsafe {
        libc::poll(&mut stream, 1, PATIENCE_MS) == 1
            && has_stderr()
            && libc::write(stream.fd, line.as_ptr().cast(), line.len()) < 0
    };
    match std::io::Error::last_os_error().raw_os_error().filter(|_| has_failed) {
        Some(libc::EPIPE) => undisturbed.discard(libc::SIGPIPE),
        Some(libc::EFBIG) => undisturbed.discard(libc::SIGXFSZ),
        _ => {}
    }
}

/// The same from a thread that lacks the application's descriptors.
pub(crate) fn say_through_keeper(message: String) {
    if let Some(control) = Control::get() {
        control.messages.lock().push(message);
        control.bell.ring();
    }
}
