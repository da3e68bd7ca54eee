//! What can be written to an archive, with OTF2's codes for it.

use laggard_record::Operation;

use crate::Pattern;

/// OTF2's collective operations, in the order of their codes.
const COLLECTIVES: [&str; 17] = [
    "barrier",
    "bcast",
    "gather",
    "gatherv",
    "scatter",
    "scatterv",
    "allgather",
    "allgatherv",
    "alltoall",
    "alltoallv",
    "alltoallw",
    "allreduce",
    "reduce",
    "reduce_scatter",
    "scan",
    "exscan",
    "reduce_scatter_block",
];
/// The code for all others. It claims nothing about who waits for whom.
const CREATE_HANDLE: u8 = 17;

pub(super) fn collective(function: &str) -> Option<u8> {
    let name = function.to_lowercase();
    let name = name.strip_prefix("mpi_")?.trim_end_matches('_').trim_end_matches("_c");
    let name = name.strip_prefix('i').unwrap_or(name);
    COLLECTIVES.iter().position(|known| *known == name).map(|code| code as u8)
}

/// Who waits for whom in the collective with a code.
pub(super) fn pattern(code: u8, root: Option<u32>) -> Pattern {
    match (code, root) {
        // Barrier, allgather, alltoall, allreduce, and reduce-scatter in equal blocks.
        (0 | 6 | 8 | 11 | 16, _) => Pattern::Synchronise,
        // Broadcast and scatter.
        (1 | 4 | 5, Some(root)) => Pattern::FromRoot(root),
        // Gather and reduce.
        (2 | 3 | 12, Some(root)) => Pattern::ToRoot(root),
        _ => Pattern::Other,
    }
}

/// A communicator's members.
pub enum Communicator {
    /// MPI's, by their ranks in the whole job.
    Ranks(Vec<u64>),
    /// An OpenMP team's, by their locations, in the order of their numbers.
    Team(Vec<u64>),
}

/// A message's peer, as a rank of the whole job; its communicator; its tag; and its bytes.
pub type Message = (u32, u32, u32, u64);

/// An event record. The optional numbers are requests.
#[derive(Clone, Copy, Debug)]
pub enum Record {
    /// Entered a region.
    Enter(u32),
    /// Left it.
    Leave(u32),
    /// Sent a message.
    Send(Message, Option<u64>),
    /// Completed a send's request.
    SendDone(u64),
    /// Posted a receive.
    Post(u64),
    /// Received a message.
    Receive(Message, Option<u64>),
    /// Found a request cancelled.
    Cancel(u64),
    /// Began a collective.
    CollectiveBegin,
    /// Began a non-blocking one.
    CollectiveRequest(u64),
    /// Ended either: OTF2's code for it, its communicator, its root, and its request.
    CollectiveEnd(u8, u32, Option<u32>, Option<u64>),
    /// Forked a team of so many threads.
    Fork(u32),
    /// Joined it.
    Join,
    /// Began its part in the team with a communicator.
    TeamBegin(u32),
    /// Ended that.
    TeamEnd(u32),
}

impl Record {
    /// The end of the collective in an MPI function. The function's own code is taken if that says who
    /// waits for whom as `operation` does, and otherwise the plainest code that does.
    pub fn collective_end(
        function: &str,
        operation: Operation,
        (communicator, root): (u32, Option<u32>),
        request: Option<u64>,
    ) -> Self {
        let plainest = match operation {
            Operation::Synchronise => 0,
            Operation::FromRoot => 1,
            Operation::ToRoot => 12,
            _ => CREATE_HANDLE,
        };
        let own = collective(function).filter(|it| pattern(*it, root) == pattern(plainest, root));
        Self::CollectiveEnd(own.unwrap_or(plainest), communicator, root, request)
    }
}
