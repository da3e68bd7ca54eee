//! From descriptors to files and positions, without a lock.
//!
//! As in the kernel, duplicates share a *description*, which has the position.

use std::ffi::c_int;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU16, AtomicU32, AtomicU64, AtomicUsize};

use laggard_probe::{KeepErrno, contain, registry, ticks};

use crate::positions::Checks;
use crate::{files, life, paths};

/// Few enough for a description's index to leave room for `IoCall::NO_POSITION`.
const MAX_DESCRIPTORS: usize = 65_000;

// A descriptor's slot holds one of these, or its description's index plus `FIRST`.
const UNSEEN: u16 = 0;
const NO_FILE: u16 = 1;
const FIRST: u16 = 2;

/// In a position: it is unknown until the next seek.
const UNKNOWN: u64 = 1 << 63;
/// Also there: every write goes to the end, wherever that is.
const APPENDS: u64 = 1 << 62;

#[repr(align(32))]
pub(crate) struct Description {
    position: AtomicU64,
    /// Where the last transfer ended, twice over, plus 1 if it wrote.
    reached: AtomicU64,
    users: AtomicU32,
    file: AtomicU16,
    pub checks: Checks,
}

struct Table {
    slots: [AtomicU16; MAX_DESCRIPTORS],
    descriptions: [Description; MAX_DESCRIPTORS],
    /// No slot from here on has been used.
    end: AtomicUsize,
}

static TABLE: OnceLock<&'static Table> = OnceLock::new();

pub(crate) fn start() {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping overlaps nothing and is never removed. Zero is valid for every field.
    // Only the pages that are used take memory.
    unsafe {
        let base = libc::mmap(std::ptr::null_mut(), size_of::<Table>(), access, flags, -1, 0);
        if base != libc::MAP_FAILED {
            let _ = TABLE.set(&*base.cast());
        }
    }
}

#[inline(always)]
fn slot(descriptor: c_int) -> Option<(&'static Table, &'static AtomicU16)> {
    let table = *TABLE.get()?;
    Some((table, table.slots.get(descriptor as usize)?))
}

impl Table {
    fn set(&self, descriptor: c_int, value: u16) {
        self.end.fetch_max(descriptor as usize + 1, Relaxed);
        self.release(self.slots[descriptor as usize].swap(value, Release));
    }

    fn release(&self, value: u16) {
        if let Some(index) = value.checked_sub(FIRST) {
            self.descriptions[usize::from(index)].users.fetch_sub(1, Release);
        }
    }

    /// Neighbouring descriptors get descriptions on different cache lines.
    fn describe(&self, descriptor: c_int, file: u16, position: u64) -> u16 {
        let indices =
            (0..MAX_DESCRIPTORS).map(|at| (2 * descriptor as usize + at) % MAX_DESCRIPTORS);
        for index in indices {
            let description = &self.descriptions[index];
            if description.users.compare_exchange(0, 1, Acquire, Relaxed).is_ok() {
                description.file.store(file, Relaxed);
                description.position.store(position, Relaxed);
                description.reached.store(u64::MAX, Relaxed);
                description.checks.trust(ticks());
                return index as u16 + FIRST;
            }
        }
        NO_FILE
    }
}

/// The file and the description of a descriptor. One whose opening was not seen is looked up if
/// `is_worth_asking`.
#[inline(always)]
pub(crate) fn find(descriptor: c_int, is_worth_asking: bool) -> Option<(u16, u16)> {
    let (table, slot) = slot(descriptor)?;
    if slot.load(Relaxed) == UNSEEN && is_worth_asking {
        adopt(descriptor);
    }
    let index = slot.load(Acquire).checked_sub(FIRST)?;
    Some((table.descriptions[usize::from(index)].file.load(Relaxed), index))
}

#[inline(always)]
pub(crate) fn description(index: u16) -> Option<&'static Description> {
    TABLE.get()?.descriptions.get(usize::from(index))
}

#[cold]
fn adopt(descriptor: c_int) {
    let _errno = KeepErrno::default();
    // SAFETY: neither call changes anything. They are raw, so that nobody takes them for the program's.
    let (flags, offset) = unsafe {
        let flags = libc::syscall(libc::SYS_fcntl, descriptor, libc::F_GETFL);
        (flags, libc::syscall(libc::SYS_lseek, descriptor, 0i64, libc::SEEK_CUR))
    };
    if flags < 0 || !life::has_own_table() {
        return;
    }
    let is_terminal = |path: &[u8]| path.starts_with(b"/dev/pts/") || path.starts_with(b"/dev/tty");
    let file = paths::with_room(|room| {
        let path = paths::of_descriptor(descriptor, room)?;
        Some((paths::is_file(path) && !is_terminal(path)).then(|| files::real(path)))
    });
    let stream = || {
        let name = ["<stdin>", "<stdout>", "<stderr>"].get(descriptor as usize)?;
        contain(|| files::number(name.as_bytes(), true))
    };
    open(descriptor, file.flatten().or_else(stream), flags as c_int, offset.try_into().ok());
}

/// Notes a new descriptor, which has no file if it is not to be recorded.
pub(crate) fn open(descriptor: c_int, file: Option<u16>, flags: c_int, offset: Option<u64>) {
    let Some((table, _)) = slot(descriptor) else {
        let text = || format!("I/O through descriptors from {MAX_DESCRIPTORS} on is not recorded");
        contain(|| registry::warn("descriptors", text));
        return;
    };
    let appends = if flags & libc::O_APPEND != 0 { APPENDS } else { 0 };
    let position = offset.unwrap_or(UNKNOWN) | appends;
    table.set(descriptor, file.map_or(NO_FILE, |file| table.describe(descriptor, file, position)));
}

/// Call after `new` has been made a copy of `old`.
pub fn duplicate(old: c_int, new: c_int) {
    if old == new || !life::is_recording() || !life::has_own_table() {
        return;
    }
    let Some((table, _)) = slot(new) else { return };
    // Found now, so that the two share a position.
    let description = find(old, true).and_then(|(_, index)| Some((index, description(index)?)));
    let value = description.map_or(UNSEEN, |(index, description)| {
        description.users.fetch_add(1, Relaxed);
        index + FIRST
    });
    table.set(new, value);
}

/// Call before these descriptors are closed: afterwards another thread may have their numbers.
pub fn forget(first: u32, last: u32) {
    let Some(table) = TABLE.get().filter(|_| life::is_recording()) else { return };
    let end = table.end.load(Relaxed).min(last as usize + 1);
    let slots = table.slots.get(first as usize..end).unwrap_or_default();
    if slots.iter().any(|slot| slot.load(Relaxed) != UNSEEN) && life::has_own_table() {
        slots.iter().for_each(|slot| table.release(slot.swap(UNSEEN, Relaxed)));
    }
}

impl Description {
    /// Moves past a transfer, and returns where it began.
    #[inline(always)]
    pub fn advance(&self, bytes: u64, is_write: bool) -> Option<u64> {
        let before = self.position.fetch_add(bytes, Relaxed);
        if is_write && before & (APPENDS | UNKNOWN) == APPENDS {
            self.position.store(APPENDS | UNKNOWN, Relaxed);
            return None;
        }
        (before & UNKNOWN == 0).then_some(before & !APPENDS)
    }

    /// Notes a transfer, and returns whether it carries on from the one before.
    #[inline(always)]
    pub fn continues(&self, offset: u64, bytes: u64, is_write: bool) -> bool {
        let (mark, before) = (|at: u64| at << 1 | u64::from(is_write), self.reached.load(Relaxed));
        self.reached.store(mark(offset.wrapping_add(bytes)), Relaxed);
        before == mark(offset)
    }

    /// Where the next transfer begins.
    pub fn position(&self) -> Option<u64> {
        let position = self.position.load(Relaxed);
        (position & UNKNOWN == 0).then_some(position & !APPENDS)
    }

    pub fn seek(&self, offset: u64) {
        let offset = if offset < APPENDS { offset } else { UNKNOWN };
        self.position.store(self.position.load(Relaxed) & APPENDS | offset, Relaxed);
    }
}
