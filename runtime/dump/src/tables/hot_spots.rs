//! The samples that are always taken, summed by where they fell.

use laggard_record::{ContextId, TimelineId};

use crate::Table;
use crate::row::row;

/// Where threads spent their time.
pub const HOT_SPOTS: Table<HotSpot> = Table::new(
    "hot_spots",
    "One thread's samples at one instruction, in one sort of task, before one barrier and one MPI call. Each stands for 4 ms or more, or for 256 page faults.",
);
row! {
    /// A row of [`HOT_SPOTS`].
    struct HotSpot {
        timeline: TimelineId, "id" "The operating-system thread",
        thread: Option<u32>, "number" "Its number in the team, if the samples fell in a stretch that was recorded",
        barrier: Option<ContextId>, "id" "What ends that stretch. Without `thread`, the next barrier that thread 0 reached, if known",
        call: Option<ContextId>, "id" "The thread's next MPI call, or the one that it was in",
        is_in_call: bool, "flag" "Whether it was in that call",
        module: Option<u32>, "id" "The module that holds the instruction",
        address: Option<u64>, "address" "In that module's file, as in `spot_frames`; it stands for 16 bytes of code. Null inside MPI, in the kernel, off the CPU, and for the least of over 1,024 rows of a thread",
        samples: u64, "count" "The samples behind `running_ns`",
        running_ns: u64, "ns" "Time on a CPU, outside the kernel",
        kernel_ns: u64, "ns" "Time on a CPU that gave no sample, and so was in the kernel, or taken by a hypervisor",
        preempted_ns: u64, "ns" "Time ready to run, while something else had the CPU",
        faults: u64, "count" "Page faults",
        task: Option<ContextId>, "id" "The site of the task that it ran, if that was recorded",
        task_ns: Option<u64>, "ns" "How long that task ran, rounded down to a power of two; 0 below a millisecond",
    }
}

impl HotSpot {
    /// Whether it is known to be of a team's work. A task may run in a barrier, and so in no stretch.
    pub fn is_in_team(&self) -> bool {
        self.thread.is_some() || self.task.is_some()
    }
}

/// The names of their instructions.
pub const SPOT_FRAMES: Table<SpotFrame> = Table::new(
    "spot_frames",
    "A function at an address in `hot_spots`, and then each that is inlined there. Written after the process ends, by `laggard`.",
);
row! {
    /// A row of [`SPOT_FRAMES`].
    struct SpotFrame {
        module: u32, "id" "The module",
        address: u64, "address" "The address in its file",
        depth: u32, "number" "0 for the function that holds the address, 1 for one that is inlined in that, and so on",
        function: Option<String>, "text" "The demangled function",
        file: Option<String>, "text" "The source file",
        line: Option<u32>, "number" "The line in this function",
        spins: Option<bool>, "flag" "Whether the address is in a loop that only waits for another thread to change memory",
    }
}
