//! Identifiers. Each is unique within one process.

use std::num::NonZeroU64;

/// A node in the context tree. Ids are dense, and a parent's is smaller than its children's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ContextId(pub u32);

impl ContextId {
    /// The context outside every region.
    pub const ROOT: Self = Self(0);

    /// The position of this context in a table indexed by id.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// An operating-system thread. Unlike an OpenMP thread number, it is never repeated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TimelineId(pub u32);

/// A process's number in `MPI_COMM_WORLD`. Unlike the others, it means the same in every process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RankId(pub u32);

/// One execution of a parallel region.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TeamId(pub NonZeroU64);

impl TeamId {
    /// Zero stands for no team.
    #[inline]
    pub fn new(id: u64) -> Option<Self> {
        NonZeroU64::new(id).map(Self)
    }
}

/// An explicit task.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TaskId(pub NonZeroU64);

impl TaskId {
    /// Zero stands for no explicit task.
    #[inline]
    pub fn new(id: u64) -> Option<Self> {
        NonZeroU64::new(id).map(Self)
    }
}
