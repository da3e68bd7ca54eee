//! The files that a host's ranks share, one for each table, so that a job's files grow with its hosts.
//!
//! Each process still writes a whole Arrow file of its own, but only as [parts](part) of the shared one. It adds
//! those with `O_APPEND`, so none waits for another, and a kill can tear only the part that it was writing. The last
//! to [leave](roll) adds a footer that lists the batches of all, and other Arrow readers then take it for one file.

pub(crate) mod holding;
pub(crate) mod listing;
mod member;
pub(crate) mod part;
pub(crate) mod roll;

pub use member::Member;
pub use roll::close_if_last;

/// Ends the name of a group of processes, which is that of their files. A member's name goes on with a dash.
pub const GROUP_END: &str = "@ranks";

/// Ends the name of the hidden file in which a group's processes set space aside.
pub const RESERVE_END: &str = "@reserve";

/// The group that a process's name puts it in, if any.
pub fn group_of(process: &str) -> Option<&str> {
    let end = process.find(GROUP_END)? + GROUP_END.len();
    process[end..].starts_with('-').then(|| &process[..end])
}

/// Only one of a host's processes writes the topology, and a command later replaces it.
pub(crate) fn is_shared(table: &str) -> bool {
    table != crate::tables::TOPOLOGY.name
}
