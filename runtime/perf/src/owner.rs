//! Tells, with no system call, whether this is still the process that mapped a ring.
//!
//! No child inherits a ring's mapping. One made by `_Fork` or `clone` runs no fork handler, and so
//! goes on using its parent's values. It finds zeros on the page that this module keeps.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::sync::atomic::{AtomicPtr, AtomicU32};

static PAGE: AtomicPtr<AtomicU32> = AtomicPtr::new(null_mut());

pub(crate) struct Owner {
    process: u32,
    mark: &'static AtomicU32,
}

impl Owner {
    /// The calling process, or `None` if there is no memory.
    pub fn this_process() -> Option<Self> {
        let (process, mark) = (std::process::id(), mark()?);
        mark.store(process, Relaxed);
        Some(Self { process, mark })
    }

    /// Before Linux 4.14 a child cannot tell, and this is always true.
    pub fn is_here(&self) -> bool {
        self.mark.load(Relaxed) == self.process
    }
}

fn mark() -> Option<&'static AtomicU32> {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    let bytes = size_of::<AtomicU32>();
    // SAFETY: a new mapping overlaps nothing, and is zeroed. The one that is published is never removed.
    unsafe {
        if PAGE.load(Acquire).is_null() {
            let page = libc::mmap(null_mut(), bytes, access, flags, -1, 0);
            if page == libc::MAP_FAILED {
                return None;
            }
            libc::madvise(page, bytes, libc::MADV_WIPEONFORK);
            if PAGE.compare_exchange(null_mut(), page.cast(), AcqRel, Acquire).is_err() {
                libc::munmap(page, bytes);
            }
        }
        PAGE.load(Acquire).as_ref()
    }
}
