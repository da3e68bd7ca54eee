//! Tells, with no system call, whether this is still the process that mapped a ring.
//!
//! No child inherits a ring's mapping. One made by `_Fork` or `clone` runs no fork handler, and so
//! goes on using its parent's values. It finds zeros on the page that this module keeps.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

static PROCESS: Wiped = Wiped::new();

pub(crate) struct Owner {
    process: u32,
    mark: &'static AtomicU32,
}

impl Owner {
    /// The calling process, or `None` if there is no memory.
    pub fn this_process() -> Option<Self> {
        let (process, mark) = (std::process::id(), PROCESS.get_or_make()?);
        mark.store(process, Relaxed);
        Some(Self { process, mark })
    }

    /// Before Linux 4.14 a child cannot tell, and this is always true.
    pub fn is_here(&self) -> bool {
        self.mark.load(Relaxed) == self.process
    }
}

/// A word that is 0 at first, and again in every child that has memory of its own.
#[derive(Default)]
pub struct Wiped(AtomicPtr<AtomicU32>);

impl Wiped {
    /// One that has no memory yet.
    pub const fn new() -> Self {
        Self(AtomicPtr::new(null_mut()))
    }

    /// The word, if it has been made.
    #[inline(always)]
    pub fn get(&self) -> Option<&'static AtomicU32> {
        // SAFETY: it is null, or a zeroed mapping that is never removed.
        unsafe { self.0.load(Acquire).as_ref() }
    }

    /// The word, or `None` if there is no memory.
    pub fn get_or_make(&self) -> Option<&'static AtomicU32> {
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
        let bytes = size_of::<AtomicU32>();
        if self.get().is_none() {
            // SAFETY: a new mapping overlaps nothing, and is removed only if it was not published.
            unsafe {
                let page = libc::mmap(null_mut(), bytes, access, flags, -1, 0);
                if page == libc::MAP_FAILED {
                    return None;
                }
                libc::madvise(page, bytes, libc::MADV_WIPEONFORK);
                if self.0.compare_exchange(null_mut(), page.cast(), AcqRel, Acquire).is_err() {
                    libc::munmap(page, bytes);
                }
            }
        }
        self.get()
    }
}
