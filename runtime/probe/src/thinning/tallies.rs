//! What a thread has skipped, by context.
//!
//! The collector reads these counts where they are. So they take no room in the ring, cannot be
//! dropped, and are exact even for a thread that never records again.

use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicPtr, AtomicU64};

use laggard_record::ContextId;

use super::Pace;

const PAGE: usize = 256;
const PAGES: usize = (1 << 16) / PAGE;

/// One context's. Only the thread writes it.
#[derive(Default)]
pub(crate) struct Tally {
    count: AtomicU64,
    items: AtomicU64,
    pub pace: Pace,
}

impl Tally {
    /// The arguments are as in [`Skipped`](laggard_record::Skipped).
    #[inline(always)]
    pub fn add(&self, count: u64, items: u64) {
        self.count.store(self.count.load(Relaxed) + count, Relaxed);
        self.items.store(self.items.load(Relaxed).wrapping_add(items), Relaxed);
    }
}

/// All zeros is an empty one. A page is made when the thread first needs it.
pub(crate) struct Tallies([AtomicPtr<[Tally; PAGE]>; PAGES]);

/// What the collector has seen of each page.
#[derive(Default)]
pub(crate) struct Taken(Vec<Vec<(u64, u64)>>);

impl Tallies {
    #[inline(always)]
    fn page(&self, at: usize) -> Option<&[Tally; PAGE]> {
        // SAFETY: it is null, or from a box that was filled before it was stored and lives as long as this.
        unsafe { self.0[at % PAGES].load(Acquire).as_ref() }
    }

    /// Only for the thread itself.
    #[inline(always)]
    pub fn of(&self, context: ContextId) -> &Tally {
        let at = context.index() / PAGE;
        &self.page(at).unwrap_or_else(|| self.make_page(at))[context.index() % PAGE]
    }

    #[cold]
    #[inline(never)]
    fn make_page(&self, at: usize) -> &[Tally; PAGE] {
        let _undisturbed = crate::Undisturbed::default();
        let tallies: Box<[Tally]> = std::iter::repeat_with(Tally::default).take(PAGE).collect();
        self.0[at % PAGES].store(Box::into_raw(tallies).cast(), Release);
        self.page(at).expect("it has just been made")
    }

    /// Gives `emit` each context that has more than `taken` has seen, and how much more.
    pub fn take(&self, taken: &mut Taken, mut emit: impl FnMut(ContextId, u64, u64)) {
        for (at, page) in (0..PAGES).filter_map(|at| Some((at, self.page(at)?))) {
            taken.0.resize(taken.0.len().max(at + 1), Vec::new());
            taken.0[at].resize(PAGE, (0, 0));
            for ((tally, seen), id) in page.iter().zip(&mut taken.0[at]).zip(at * PAGE..) {
                let now = (tally.count.load(Relaxed), tally.items.load(Relaxed));
                let before = std::mem::replace(seen, now);
                if now != before {
                    emit(ContextId(id as u32), now.0 - before.0, now.1.wrapping_sub(before.1));
                }
            }
        }
    }
}

impl Drop for Tallies {
    fn drop(&mut self) {
        for page in self.0.iter_mut().map(|page| std::mem::replace(page.get_mut(), null_mut())) {
            if !page.is_null() {
                // SAFETY: it is from a box of that many, and nothing else refers to it any more.
                drop(unsafe { Box::from_raw(page) });
            }
        }
    }
}
