//! What a trace holds, whichever tool wrote it.

use laggard_steps::{Action, Envelope, Function};

/// What is known about a trace without going through its events.
#[derive(Debug, Default, serde::Serialize, serde::Deserialize)]
pub struct Outline {
    /// The functions' names, by id.
    pub functions: Vec<String>,
    /// Each rank's host.
    pub hosts: Vec<String>,
    /// The threads and devices that have events, and are not a rank's main thread.
    pub other_threads: u64,
    /// The ranks that have fewer records than the trace's definitions say.
    pub short_ranks: Vec<u32>,
    /// The receives that are posted, and neither completed nor cancelled.
    pub open_receives: u64,
    /// The calls of `MPI_Sendrecv`, if none of them has a message.
    pub empty_exchanges: u64,
    /// The time of the earliest event.
    pub start_ns: i64,
}

/// Who waits for whom in a collective. A root is a rank of the whole job.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pattern {
    /// No member can finish before all have begun.
    Synchronise,
    /// The root sends to all.
    FromRoot(u32),
    /// All send to the root.
    ToRoot(u32),
    /// It depends on the data or the implementation.
    Other,
}

/// An [`Action`], with what steps have no use for. A rank's times never decrease. Communicator 0
/// is `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Entered the function with an id, at a time.
    Enter(u32, i64),
    /// Left the innermost function.
    Leave(i64),
    /// Sent a message, perhaps under a request, of so many bytes.
    Send(Envelope, Option<u64>, u64),
    /// Completed a send's request.
    SendDone(u64),
    /// Posted a receive.
    Post(u64),
    /// Received a message, perhaps under a request, of so many bytes.
    Receive(Envelope, Option<u64>, u64),
    /// Found a request cancelled.
    Cancel(u64),
    /// Joined a collective on a communicator, with so many members.
    Collective(Pattern, u64, u32),
}

impl Event {
    /// The action, given the functions by id.
    #[inline]
    pub fn action(self, functions: &[Function]) -> Action {
        match self {
            Self::Enter(id, time) => Action::Enter(functions[id as usize], time),
            Self::Leave(time) => Action::Leave(time),
            Self::Send(to, request, _) => Action::Send(to, request),
            Self::SendDone(request) => Action::SendDone(request),
            Self::Post(request) => Action::Post(request),
            Self::Receive(from, request, _) => Action::Receive(from, request),
            Self::Cancel(request) => Action::Cancel(request),
            Self::Collective(_, communicator, size) => Action::Collective { communicator, size },
        }
    }
}
