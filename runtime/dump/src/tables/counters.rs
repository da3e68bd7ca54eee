//! The tables of perf counters and samples. They are written only on request.

use laggard_record::{ContextId, TimelineId};

use crate::Table;
use crate::row::row;

/// Counts by context.
pub const COUNTERS: Table<ContextCount> = Table::new(
    "counters",
    "One event in one context, over all threads, without the contexts nested in it.",
);
row! {
    /// A row of [`COUNTERS`].
    struct ContextCount {
        context: ContextId, "id" "The context, as in `names`",
        event: String, "text" "The event",
        count: Option<u64>, "count" "As counted, without scaling. `task-clock` counts nanoseconds",
        enabled_ns: Option<u64>, "ns" "The threads' time on a CPU. Null if the event could not be read on one of them",
        running_ns: Option<u64>, "ns" "The part of that in which the event had a counter",
    }
}

/// Counts by burst.
pub const BURST_COUNTERS: Table<BurstCount> = Table::new(
    "burst_counters",
    "One event in one burst: 10 µs or more of a thread's computation between forks, barriers, task waits or MPI calls. Only in a trace.",
);
row! {
    /// A row of [`BURST_COUNTERS`].
    struct BurstCount {
        timeline: TimelineId, "id" "The operating-system thread. With `start_ns`, it identifies the burst",
        thread: u32, "number" "Its number at the time",
        context: ContextId, "id" "The construct or call that ends the burst; 0 for the thread's end",
        start_ns: u64, "ns" "When the burst began",
        duration_ns: u64, "ns" "How long it lasted",
        event: String, "text" "The event",
        count: Option<u64>, "count" "As counted, without scaling",
        enabled_ns: Option<u64>, "ns" "The thread's time on a CPU",
        running_ns: Option<u64>, "ns" "The part of that in which the event had a counter",
    }
}

/// Timed samples.
pub const SAMPLES: Table<Sample> = Table::new(
    "samples",
    "One event at a timed sample of a thread. A sample has the events of one group, or one row without any.",
);
row! {
    /// A row of [`SAMPLES`].
    struct Sample {
        timeline: TimelineId, "id" "The operating-system thread. With `time_ns`, it identifies the sample",
        time_ns: u64, "ns" "When",
        context: ContextId, "id" "The innermost region or construct",
        module: Option<u32>, "id" "The module that holds the instruction",
        address: Option<u64>, "address" "The instruction, in that module's file, as in `frames`",
        event: Option<String>, "text" "The event",
        count: Option<u64>, "count" "Since the thread began to count, without scaling",
    }
}

/// What the timed samples fell in.
pub const SAMPLED_INSTANCES: Table<SampledInstance> = Table::new(
    "sampled_instances",
    "One event in a burst, or in one execution of a region or construct, that has a row in `samples`.",
);
row! {
    /// A row of [`SAMPLED_INSTANCES`].
    struct SampledInstance {
        timeline: TimelineId, "id" "The operating-system thread",
        context: ContextId, "id" "The region or construct; or what ends the burst",
        is_burst: bool, "flag" "Whether it is a burst",
        start_ns: u64, "ns" "When it began",
        duration_ns: u64, "ns" "How long it lasted",
        event: Option<String>, "text" "The event; null if none is counted",
        before: Option<u64>, "count" "The count at its start, as in `samples`. Null if the event had no counter for some of it",
        count: Option<u64>, "count" "The count during it",
    }
}

/// Call stacks.
pub const STACKS: Table<Stack> =
    Table::new("stacks", "A call stack that was sampled in one context, over all threads.");
row! {
    /// A row of [`STACKS`].
    struct Stack {
        context: ContextId, "id" "The context, as in `names`",
        samples: u64, "count" "Its samples",
        period_ns: u64, "ns" "The CPU time between a thread's samples",
        modules: Vec<u64>, "id" "Each frame's module, innermost first. Empty if the stack is unknown",
        addresses: Vec<u64>, "address" "In each module's file, an address in the instruction that ran, or in the call",
    }
}

/// The names of sampled frames.
pub const FRAMES: Table<Frame> = Table::new(
    "frames",
    "The function at an address in `stacks` or `samples`. Written after the process ends, by `laggard`.",
);
row! {
    /// A row of [`FRAMES`].
    struct Frame {
        module: u32, "id" "The module",
        address: u64, "address" "The address in its file",
        function: Option<String>, "text" "The demangled function",
        file: Option<String>, "text" "The source file",
        line: Option<u32>, "number" "The line",
    }
}
