//! The tables of MPI calls. They are written in every mode.

use laggard_record::Communication;

use crate::Table;
use crate::row::row;

/// What each MPI call did.
pub const COMMUNICATIONS: Table<Communication> = Table::new(
    "communications",
    "One thing that an MPI call did, in the order in which calls ended. The rows of a call are adjacent and have the same times. Before them come the larger parts of the computation since the thread's previous call.",
);
/// The calls that have not returned.
pub const PENDING: Table<Communication> = Table::new(
    "pending",
    "An MPI call that a thread had been in for 0.1 s or more at the last flush. The columns are those of `communications`.",
);
row!(Communication {
    timeline: "id" "The calling thread",
    thread: "number" "Its number at the time; or the late thread's",
    context: "id" "The call; or the part's region or construct; or the late thread's barrier; or a call on the file that took most time",
    start_ns: "ns" "When the call, or the computation before it, began",
    duration_ns: "ns" "How long the call, the part or the thread's delay was",
    operation: "code" "0 nothing, 1 empty polls, 2 send, 3 post a receive, 4 receive, 5 probe, 6 complete a send or collective, 7 cancel; collectives: 8 synchronising, 9 from a root, 10 to a root, 11 other; 12 join a communicator, 13 finalize; before a call: 14 part, 15 late thread, 16 Laggard's own time, 17 seen to work, 18 preempted, 19 blocked, 20 in page faults, 21 in calls on files",
    communicator: "id" "The same in all its members; 0 is `MPI_COMM_WORLD`",
    peer: "number" "The other end or the root, as a rank of `MPI_COMM_WORLD`. On joining, the caller",
    tag: "number" "A message's tag. From 2^31 it is one-sided synchronisation: a message that a window is exposed, or that an access is complete; or a probe that takes a shared lock, takes an exclusive one, flushes, or unlocks",
    bytes: "bytes" "A message's length",
    size: "count" "The communicator's members",
    request: "id" "Ties a non-blocking operation to its completion. Ids recur after 2^24",
    lost: "count" "The row stands for this many such operations, which were dropped or lie in one of the `call_gaps`",
    polls: "count" "For empty polls, their number",
    inside_ns: "ns" "For empty polls, the time inside them",
    around: "id" "The innermost context that stayed open since the thread's previous call; or the late thread's region",
    follows_region: "flag" "Whether a region ended since the thread's previous call",
    workshare: "id" "The late thread's loop, sections or single",
    outer_thread: "number" "For a late thread of a nested team, the thread that forked it",
    between_ns: "ns" "For empty polls, the time on a CPU between them, if the kernel told",
});
