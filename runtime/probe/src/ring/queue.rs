//! A wait-free queue for one producer and one consumer.
//!
//! - Slots come out in the order they went in, each once.
//! - The slots of one push become visible together.
//! - Pushing reads nothing that the consumer writes. The producer spends a *credit* of slots
//!   known to be free, and looks at the consumer's cursor only to renew it.
//!
//! Cursors count slots from the start. At 64 bits they never wrap.

use std::sync::atomic::Ordering::{Acquire, Release};

use crossbeam_utils::CachePadded;

use super::memory::{Arc, AtomicUsize, Slots};

/// The unit of the queue.
pub type Slot = [u64; 2];

/// The slots were last in another core's cache, and take long to arrive.
const PREFETCH_SLOTS: usize = 64;

struct Shared {
    /// Slots below this are written. Only the producer stores it.
    head: CachePadded<AtomicUsize>,
    /// Slots below this are read, and may be written again. Only the consumer stores it.
    tail: CachePadded<AtomicUsize>,
    slots: Slots,
}

/// Makes a queue of `slots`, whose length must be a power of two.
pub fn ring(slots: Slots) -> (Producer, Consumer) {
    assert!(slots.len().is_power_of_two());
    let cursor = || CachePadded::new(AtomicUsize::new(0));
    let shared = Arc::new(Shared { head: cursor(), tail: cursor(), slots });
    (Producer { shared: shared.clone(), head: 0, limit: 0 }, Consumer { shared, tail: 0 })
}

pub struct Producer {
    shared: Arc<Shared>,
    head: usize,
    /// The end of the credit. Always in `head..=tail + capacity`.
    limit: usize,
}

impl Producer {
    pub fn capacity(&self) -> usize {
        self.shared.slots.len()
    }

    /// Gives the slots their memory, unless one has been pushed.
    pub fn touch(&mut self) {
        if self.head == 0 {
            // SAFETY: nothing has been published, so the consumer reads no slot.
            unsafe { self.shared.slots.touch() };
        }
    }

    /// The number of slots free now.
    pub fn free(&self) -> usize {
        self.capacity() - (self.head - self.shared.tail.load(Acquire))
    }

    /// Sets the credit to `slots`, or to what is free if that is less.
    pub fn set_credit(&mut self, slots: usize) {
        self.limit = self.head + slots.min(self.free());
    }

    /// Asks for the memory that a few records from now will go in.
    #[inline(always)]
    pub fn prefetch(&self) {
        const AHEAD: usize = 32;
        self.shared.slots.prefetch_to_write(self.head + AHEAD);
    }

    /// The number of slots pushed so far.
    #[inline(always)]
    pub fn pushed(&self) -> usize {
        self.head
    }

    /// Pushes all of `record` if the credit covers it.
    #[inline(always)]
    pub fn try_push<const N: usize>(&mut self, record: [Slot; N]) -> bool {
        self.try_push_with(N, |at| record[at])
    }

    /// The same for the `len` slots that `slot_at` gives.
    #[inline(always)]
    pub fn try_push_with(&mut self, len: usize, slot_at: impl Fn(usize) -> Slot) -> bool {
        let head = self.head;
        if head + len > self.limit {
            return false;
        }
        let shared = &*self.shared;
        let mask = shared.slots.len() - 1;
        for offset in 0..len {
            // SAFETY: the index is masked. The slot is below `limit`, so the consumer had released
            // it when `free` acquired `tail`, and does not read it before the store below.
            unsafe { shared.slots.write((head + offset) & mask, slot_at(offset)) };
        }
        self.head = head + len;
        shared.head.store(head + len, Release);
        true
    }
}

pub struct Consumer {
    shared: Arc<Shared>,
    tail: usize,
}

impl Consumer {
    /// The number of slots taken so far.
    pub fn taken(&self) -> usize {
        self.tail
    }

    /// The slots published so far. The room of those taken is given back on drop.
    #[inline]
    pub fn drain(&mut self) -> Drain<'_> {
        let head = self.shared.head.load(Acquire);
        Drain { shared: &self.shared, next: self.tail, head, tail: &mut self.tail }
    }
}

pub struct Drain<'a> {
    shared: &'a Shared,
    next: usize,
    head: usize,
    tail: &'a mut usize,
}

impl Iterator for Drain<'_> {
    type Item = Slot;

    #[inline(always)]
    fn next(&mut self) -> Option<Slot> {
        self.next_if(|_| true)
    }
}

impl Drain<'_> {
    /// The slot that is `ahead` of the next one, which stays in the queue.
    #[inline(always)]
    pub fn peek(&self, ahead: usize) -> Option<Slot> {
        let at = self.next + ahead;
        // SAFETY: as in `next_if`.
        (at < self.head)
            .then(|| unsafe { self.shared.slots.read(at & (self.shared.slots.len() - 1)) })
    }

    /// Asks for the memory some way past that slot.
    #[inline(always)]
    pub fn prefetch(&self, ahead: usize) {
        self.shared.slots.prefetch(self.next + ahead + PREFETCH_SLOTS);
    }

    /// Takes so many slots, or all that there are.
    #[inline(always)]
    pub fn discard(&mut self, slots: usize) {
        self.next = (self.next + slots).min(self.head);
    }

    /// Takes the next slot if it is wanted.
    #[inline(always)]
    pub fn next_if(&mut self, is_wanted: impl FnOnce(Slot) -> bool) -> Option<Slot> {
        if self.next == self.head {
            return None;
        }
        // SAFETY: the index is masked. The slot is below the acquired `head`, so it is written,
        // and the producer leaves it alone until this is dropped.
        let slot = unsafe { self.shared.slots.read(self.next & (self.shared.slots.len() - 1)) };
        if !is_wanted(slot) {
            return None;
        }
        self.shared.slots.prefetch(self.next + PREFETCH_SLOTS);
        self.next += 1;
        Some(slot)
    }
}

impl Drop for Drain<'_> {
    #[inline]
    fn drop(&mut self) {
        *self.tail = self.next;
        self.shared.tail.store(self.next, Release);
    }
}
