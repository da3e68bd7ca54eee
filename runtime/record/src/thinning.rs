//! What takes the place of the events that a budget leaves out. `docs/method/budget.md` gives the rules.
//!
//! An execution at a thinned site is *skipped*, and only counted; or it is a *sample*, chosen by
//! chance, which stands for a known number of them. A long one is always recorded, and stands for
//! itself alone.

use crate::{Causes, ContextId, Span, TimelineId};

/// A skipped region, lock or part of a task is recorded after all if it is seen to last this long.
pub const LONG_SPAN_NS: u64 = 1_000_000;

/// The same for a stretch in a team of this size. Recording it then costs the team about 5%.
#[inline(always)]
pub fn long_stretch_ns(team_size: u32) -> u64 {
    (u64::from(team_size) * 8_000).max(100_000)
}

/// The most time for which one sample speaks. Otherwise a preemption that happened to fall in a
/// sample would be multiplied.
pub const MOST_ESTIMATED_NS: u64 = 10_000_000;

/// Evidence about executions that were not recorded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Estimate {
    /// The span that came just before was a sample.
    Sample(Span, Weight),
    /// Some time between two task events of a thread whose tasks are thinned.
    TaskPart(TaskPart),
    /// Executions that were counted.
    Skipped(Skipped),
}

/// How many executions a sample stands for, itself included.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Weight {
    /// In the whole run.
    pub overall: u32,
    /// Within the span around it.
    pub in_parent: u32,
    /// Within its stretch.
    pub in_stretch: u32,
}

impl Weight {
    /// The time of the others for which a sample of `duration_ns` stands, with one of those weights.
    #[inline(always)]
    pub fn others_ns(weight: u64, duration_ns: u64) -> u64 {
        (duration_ns * (weight - 1)).min(MOST_ESTIMATED_NS)
    }
}

/// The time between two task events of a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TaskPart {
    /// Its context is that of the task, the wait or the construct that the thread was in.
    pub span: Span,
    /// 1 for a long one.
    pub stands_for: u64,
    /// For a long one, what is known of its time.
    pub causes: Causes,
}

impl TaskPart {
    /// The time of all the parts that it stands for.
    pub fn total_ns(&self) -> u64 {
        self.span.duration_ns + Weight::others_ns(self.stands_for, self.span.duration_ns)
    }
}

/// What one thread has skipped in one context, since it was last asked.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// The thread.
    pub timeline: TimelineId,
    /// What it skipped.
    pub context: ContextId,
    /// How many spans.
    pub count: u64,
    /// What a team counts once: iterations, a barrier's slices, or the tasks created at a site.
    pub items: u64,
    /// The time in which they happened.
    pub period_ns: u64,
}
