//! The wrappers of libc's reads. Each is unsafe just as its namesake in C is, and holds nothing while that runs.

use std::cell::UnsafeCell;
use std::ffi::{CStr, c_int};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize};
use std::time::Instant;

use crate::laggard_io1_read_ahead;
use crate::pace::{BYTES_AHEAD, Judged, Next, Pace, Read, Window};

/// An argument or a result. An `int` fills only the low half.
type Word = isize;

/// Later descriptors are left alone.
const DESCRIPTORS: usize = 4096;

#[repr(align(128))]
struct Descriptor {
    /// The reads to pass on before the next is watched.
    rest: AtomicU32,
    /// The time of the last advice, which counts against the next read.
    advice_ns: AtomicU64,
    /// Whether the program has told the kernel its pattern, and so tunes its reads itself.
    has_own_pattern: AtomicBool,
    is_held: AtomicBool,
    pace: UnsafeCell<Option<Pace>>,
}

// SAFETY: only the thread that has set `is_held` uses `pace`.
unsafe impl Sync for Descriptor {}

static ALL: [Descriptor; DESCRIPTORS] = [const {
    Descriptor {
        rest: AtomicU32::new(0),
        advice_ns: AtomicU64::new(0),
        has_own_pattern: AtomicBool::new(false),
        is_held: AtomicBool::new(false),
        pace: UnsafeCell::new(None),
    }
}; DESCRIPTORS];

impl Descriptor {
    /// Does nothing if another thread, or the code that a signal interrupted, is at it.
    fn with_pace(&self, work: impl FnOnce(&mut Option<Pace>) -> Next) -> Next {
        if self.is_held.swap(true, Acquire) {
            return Next::default();
        }
        // SAFETY: this thread has just set `is_held`.
        let next = work(unsafe { &mut *self.pace.get() });
        self.is_held.store(false, Release);
        self.rest.store(next.rest, Relaxed);
        next
    }
}

#[inline(always)]
fn pass(descriptor: Word, offset: Option<Word>, call: impl FnOnce() -> Word) -> Word {
    let Some(own) = ALL.get(descriptor as c_int as usize) else { return call() };
    match own.rest.load(Relaxed) {
        0 => watch(own, descriptor as c_int, offset, call),
        rest => {
            own.rest.store(rest - 1, Relaxed);
            call()
        }
    }
}

#[inline(never)]
fn watch(
    own: &Descriptor,
    descriptor: c_int,
    offset: Option<Word>,
    call: impl FnOnce() -> Word,
) -> Word {
    let start = Instant::now();
    let result = call();
    if result > 0 {
        // SAFETY: libc returns a valid pointer to the calling thread's `errno`.
        let errno = unsafe { libc::__errno_location().replace(0) };
        advise(own, descriptor, offset, result as u64, start);
        // SAFETY: the same.
        unsafe { *libc::__errno_location() = errno };
    }
    result
}

/// The system calls are raw, so that they are not counted as the program's, and cannot be cancelled.
fn advise(own: &Descriptor, descriptor: c_int, offset: Option<Word>, bytes: u64, start: Instant) {
    let (end, advice_ns) = (Instant::now(), own.advice_ns.swap(0, Relaxed));
    // SAFETY: it takes only numbers. It fails for a pipe or a socket.
    let position = || unsafe { libc::syscall(libc::SYS_lseek, descriptor, 0i64, libc::SEEK_CUR) };
    let offset = u64::try_from(offset.map_or_else(|| position() - bytes as i64, |it| it as i64));
    let time_ns = (end - start).as_nanos() as u64 + advice_ns;
    let next = own.with_pace(|pace| match (pace.get_or_insert(Pace::NEW), offset) {
        (pace, Ok(offset)) if !own.has_own_pattern.load(Relaxed) => {
            pace.after(Read { offset, bytes, time_ns })
        }
        (pace, _) => Next { window: None, ..pace.back_off(None) },
    });
    if let Some(Judged { reads, saved_ns }) = next.judged {
        laggard_io1_read_ahead(descriptor, reads, saved_ns);
    }
    // SAFETY: it takes only numbers, and changes nothing that the program can see.
    let tell = |at: i64, bytes: u64, advice: c_int| unsafe {
        libc::syscall(libc::SYS_fadvise64, descriptor, at, bytes, advice);
    };
    match next.window {
        Some(Window::Wide) => tell(0, 0, libc::POSIX_FADV_SEQUENTIAL),
        Some(Window::Usual) => tell(0, 0, libc::POSIX_FADV_NORMAL),
        None => {}
    }
    for number in next.ahead {
        let at = (offset.unwrap_or(0) as i64).wrapping_add(next.stride.wrapping_mul(number as i64));
        if at >= 0 {
            tell(at, bytes.min(BYTES_AHEAD / 2), libc::POSIX_FADV_WILLNEED);
        }
    }
    own.advice_ns.store(end.elapsed().as_nanos() as u64, Relaxed);
}

fn pass_advice(descriptor: Word, advice: Word, call: impl FnOnce() -> Word) -> Word {
    let is_pattern =
        matches!(advice as c_int, libc::POSIX_FADV_RANDOM | libc::POSIX_FADV_SEQUENTIAL);
    if let Some(own) = ALL.get(descriptor as c_int as usize).filter(|_| is_pattern) {
        own.has_own_pattern.store(true, Relaxed);
    }
    call()
}

/// The definition that ours hides.
struct Hidden(&'static CStr, AtomicUsize);

impl Hidden {
    #[inline(always)]
    fn address(&self) -> usize {
        if self.1.load(Relaxed) == 0 {
            // SAFETY: the name is terminated, and libc has all of these.
            self.1
                .store(unsafe { libc::dlsym(libc::RTLD_NEXT, self.0.as_ptr()) } as usize, Relaxed);
        }
        self.1.load(Relaxed)
    }
}

macro_rules! wrap {
    ($($name:ident $text:literal($descriptor:ident $(, $argument:ident)*) |$call:ident| $body:expr;)*) => {
        $(mod $name {
            use super::*;

            pub(super) static HIDDEN: Hidden = Hidden($text, AtomicUsize::new(0));

            #[unsafe(no_mangle)]
            unsafe extern "C-unwind" fn $name($descriptor: Word $(, $argument: Word)*) -> Word {
                type Real = unsafe extern "C-unwind" fn(Word, ...) -> Word;
                // SAFETY: the program's own call, passed on.
                let $call = || unsafe {
                    std::mem::transmute::<usize, Real>(HIDDEN.address())($descriptor $(, $argument)*)
                };
                $body
            }
        })*

        /// `dlsym` is not safe in a signal handler, so no call may be the first to need it.
        extern "C" fn find_all() {
            $($name::HIDDEN.address();)*
        }
    };
}

wrap! {
    read c"read"(descriptor, data, length) |call| pass(descriptor, None, call);
    __read_chk c"__read_chk"(descriptor, data, length, room) |call| pass(descriptor, None, call);
    pread c"pread"(descriptor, data, length, offset) |call| pass(descriptor, Some(offset), call);
    pread64 c"pread64"(descriptor, data, length, offset) |call| pass(descriptor, Some(offset), call);
    __pread_chk c"__pread_chk"(descriptor, data, length, offset, room) |call| pass(descriptor, Some(offset), call);
    __pread64_chk c"__pread64_chk"(descriptor, data, length, offset, room) |call| pass(descriptor, Some(offset), call);
    posix_fadvise c"posix_fadvise"(descriptor, offset, length, advice) |call| pass_advice(descriptor, advice, call);
    posix_fadvise64 c"posix_fadvise64"(descriptor, offset, length, advice) |call| pass_advice(descriptor, advice, call);
    close c"close"(descriptor) |call| {
        // The number's next file starts afresh.
        if let Some(own) = ALL.get(descriptor as c_int as usize) {
            own.has_own_pattern.store(false, Relaxed);
            own.with_pace(|pace| {
                *pace = None;
                Next::default()
            });
        }
        call()
    };
}

#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = find_all;
