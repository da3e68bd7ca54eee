//! The tables that say what ran, and where. They are written in every mode.

use laggard_record::{Context, ContextId, Cpu, Launch, Module, Thread};

use crate::Table;
use crate::row::row;

/// The context tree.
pub const NAMES: Table<Context> =
    Table::new("names", "A context: a region or construct, with the path that led to it.");
row!(Context {
    context: "id" "The context; 0 is the root",
    parent: "id" "The context around it. A team's threads inherit the path of the fork",
    kind: "text" "`root`, `region`, `parallel`, `loop`, `sections`, `single`, `barrier`, `task`, `taskwait`, `lock`, `lock-wait`, `critical`, `critical-wait`, `ordered-wait` or `mpi`",
    name: "text" "An annotated region's or a kernel's name, or an MPI function's C name",
    module: "id" "The module that holds a construct's code, as in `modules`",
    address: "address" "The return address of its call into the runtime, in that module's file. 1, with no module, for a barrier that has none and is not the join, and for a kernel, which has a row in `launches`",
});

/// Kernels' launch sites, and the callers of MPI calls.
pub const LAUNCHES: Table<Launch> = Table::new(
    "launches",
    "Where a Kokkos or RAJA kernel was launched from: its source if `laggard::forall` gave that, and otherwise its callers. Or an MPI call's site, with its callers or its line of Python. `sites` has the outcome.",
);
row!(Launch {
    context: "id" "The kernel's context, whose kind is `region`",
    function: "text" "The function that launched it",
    file: "text" "That function's source file",
    line: "number" "The line",
    policy: "text" "The execution policy",
    modules: "id" "The module of each of `addresses`",
    addresses: "address" "Return addresses in their modules' files, innermost first",
});

/// Source locations.
pub const SITES: Table<Site> = Table::new(
    "sites",
    "Where a context's construct is in the source. Written after the process ends, by `laggard`.",
);
row! {
    /// A row of [`SITES`].
    struct Site {
        context: ContextId, "id" "The context",
        function: Option<String>, "text" "The demangled function; null inside a parallel region's unnamed body",
        file: Option<String>, "text" "The source file",
        line: Option<u32>, "number" "The line",
        body: Option<u64>, "address" "A parallel construct's outlined body, which all copies of its call share; or the address of a kernel's launch",
        callers: Option<String>, "text" "The functions through which an MPI call was reached, innermost first, as in `solve cg.c:40 from main app.c:12`",
    }
}

/// Processes.
pub const PROCESSES: Table<Process> = Table::new("processes", "A process that recorded something.");
row! {
    /// A row of [`PROCESSES`].
    struct Process {
        host: String, "text" "The host's name",
        pid: u32, "id" "The kernel's id for it",
        command: String, "text" "Its command line, as it was at the start, quoted for a shell and with secrets masked",
        version: String, "text" "Laggard's version",
        clock: String, "text" "`counter` or `monotonic`: how time was read; or `imported`",
        start_ns: u64, "ns" "When Laggard started in it",
        start_unix_ns: u64, "ns" "The same moment, since 1970 in UTC",
        duration_ns: u64, "ns" "The time from then to its last flush",
        traced_ns: Option<u64>, "ns" "If the trace reached its size limit, the time from the start to that",
        records: u64, "count" "The records analysed",
        dropped: u64, "count" "The records lost before analysis",
        unwritten: u64, "count" "The rows that were analysed but could not be written",
        collector_ns: u64, "ns" "The CPU time of Laggard's collector thread",
        complete: bool, "flag" "Whether it ran to its end, and closed its files",
        signal: Option<u32>, "number" "The signal that ended it, if it still wrote everything and closed its files",
        ranks: Option<u32>, "count" "The size of its `MPI_COMM_WORLD`, once MPI has started",
        world: Option<String>, "text" "The launcher's id for that world, where it gives one",
        clock_id: Option<String>, "text" "With `host`, which clock its times are on: the kernel's boot id and any time namespace",
        causes_refused: Option<String>, "text" "Why some thread has no context-switch records, if the kernel refused them",
        communicated_ns: Option<u64>, "ns" "If `communications` reached its size limit or could not be written, the time from the start to that",
        pid_namespace: Option<u64>, "id" "The namespace in which `pid` holds",
        cpu_ns: Option<u64>, "ns" "The CPU time of all its threads, Laggard's included",
        read_bytes: Option<u64>, "bytes" "What it, and the children that it waited for, got from `read` and its like, without Laggard's own",
        written_bytes: Option<u64>, "bytes" "The same, for `write`",
        host_joules: Option<f64>, "J" "The whole host's energy while it ran",
        energy_ns: Option<u64>, "ns" "The time that this covers",
        energy_zones: Option<String>, "text" "The powercap zones that were summed",
        no_energy: Option<String>, "text" "Why no energy was measured",
        kept_spans: Option<u64>, "count" "In `triggered` mode, the spans that were kept",
        anomalies: Option<u64>, "count" "In that mode, all its anomalies, whether listed or not",
        unkept_anomalies: Option<u64>, "count" "Those for which no events were kept",
        skipped: Option<u64>, "count" "In `auto` mode, the spans that were only counted, if any. Its trace is then a sample",
        overhead_ns: Option<u64>, "ns" "An estimate of what Laggard added to `duration_ns`",
        peak_bytes: Option<u64>, "bytes" "The most memory that it has had resident",
        paused_ns: Option<u64>, "ns" "The part of `duration_ns` that it asked to leave out, if it did",
        unqueued: Option<u64>, "count" "Those of `dropped` that came to no ring, if any: a signal handler made them inside another, or their thread had none",
    }
}

/// Commands' ends.
pub const EXITS: Table<Exit> = Table::new(
    "exits",
    "How the command of `laggard run` ended. If a job has several: rank 0's success, and the first failure.",
);
row! {
    /// A row of [`EXITS`].
    struct Exit {
        status: Option<u32>, "number" "What it exited with",
        signal: Option<u32>, "number" "Or else the signal that ended it",
    }
}

/// Settings.
pub const SETTINGS: Table<Setting> = Table::new(
    "settings",
    "One of Laggard's settings as it applied, or an OpenMP variable from a fixed list.",
);
row! {
    /// A row of [`SETTINGS`].
    struct Setting {
        name: String, "text" "The variable",
        value: String, "text" "Its value",
    }
}

/// Warnings.
pub const WARNINGS: Table<Warning> = Table::new("warnings", "Something that limits the results.");
row! {
    /// A row of [`WARNINGS`].
    struct Warning {
        text: String, "text" "What happened, and what to do",
    }
}

/// Files that were cut short.
pub const CUTS: Table<Cut> = Table::new(
    "cuts",
    "A file that had no footer, and so may lack its last rows. Written by `laggard repair` and `laggard pack`.",
);
row! {
    /// A row of [`CUTS`].
    struct Cut {
        table: String, "text" "Its table",
        file: String, "text" "Its name, without `.arrow`",
    }
}

/// Threads.
pub const THREADS: Table<Thread> =
    Table::new("threads", "An operating-system thread that recorded something.");
row!(Thread {
    timeline: "id" "0 for the main thread; others count up in order of first sight",
    tid: "id" "The kernel's id for it",
    start_ns: "ns" "When it was first seen",
});

/// Topology.
pub const CPUS: Table<Cpu> =
    Table::new("cpus", "An online CPU of the host, in the system's numbering.");
row!(Cpu {
    cpu: "number" "The CPU",
    core: "number" "Its core within the package",
    package: "number" "Its package",
    node: "number" "Its NUMA node",
});

/// Loaded code.
pub const MODULES: Table<Module> =
    Table::new("modules", "The executable, or a shared library that it had loaded.");
row!(Module {
    module: "id" "The module",
    path: "text" "The file",
    build_id: "text" "Its GNU build id, in hexadecimal",
    bias: "address" "What the loader added to the file's addresses",
});

/// What the program asked to leave out.
pub const PAUSES: Table<Pause> = Table::new(
    "pauses",
    "The beginning or the end of a pause. Spans that lie wholly inside one are in no table, but `communications` has their calls.",
);
row! {
    /// A row of [`PAUSES`].
    struct Pause {
        time_ns: u64, "ns" "When",
        begins: bool, "flag" "Whether a pause begins then",
    }
}

/// The times in which a rank's calls were only counted.
pub const CALL_GAPS: Table<CallGap> = Table::new(
    "call_gaps",
    "A time between two windows of a job whose MPI calls would not all fit. `communications` has only counts of the calls in it.",
);
row! {
    /// A row of [`CALL_GAPS`].
    struct CallGap {
        start_ns: u64, "ns" "When the first such call began",
        end_ns: u64, "ns" "Just after the start of the call with which the next window begins, or of the last so far",
    }
}

impl Process {
    /// Its start and its end, in nanoseconds since 1970.
    pub fn unix_period(&self) -> (u64, u64) {
        (self.start_unix_ns, self.start_unix_ns.saturating_add(self.duration_ns))
    }
}
