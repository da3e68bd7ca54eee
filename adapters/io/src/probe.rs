//! The calls into `liblaggard`, and the shapes that wrappers take.

use std::ffi::{c_char, c_int};

use laggard_record::{Interface, IoAction, IoCall};

use crate::next::Word;

/// As an offset: the descriptor's own. As a directory: the working one.
pub const HERE: Word = libc::AT_FDCWD as Word;

// SAFETY: these are the definitions in `bindings/c`.
unsafe extern "C" {
    pub safe fn laggard_io1_start();
    pub safe fn laggard_io1_leave() -> bool;
    pub safe fn laggard_io1_stay();
    pub safe fn laggard_io1_begin(
        descriptor: c_int,
        interface: Interface,
        action: IoAction,
    ) -> IoCall;
    pub safe fn laggard_io1_end(call: IoCall, offset: i64, result: i64);
    safe fn laggard_io1_check(call: IoCall, descriptor: c_int) -> i64;
    safe fn laggard_io1_end_checked(call: IoCall, descriptor: c_int, before: u64, result: i64);
    pub safe fn laggard_io1_position(call: IoCall) -> i64;
    pub safe fn laggard_io1_unread(descriptor: c_int);
    pub safe fn laggard_io1_share();
    pub safe fn laggard_io1_move();
    pub safe fn laggard_io1_duplicate(old: c_int, new: c_int);
    pub safe fn laggard_io1_forget(first: u32, last: u32);
    safe fn laggard_io1_begin_by_path(interface: Interface, action: IoAction) -> IoCall;
    fn laggard_io1_end_open(
        call: IoCall,
        descriptor: c_int,
        flags: c_int,
        directory: c_int,
        path: *const c_char,
    );
    fn laggard_io1_end_by_path(call: IoCall, directory: c_int, path: *const c_char);
}

/// A result that is an `int`.
#[inline(always)]
pub fn int(word: Word) -> Word {
    word as c_int as Word
}

/// A call on a descriptor. `outcome` turns its result into bytes, a position, or -1 for a failure.
#[inline(always)]
pub fn on_descriptor(
    (interface, action): (Interface, IoAction),
    descriptor: Word,
    offset: Word,
    call: impl FnOnce() -> Word,
    outcome: impl FnOnce(Word) -> Word,
) -> Word {
    let begun = laggard_io1_begin(descriptor as c_int, interface, action);
    let is_checked = interface == Interface::Posix && action.moves_data() && offset < 0;
    if is_checked
        && begun.is_check_due
        && let Ok(before) = laggard_io1_check(begun, descriptor as c_int).try_into()
    {
        let result = call();
        laggard_io1_end_checked(begun, descriptor as c_int, before, outcome(result) as i64);
        return result;
    }
    let result = call();
    if begun.is_recorded() {
        laggard_io1_end(begun, offset as i64, outcome(result) as i64);
    }
    result
}

/// A call that opens a file. `outcome` turns its result into a descriptor and its flags. `path` is
/// null or the call's own argument.
#[inline(always)]
pub fn opening(
    interface: Interface,
    (directory, path): (Word, Word),
    call: impl FnOnce() -> Word,
    outcome: impl FnOnce(Word) -> (Word, Word),
) -> Word {
    let begun = laggard_io1_begin_by_path(interface, IoAction::Open);
    let result = call();
    if begun.is_recorded() {
        let (descriptor, flags) = outcome(result);
        let path = if descriptor < 0 { 0 } else { path } as *const c_char;
        // SAFETY: the kernel has just read the path, so it is a terminated string.
        unsafe {
            laggard_io1_end_open(
                begun,
                descriptor as c_int,
                flags as c_int,
                directory as c_int,
                path,
            )
        };
    }
    result
}

/// A call on a path that returns 0 or -1. `path` is the call's own argument.
#[inline(always)]
pub fn on_path(action: IoAction, directory: Word, path: Word, call: impl FnOnce() -> Word) -> Word {
    let begun = laggard_io1_begin_by_path(Interface::Posix, action);
    let result = call();
    if begun.is_recorded() {
        let path = if int(result) < 0 { 0 } else { path } as *const c_char;
        // SAFETY: the kernel has just read the path, so it is null or a terminated string.
        unsafe { laggard_io1_end_by_path(begun, directory as c_int, path) };
    }
    result
}
