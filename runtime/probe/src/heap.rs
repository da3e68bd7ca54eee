//! The library's own heap.
//!
//! The application's `malloc` may be locked by the very thread that a signal handler records on, or
//! by one that is stopped for good. It may also be replaced, watched or out of memory. So Laggard
//! keeps away from it.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::{Cell, UnsafeCell};
use std::ptr::null_mut;

use dlmalloc::{Allocator, Dlmalloc};

use crate::KeepErrno;
use crate::failure::{has_lacked_memory, lack_memory};
use crate::lock::{Lock, Locked};

/// Enough to close a run. It costs only address space until it is needed.
const RESERVE_BYTES: usize = 4 << 20;
const LARGE_BYTES: usize = 512 << 10;
/// Tells dlmalloc that a segment is not its to give back.
const EXTERNAL: u32 = 1;

/// A `#[global_allocator]`. When the system has no more memory it stops measurement, where Rust's
/// own would abort the application.
pub struct PrivateHeap;

#[repr(align(4096))]
struct Reserve(UnsafeCell<[u8; RESERVE_BYTES]>);

// SAFETY: only its address is taken, once, under the heap's lock.
unsafe impl Sync for Reserve {}

static RESERVE: Reserve = Reserve(UnsafeCell::new([0; RESERVE_BYTES]));
static HEAP: Lock<Heap> =
    Lock::new(Dlmalloc::new_with_allocator(Pages { has_reserve: Cell::new(true) }));

pub(crate) type Heap = Dlmalloc<Pages>;

pub(crate) struct Pages {
    has_reserve: Cell<bool>,
}

/// A failure stops measurement.
fn map(size: usize) -> Option<*mut u8> {
    let _errno = KeepErrno::default();
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing.
    let base = unsafe { libc::mmap(null_mut(), size, access, flags, -1, 0) };
    if base == libc::MAP_FAILED {
        lack_memory();
        return None;
    }
    // SAFETY: that mapping. Adjacent ones merge, and huge pages would round them up.
    unsafe { libc::madvise(base, size, libc::MADV_NOHUGEPAGE) };
    Some(base.cast())
}

// SAFETY: each segment is zeroed, is as long as is said, and is given out once.
unsafe impl Allocator for Pages {
    fn alloc(&self, size: usize) -> (*mut u8, usize, u32) {
        if let Some(base) = map(size) {
            return (base, size, 0);
        }
        match size <= RESERVE_BYTES && self.has_reserve.replace(false) {
            true => (RESERVE.0.get().cast(), RESERVE_BYTES, EXTERNAL),
            false => (null_mut(), 0, 0),
        }
    }

    fn remap(&self, _: *mut u8, _: usize, _: usize, _: bool) -> *mut u8 {
        null_mut()
    }

    fn free_part(&self, base: *mut u8, size: usize, kept: usize) -> bool {
        self.free(base.wrapping_add(kept), size - kept)
    }

    #[allow(clippy::not_unsafe_ptr_arg_deref, reason = "the trait's signature")]
    fn free(&self, base: *mut u8, size: usize) -> bool {
        // SAFETY: dlmalloc gives back only unused parts of what `alloc` mapped.
        unsafe { libc::munmap(base.cast(), size) == 0 }
    }

    fn can_release_part(&self, flags: u32) -> bool {
        flags != EXTERNAL
    }

    fn allocates_zeros(&self) -> bool {
        true
    }

    fn page_size(&self) -> usize {
        4096
    }
}

/// Holds the heap still, as across a `fork`.
pub(crate) fn hold() -> Locked<'static, Heap> {
    HEAP.lock()
}

/// Null would abort the process. The collector can afford to wait for memory instead, and other
/// threads no longer record once the reserve is in use.
fn insist(mut allocate: impl FnMut() -> *mut u8) -> *mut u8 {
    loop {
        match allocate() {
            block if block.is_null() && crate::registry::is_collector() => {
                std::thread::sleep(std::time::Duration::from_millis(100));
            }
            block => return block,
        }
    }
}

/// A large block is a mapping of its own, which grows without a copy and is really freed.
fn is_large(layout: Layout) -> bool {
    layout.size() >= LARGE_BYTES && layout.align() <= 4096
}

// SAFETY: dlmalloc's functions have the contracts of these, and the lock gives it one caller. A large
// block is dlmalloc's only if memory had run out, and from then on none is unmapped or moved.
unsafe impl GlobalAlloc for PrivateHeap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let mapped = is_large(layout).then(|| map(layout.size())).flatten();
        // SAFETY: the caller's promise.
        let small = || insist(|| unsafe { HEAP.lock().malloc(layout.size(), layout.align()) });
        mapped.unwrap_or_else(small)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe {
            if !is_large(layout) {
                HEAP.lock().free(block, layout.size(), layout.align());
            } else if !has_lacked_memory() {
                libc::munmap(block.cast(), layout.size());
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, old: Layout, size: usize) -> *mut u8 {
        let _errno = KeepErrno::default();
        // SAFETY: the caller's promise, which makes the new layout valid. A failure leaves the block.
        unsafe {
            let new = Layout::from_size_align_unchecked(size, old.align());
            if is_large(old) && is_large(new) && !has_lacked_memory() {
                let moved = libc::mremap(block.cast(), old.size(), size, libc::MREMAP_MAYMOVE);
                if moved != libc::MAP_FAILED {
                    return moved.cast();
                }
            }
            let copy = self.alloc(new);
            if !copy.is_null() {
                copy.copy_from_nonoverlapping(block, old.size().min(size));
                self.dealloc(block, old);
            }
            copy
        }
    }
}
