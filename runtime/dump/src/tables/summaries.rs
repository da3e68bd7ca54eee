//! The tables that the operators compute. They are written in every mode.

use laggard_record::{Barrier, Origin, Profile, SliceMember};

use crate::Table;
use crate::row::row;

/// Time by context.
pub const PROFILE: Table<Profile> =
    Table::new("profile", "The spans of one context, over all threads.");
row!(Profile {
    context: "id" "The context, as in `names`",
    count: "count" "Its spans",
    total_ns: "ns" "Their inclusive time",
    exclusive_ns: "ns" "Their time without nested spans",
    min_ns: "ns" "The shortest",
    max_ns: "ns" "The longest",
    iterations: "count" "A loop's iterations, counted once for each team that ran it",
    bucket_ns: "ns" "The middle of each occupied histogram bucket; empty if histogram memory ran out",
    bucket_counts: "count" "The spans in each of those buckets",
    skipped: "count" "How many of `count` were only counted, to keep to the budget. If any, the times are estimates",
});

/// Lateness by slice and thread.
pub const SLICES: Table<SliceMember> = Table::new(
    "slices",
    "One thread's stretch between two synchronisations of its team. Without a trace, only the 64 slices with most waiting.",
);
row!(SliceMember {
    step: "step" "The slice's Lamport time. With `team`, it identifies the slice",
    team: "id" "The team",
    context: "id" "The barrier that ends the slice",
    timeline: "id" "The operating-system thread",
    thread: "number" "Its number in the team",
    start_ns: "ns" "When its stretch began",
    work_ns: "ns" "How long it worked, tasks run inside the barrier included",
    wait_ns: "ns" "How long it was idle before the last thread finished",
    lateness_ns: "ns" "How long after the first thread it finished",
    differential_ns: "ns" "The part of that lateness that it did not have at the start",
});

/// Waiting by barrier.
pub const BARRIERS: Table<Barrier> = Table::new("barriers", "The slices that end at one barrier.");
row!(Barrier {
    context: "id" "The barrier",
    slices: "count" "The slices analysed",
    unknown: "count" "The slices left out because records were missing, at least",
    skipped: "count" "The slices that were only counted, to keep to the budget. If any, the rest of the row and its origins are estimates",
    team_size: "count" "The threads in the largest team",
    usual_ns: "ns" "The baseline thread's work, summed over slices",
    wait_ns: "ns" "All waiting, summed over threads",
    structural_ns: "ns" "The waiting that no longer stretch explains: late starts and gaps between tasks",
    tool_ns: "ns" "The waiting that Laggard's own work explains",
    delay_counts: "count" "Entry k counts the slices whose largest delay was from 2^k to 2^(k+1) ns",
});

/// Who was late, and where.
pub const ORIGINS: Table<Origin> = Table::new(
    "origins",
    "A thread and a place at which it ran longer than its peers, however slightly.",
);
row!(Origin {
    context: "id" "The barrier that ends the late stretch",
    thread: "number" "The thread's number in its team",
    outer_thread: "number" "For a nested team, the thread that forked it",
    region: "id" "The context of the annotated region in which the stretch lost most time",
    workshare: "id" "The context of the loop, sections or single in which it lost at least half",
    delay_ns: "ns" "How much longer it ran than its peers, in total, but for `tool_ns`",
    tool_ns: "ns" "What Laggard's own work added to those stretches",
    lock_ns: "ns" "The part of that spent waiting for locks",
    io_ns: "ns" "The part spent in calls on files, if any",
    file: "id" "The context of a call on the file that took most of that, in its largest such delay",
    worked_ns: "ns" "The part of the rest in which it was seen to work. What this and the next three leave is unknown",
    preempted_ns: "ns" "The same, for being preempted",
    blocked_ns: "ns" "The same, for being blocked",
    faults_ns: "ns" "The same, for dense minor page faults",
    holder: "id" "The context of the lock or critical section that was held during its largest wait for one",
    wait_ns: "ns" "The waiting it caused in other threads, directly or passed on",
    cost_ns: "ns" "That waiting divided by the team's size: what an even spread would save",
    delay_counts: "count" "Entry k counts the delays from 2^k to 2^(k+1) ns",
    delay_sums_ns: "ns" "Entry k is the sum of those delays",
    worst_ns: "ns" "The largest single delay",
    worst_start_ns: "ns" "When that stretch began",
    worst_step: "step" "Its Lamport time",
    worst_attributes: "text" "The attributes that held then, as `key=value, ...`",
});
