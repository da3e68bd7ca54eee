//! What a trace holds, whichever tool wrote it.

use laggard_steps::{Action, Envelope, Function};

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

/// A thread's place in a team.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Membership {
    /// Stands for the team's threads. They may form it many times.
    pub group: u32,
    /// Its number among them.
    pub thread: u32,
    /// How many they are.
    pub size: u32,
}

/// An [`Action`], with what steps have no use for. A thread's times never decrease. Communicator 0
/// is `MPI_COMM_WORLD`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Event {
    /// Entered the region with an id, at a time.
    Enter(u32, i64),
    /// Left the innermost function.
    Leave(i64),
    /// Sent a message, perhaps under a request, of so many bytes.
    Send(Envelope, Option<u64>, u64),
    /// Completed the request of a send or a collective.
    SendDone(u64),
    /// Posted a receive.
    Post(u64),
    /// Received a message, perhaps under a request, of so many bytes.
    Receive(Envelope, Option<u64>, u64),
    /// Found a request cancelled.
    Cancel(u64),
    /// Joined a collective on a communicator, with so many members, perhaps under a request.
    Collective(Pattern, u64, u32, Option<u64>),
    /// Entered an OpenMP construct's region.
    Open(u32, i64),
    /// Left it.
    Close(i64),
    /// The parallel region that follows is of this team.
    Team(Membership),
    /// The tracer wrote its buffer from one time to another. Events of the first time may follow.
    Flush(i64, i64),
}

impl Event {
    /// The action, if it is one, given the functions by id.
    #[inline]
    pub fn action(self, functions: &[Function]) -> Option<Action> {
        Some(match self {
            Self::Enter(id, time) => Action::Enter(functions[id as usize], time),
            Self::Leave(time) => Action::Leave(time),
            Self::Send(to, request, _) => Action::Send(to, request),
            Self::SendDone(request) => Action::SendDone(request),
            Self::Post(request) => Action::Post(request),
            Self::Receive(from, request, _) => Action::Receive(from, request),
            Self::Cancel(request) => Action::Cancel(request),
            Self::Collective(_, communicator, size, _) => Action::Collective { communicator, size },
            Self::Open(..) | Self::Close(_) | Self::Team(_) | Self::Flush(..) => return None,
        })
    }
}
