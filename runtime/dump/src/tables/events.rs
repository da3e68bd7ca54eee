//! The tables that hold the stream of records. They are written only while tracing.

use laggard_record::{Access, Activity, Arrival, Attribute, Gap, Object, Span};

use crate::row::row;
use crate::{Sequenced, Table};

/// Completed regions and constructs.
pub const SPANS: Table<Span> = Table::new(
    "spans",
    "A completed region, construct, task or wait on one thread. A span follows those nested in it.",
);
/// Regions open at barriers.
pub const OPEN: Table<Sequenced<Span>> = Table::new(
    "open",
    "A region that was open when its thread reached a barrier, up to that arrival. Its span comes later.",
);
row!(Span {
    timeline: "id" "The operating-system thread, as in `threads`",
    thread: "number" "The OpenMP thread number in a team; outside one, the timeline",
    context: "id" "What ran, and inside what, as in `names`",
    cpu: "number" "The CPU at the end, as in `cpus`",
    start_ns: "ns" "When it began",
    duration_ns: "ns" "How long it took",
    nested_ns: "ns" "The part that other spans account for; the rest is exclusive time",
    team: "id" "The innermost execution of a parallel region. With `thread`, the implicit task",
    task: "id" "The innermost explicit task",
    iterations: "count" "A loop's iterations over the whole team, where the runtime gives them. For a run of empty MPI polls, their number; the span is as long as they were together",
});

/// Arrivals at barriers.
pub const ARRIVALS: Table<Sequenced<Arrival>> =
    Table::new("arrivals", "A thread reaching a barrier in a team of two or more.");
row!(Arrival {
    timeline: "id" "The operating-system thread",
    thread: "number" "Its number in the team",
    context: "id" "The barrier",
    cpu: "number" "The CPU at arrival",
    start_ns: "ns" "When it left the previous barrier, or started in the team",
    duration_ns: "ns" "The time from then to arrival",
    team: "id" "The team",
    worked_ns: "ns" "The part of the stretch in which it was seen to work. What this and the next three leave is unknown",
    preempted_ns: "ns" "The same, for being preempted",
    blocked_ns: "ns" "The same, for being blocked",
    faults_ns: "ns" "The same, for dense minor page faults",
    ordinal: "count" "The barriers that the team had passed",
    team_size: "count" "The threads in the team",
    level: "count" "The enclosing teams of two or more, this one included",
    outer_thread: "number" "On thread 0 of a nested team, its number in the enclosing team",
    stands_for: "count" "Where slices were thinned, how many this one stands for. The least in its team counts",
});

/// Losses and stalls.
pub const GAPS: Table<Sequenced<Gap>> =
    Table::new("gaps", "A period in which a thread's ring was full.");
row!(Gap {
    timeline: "id" "The operating-system thread",
    thread: "number" "Its number when the gap ended",
    team: "id" "Its team when the gap ended",
    kind: "text" "`detail` if lateness is unaffected, `structure` if it is, `stall` if the thread waited",
    start_ns: "ns" "When it began",
    duration_ns: "ns" "How long it lasted",
    lost: "count" "The records lost. A `structure` gap is first announced by a row with 0",
});

/// Users' attributes.
pub const ATTRIBUTES: Table<Sequenced<Attribute>> = Table::new(
    "attributes",
    "A value set by `laggard_set_*`. It holds for that thread, and the teams it forks, until set again.",
);
row!(Attribute {
    timeline: "id" "The operating-system thread",
    thread: "number" "Its number at the time",
    time_ns: "ns" "When it was set",
    key: "text" "The attribute's name",
    int_value: "user's" "The value, if an integer",
    double_value: "user's" "The value, if floating-point",
    string_value: "text" "The value, if text",
});

/// The collector's passes.
pub const COLLECTOR: Table<Sequenced<Activity>> =
    Table::new("collector", "One pass of Laggard's collector thread over the rings.");
row!(Activity {
    cpu: "number" "The CPU it ran on",
    start_ns: "ns" "When it began",
    duration_ns: "ns" "How long it lasted",
    busy_ns: "ns" "The CPU time it used",
});

/// Named arrays.
pub const OBJECTS: Table<Sequenced<Object>> =
    Table::new("objects", "A call of `laggard_track` or, with only an address, `laggard_untrack`.");
row!(Object {
    timeline: "id" "The operating-system thread",
    time_ns: "ns" "When",
    name: "text" "The array's name",
    address: "address" "Its first byte",
    element_size: "bytes" "The size of an element",
    count: "count" "Its elements",
});

/// Reported accesses.
pub const ACCESSES: Table<Sequenced<Access>> =
    Table::new("accesses", "A call of `laggard_access`.");
row!(Access {
    timeline: "id" "The operating-system thread",
    thread: "number" "Its number at the time",
    context: "id" "Where in the program",
    cpu: "number" "The CPU",
    time_ns: "ns" "When",
    address: "address" "The byte accessed",
    is_write: "flag" "Whether it was written",
});
