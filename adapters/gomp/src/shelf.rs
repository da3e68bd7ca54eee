//! Where workers find a region's description, without a miss in their caches.
//!
//! On the forking thread's stack it would be written at every fork and then read by every worker, and
//! each move of a line between cores takes up to 200 ns. Here it is written only when it differs from
//! last time. What does differ each time travels in the one word that libgomp passes on anyway.

use std::cell::UnsafeCell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

const PLACES: usize = 256;

/// With lines of the cache to itself. Processors fetch them in pairs.
#[repr(align(128))]
struct Alone<T>(T);

/// It belongs to the first thread that asks, for one team at a time. A lock would do, but taking one
/// waits for all the program's pending stores.
pub(crate) struct Shelf<T> {
    owner: Alone<AtomicUsize>,
    is_lent: Alone<AtomicBool>,
    places: [Alone<UnsafeCell<Option<T>>>; PLACES],
}

// SAFETY: a place is written only by the owner, while there is no loan and so nobody may call `read`.
unsafe impl<T: Send + Sync> Sync for Shelf<T> {}

/// The use of a shelf, until this is dropped.
pub(crate) struct Loan<'a> {
    is_lent: &'a AtomicBool,
    pub place: u8,
}

impl<T: Copy + PartialEq> Shelf<T> {
    pub const fn new() -> Self {
        let places = [const { Alone(UnsafeCell::new(None)) }; PLACES];
        Self { owner: Alone(AtomicUsize::new(0)), is_lent: Alone(AtomicBool::new(false)), places }
    }

    #[inline(always)]
    fn is_mine(&self) -> bool {
        // SAFETY: it has no preconditions.
        let (owner, me) = (&self.owner.0, unsafe { libc::pthread_self() } as usize);
        match owner.load(Relaxed) {
            0 => owner.compare_exchange(0, me, Relaxed, Relaxed).is_ok(),
            owner => owner == me,
        }
    }

    /// Puts `item` in the place that `key` chooses, unless the shelf is in use or is not this thread's.
    #[inline(always)]
    pub fn lend(&self, key: usize, item: T) -> Option<Loan<'_>> {
        let is_lent = &self.is_lent.0;
        if !self.is_mine() || is_lent.load(Relaxed) {
            return None;
        }
        is_lent.store(true, Relaxed);
        let place = ((key as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
        // SAFETY: this thread has the only loan, and has told nobody of it yet.
        let held = unsafe { &mut *self.places[usize::from(place)].0.get() };
        if *held != Some(item) {
            *held = Some(item);
        }
        Some(Loan { is_lent, place })
    }

    /// # Safety
    /// `place` is that of a loan, which began before this call and ends after it.
    #[inline(always)]
    pub unsafe fn read(&self, place: u8) -> T {
        // SAFETY: the caller's promise, by which it is filled and is not being written.
        unsafe { (*self.places[usize::from(place)].0.get()).unwrap_unchecked() }
    }
}

impl Drop for Loan<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.is_lent.store(false, Relaxed);
    }
}
