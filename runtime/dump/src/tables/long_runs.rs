//! The tables of anomalies, energy and checkpoints.

use laggard_record::{ContextId, RankId};

use crate::Table;
use crate::row::row;

/// Why events were kept.
pub const ANOMALIES: Table<Anomaly> =
    Table::new("anomalies", "Something that asked for events to be kept, in `triggered` mode.");
row! {
    /// A row of [`ANOMALIES`].
    struct Anomaly {
        detector: String, "text" "`region`, `lateness`, `mpi`, `quantile`, `change`, `efficiency`, `application` or `user`; or `node`, if another process of the host found it",
        reason: String, "text" "What was unusual, in words",
        start_ns: u64, "ns" "When it began",
        duration_ns: u64, "ns" "How long it lasted",
        context: Option<ContextId>, "id" "What ran long, or the barrier; with `region`, an MPI call stands for the computation before it",
        thread: Option<u32>, "number" "The thread that ran long, or was late",
        peer: Option<RankId>, "number" "The other end of an MPI call, or its root",
        value: Option<f64>, "number" "The unusual value: a time in ns, or a metric in its own unit",
        usual: Option<f64>, "number" "The nearest usual value",
        kept_from_ns: Option<u64>, "ns" "Where its window begins. Null if the budget was spent, or the recorder had forgotten it all",
        kept_until_ns: Option<u64>, "ns" "Where that ends, unless the run or the budget ended first",
    }
}

/// When events were kept.
pub const WINDOWS: Table<Window> = Table::new(
    "windows",
    "A period in `triggered` mode. Every span, slice, attribute and file operation that touches it is in the trace.",
);
row! {
    /// A row of [`WINDOWS`].
    struct Window {
        start_ns: u64, "ns" "When it began",
        duration_ns: u64, "ns" "Its length. The next row may carry on from its end",
    }
}

/// What the reasoner concluded.
pub const NODE_STATES: Table<NodeState> = Table::new(
    "node_states",
    "A period in which a host was not as usual, in `triggered` mode. One process of each host writes them.",
);
row! {
    /// A row of [`NODE_STATES`].
    struct NodeState {
        start_ns: u64, "ns" "When it began",
        duration_ns: u64, "ns" "Its length",
        state: String, "text" "`good`, `bad` or `mixed`",
        resource: Option<String>, "text" "What was over 80% used: `io`, `network`, `memory` or `cpu`",
        cpu: Option<f64>, "share" "The CPU time that was busy",
        memory: Option<f64>, "share" "The memory that was not available",
        io: Option<f64>, "share" "The time in which some task waited for I/O",
        watts: Option<f64>, "W" "The host's power",
    }
}

/// Energy by context.
pub const ENERGY: Table<RegionEnergy> = Table::new(
    "energy",
    "What was used while a context ran, where the host has a sensor. Threads that run side by side each count for their part. The root has a row for each of up to 128 stretches of the process's life.",
);
row! {
    /// A row of [`ENERGY`].
    struct RegionEnergy {
        context: ContextId, "id" "The context, as in `names`",
        duration_ns: u64, "ns" "The time in it",
        host_joules: f64, "J" "The whole host's energy in that time, not yet shared among its processes",
        cpu_ns: u64, "ns" "The process's CPU time in that time",
        start_ns: Option<u64>, "ns" "When it first ran, to within a reading",
        end_ns: Option<u64>, "ns" "When it last did",
    }
}

/// Marked checkpoints and restarts.
pub const CHECKPOINTS: Table<Checkpoint> =
    Table::new("checkpoints", "A checkpoint, restart or flush that the program marked.");
row! {
    /// A row of [`CHECKPOINTS`].
    struct Checkpoint {
        kind: String, "text" "`checkpoint`, `restart`, or `flush`: the time from the end of the level's latest checkpoint until one was called durable",
        level: u32, "number" "From 1, the cheapest",
        start_ns: u64, "ns" "When it began",
        duration_ns: u64, "ns" "How long it took",
        bytes: Option<u64>, "bytes" "This process's part, if it was given",
    }
}
