//! One address that a thread used.

use laggard_record::{ContextId, Span, TaskId, TeamId, TimelineId};

/// How an address became known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Source {
    /// Decoded from the registers at a timer's tick.
    #[default]
    Timer,
    /// Given to `laggard_access`.
    Reported,
    /// A page fault. It tells of placement, and never counts as traffic.
    Fault,
    /// Intel's precise event-based sampling.
    Pebs,
    /// AMD's instruction-based sampling.
    Ibs,
}

impl Source {
    /// Every source, in the order of its discriminant.
    pub const ALL: [Self; 5] = [Self::Timer, Self::Reported, Self::Fault, Self::Pebs, Self::Ibs];

    /// Whether the CPU takes these samples itself.
    pub fn is_hardware(self) -> bool {
        matches!(self, Self::Pebs | Self::Ibs)
    }

    /// The spelling in tables and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Timer => "timer",
            Self::Reported => "reported",
            Self::Fault => "first-touch",
            Self::Pebs => "pebs",
            Self::Ibs => "ibs",
        }
    }
}

/// Where the CPU found the data.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Level {
    /// The first cache.
    L1,
    /// On its way already, for an earlier miss or a prefetch.
    FillBuffer,
    /// The second cache.
    L2,
    /// The third cache.
    L3,
    /// Another cache of the same node.
    Cache,
    /// The memory of the same node.
    Memory,
    /// A cache of another node.
    RemoteCache,
    /// The memory of another node.
    RemoteMemory,
    /// A device, or memory that is never cached.
    Uncached,
}

impl Level {
    /// The spelling in tables and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::L1 => "l1",
            Self::FillBuffer => "fill-buffer",
            Self::L2 => "l2",
            Self::L3 => "l3",
            Self::Cache => "cache",
            Self::Memory => "memory",
            Self::RemoteCache => "remote-cache",
            Self::RemoteMemory => "remote-memory",
            Self::Uncached => "uncached",
        }
    }
}

/// A module, and an address in its file.
pub type Code = (u32, u64);

/// An address that a thread used.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sample {
    /// How it became known.
    pub source: Source,
    /// The thread.
    pub timeline: TimelineId,
    /// When.
    pub time_ns: u64,
    /// The instruction.
    pub code: Option<Code>,
    /// The byte used.
    pub address: u64,
    /// Whether it was written.
    pub is_write: Option<bool>,
    /// The CPU.
    pub cpu: Option<u16>,
    /// The CPU's NUMA node.
    pub cpu_node: Option<u32>,
    /// The page's NUMA node.
    pub page_node: Option<u32>,
    /// For a page fault, how many before it were not sampled.
    pub skipped: u16,
    /// How long a load took.
    pub latency_cycles: Option<u32>,
    /// Where the data was.
    pub level: Option<Level>,
}

/// What a thread was doing.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Place {
    pub context: ContextId,
    pub thread: u32,
    pub team: Option<TeamId>,
    pub task: Option<TaskId>,
}

impl From<&Span> for Place {
    fn from(&Span { context, thread, team, task, .. }: &Span) -> Self {
        Self { context, thread, team, task }
    }
}
