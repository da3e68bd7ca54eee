//! What a program does to files.

use crate::{ContextId, TimelineId};

/// The layer through which a file is used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u8)]
pub enum Interface {
    /// Descriptors.
    Posix,
    /// `FILE` streams.
    Stdio,
    /// `MPI_File` handles.
    MpiIo,
}

impl Interface {
    /// Every interface, in the order of its discriminant.
    pub const ALL: [Self; 3] = [Self::Posix, Self::Stdio, Self::MpiIo];

    /// The spelling in tables.
    pub fn name(self) -> &'static str {
        ["posix", "stdio", "mpiio"][self as usize]
    }
}

/// What a call does to a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum IoAction {
    /// Reads.
    Read,
    /// Writes.
    Write,
    /// Opens or creates.
    Open,
    /// Closes.
    Close,
    /// Moves the position.
    Seek,
    /// Asks for the status.
    Stat,
    /// Flushes or syncs.
    Sync,
    /// Truncates, allocates, renames or removes; or fails.
    #[default]
    Other,
}

impl IoAction {
    /// Every action, in the order of its discriminant.
    pub const ALL: [Self; 8] = {
        use IoAction::*;
        [Read, Write, Open, Close, Seek, Stat, Sync, Other]
    };

    /// The spelling in tables.
    pub fn name(self) -> &'static str {
        ["read", "write", "open", "close", "seek", "stat", "sync", "other"][self as usize]
    }

    /// Whether it reads or writes.
    #[inline(always)]
    pub fn moves_data(self) -> bool {
        matches!(self, Self::Read | Self::Write)
    }
}

/// One call on a file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct IoOperation {
    /// The calling thread.
    pub timeline: TimelineId,
    /// Its number at the time.
    pub thread: u32,
    /// The call.
    pub context: ContextId,
    /// The file and the interface.
    pub file: u32,
    /// What it did.
    pub operation: IoAction,
    /// When it began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// Where in the file it began.
    pub offset: Option<u64>,
    /// How much it read or wrote.
    pub bytes: u64,
}

/// A call that has begun, as an adapter holds it. The thread keeps nothing meanwhile, so the call
/// may be cancelled or jumped out of.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct IoCall {
    /// When it began, in ticks; or 0 if it is not recorded.
    pub start: u64,
    /// The file's number.
    pub file: u16,
    /// Where its position is kept; or [`Self::NO_POSITION`].
    pub position: u16,
    /// Through what.
    pub interface: Interface,
    /// What it does.
    pub action: IoAction,
    /// Whether all ranks make it together.
    pub is_collective: bool,
    /// Whether it is time to compare its position with the kernel's.
    pub is_check_due: bool,
}

impl IoCall {
    /// Stands for a file that has no descriptor.
    pub const NO_POSITION: u16 = u16::MAX;

    /// A call that is not recorded.
    pub const IGNORED: Self = Self {
        start: 0,
        file: 0,
        position: Self::NO_POSITION,
        interface: Interface::Posix,
        action: IoAction::Other,
        is_collective: false,
        is_check_due: false,
    };

    /// Whether it is recorded.
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        self.start != 0
    }
}
