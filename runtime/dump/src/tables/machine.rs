//! The tables that describe the hosts: their parts, their load, and where threads could run.

use laggard_record::TimelineId;

use crate::Table;
use crate::row::row;

/// The parts of a host.
pub const TOPOLOGY: Table<Part> = Table::new(
    "topology",
    "A package, NUMA node, cache or core. One process of each host writes them.",
);
row! {
    /// A row of [`TOPOLOGY`].
    struct Part {
        host: String, "text" "The host's name",
        kind: String, "text" "`package`, `node`, `core`, or a data or unified cache: `l1`, `l2` and so on",
        index: Option<u32>, "number" "The system's number for it. A core's is unique only within its package; a cache has none",
        cpus: String, "text" "Its CPUs, as in `0-3,8`. Empty for a node that has only memory",
        size_bytes: Option<u64>, "bytes" "A node's memory, or a cache's size",
        distances: Vec<u64>, "number" "A node's distance to each of the host's nodes, in order of `index`; 10 is local. Empty if unknown",
        source: String, "text" "`hwloc` or `sysfs`",
    }
}

/// Where threads could run.
pub const BINDINGS: Table<Binding> = Table::new(
    "bindings",
    "A thread's CPUs and its treatment by the scheduler, when it was last examined. Only a process's first 4,096 threads.",
);
row! {
    /// A row of [`BINDINGS`].
    struct Binding {
        timeline: TimelineId, "id" "The thread, as in `threads`",
        start_ns: u64, "ns" "When it was first seen",
        end_ns: u64, "ns" "When it was last examined",
        cpus: Option<String>, "text" "The CPUs that it was allowed on, as in `0-3,8`",
        migrations: Option<u64>, "count" "Its moves between CPUs since it was created",
        running_ns: Option<u64>, "ns" "Its time on a CPU since then",
        queued_ns: Option<u64>, "ns" "Its time ready to run, but waiting for a CPU",
        system_ns: Option<u64>, "ns" "The part of `running_ns` that was in the kernel, in steps of 10 ms",
        faults: Option<u64>, "count" "Its minor page faults",
    }
}

/// The load on a host.
pub const METRICS: Table<Metrics> =
    Table::new("metrics", "What a whole host did in one period, whichever program did it.");
row! {
    /// A row of [`METRICS`].
    struct Metrics {
        host: String, "text" "The host's name",
        start_unix_ns: u64, "ns" "When the period began, since 1970 in UTC",
        duration_ns: u64, "ns" "Its length",
        user_ns: Option<u64>, "ns" "CPU time in programs, over all CPUs. This and the next four count in steps of 10 ms",
        system_ns: Option<u64>, "ns" "CPU time in the kernel and its interrupts",
        idle_ns: Option<u64>, "ns" "Idle CPU time, without `iowait_ns`",
        iowait_ns: Option<u64>, "ns" "Idle CPU time with I/O outstanding",
        steal_ns: Option<u64>, "ns" "CPU time that a hypervisor gave to others",
        frequency_hz: Option<u64>, "Hz" "The mean frequency of the CPUs at the period's end",
        cpu_pressure_ns: Option<u64>, "ns" "The time in which some task waited for a CPU",
        memory_pressure_ns: Option<u64>, "ns" "The time in which some task waited for memory",
        io_pressure_ns: Option<u64>, "ns" "The time in which some task waited for I/O",
        memory_bytes: Option<u64>, "bytes" "All memory",
        available_bytes: Option<u64>, "bytes" "The memory available without swapping, at the period's end",
        disk_read_bytes: Option<u64>, "bytes" "Read from local disks",
        disk_written_bytes: Option<u64>, "bytes" "Written to them",
        network_received_bytes: Option<u64>, "bytes" "Received by network devices; on a host with none, by all interfaces but loopback",
        network_sent_bytes: Option<u64>, "bytes" "Sent by them",
        infiniband_received_bytes: Option<u64>, "bytes" "Received by InfiniBand ports",
        infiniband_sent_bytes: Option<u64>, "bytes" "Sent by them",
        joules: Option<f64>, "J" "The energy of its packages and DRAM, in a period of under a minute",
    }
}
