//! What the operators compute.

use crate::{ContextId, TeamId, TimelineId};

/// The spans of one context, over all threads.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Profile {
    /// The context.
    pub context: ContextId,
    /// The number of spans.
    pub count: u64,
    /// Their total duration.
    pub total_ns: u64,
    /// That total without the spans nested in them.
    pub exclusive_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// A loop's iterations, summed over executions and counted once for each team.
    pub iterations: Option<u64>,
    /// The middle of each occupied histogram bucket; empty when histogram memory ran out.
    pub bucket_ns: Vec<u64>,
    /// The number of spans in each of those buckets.
    pub bucket_counts: Vec<u64>,
    /// How many of `count` were only counted. If any were, the times are estimates.
    pub skipped: Option<u64>,
}

/// One thread's part in a slice: the stretches of a team between two synchronisations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SliceMember {
    /// The slice's Lamport time.
    pub step: u64,
    /// The team.
    pub team: TeamId,
    /// The barrier that ends the slice.
    pub context: ContextId,
    /// The thread.
    pub timeline: TimelineId,
    /// Its number in the team.
    pub thread: u32,
    /// When its stretch began.
    pub start_ns: u64,
    /// How long it worked, including tasks that it ran inside the barrier.
    pub work_ns: u64,
    /// How long it was idle before the last thread finished.
    pub wait_ns: u64,
    /// How long after the first thread it finished.
    pub lateness_ns: u64,
    /// The part of that lateness that it did not already have at the start.
    pub differential_ns: u64,
}

/// The slices that end at one barrier.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Barrier {
    /// The barrier.
    pub context: ContextId,
    /// The number of slices analysed.
    pub slices: u64,
    /// The number left out because records were missing.
    pub unknown: u64,
    /// The number that were only counted. If any were, the times and delays are estimates.
    pub skipped: Option<u64>,
    /// The largest team.
    pub team_size: u32,
    /// The usual thread's work, summed over slices.
    pub usual_ns: u64,
    /// All waiting, summed over threads.
    pub wait_ns: u64,
    /// The waiting that no longer stretch explains: late starts and gaps between tasks.
    pub structural_ns: u64,
    /// The waiting that Laggard's own work explains.
    pub tool_ns: u64,
    /// Entry `k` counts the slices whose largest delay was in `2^k..2^(k+1)` nanoseconds.
    pub delay_counts: Vec<u64>,
}

/// A thread and a place at which it ran longer than its peers.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Origin {
    /// The barrier that ends the late stretch.
    pub context: ContextId,
    /// The thread's number in its team.
    pub thread: u32,
    /// For a nested team, the thread that forked it.
    pub outer_thread: Option<u32>,
    /// The annotated region in which the stretch lost most time.
    pub region: Option<ContextId>,
    /// The worksharing construct in which the stretch lost most of its delay.
    pub workshare: Option<ContextId>,
    /// How much longer it ran than its peers, in total.
    pub delay_ns: u64,
    /// What Laggard's own work added to those stretches. It is not in `delay_ns`.
    pub tool_ns: Option<u64>,
    /// The part of the delay which it spent waiting for locks.
    pub lock_ns: u64,
    /// The part which it spent in calls on files, if any.
    pub io_ns: Option<u64>,
    /// The call on the file that took most of that, in its largest such delay.
    pub file: Option<ContextId>,
    /// The part in which it was seen to work.
    pub worked_ns: u64,
    /// The same, for being preempted.
    pub preempted_ns: u64,
    /// The same, for being blocked.
    pub blocked_ns: u64,
    /// The same, for page faults.
    pub faults_ns: u64,
    /// The lock or critical section that was held during its largest wait, if that is certain.
    pub holder: Option<ContextId>,
    /// The waiting that this caused in other threads, directly or passed on.
    pub wait_ns: u64,
    /// The elapsed time that an even spread of the delay would have saved.
    pub cost_ns: u64,
    /// Entry `k` counts the delays in `2^k..2^(k+1)` nanoseconds.
    pub delay_counts: Vec<u64>,
    /// Entry `k` is the sum of those delays.
    pub delay_sums_ns: Vec<u64>,
    /// The largest single delay.
    pub worst_ns: u64,
    /// When that stretch began.
    pub worst_start_ns: u64,
    /// Its Lamport time.
    pub worst_step: u64,
    /// The user's attributes at the time, as `key=value, ...`.
    pub worst_attributes: Option<String>,
}
