//! What goes in, and what comes out. Times are in nanoseconds, on one clock.

use laggard_matching::Envelope;

/// A recorded function.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Function {
    /// The same for the same name, on every rank.
    pub id: u32,
    pub(crate) is_isend: bool,
    pub(crate) waits_for_all: bool,
}

impl Function {
    /// The function with this id and name.
    pub fn new(id: u32, name: &str) -> Self {
        Self {
            id,
            is_isend: name == "MPI_Isend",
            waits_for_all: matches!(name, "MPI_Waitall" | "MPI_Testall"),
        }
    }
}

/// What a rank did without leaving a record.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// Sent messages.
    Send(Envelope),
    /// Received messages.
    Receive(Envelope),
    /// Joined collectives.
    Collective {
        /// An id that all members agree on.
        communicator: u64,
        /// The number of members.
        size: u32,
    },
}

impl Loss {
    /// What to push for `count` lost records of an action. One that takes no place may still be the
    /// completion that a send group waits for.
    pub fn of(action: Option<Action>, count: u64) -> Action {
        match action {
            Some(Action::Send(envelope, _)) => Action::Lost(Self::Send(envelope), count),
            Some(Action::Receive(envelope, _)) => Action::Lost(Self::Receive(envelope), count),
            Some(Action::Collective { communicator, size }) => {
                Action::Lost(Self::Collective { communicator, size }, count)
            }
            _ => Action::Lost(Self::Send(Envelope { peer: u32::MAX, communicator: 0, tag: 0 }), 0),
        }
    }
}

/// Something that a rank did. All but `Enter`, `Leave` and `Lost` belong to the call that is open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Entered a function at a time.
    Enter(Function, i64),
    /// Left the innermost function at a time.
    Leave(i64),
    /// Sent a message, with its request if it did not block.
    Send(Envelope, Option<u64>),
    /// Completed a send's request.
    SendDone(u64),
    /// Posted a receive.
    Post(u64),
    /// Received a message, with the request under which it was posted, if it was.
    Receive(Envelope, Option<u64>),
    /// Found a request cancelled.
    Cancel(u64),
    /// Joined a collective.
    Collective {
        /// An id that all members agree on.
        communicator: u64,
        /// The number of members.
        size: u32,
    },
    /// Lost the records of this many ends. They keep their places, so later ends keep their
    /// partners. It takes effect at once, before anything in a call that is still open.
    ///
    /// A count of zero says only that something was lost, and that the rank is a member.
    Lost(Loss, u64),
}

/// What a communication event does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EventKind {
    /// One send, or a run of `MPI_Isend`.
    #[default]
    Send,
    /// A call that completes one or more receives.
    Receive,
    /// A collective.
    Collective,
}

/// A communication event, placed in logical time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Row {
    /// Whose it is.
    pub rank: u32,
    /// The id of its [`Function`].
    pub function: u32,
    /// What it does.
    pub kind: EventKind,
    /// The messages that it sends or receives.
    pub messages: u32,
    /// When it began.
    pub enter: i64,
    /// When it ended.
    pub exit: i64,
    /// Its phase. Phases are numbered by first step, then lowest rank.
    pub phase: u64,
    /// Its step, which is even. The computation before it has the odd one before.
    pub step: u64,
    /// Its exit, less the earliest at this step in this phase.
    pub lateness: u64,
    /// That, less the largest lateness of the computation before it and of its senders.
    pub diff_lateness: u64,
    /// Its entry, less the earliest at this step in this phase.
    pub compute_lateness: u64,
    /// That, less the lateness of the rank's previous event.
    pub compute_diff_lateness: u64,
    /// As `lateness`, over all phases.
    pub global_lateness: u64,
    /// As `diff_lateness`, over all phases.
    pub global_diff_lateness: u64,
    /// As `compute_lateness`, over all phases.
    pub global_compute_lateness: u64,
}

/// The events of one phase, and the messages between them.
#[derive(Clone, Copy)]
pub struct Solved<'a> {
    /// By rank, and then in order.
    pub rows: &'a [Row],
    /// Each message's send and receive, as places in `rows`.
    pub messages: &'a [(u32, u32)],
}
