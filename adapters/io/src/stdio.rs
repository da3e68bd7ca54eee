//! Calls on streams. What libc does for them underneath cannot be intercepted, so nothing counts twice.

use std::ffi::{CStr, c_char, c_int};

use laggard_record::Interface::Stdio;
use laggard_record::IoAction::{self, *};

use crate::inlined;
use crate::next::{Word, wrap};
use crate::probe::*;

/// Where glibc's `FILE` has its descriptor, as the public `struct_FILE.h` fixes it. `fileno` would
/// set `errno` for a stream in memory.
const FILENO_AT: Word = 112;
/// And where it has the three pointers that the macro `getc_unlocked` reads through.
const WINDOW_AT: Word = 8;

unsafe extern "C" {
    static stdin: Word;
    static stdout: Word;
}

fn input() -> Word {
    // SAFETY: libc defines it, and a race with an assignment to it is the program's own.
    unsafe { stdin }
}

fn output() -> Word {
    // SAFETY: as above.
    unsafe { stdout }
}

/// Negative if there is none.
#[inline(always)]
pub fn descriptor(stream: Word) -> Word {
    // SAFETY: the stream is the argument of a call of the program's, so it is open or null.
    if stream == 0 { -1 } else { unsafe { *((stream + FILENO_AT) as *const c_int) as Word } }
}

/// `bytes` gives the outcome from the result.
#[inline(always)]
fn on_stream(
    action: IoAction,
    stream: Word,
    call: impl FnOnce() -> Word,
    bytes: impl FnOnce(Word) -> Word,
) -> Word {
    inlined::around(stream, || {
        on_descriptor((Stdio, action), descriptor(stream), HERE, call, bytes)
    })
}

/// Of a string that a call has just read or written.
fn length(text: Word) -> Word {
    // SAFETY: libc has used it as a terminated string.
    if text == 0 { 0 } else { unsafe { libc::strlen(text as *const c_char) as Word } }
}

/// The position of an open stream, or -1.
fn position(stream: Word) -> Word {
    // SAFETY: the program is making a call on this stream. Its `errno` is put back.
    unsafe {
        let errno = *libc::__errno_location();
        let position = libc::ftello(stream as *mut libc::FILE);
        *libc::__errno_location() = errno;
        position as Word
    }
}

fn opens(path: Word, mode: Word, call: impl FnOnce() -> Word) -> Word {
    opening(Stdio, (HERE, path), call, |stream| {
        // SAFETY: the call has succeeded with this mode, so it is a terminated string.
        let appends = stream != 0
            && mode != 0
            && unsafe { CStr::from_ptr(mode as _) }.to_bytes().starts_with(b"a");
        inlined::open(stream);
        (descriptor(stream), if appends { libc::O_APPEND as Word } else { 0 })
    })
}

fn forget(stream: Word) {
    inlined::close(stream);
    if let Ok(descriptor) = descriptor(stream).try_into() {
        laggard_io1_forget(descriptor, descriptor);
    }
}

fn seeks(stream: Word, call: impl FnOnce() -> Word, has_failed: fn(Word) -> bool) -> Word {
    on_stream(Seek, stream, call, |result| if has_failed(result) { -1 } else { position(stream) })
}

/// The next byte of a stream's buffer, its end, and its start.
fn window(stream: Word) -> [Word; 3] {
    // SAFETY: the program is making a call on this stream, so it is open.
    unsafe { ((stream + WINDOW_AT) as *const [Word; 3]).read_volatile() }
}

/// Only the position tells how much a format has consumed. Asking for it is a system call, so that
/// waits until the buffer has been refilled, and then makes up for any whole buffer that went unseen.
fn scan(stream: Word, call: impl FnOnce() -> Word) -> Word {
    let begun = laggard_io1_begin(descriptor(stream) as c_int, Stdio, Read);
    if !begun.is_recorded() {
        return call();
    }
    let ([from, old_end, _], result) = (window(stream), call());
    let [to, end, start] = window(stream);
    let bytes = if end == old_end && to > from {
        to - from
    } else {
        // A pipe has no position.
        let before = Some(laggard_io1_position(begun) as Word).filter(|it| *it >= 0);
        let moved = before.map(|before| position(stream) - before).filter(|it| *it >= 0);
        let is_still = (to, end) == (from, old_end) && int(result) <= 0;
        moved.unwrap_or(if is_still { 0 } else { (old_end - from) + (to - start) })
    };
    laggard_io1_end(begun, HERE as i64, bytes.max(0) as i64);
    result
}

fn scans(stream: Word, call: impl FnOnce() -> Word) -> Word {
    inlined::around(stream, || scan(stream, call))
}

/// A null stream means all of them.
fn flushes(stream: Word, call: impl FnOnce() -> Word) -> Word {
    if stream != 0 {
        return on_stream(Sync, stream, call, int);
    }
    inlined::count_all();
    let result = call();
    // The buffers are empty now, and the marks must follow.
    inlined::count_all();
    result
}

fn puts_back(stream: Word, call: impl FnOnce() -> Word) -> Word {
    let result = inlined::around(stream, call);
    if int(result) >= 0 {
        laggard_io1_unread(descriptor(stream) as c_int);
    }
    result
}

/// One byte, or none at the end of the file.
fn character(result: Word) -> Word {
    (int(result) >= 0).into()
}

/// `bytes`, unless the result is `EOF`.
fn unless_failed(bytes: impl FnOnce() -> Word) -> impl FnOnce(Word) -> Word {
    |result| if int(result) < 0 { -1 } else { bytes() }
}

wrap! {
    [fopen fopen64](path, mode) |call| opens(path, mode, call);
    [freopen freopen64](path, mode, stream) |call| {
        forget(stream);
        opens(path, mode, call)
    };
    [tmpfile tmpfile64](_none) |call| opens(0, 0, call);
    [fclose](stream) |call| {
        inlined::close(stream);
        on_descriptor((Stdio, Close), descriptor(stream), HERE, call, int)
    };
    [pclose](stream) |call| {
        forget(stream);
        call()
    };
    [flockfile](stream) |call| {
        let result = call();
        inlined::locked(stream);
        result
    };
    [ftrylockfile](stream) |call| {
        let result = call();
        if int(result) == 0 {
            inlined::locked(stream);
        }
        result
    };
    [funlockfile](stream) |call| {
        inlined::unlocking(stream);
        call()
    };
    [fflush fflush_unlocked](stream) |call| flushes(stream, call);
    [fseek fseeko fseeko64](stream, offset, whence) |call| seeks(stream, call, |result| int(result) < 0);
    [fsetpos fsetpos64](stream, to) |call| seeks(stream, call, |result| int(result) < 0);
    [rewind](stream) |call| seeks(stream, call, |_| false);

    [fread fread_unlocked](data, size, count, stream) |call| on_stream(Read, stream, call, |n| n.wrapping_mul(size));
    [__fread_chk __fread_unlocked_chk](data, room, size, count, stream) |call| on_stream(Read, stream, call, |n| n.wrapping_mul(size));
    [fgets fgets_unlocked](text, len, stream) |call| on_stream(Read, stream, call, length);
    [__fgets_chk __fgets_unlocked_chk](text, room, len, stream) |call| on_stream(Read, stream, call, length);
    [fgetc fgetc_unlocked getc getc_unlocked _IO_getc __uflow](stream) |call| on_stream(Read, stream, call, character);
    [getchar getchar_unlocked](_none) |call| on_stream(Read, input(), call, character);
    [getline](text, room, stream) |call| on_stream(Read, stream, call, |n| n.max(0));
    [getdelim __getdelim](text, room, end, stream) |call| on_stream(Read, stream, call, |n| n.max(0));
    [ungetc](byte, stream) |call| puts_back(stream, call);
    [vfscanf __isoc99_vfscanf __isoc23_vfscanf](stream, format, list) |call| scans(stream, call);
    [vscanf __isoc99_vscanf __isoc23_vscanf](format, list) |call| scans(input(), call);

    [fwrite fwrite_unlocked](data, size, count, stream) |call| on_stream(Write, stream, call, |n| {
        if n == 0 && size != 0 && count != 0 { -1 } else { n.wrapping_mul(size) }
    });
    [fputs fputs_unlocked](text, stream) |call| on_stream(Write, stream, call, unless_failed(|| length(text)));
    [puts](text) |call| on_stream(Write, output(), call, unless_failed(|| length(text) + 1));
    [fputc fputc_unlocked putc putc_unlocked _IO_putc](byte, stream) |call| on_stream(Write, stream, call, unless_failed(|| 1));
    [__overflow](stream, byte) |call| on_stream(Write, stream, call, unless_failed(|| character(byte)));
    [putchar putchar_unlocked](byte) |call| on_stream(Write, output(), call, unless_failed(|| 1));
    [vfprintf](stream, format, list) |call| on_stream(Write, stream, call, int);
    [__vfprintf_chk](stream, flag, format, list) |call| on_stream(Write, stream, call, int);
    [vprintf](format, list) |call| on_stream(Write, output(), call, int);
    [__vprintf_chk](flag, format, list) |call| on_stream(Write, output(), call, int);
    [vdprintf](fd, format, list) |call| on_descriptor((Stdio, Write), fd, HERE, call, int);
    [__vdprintf_chk](fd, flag, format, list) |call| on_descriptor((Stdio, Write), fd, HERE, call, int);
}
