//! The ring that the kernel writes an event's records to.

use std::mem::offset_of;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::budget::Grant;
use crate::owner::Owner;
use crate::{Attributes, Event, Refusal, abi};

/// Where the first page has the two cursors, in words.
const HEAD: usize = offset_of!(abi::perf_event_mmap_page, data_head) / 8;
const TAIL: usize = offset_of!(abi::perf_event_mmap_page, data_tail) / 8;
/// A longer record is cut short. This holds a call chain of 64 frames.
const MAX_WORDS: usize = 72;

/// One of the kernel's records.
#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// One of `PERF_RECORD_*`.
    pub kind: u32,
    /// Some of `PERF_RECORD_MISC_*`.
    pub flags: u32,
    /// What follows its header.
    pub words: &'a [u64],
}

/// What a ring had no room for.
#[derive(Clone, Copy, Debug, Default)]
pub struct Drained {
    /// The records that the kernel has told of losing. It tells when it next has room.
    pub lost: u64,
    /// Whether the ring was full, so that whatever followed its last record is lost.
    pub was_full: bool,
}

/// An event's mapping: a page of control words, and then its records.
pub struct Ring {
    base: *mut AtomicU64,
    page_words: usize,
    data_words: usize,
    owner: Owner,
    _grant: Grant,
}

// SAFETY: the mapping belongs to this value alone, and to no particular thread.
unsafe impl Send for Ring {}

impl Ring {
    /// Opens an event on its own, as [`Event::open`] does, and maps it.
    pub fn open(attributes: &Attributes, tid: u32, bytes: usize) -> Result<Self, Refusal> {
        Self::map(&Event::open(attributes, tid, None)?, bytes)
    }

    /// `bytes` is a power of two. The ring is smaller if locked memory is scarce.
    pub fn map(event: &Event, bytes: usize) -> Result<Self, Refusal> {
        // SAFETY: no preconditions.
        let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
        let (access, number) = (libc::PROT_READ | libc::PROT_WRITE, event.0.as_raw_fd());
        let map = |bytes: usize| {
            // SAFETY: a new mapping at an address of the kernel's choice disturbs nothing.
            let base = unsafe {
                libc::mmap(std::ptr::null_mut(), page + bytes, access, libc::MAP_SHARED, number, 0)
            };
            (base != libc::MAP_FAILED).then_some((base.cast(), bytes))
        };
        let halve = |&bytes: &usize| (bytes > page).then_some(bytes / 2);
        let owner = Owner::this_process().ok_or(Refusal::LockedMemory)?;
        let grant = Grant::take(bytes, page).ok_or(Refusal::LockedMemory)?;
        let mut sizes = std::iter::successors(Some(grant.bytes), halve);
        let (base, bytes) = sizes.find_map(map).ok_or(Refusal::LockedMemory)?;
        Ok(Self { base, page_words: page / 8, data_words: bytes / 8, owner, _grant: grant })
    }

    /// Hands over each new record.
    pub fn drain(&mut self, mut take: impl FnMut(Record)) -> Drained {
        if !self.owner.is_here() {
            return Drained::default();
        }
        // SAFETY: the mapping is this long, aligned, and lives until `self` is dropped.
        let all =
            unsafe { std::slice::from_raw_parts(self.base, self.page_words + self.data_words) };
        let head = all[HEAD].load(Ordering::Acquire) as usize / 8;
        let mut tail = all[TAIL].load(Ordering::Relaxed) as usize / 8;
        if tail == head {
            return Drained::default();
        }
        let data = &all[self.page_words..];
        let word = |at: usize| data[at & (data.len() - 1)].load(Ordering::Relaxed);
        let was_full = head.wrapping_sub(tail).saturating_add(8) >= data.len();
        let (mut lost, mut buffer) = (0, [0; MAX_WORDS]);
        while tail < head {
            let [a, b, c, d, e, f, g, h] = word(tail).to_ne_bytes();
            let (kind, flags) = (u32::from_ne_bytes([a, b, c, d]), u16::from_ne_bytes([e, f]));
            let length = usize::from(u16::from_ne_bytes([g, h]) / 8).max(1);
            let words = &mut buffer[..(length - 1).min(MAX_WORDS)];
            words.iter_mut().zip(tail + 1..).for_each(|(slot, at)| *slot = word(at));
            match (kind, &*words) {
                (abi::PERF_RECORD_LOST, [_, count, ..]) => lost += count,
                (_, words) => take(Record { kind, flags: flags.into(), words }),
            }
            tail += length;
        }
        all[TAIL].store(head as u64 * 8, Ordering::Release);
        Drained { lost, was_full }
    }

    /// Hands over each new sample, and returns how many records were lost.
    pub fn samples(&mut self, mut take: impl FnMut(Record)) -> u64 {
        let is_sample = |record: &Record| record.kind == abi::PERF_RECORD_SAMPLE;
        self.drain(|record| Some(record).filter(is_sample).into_iter().for_each(&mut take)).lost
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if self.owner.is_here() {
            // SAFETY: this is the mapping that `map` made, and nothing borrows from it.
            unsafe { libc::munmap(self.base.cast(), (self.page_words + self.data_words) * 8) };
        }
    }
}
