//! Calls on descriptors and on paths.

use std::ffi::c_int;

use laggard_record::Interface::Posix;
use laggard_record::IoAction::{self, *};

use crate::next::{Word, wrap};
use crate::probe::*;

/// A call whose result is its bytes, or a position.
#[inline(always)]
fn counted(action: IoAction, descriptor: Word, offset: Word, call: impl FnOnce() -> Word) -> Word {
    on_descriptor((Posix, action), descriptor, offset, call, |result| result)
}

#[inline(always)]
fn plain(action: IoAction, descriptor: Word, call: impl FnOnce() -> Word) -> Word {
    on_descriptor((Posix, action), descriptor, HERE, call, int)
}

#[inline(always)]
fn opens(directory: Word, path: Word, flags: Word, call: impl FnOnce() -> Word) -> Word {
    opening(Posix, (directory, path), call, |result| (int(result), flags))
}

fn duplicates(old: Word, call: impl FnOnce() -> Word) -> Word {
    let new = call();
    if int(new) >= 0 {
        laggard_io1_duplicate(old as c_int, new as c_int);
    }
    new
}

/// A copy inside the kernel. Each end has a pointer to its offset, or null. The time is the write's.
fn copies(from: [Word; 2], to: [Word; 2], call: impl FnOnce() -> Word) -> Word {
    let end = |begun: laggard_record::IoCall, offset: Word, bytes: Word| {
        // SAFETY: the kernel has just moved the offset that is there past the bytes.
        let at = (offset != 0 && bytes >= 0)
            .then(|| unsafe { (offset as *const Word).read_unaligned() });
        if begun.is_recorded() {
            laggard_io1_end(begun, at.map_or(HERE, |at| at - bytes) as i64, bytes as i64);
        }
    };
    let write = laggard_io1_begin(to[0] as c_int, Posix, Write);
    let bytes = call();
    end(write, to[1], bytes);
    end(laggard_io1_begin(from[0] as c_int, Posix, Read), from[1], bytes);
    bytes
}

fn forgets(first: Word, last: Word, call: impl FnOnce() -> Word) -> Word {
    laggard_io1_forget(first as u32, last as u32);
    call()
}

/// A call that may change the working directory, or rename it.
fn moves(call: impl FnOnce() -> Word) -> Word {
    laggard_io1_move();
    let result = call();
    laggard_io1_move();
    result
}

fn renames(directory: Word, path: Word, call: impl FnOnce() -> Word) -> Word {
    on_path(Other, directory, path, || moves(call))
}

wrap! {
    [open open64](path, flags, mode) |call| opens(HERE, path, flags, call);
    [__open_2 __open64_2](path, flags) |call| opens(HERE, path, flags, call);
    [openat openat64](at, path, flags, mode) |call| opens(at, path, flags, call);
    [__openat_2 __openat64_2](at, path, flags) |call| opens(at, path, flags, call);
    [creat creat64](path, mode) |call| opens(HERE, path, 0, call);
    [mkstemp mkstemp64](path) |call| opens(HERE, path, 0, call);
    [mkstemps mkstemps64](path, suffix) |call| opens(HERE, path, 0, call);
    [mkostemp mkostemp64](path, flags) |call| opens(HERE, path, flags, call);
    [mkostemps mkostemps64](path, suffix, flags) |call| opens(HERE, path, flags, call);

    [read readv](fd, data, len) |call| counted(Read, fd, HERE, call);
    [__read_chk](fd, data, len, room) |call| counted(Read, fd, HERE, call);
    [pread pread64 preadv preadv64](fd, data, len, offset) |call| counted(Read, fd, offset, call);
    [__pread_chk __pread64_chk preadv2 preadv64v2](fd, data, len, offset, more) |call| counted(Read, fd, offset, call);
    [write writev](fd, data, len) |call| counted(Write, fd, HERE, call);
    [pwrite pwrite64 pwritev pwritev64](fd, data, len, offset) |call| counted(Write, fd, offset, call);
    [pwritev2 pwritev64v2](fd, data, len, offset, flags) |call| counted(Write, fd, offset, call);
    [sendfile sendfile64](to, from, offset, len) |call| copies([from, offset], [to, 0], call);
    [copy_file_range splice](from, from_at, to, to_at, len, flags) |call| copies([from, from_at], [to, to_at], call);

    [lseek lseek64](fd, offset, whence) |call| counted(Seek, fd, HERE, call);
    [fsync fdatasync](fd) |call| plain(Sync, fd, call);
    [sync_file_range](fd, offset, len, flags) |call| plain(Sync, fd, call);
    [ftruncate ftruncate64](fd, len) |call| plain(Other, fd, call);
    [fallocate fallocate64](fd, mode, offset, len) |call| plain(Other, fd, call);
    [posix_fallocate posix_fallocate64](fd, offset, len) |call| plain(Other, fd, call);
    [fstat fstat64](fd, status) |call| plain(Stat, fd, call);
    [__fxstat __fxstat64](version, fd, status) |call| plain(Stat, fd, call);

    [stat stat64 lstat lstat64 access](path, more) |call| on_path(Stat, HERE, path, call);
    [__xstat __xstat64 __lxstat __lxstat64](version, path, status) |call| on_path(Stat, HERE, path, call);
    [fstatat fstatat64 faccessat](at, path, more, flags) |call| on_path(Stat, at, path, call);
    [__fxstatat __fxstatat64](version, at, path, status, flags) |call| on_path(Stat, at, path, call);
    [statx](at, path, flags, mask, status) |call| on_path(Stat, at, path, call);
    [unlink remove rmdir](path) |call| on_path(Other, HERE, path, call);
    [mkdir truncate truncate64](path, more) |call| on_path(Other, HERE, path, call);
    [unlinkat mkdirat](at, path, more) |call| on_path(Other, at, path, call);
    [rename](path, new_path) |call| renames(HERE, path, call);
    [renameat](at, path, new_at, new_path) |call| renames(at, path, call);
    [renameat2](at, path, new_at, new_path, flags) |call| renames(at, path, call);
    [chdir fchdir](to) |call| moves(call);

    [dup](old) |call| duplicates(old, call);
    [dup2](old, new) |call| duplicates(old, call);
    [dup3](old, new, flags) |call| duplicates(old, call);
    [fcntl fcntl64](fd, command, argument) |call| match command as c_int {
        libc::F_DUPFD | libc::F_DUPFD_CLOEXEC => duplicates(fd, call),
        _ => call(),
    };

    [close](fd) |call| plain(Close, fd, call);
    [closefrom](first) |call| forgets(int(first).max(0), -1, call);
    [close_range](first, last, flags) |call| match flags as u32 & libc::CLOSE_RANGE_CLOEXEC {
        0 => forgets(first, last, call),
        _ => call(),
    };
    [closedir](directory) |call| match directory {
        0 => call(),
        _ => {
            // SAFETY: the program is about to close it, so it is open.
            let fd = unsafe { libc::dirfd(directory as *mut libc::DIR) } as Word;
            forgets(fd, fd, call)
        }
    };
}
