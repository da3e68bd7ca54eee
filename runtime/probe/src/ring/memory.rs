//! The ring's memory. The model check replaces this module, and only this, with loom's types.

use std::ptr::NonNull;
pub use std::sync::Arc;
pub use std::sync::atomic::AtomicUsize;

use super::Slot;

/// A private mapping of slots.
pub struct Slots {
    base: NonNull<Slot>,
    len: usize,
}

// SAFETY: the mapping belongs to no thread, and `read` and `write` make callers rule out races.
unsafe impl Send for Slots {}
// SAFETY: as above.
unsafe impl Sync for Slots {}

impl Slots {
    /// Maps `len` slots. Unless they are `to_be_touched`, they take memory a small page at a time.
    pub fn map(len: usize, to_be_touched: bool) -> Option<Self> {
        let bytes = len * size_of::<Slot>();
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
        // SAFETY: a new anonymous mapping overlaps nothing, and is advised within its length.
        unsafe {
            let base = libc::mmap(
                std::ptr::null_mut(),
                bytes,
                libc::PROT_READ | libc::PROT_WRITE,
                flags,
                -1,
                0,
            );
            if base == libc::MAP_FAILED {
                return None;
            }

            // Otherwise every fork would make the parent's next lap copy each page.
            libc::madvise(base, bytes, libc::MADV_WIPEONFORK);
            if !to_be_touched {
                libc::madvise(base, bytes, libc::MADV_NOHUGEPAGE);
            }
            Some(Self { base: NonNull::new(base.cast())?, len })
        }
    }

    /// Gives the first mebibyte its pages now, on the caller's NUMA node. A large ring's others come
    /// one at a time on the first lap, which a short run never finishes.
    ///
    /// # Safety
    /// No slot is in use.
    pub unsafe fn touch(&self) {
        let (base, bytes) =
            (self.base.as_ptr().cast::<u8>(), (self.len * size_of::<Slot>()).min(1 << 20));
        // SAFETY: this is within the mapping, and the caller's promise.
        unsafe {
            if libc::madvise(base.cast(), bytes, libc::MADV_POPULATE_WRITE) != 0 {
                base.write_bytes(0, bytes);
            }
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Hints that a slot will be read soon. `index` may be past the end.
    #[inline(always)]
    pub fn prefetch(&self, index: usize) {
        crate::prefetch(self.base.as_ptr().wrapping_add(index & (self.len - 1)));
    }

    /// The same, for a write.
    #[inline(always)]
    pub fn prefetch_to_write(&self, index: usize) {
        crate::prefetch_to_write(self.base.as_ptr().wrapping_add(index & (self.len - 1)));
    }

    /// # Safety
    /// `index` is below `len`, and no other thread is writing that slot.
    #[inline(always)]
    pub unsafe fn read(&self, index: usize) -> Slot {
        // SAFETY: the caller's promise.
        unsafe { self.base.add(index).read() }
    }

    /// # Safety
    /// `index` is below `len`, and no other thread is using that slot.
    #[inline(always)]
    pub unsafe fn write(&self, index: usize, slot: Slot) {
        // SAFETY: the caller's promise.
        unsafe { self.base.add(index).write(slot) }
    }
}

impl Drop for Slots {
    fn drop(&mut self) {
        // SAFETY: this is the mapping from `map`, and nothing refers to it any more.
        unsafe { libc::munmap(self.base.as_ptr().cast(), self.len * size_of::<Slot>()) };
    }
}
