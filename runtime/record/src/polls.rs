//! What a thread's recorder and the MPI adapter share, so that most polls need not reach the recorder.

use std::cell::Cell;
use std::ptr::null;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};

/// A pointer, and the value that it led to when an allowance was granted.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Seen<Pointer>(pub Pointer, pub u64);

/// Leave for one thread to make some polls without timing them. The recorder grants it at the end of
/// a poll that was timed, and takes the counts at the next call that reaches it.
///
/// The leave holds only while all that was [`Seen`] is unchanged.
/// The pointers are valid while `left` is above 0, and that of `tick` for ever after.
#[repr(C)]
pub struct PollAllowance {
    /// How many more may go untimed.
    pub left: Cell<u64>,
    /// The kernel's coarse clock. While it stands, nothing has taken long.
    pub tick: Cell<Seen<*const [AtomicU64; 2]>>,
    /// The number of the thread's open regions and constructs.
    pub depth: Cell<Seen<*const AtomicUsize>>,
    /// When the innermost began.
    pub start: Cell<Seen<*const AtomicU64>>,
    /// The [`key`](Self::key) of each site that it is for, or 0, and its untimed polls.
    pub sites: [[Cell<u64>; 2]; Self::SITES],
}

impl PollAllowance {
    /// Sites that one run of polls may take turns at.
    pub const SITES: usize = 8;

    /// One that allows nothing.
    pub const fn none() -> Self {
        Self {
            left: Cell::new(0),
            tick: Cell::new(Seen(null(), 0)),
            depth: Cell::new(Seen(null(), 0)),
            start: Cell::new(Seen(null(), 0)),
            sites: [const { [Cell::new(0), Cell::new(0)] }; Self::SITES],
        }
    }

    /// Stands for the id of a function's name, and a return address, which has 47 bits.
    #[inline(always)]
    pub fn key(name: u32, site: u64) -> u64 {
        u64::from(name) << 48 | site
    }

    /// The count of a site, if the leave is for that.
    #[inline(always)]
    pub fn count_of(&self, key: u64) -> Option<&Cell<u64>> {
        self.sites.iter().find(|[its, _]| its.get() == key).map(|[_, count]| count)
    }

    /// A number that changes whenever a clock's seconds or nanoseconds do.
    #[inline(always)]
    pub fn tick_of([seconds, ns]: &[AtomicU64; 2]) -> u64 {
        seconds.load(Relaxed).wrapping_add(ns.load(Relaxed))
    }
}
