//! Whether a `single` whose end is not told can be taken to last until the next barrier or construct.
//!
//! That holds if nothing else lies between them, which the threads that skip it can see: they get
//! there at once. Otherwise its span would take in what follows it, so it gets none.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laggard_record::Kind;

use super::ThreadRecorder;
use crate::clock::ticks;

/// Some tens of microseconds, which a page fault does not take.
const AT_ONCE_TICKS: u64 = 1 << 17;

/// Each holds a site, above a bit that says whether work follows it. Sites may displace each other.
static KNOWN: [AtomicU64; 64] = [const { AtomicU64::new(0) }; 64];

fn entry(site: u64) -> &'static AtomicU64 {
    &KNOWN[(site.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize]
}

impl ThreadRecorder {
    /// Begins such a `single`.
    pub fn begin_open_single(&mut self, site: u64) {
        self.begin_workshare(Kind::Single, site, site);
    }

    /// Skips one, which another thread runs.
    pub fn skip_open_single(&mut self, site: u64) {
        let now = ticks();
        self.end_open_workshare(|| now);
        self.pass_workshare(site);
        self.skipped_single = Some((site, now));
    }

    /// Call at the barrier or construct that follows one that was skipped.
    pub(super) fn learn_from_skip(&mut self, now: u64) {
        let Some((site, skipped)) = self.skipped_single.take() else { return };
        let has_work = now.saturating_sub(skipped) > AT_ONCE_TICKS;
        let known = entry(site).load(Relaxed);
        // A thread may only have been preempted, so having got there at once counts for good.
        if known != site << 1 && known != site << 1 | u64::from(has_work) {
            entry(site).store(site << 1 | u64::from(has_work), Relaxed);
        }
    }

    /// If the innermost frame is a `single` that work follows, takes it away and returns true.
    #[inline]
    pub(super) fn discard_open_single(&mut self) -> bool {
        let (depth, top) = (self.stack.depth(), self.stack.top());
        let site = top.value();
        let has_work =
            top.label().kind() == Kind::Single && entry(site).load(Relaxed) == site << 1 | 1;
        if has_work {
            self.stack.frame(depth - 1).add_nested(top.nested());
            self.stack.set_depth(depth - 1);
            self.moved(depth);
        }
        has_work
    }
}
