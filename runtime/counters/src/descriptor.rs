//! A counter's descriptor, in a table that belongs to the application.
//!
//! The application may close it and get the number back for a file of its own. So the kernel is
//! asked for the event's id before each use. The calls are raw, since libc's would act on
//! `pthread_cancel`.

use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, RawFd};

use perf_event::Counter;

/// `PERF_EVENT_IOC_ID`, to which only a perf event answers.
const ASK_ID: libc::Ioctl = libc::_IOR::<*mut u64>(b'$' as u32, 7);

pub(crate) struct Descriptor {
    number: RawFd,
    id: u64,
}

/// The numbers that counters may take. Those that programs expect are below, and half are left.
fn numbers() -> Range<RawFd> {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: `limit` is valid for writing.
    unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit) };
    let limit = limit.rlim_cur.min(1 << 20) as RawFd;
    let first = (limit / 4).min(256);
    first..first + limit / 2
}

fn duplicate(of: &impl AsRawFd) -> io::Result<RawFd> {
    let numbers = numbers();
    // SAFETY: `of` is open, and the call takes no pointer.
    match unsafe { libc::fcntl(of.as_raw_fd(), libc::F_DUPFD_CLOEXEC, numbers.start) } {
        ..0 => Err(io::Error::last_os_error()),
        number if numbers.contains(&number) => Ok(number),
        number => {
            close(number);
            Err(io::Error::from_raw_os_error(libc::EMFILE))
        }
    }
}

fn close(number: RawFd) {
    // SAFETY: each caller has just made this descriptor, or made sure that it is still its own.
    unsafe { libc::syscall(libc::SYS_close, number) };
}

/// Grows the process's descriptor table now. Once there are threads, that takes milliseconds.
pub fn make_room() {
    let _ = std::fs::File::open("/dev/null").and_then(|file| duplicate(&file)).map(close);
}

impl Descriptor {
    pub fn of(counter: &Counter) -> io::Result<Self> {
        Ok(Self { number: duplicate(counter)?, id: counter.id() })
    }

    fn is_ours(&self) -> bool {
        let mut id = 0u64;
        // SAFETY: the request writes one `u64`, and other files refuse it.
        unsafe { libc::ioctl(self.number, ASK_ID, &mut id) == 0 && id == self.id }
    }

    /// Returns whether exactly `words` were read.
    pub fn read(&self, words: &mut [u64]) -> bool {
        let bytes = size_of_val(words);
        // SAFETY: the kernel writes at most `bytes`, and any bits are a `u64`.
        self.is_ours()
            && unsafe { libc::syscall(libc::SYS_read, self.number, words.as_mut_ptr(), bytes) }
                == bytes as libc::c_long
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.is_ours() {
            close(self.number);
        }
    }
}
