//! The tables that address sampling fills. They exist only with `LAGGARD_MEMORY`.

use std::sync::Arc;

use laggard_record::{ContextId, TaskId, TeamId, TimelineId};

use crate::Table;
use crate::row::row;

/// How sampling went.
pub const SAMPLING: Table<Sampling> =
    Table::new("address_sampling", "How a process's addresses were sampled.");
row! {
    /// A row of [`SAMPLING`].
    struct Sampling {
        period_ns: Option<u64>, "ns" "A thread's CPU time between timer samples; null if no thread had a timer",
        undecoded: u64, "count" "The timer samples that gave no address",
        lost: u64, "count" "The samples and reported accesses lost for want of room",
        lost_faults: u64, "count" "The page faults lost for want of room",
        obstacle: Option<String>, "text" "Why figures are missing, and what to do",
        hardware: Option<Arc<str>>, "text" "`pebs` or `ibs`, if threads were sampled by that too",
        no_hardware: Option<String>, "text" "Why some thread was not",
    }
}

/// Each sample.
pub const ADDRESS_SAMPLES: Table<AddressSample> = Table::new(
    "address_samples",
    "An address that a thread used, or a first touch. Part of the trace.",
);
row! {
    /// A row of [`ADDRESS_SAMPLES`].
    struct AddressSample {
        source: Arc<str>, "text" "`pebs`, `ibs`, `timer`, `reported` by `laggard_access`, or `first-touch`, which is not traffic",
        timeline: TimelineId, "id" "The operating-system thread",
        thread: u32, "number" "Its number at the time",
        team: Option<TeamId>, "id" "The innermost team; null for a reported access",
        task: Option<TaskId>, "id" "The innermost explicit task; null for a reported access",
        context: ContextId, "id" "The innermost region or construct",
        time_ns: u64, "ns" "When",
        module: Option<u32>, "id" "The module that holds the instruction",
        instruction: Option<u64>, "address" "The instruction, in that module's file",
        address: u64, "address" "The byte used",
        is_write: Option<bool>, "flag" "Whether it was written",
        object: Option<u32>, "id" "What it belonged to then, as in `data_objects`",
        cpu: Option<u16>, "number" "The CPU",
        cpu_node: Option<u32>, "number" "The CPU's NUMA node",
        page_node: Option<u32>, "number" "The page's NUMA node; null for a first touch",
        latency_cycles: Option<u32>, "cycles" "How long a load took, if hardware timed it",
        level: Option<Arc<str>>, "text" "Where hardware found the data: `l1`, `fill-buffer`, `l2`, `l3`, another `cache` of the node, its `memory`, `remote-cache`, `remote-memory` or `uncached`",
    }
}

/// What samples land in.
pub const DATA_OBJECTS: Table<DataObject> = Table::new(
    "data_objects",
    "A tracked array, or a variable, stack or heap allocation site that had a sample.",
);
row! {
    /// A row of [`DATA_OBJECTS`].
    struct DataObject {
        object: u32, "id" "The object",
        kind: Arc<str>, "text" "`tracked`, `heap`, `static` or `stack`",
        name: Option<Arc<str>>, "text" "A tracked array's name, or a variable's symbol",
        module: Option<u32>, "id" "The module that allocated a heap block",
        instruction: Option<u64>, "address" "The last byte of its call, in that module's file",
        bytes: u64, "bytes" "The size of its largest instance",
        element_size: Option<u64>, "bytes" "A tracked array's element size",
    }
}

/// Traffic.
pub const LOCALITY: Table<Traffic> = Table::new(
    "locality",
    "The samples of one object that agree in place, thread, NUMA nodes and level.",
);
row! {
    /// A row of [`LOCALITY`].
    struct Traffic {
        source: Arc<str>, "text" "`pebs`, `ibs`, `timer` or `reported`",
        object: Option<u32>, "id" "The object; null for addresses in none",
        context: Option<ContextId>, "id" "The innermost region or construct; null past the limit on rows",
        thread: Option<u32>, "number" "The thread's number; null past the limit on rows",
        cpu_node: Option<u32>, "number" "The CPU's NUMA node",
        page_node: Option<u32>, "number" "The page's NUMA node",
        samples: u64, "count" "The samples",
        writes: u64, "count" "Those that wrote",
        shared_page: u64, "count" "The writes whose page's last sampled write was another thread's, within 10 ms",
        shared_line: u64, "count" "The same for their 64-byte cache line",
        shared_address: u64, "count" "Those of `shared_line` for which the address was the same too",
        level: Option<Arc<str>>, "text" "As in `address_samples`",
        timed: Option<u64>, "count" "The samples that have a latency, if any",
        latency_cycles: Option<u64>, "cycles" "The sum of those",
        first_byte: Option<u64>, "bytes" "The least offset in the object; of 20 timer samples or more, the second least",
        last_byte: Option<u64>, "bytes" "The greatest, likewise",
    }
}

/// Traffic by slice.
pub const SLICE_LOCALITY: Table<SliceTraffic> = Table::new(
    "slice_locality",
    "One thread's samples in one slice. Only the 1,024 rows with most remote samples, and then most others.",
);
row! {
    /// A row of [`SLICE_LOCALITY`].
    struct SliceTraffic {
        source: Arc<str>, "text" "As in `locality`",
        step: u64, "step" "The slice's Lamport time, as in `slices`",
        team: Option<TeamId>, "id" "The team",
        context: ContextId, "id" "The barrier that ends the slice",
        thread: u32, "number" "The thread's number in the team",
        start_ns: u64, "ns" "When its stretch began",
        local: u64, "count" "The samples whose page was on their CPU's node",
        remote: u64, "count" "Those whose page was on another",
        unknown: u64, "count" "The rest",
    }
}

/// Placement.
pub const FIRST_TOUCHES: Table<FirstTouch> =
    Table::new("first_touches", "The pages of one object that one instruction touched first.");
row! {
    /// A row of [`FIRST_TOUCHES`].
    struct FirstTouch {
        object: u32, "id" "The object",
        context: ContextId, "id" "The innermost region or construct",
        thread: u32, "number" "The thread's number",
        cpu_node: Option<u32>, "number" "The CPU's NUMA node",
        module: Option<u32>, "id" "The module that holds the instruction",
        instruction: Option<u64>, "address" "The instruction, in that module's file",
        faults: u64, "count" "The page faults sampled: at most one for each page, or 8,192nd of the object",
        parts: Vec<u64>, "number" "Which 64ths of the object they were in",
    }
}

/// Array index against core.
pub const OBJECT_PARTS: Table<ObjectParts> =
    Table::new("object_parts", "Which parts of an object one CPU used.");
row! {
    /// A row of [`OBJECT_PARTS`].
    struct ObjectParts {
        source: Arc<str>, "text" "As in `locality`",
        object: u32, "id" "The object",
        cpu: u16, "number" "The CPU",
        samples: Vec<u64>, "count" "Entry k counts the samples in the object's k-th 64th",
    }
}

/// Source locations of instructions.
pub const INSTRUCTIONS: Table<Instruction> = Table::new(
    "instructions",
    "Where a sampled access, a first touch or an allocation is in the source. Written after the process ends, by `laggard`.",
);
row! {
    /// A row of [`INSTRUCTIONS`].
    struct Instruction {
        module: u32, "id" "The module",
        instruction: u64, "address" "The address in its file",
        function: Option<String>, "text" "The demangled function",
        file: Option<String>, "text" "The source file",
        line: Option<u32>, "number" "The line",
    }
}
