//! A thread's stack of open regions and constructs.
//!
//! Only the owner writes it. The fields are relaxed atomics, which compile to plain moves, so that
//! the collector may read what is still open when the process exits.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed};

use laggard_record::{ContextId, Kind};

use crate::names::NameId;
use crate::plain::wire::MAX_SHARES;
use crate::ring::Slot;
use crate::thinning::{Sampling, Tallies};
use crate::wire::THREAD_MASK;

/// Frame 0 is the root and the last one counts what did not fit, which leaves 1022 levels.
pub(crate) const FRAMES: usize = 1024;
pub(crate) const DEEPEST: usize = FRAMES - 2;

/// A frame's kind, with a region's name or a team member's thread number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Label(u32);

impl Label {
    pub const OVERFLOW: Self = Self::new(Kind::Root, 1);

    #[inline(always)]
    pub const fn new(kind: Kind, detail: u32) -> Self {
        Self((kind as u32) << 24 | detail & THREAD_MASK)
    }

    #[inline(always)]
    pub fn region(name: NameId) -> Self {
        Self((Kind::Region as u32) << 24 | name.0)
    }

    #[inline(always)]
    pub fn kind(self) -> Kind {
        Kind::ALL.get((self.0 >> 24) as usize).copied().unwrap_or(Kind::Root)
    }

    pub fn detail(self) -> u32 {
        self.0 & THREAD_MASK
    }
}

pub(crate) struct Frame {
    pub start: AtomicU64,
    nested: AtomicU64,
    /// A team's or task's id, a loop's iterations, or the start of the stretch before a barrier.
    value: AtomicU64,
    /// Above its 16 bits, the frame's [`Sampling`].
    context: AtomicU32,
    label: AtomicU32,
}

impl Frame {
    #[inline(always)]
    pub fn open(&self, label: Label, context: ContextId) {
        self.label.store(label.0, Relaxed);
        self.context.store(context.0, Relaxed);
        self.nested.store(0, Relaxed);
    }

    pub fn set_context(&self, context: ContextId) {
        self.context.store(context.0, Relaxed);
    }

    #[inline(always)]
    pub fn label(&self) -> Label {
        Label(self.label.load(Relaxed))
    }

    #[inline(always)]
    pub fn context(&self) -> ContextId {
        ContextId(self.context.load(Relaxed) & 0xffff)
    }

    #[inline(always)]
    pub fn sampling(&self) -> Sampling {
        Sampling::from_wire(u64::from(self.context.load(Relaxed) >> 16))
    }

    /// A skipped frame's start need only be a time before it began.
    #[inline(always)]
    pub fn set_sampling(&self, sampling: Sampling) {
        self.context.store((sampling.to_wire() as u32) << 16 | self.context().0, Relaxed);
    }

    #[inline(always)]
    pub fn start(&self) -> u64 {
        self.start.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_start(&self, ticks: u64) {
        self.start.store(ticks, Relaxed);
    }

    /// Makes it a frame that only gives others their context, and becomes no span.
    pub fn disown(&self) {
        self.set_start(0);
        // The quick way to end a region is only for one with nothing nested.
        self.add_nested(1);
    }

    #[inline(always)]
    pub fn is_disowned(&self) -> bool {
        self.start() == 0
    }

    #[inline(always)]
    pub fn nested(&self) -> u64 {
        self.nested.load(Relaxed)
    }

    #[inline(always)]
    pub fn add_nested(&self, ticks: u64) {
        self.nested.store(self.nested().wrapping_add(ticks), Relaxed);
    }

    #[inline(always)]
    pub fn value(&self) -> u64 {
        self.value.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_value(&self, value: u64) {
        self.value.store(value, Relaxed);
    }
}

/// The worksharing constructs that have ended in a stretch, and wait for its record.
pub(crate) struct HeldShares {
    pub stretch_start: AtomicU64,
    count: AtomicUsize,
    slots: [[AtomicU64; 2]; MAX_SHARES + 1],
}

impl HeldShares {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.count.load(Relaxed)
    }

    #[inline(always)]
    pub fn get(&self, at: usize) -> Slot {
        self.slots[at % self.slots.len()].each_ref().map(|word| word.load(Relaxed))
    }

    #[inline(always)]
    pub fn push(&self, slot: Slot) {
        let at = self.len();
        let words = &self.slots[at % self.slots.len()];
        words[0].store(slot[0], Relaxed);
        words[1].store(slot[1], Relaxed);
        self.count.store(at + 1, Relaxed);
    }

    #[inline(always)]
    pub fn clear(&self) {
        self.count.store(0, Relaxed);
    }
}

/// What a thread shows the collector, besides its ring.
#[repr(align(128))]
pub(crate) struct Stack {
    pub depth: AtomicUsize,
    frames: [Frame; FRAMES],
    /// The first two words of the transfer that the innermost MPI call is for.
    pub purpose: [AtomicU64; 2],
    pub shares: HeldShares,
    /// At a barrier whose arrival is held back: its ordinal, and the team's size.
    pub held_arrival: [AtomicU64; 2],
    pub tallies: Tallies,
    pub dropped: AtomicU64,
    /// Set, with release ordering, after the thread's last record.
    pub retired: AtomicBool,
}

impl Stack {
    /// Built in place: the calling thread's own stack may be smaller than this.
    pub fn new() -> Arc<Self> {
        let mut stack = Arc::<Self>::new_uninit();
        let only = Arc::get_mut(&mut stack).expect("a new Arc is not shared");
        // SAFETY: every field is an atomic integer, pointer or flag, for which zero is valid.
        unsafe {
            only.as_mut_ptr().write_bytes(0, 1);
            stack.assume_init()
        }
    }

    #[inline(always)]
    pub fn depth(&self) -> usize {
        self.depth.load(Relaxed)
    }

    #[inline(always)]
    pub fn set_depth(&self, depth: usize) {
        self.depth.store(depth, Relaxed);
    }

    #[inline(always)]
    pub fn frame(&self, depth: usize) -> &Frame {
        &self.frames[depth % FRAMES]
    }

    #[inline(always)]
    pub fn top(&self) -> &Frame {
        self.frame(self.depth())
    }

    pub fn count_drop(&self) {
        self.dropped.fetch_add(1, Relaxed);
    }
}
