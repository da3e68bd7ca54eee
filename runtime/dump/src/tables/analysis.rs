//! The tables that `laggard analyse` derives from the others. Each is one file, for all processes.

use laggard_record::ContextId;

use crate::Table;
use crate::row::row;

/// The names of these tables, which can always be made again.
pub const DERIVED: [&str; 5] =
    [LABELS.name, OBJECT_LABELS.name, CLOCKS.name, WAITS.name, RANK_ORIGINS.name];

/// What contexts are called.
pub const LABELS: Table<Label> =
    Table::new("labels", "A context, as the report names it. Made by `laggard analyse`.");
row! {
    /// A row of [`LABELS`].
    struct Label {
        process: u64, "id" "The process",
        rank: u32, "number" "Its MPI rank",
        context: ContextId, "id" "As in `names`",
        name: std::sync::Arc<str>, "text" "Its name in the profile",
        site: std::sync::Arc<str>, "text" "Its name in an origin: a region's own, or the function, file and line",
    }
}

/// What data objects are called.
pub const OBJECT_LABELS: Table<ObjectLabel> = Table::new(
    "object_labels",
    "A data object, as the report names it. Made by `laggard analyse`.",
);
row! {
    /// A row of [`OBJECT_LABELS`].
    struct ObjectLabel {
        process: u64, "id" "The process",
        rank: u32, "number" "Its MPI rank",
        object: u32, "id" "As in `data_objects`",
        name: std::sync::Arc<str>, "text" "A variable's name, a tracked array's, or where a block was allocated",
    }
}

/// Each rank's clock.
pub const CLOCKS: Table<RankClock> = Table::new(
    "clocks",
    "A rank's clock. Its time `t` is `t - offset_ns - (t - since_ns) * drift` on the job's common clock. Made by `laggard analyse`.",
);
row! {
    /// A row of [`CLOCKS`].
    struct RankClock {
        process: u64, "id" "The process",
        rank: u32, "number" "Its MPI rank",
        job: u32, "number" "Its `MPI_COMM_WORLD`, by its place in the report's `mpi`",
        clock: u32, "number" "The lowest rank that reads the same clock",
        is_common: bool, "flag" "Whether that is the one to which the others are mapped",
        since_ns: i64, "signed ns" "A time on it: about that of its first communication",
        offset_ns: i64, "signed ns" "How far it was ahead then",
        drift: f64, "share" "What it gains for each of its own nanoseconds",
        error_ns: Option<u64>, "ns" "The most by which a corrected time is wrong, if communication bounds that",
        slack_ns: u64, "ns" "How much too early the job's messages had to be allowed to arrive. Unless 0, errors are estimates",
    }
}

/// Who waited for whom.
pub const WAITS: Table<Wait> = Table::new(
    "waits",
    "A time in which an MPI call waited for another rank to enter its own. A rank's rows are in the order in which its calls ended. Times count from the start of the job's first process, on the common clock. Made by `laggard analyse`.",
);
row! {
    /// A row of [`WAITS`].
    struct Wait {
        process: u64, "id" "The process",
        rank: u32, "number" "Its MPI rank",
        job: u32, "number" "As in `clocks`",
        thread: u32, "number" "The thread that waited",
        context: ContextId, "id" "Its call",
        start_ns: u64, "ns" "When the wait began: at the call's entry, or at the start of the polling that it ends",
        duration_ns: u64, "ns" "How long it was until the partner came",
        partner: u32, "number" "The rank that it waited for; in a collective, the last to come",
        origin: Option<u64>, "id" "The row of `rank_origins` that most of it is charged to. Null if it is blamed on nobody",
        origin_rank: Option<u32>, "number" "That origin's rank",
        origin_start_ns: Option<u64>, "ns" "When its late stretch began",
        delay_ns: Option<u64>, "ns" "How long that delay was, seen from the waiter. Of several like stretches in a row, the mean",
        charged_ns: Option<u64>, "ns" "The part of the wait that is charged to it",
        worked_ns: Option<u64>, "ns" "The part of `delay_ns` in which it was seen to work, if its causes are known",
        preempted_ns: Option<u64>, "ns" "The part in which it was preempted",
        blocked_ns: Option<u64>, "ns" "The part in which it was blocked",
        faults_ns: Option<u64>, "ns" "The part in page faults",
        io_ns: Option<u64>, "ns" "The part in calls on files",
    }
}

/// Where ranks made one another wait.
pub const RANK_ORIGINS: Table<RankOrigin> = Table::new(
    "rank_origins",
    "A place at which a rank ran longer than its peers, and others waited for it, however slightly. The report's origins across ranks are those that stand out. Made by `laggard analyse`.",
);
row! {
    /// A row of [`RANK_ORIGINS`].
    struct RankOrigin {
        process: u64, "id" "The process",
        rank: u32, "number" "Its MPI rank",
        job: u32, "number" "As in `clocks`",
        origin: u64, "id" "Unique in the job",
        thread: u32, "number" "The thread that called MPI",
        context: ContextId, "id" "The call that ends the late stretch",
        region: Option<ContextId>, "id" "The annotated region in which it lost most",
        parallel: Option<ContextId>, "id" "The parallel construct in which it lost at least half",
        barrier: Option<ContextId>, "id" "If at least half was one thread of that construct: what that was late for",
        late_thread: Option<u32>, "number" "That thread",
        outer_thread: Option<u32>, "number" "In a nested team, the thread that forked it",
        wait_ns: u64, "ns" "The waiting that it caused, directly or passed on",
        delay_ns: u64, "ns" "How much longer it ran, in total",
        worked_ns: u64, "ns" "The part of that in which it was seen to work",
        preempted_ns: u64, "ns" "The part in which it was preempted",
        blocked_ns: u64, "ns" "The part in which it was blocked",
        faults_ns: u64, "ns" "The part in page faults",
        io_ns: u64, "ns" "The part in calls on files",
        file: Option<ContextId>, "id" "A call on the file that took longest",
        tool_ns: u64, "ns" "What Laggard's own work added. It is not in `delay_ns`",
        executions: u64, "count" "The times that the rank made this call, after any computation to speak of",
        usual_ns: u64, "ns" "What a peer took instead, on average over the delay",
        worst_ns: u64, "ns" "The largest single delay",
        worst_start_ns: u64, "ns" "When that stretch began, as in `waits`",
        delay_counts: Vec<u64>, "count" "Entry k counts the delays from 2^k to 2^(k+1) ns",
        delay_sums_ns: Vec<u64>, "ns" "Entry k is the sum of those",
    }
}
