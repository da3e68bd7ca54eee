//! Counts the bytes that inlined `getc_unlocked` and `putc_unlocked` move.
//!
//! They only advance a pointer in the stream, and call libc when the buffer runs out. So each
//! wrapped call notes where it has left the pointers, and the next one counts how far they have
//! come since. That is done only in a process with a module that has such code.

use std::ffi::c_int;
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicBool, AtomicIsize, AtomicU64};

use laggard_image::{Image, count_loads, each_module};
use laggard_record::Interface::Stdio;
use laggard_record::IoAction::{Read, Write};

use crate::next::Word;
use crate::probe::{HERE, laggard_io1_begin, laggard_io1_end};
use crate::stdio::descriptor;

/// Streams whose descriptors differ by this share their marks, and lose what the other has between.
const MARKED: usize = 2048;
/// In a state: one call in progress, and one change of the state.
const CALL: u64 = 1;
const CHANGE: u64 = 1 << 20;

/// The start of glibc's `FILE`, as the public `struct_FILE.h` fixes it.
#[repr(C)]
struct Pointers {
    _flags: c_int,
    read: Word,
    _read_end: Word,
    read_base: Word,
    write_base: Word,
    write: Word,
}

/// Where a stream's pointers were when its bytes were last counted.
struct Seen {
    read: AtomicIsize,
    write: AtomicIsize,
}

/// What is known of a stream.
#[repr(align(64))]
struct Marks {
    /// Threads may share a stream. `seen` means something only while none is in a call.
    state: AtomicU64,
    stream: AtomicIsize,
    seen: Seen,
    /// The thread that has called `flockfile`, or 0; and how often. That counts as being in a call,
    /// but the pointers are its own, whoever else is waiting for the lock.
    owner: AtomicU64,
    locks: AtomicU64,
    seen_by_owner: Seen,
}

// SAFETY: zero is valid for every field.
static MARKS: [Marks; MARKED] = unsafe { std::mem::zeroed() };
static IS_NEEDED: AtomicBool = AtomicBool::new(false);

// SAFETY: glibc defines them so. An iterator is a position in its list of open streams.
unsafe extern "C" {
    safe fn _IO_list_lock();
    safe fn _IO_list_unlock();
    safe fn _IO_iter_begin() -> Word;
    safe fn _IO_iter_end() -> Word;
    fn _IO_iter_next(at: Word) -> Word;
    fn _IO_iter_file(at: Word) -> Word;
    fn __cxa_atexit(run: extern "C" fn(), with: *mut u8, module: *mut u8) -> c_int;
}

/// Looks for inlined calls in the modules that are new. Call it from a constructor.
pub fn follow_loader() {
    static LOADS: AtomicU64 = AtomicU64::new(0);
    let loads = count_loads();
    let new = loads - LOADS.swap(loads, Relaxed);
    if new == 0 || is_needed() {
        return;
    }
    let (mut left, mut is_found) = (0, false);
    each_module(|_| left += 1);
    each_module(|info| {
        // SAFETY: no module is unloaded during the walk.
        let has_any =
            || unsafe { Image::new(info) }.imports(&["__uflow", "__overflow"]).count() > 0;
        is_found = is_found || (left <= new && has_any());
        left = left.saturating_sub(1);
    });
    if is_found {
        IS_NEEDED.store(true, Relaxed);
        // SAFETY: the handler is sound to call at any time, and the library is never unloaded. It
        // runs before the run is closed; and before a fork, or the child would count the same bytes.
        unsafe {
            __cxa_atexit(count_all, null_mut(), null_mut());
            libc::pthread_atfork(Some(count_all), None, None);
        }
    }
}

#[inline(always)]
pub fn is_needed() -> bool {
    IS_NEEDED.load(Relaxed)
}

fn marks(stream: Word) -> Option<&'static Marks> {
    usize::try_from(descriptor(stream)).ok().map(|descriptor| &MARKS[descriptor % MARKED])
}

fn pointers(stream: Word) -> Pointers {
    // SAFETY: a stream that has marks is not null, and the callers' streams are open.
    unsafe { (stream as *const Pointers).read_volatile() }
}

/// Makes a call on a stream that stays open.
#[inline(always)]
pub fn around(stream: Word, call: impl FnOnce() -> Word) -> Word {
    if is_needed() { counting(stream, call) } else { call() }
}

#[cold]
#[inline(never)]
fn counting(stream: Word, call: impl FnOnce() -> Word) -> Word {
    let (marks, result) = (enter(stream), call());
    if let Some(marks) = marks {
        marks.leave(stream);
    }
    result
}

/// Call before a stream is closed.
pub fn close(stream: Word) {
    if is_needed() {
        enter(stream).inspect(|marks| marks.clear());
    }
}

/// Call when a stream has been opened. The last one with its descriptor may not have been seen to close.
pub fn open(stream: Word) {
    if is_needed() {
        marks(stream).inspect(|marks| marks.clear());
    }
}

/// Counts what has been moved in every stream.
pub extern "C" fn count_all() {
    if !is_needed() {
        return;
    }
    _IO_list_lock();
    let mut at = _IO_iter_begin();
    while at != _IO_iter_end() {
        // SAFETY: the list is locked, so its streams stay open.
        unsafe {
            around(_IO_iter_file(at), || 0);
            at = _IO_iter_next(at);
        }
    }
    _IO_list_unlock();
}

/// Call when this thread has locked a stream.
pub fn locked(stream: Word) {
    let Some(marks) = is_needed().then(|| enter(stream)).flatten() else { return };
    if !marks.is_owned() {
        marks.locks.store(0, Relaxed);
        marks.owner.store(this_thread(), Relaxed);
    }
    marks.locks.fetch_add(1, Relaxed);
    marks.seen_by_owner.update(stream);
}

/// Call before it unlocks the stream.
pub fn unlocking(stream: Word) {
    let Some(marks) = is_needed().then(|| marks(stream)).flatten() else { return };
    if marks.is_owned() {
        around(stream, || 0);
        if marks.locks.fetch_sub(1, Relaxed) == 1 {
            marks.owner.store(0, Relaxed);
        }
        marks.leave(stream);
    }
}

fn this_thread() -> u64 {
    // SAFETY: no preconditions.
    unsafe { libc::pthread_self() }
}

/// Counts what has been moved since the last call, unless another thread may be moving more.
fn enter(stream: Word) -> Option<&'static Marks> {
    let (marks, mut moved) = (marks(stream)?, [0; 2]);
    let _ = marks.state.fetch_update(AcqRel, Acquire, |state| {
        moved = match state % CHANGE {
            0 if marks.stream.load(Relaxed) == stream => marks.seen.moved(stream),
            _ if marks.is_owned() => marks.seen_by_owner.moved(stream),
            _ => [0; 2],
        };
        Some(state.wrapping_add(CHANGE + CALL))
    });
    for (action, bytes) in [Read, Write].into_iter().zip(moved).filter(|(_, bytes)| *bytes > 0) {
        let begun = laggard_io1_begin(descriptor(stream) as c_int, Stdio, action);
        if begun.is_recorded() {
            laggard_io1_end(begun, HERE as i64, bytes as i64);
        }
    }
    Some(marks)
}

impl Seen {
    /// The bytes read and written since. A mark that is not behind its pointer is from a buffer
    /// that libc has replaced by itself.
    fn moved(&self, stream: Word) -> [Word; 2] {
        let now = pointers(stream);
        let since = |mark: &AtomicIsize, base, pointer| {
            let mark = mark.load(Relaxed);
            if (base..pointer).contains(&mark) { pointer - mark } else { 0 }
        };
        [since(&self.read, now.read_base, now.read), since(&self.write, now.write_base, now.write)]
    }

    fn update(&self, stream: Word) {
        let Pointers { read, write, .. } = pointers(stream);
        self.read.store(read, Relaxed);
        self.write.store(write, Relaxed);
    }
}

impl Marks {
    fn is_owned(&self) -> bool {
        let owner = self.owner.load(Relaxed);
        owner != 0 && owner == this_thread()
    }

    fn leave(&self, stream: Word) {
        if self.is_owned() {
            self.seen_by_owner.update(stream);
        }
        let _ = self.state.fetch_update(AcqRel, Acquire, |state| {
            if state % CHANGE == CALL {
                self.stream.store(stream, Relaxed);
                self.seen.update(stream);
            }
            (state % CHANGE != 0).then(|| state.wrapping_add(CHANGE - CALL))
        });
    }

    /// Also forgets the calls that never returned.
    fn clear(&self) {
        self.stream.store(0, Relaxed);
        self.owner.store(0, Relaxed);
        let next = |state: u64| Some((state - state % CHANGE).wrapping_add(CHANGE));
        let _ = self.state.fetch_update(AcqRel, Acquire, next);
    }
}
