//! The tree of regions and constructs in which records happen.
//!
//! A record has one context id, which gives its whole path. Attributes are records of their own, so
//! an iteration counter makes no new contexts.

use std::sync::Arc;

use crate::ContextId;

/// What sort of thing a context is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(u8)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Kind {
    /// The top of the tree.
    Root,
    /// A region that the program annotated.
    Region,
    /// One thread's part in a parallel region, up to the end of the join.
    Parallel,
    /// One thread's share of a worksharing loop.
    Loop,
    /// One thread's share of a `sections` or `workshare` construct.
    Sections,
    /// A `single` construct, on the thread that runs it.
    Single,
    /// A barrier, from arrival to exit.
    Barrier,
    /// An uninterrupted part of an explicit task.
    Task,
    /// A wait for child tasks.
    Taskwait,
    /// A wait for a lock.
    LockWait,
    /// A lock being held.
    Lock,
    /// A wait to enter a critical section.
    CriticalWait,
    /// A critical or ordered section.
    Critical,
    /// A wait for earlier iterations to leave an ordered section.
    OrderedWait,
    /// A call into MPI, or a run of tests or probes that found nothing.
    Mpi,
    /// A call on a file, with the file's path as its name if it took long; or an MPI-IO call that
    /// involves no other rank.
    Io,
}

impl Kind {
    /// Every kind, in the order of its discriminant.
    pub const ALL: [Self; 16] = [
        Self::Root,
        Self::Region,
        Self::Parallel,
        Self::Loop,
        Self::Sections,
        Self::Single,
        Self::Barrier,
        Self::Task,
        Self::Taskwait,
        Self::LockWait,
        Self::Lock,
        Self::CriticalWait,
        Self::Critical,
        Self::OrderedWait,
        Self::Mpi,
        Self::Io,
    ];

    /// The spelling in tables and JSON.
    pub fn name(self) -> &'static str {
        match self {
            Self::Root => "root",
            Self::Region => "region",
            Self::Parallel => "parallel",
            Self::Loop => "loop",
            Self::Sections => "sections",
            Self::Single => "single",
            Self::Barrier => "barrier",
            Self::Task => "task",
            Self::Taskwait => "taskwait",
            Self::LockWait => "lock-wait",
            Self::Lock => "lock",
            Self::CriticalWait => "critical-wait",
            Self::Critical => "critical",
            Self::OrderedWait => "ordered-wait",
            Self::Mpi => "mpi",
            Self::Io => "io",
        }
    }

    /// Whether this construct shares work out among a team.
    pub fn is_workshare(self) -> bool {
        matches!(self, Self::Loop | Self::Sections | Self::Single)
    }

    /// Whether this is a wait for other threads' work, and so no part of this thread's.
    pub fn is_idle(self) -> bool {
        matches!(self, Self::Taskwait | Self::OrderedWait | Self::Mpi)
    }

    /// Whether this is a wait for mutual exclusion.
    pub fn is_lock_wait(self) -> bool {
        matches!(self, Self::LockWait | Self::CriticalWait)
    }
}

/// A region or construct, together with the path that led to it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Context {
    /// This context.
    pub context: ContextId,
    /// The context around it; `None` for the root. A team's threads inherit the forker's path.
    pub parent: Option<ContextId>,
    /// What it is.
    pub kind: Kind,
    /// An annotated region's name, or an MPI function's.
    pub name: Option<Arc<str>>,
    /// The [`Module`](crate::Module) that holds a construct's code.
    pub module: Option<u32>,
    /// The return address of the construct's call into the runtime, as the module's file has it.
    pub address: Option<u64>,
}

impl Context {
    /// The address, in no module, of a barrier that has no site and is not its team's join, and of a
    /// kernel, whose site is in its [`Launch`](crate::Launch).
    pub const NOWHERE: u64 = 1;

    /// The context outside every region.
    pub const ROOT: Self = Self {
        context: ContextId::ROOT,
        parent: None,
        kind: Kind::Root,
        name: None,
        module: None,
        address: None,
    };

    /// The name of the MPI function that it is a call of.
    pub fn mpi_function(&self) -> Option<&Arc<str>> {
        self.name.as_ref().filter(|name| {
            self.kind == Kind::Mpi || (self.kind == Kind::Io && name.starts_with("MPI_"))
        })
    }

    /// The path of the file that it is a call on.
    pub fn file(&self) -> Option<&Arc<str>> {
        self.name.as_ref().filter(|_| self.kind == Kind::Io && self.mpi_function().is_none())
    }
}
