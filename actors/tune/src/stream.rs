//! Whether a descriptor's sequential reads gain from a wider window of the kernel's own read-ahead.
//!
//! Announcing them one by one would slow them, since the kernel fetches them in larger pieces by itself. It also
//! fetches in bursts, so they are judged by spans that hold several of those.

use crate::pace::{Judged, Read, helps};

const SPAN_BYTES: u64 = 8 << 20;
const MOST_SPAN_READS: u64 = 4096;
/// While it helps, so many spans' reads pass unwatched between two that are judged.
const RESTING_SPANS: u64 = 4;

#[derive(Clone, Copy, Default)]
struct Span {
    reads: u64,
    bytes: u64,
    time_ns: u64,
}

/// What to do after a read.
pub enum Step {
    Watch,
    Widen,
    Keep { judged: Judged, rest: u32 },
    Stop(Judged),
}

#[derive(Default)]
pub struct Stream {
    span: Span,
    /// The span before the window was widened, once it has been.
    before: Option<Span>,
    /// The reads that passed unwatched before this span.
    rested: u64,
}

impl Stream {
    pub fn is_widened(&self) -> bool {
        self.before.is_some()
    }

    pub fn after(&mut self, read: Read) -> Step {
        self.span.reads += 1;
        self.span.bytes += read.bytes;
        self.span.time_ns += read.time_ns;
        if self.span.bytes < SPAN_BYTES && self.span.reads < MOST_SPAN_READS {
            return Step::Watch;
        }
        let span = std::mem::take(&mut self.span);
        let Some(before) = self.before else {
            self.before = Some(span);
            return Step::Widen;
        };
        let unwidened_ns = before.time_ns as f64 * span.bytes as f64 / before.bytes as f64;
        let (before_ns, mean_ns) = (unwidened_ns as u64 / span.reads, span.time_ns / span.reads);
        let judged = Judged::of(self.rested + span.reads, before_ns, mean_ns);
        self.rested = RESTING_SPANS * span.reads;
        match helps(before_ns, mean_ns) {
            true => Step::Keep { judged, rest: self.rested as u32 },
            false => Step::Stop(judged),
        }
    }
}
