//! The beginning and the end of a call. Each function keeps `errno`.

use std::ffi::c_int;

use laggard_probe::{FileAccess, ticks, with_thread};
use laggard_record::{Interface, IoAction, IoCall};

use crate::files::{self, MISSING};
use crate::{descriptors, life, paths};

/// A stdio call shorter than this many ticks, about 2 µs, only used its buffer. A record for each
/// would flood the ring.
const BUFFERED: u64 = 4096;
/// A call of this many, about 0.2 ms, may have waited for the other end of a pipe.
const SLOW: u64 = 1 << 19;

/// Begins a call on a descriptor or, with `None`, on a path.
#[inline(always)]
pub fn begin(descriptor: Option<c_int>, interface: Interface, action: IoAction) -> IoCall {
    if !life::is_recording() {
        return IoCall::IGNORED;
    }
    let found = match descriptor {
        Some(descriptor) => {
            let is_worth_asking = !matches!(action, IoAction::Close | IoAction::Stat);
            let found = descriptors::find(descriptor, is_worth_asking);
            if action == IoAction::Close && descriptor >= 0 {
                descriptors::forget(descriptor as u32, descriptor as u32);
            }
            found
        }
        None => Some((MISSING, IoCall::NO_POSITION)),
    };
    let Some((file, position)) = found else { return IoCall::IGNORED };
    let start = ticks();
    let is_check_due = descriptors::description(position).is_some_and(|it| it.checks.is_due(start));
    IoCall { start, file, position, interface, action, is_collective: false, is_check_due }
}

/// Ends a call. `result` is its bytes, or a seek's new position, and `None` if it failed. Without
/// an `offset`, it used the descriptor's own.
#[inline(always)]
pub fn end(mut call: IoCall, offset: Option<u64>, result: Option<u64>) {
    let now = ticks();
    let description = descriptors::description(call.position);
    let mut continues = false;
    let (offset, bytes) = match (call.action, result) {
        (IoAction::Read | IoAction::Write, Some(bytes)) => {
            let is_write = call.action == IoAction::Write;
            let offset = offset.or_else(|| description?.advance(bytes, is_write));
            if let Some((description, offset)) = description.zip(offset) {
                continues = description.continues(offset, bytes, is_write);
            }
            (offset, bytes)
        }
        (IoAction::Seek, Some(position)) => {
            description.inspect(|description| description.seek(position));
            (Some(position), 0)
        }
        (_, Some(_)) => (None, 0),
        (_, None) => {
            call.action = IoAction::Other;
            (None, 0)
        }
    };
    account(&call, now, offset, bytes, continues);
}

#[inline(always)]
fn account(call: &IoCall, now: u64, offset: Option<u64>, bytes: u64, continues: bool) {
    let Some(file) = files::get(call.file).filter(|_| call.is_recorded()) else { return };
    // Counters on two CPUs may differ by a few ticks.
    let (end, totals) = (now.max(call.start), &file.totals[call.interface as usize]);
    totals.add(call, end, offset, bytes, continues);
    if end - call.start >= SLOW {
        file.learn_kind();
    }
    if !laggard_probe::is_enabled() || !life::may_record(call.action) {
        return;
    }
    let access = FileAccess { file: file.id(call.interface), action: call.action, offset, bytes };
    with_thread(|thread| match call.interface {
        Interface::MpiIo => thread.file_access(call.start, end, access),
        Interface::Stdio if end - call.start < BUFFERED && call.action != IoAction::Open => {}
        _ => thread.file_call(file.name(totals), call.start, end, access),
    });
}

/// Where a call that has begun finds its descriptor or its stream.
pub fn position(call: IoCall) -> Option<u64> {
    descriptors::description(call.position)?.position()
}

/// Takes back a byte that a stream has read, since it will be read again.
pub fn unread(descriptor: c_int) {
    let found = life::is_recording().then(|| descriptors::find(descriptor, false));
    let Some((file, index)) = found.flatten() else { return };
    if let Some(description) = descriptors::description(index) {
        description.position().inspect(|at| description.seek(at.saturating_sub(1)));
    }
    files::get(file).inspect(|file| file.totals[Interface::Stdio as usize].reads.take_back());
}

/// Ends a call that returned a new `descriptor`, or -1. `path` is as [`end_by_path`] takes it.
pub fn end_open(mut call: IoCall, descriptor: c_int, flags: c_int, path: Option<(c_int, &[u8])>) {
    let now = ticks();
    if descriptor < 0 {
        return end(call, None, None);
    }
    if !life::has_own_table() {
        return;
    }
    let is_directory = flags & libc::O_TMPFILE == libc::O_DIRECTORY || flags & libc::O_PATH != 0;
    // The path of `O_TMPFILE` is a directory's.
    let path = path.filter(|_| flags & libc::O_DIRECTORY == 0);
    let file = if is_directory { None } else { opened(descriptor, path) };
    // A stream that appends starts at the end.
    let offset =
        Some(0).filter(|_| flags & libc::O_APPEND == 0 || call.interface == Interface::Posix);
    descriptors::open(descriptor, file, flags, offset);
    if let Some(file) = file {
        call.file = file;
        account(&call, now, None, 0, false);
    }
}

/// Asking `/proc` costs more than the opening did, so a path that once had no link in it is believed.
fn opened(descriptor: c_int, given: Option<(c_int, &[u8])>) -> Option<u16> {
    let again = given.and_then(|(directory, path)| match directory {
        _ if path.starts_with(b"/") => files::known_as_real(path),
        libc::AT_FDCWD => paths::with_room(|room| {
            Some(files::known_as_real(paths::absolute(directory, path, room)?))
        })?,
        _ => None,
    });
    let asked = || {
        paths::with_room(|room| {
            let path = paths::of_descriptor(descriptor, room)?;
            Some(paths::is_file(path).then(|| files::real(path)))
        })
    };
    // There may be no `/proc`.
    again.or_else(|| asked().unwrap_or_else(|| by_path(given?, true)))
}

fn by_path((directory, path): (c_int, &[u8]), is_opened: bool) -> Option<u16> {
    let known = path.starts_with(b"/").then(|| files::known(path));
    known.flatten().or_else(|| {
        paths::with_room(|room| {
            let path = paths::absolute(directory, path, room)?;
            Some(paths::is_file(path).then(|| files::number(path, is_opened)))
        })?
    })
}

/// Ends a call on a path, which is relative to a directory's descriptor; `None` if the call failed.
pub fn end_by_path(mut call: IoCall, path: Option<(c_int, &[u8])>) {
    let now = ticks();
    if let Some(path) = path {
        let Some(file) = by_path(path, false) else { return };
        call.file = file;
    }
    account(&call, now, None, 0, false);
}

/// The number of a file that MPI-IO has opened, or been given new hints for.
pub fn open_mpi(path: &[u8], hints: Option<&str>) -> u16 {
    let number = files::number(path, true);
    if let Some((file, hints)) = files::get(number).zip(hints) {
        // No thread may hold the hints across a fork.
        let _table = files::hold();
        *file.hints.lock() = Some(hints.into());
    }
    number
}
