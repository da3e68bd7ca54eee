//! What a rank does in MPI, and where the time between its calls goes.

use crate::{ContextId, RankId, TimelineId};

/// The id of `MPI_COMM_WORLD`.
pub const WORLD: u64 = 0;

/// What one row of a call says. The discriminants are stored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(u8)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Operation {
    /// The call communicated nothing.
    #[default]
    Call,
    /// A run of tests or probes that found nothing.
    Poll,
    /// Sent a message, or with a request began to.
    Send,
    /// Posted a receive. A wildcard has no peer or no tag.
    Post,
    /// Received a message, with the request under which it was posted, if it was.
    Receive,
    /// Found a message, and left it to be received.
    Probe,
    /// Completed the request of a send or a collective.
    Done,
    /// Found a request cancelled, or gave up on learning its outcome.
    Cancel,
    /// A collective that no member can finish before all have begun it.
    Synchronise,
    /// A collective in which the peer, its root, sends to all.
    FromRoot,
    /// A collective in which all send to the peer, its root.
    ToRoot,
    /// Any other collective: who waits for whom depends on the data or the implementation.
    Collective,
    /// Became a member of a communicator. The peer is the caller's own rank.
    Join,
    /// Left the job.
    Finalize,
    /// Before the next call, the thread spent this long in a region or a parallel construct.
    Part,
    /// Before the next call, a thread of a team that this one forked was late by this long.
    LateThread,
    /// Before the next call, Laggard took this long from the thread.
    Tool,
    /// Before the next call, the thread was seen to work for this long.
    Worked,
    /// The same, for being preempted.
    Preempted,
    /// The same, for being blocked.
    Blocked,
    /// The same, for page faults.
    Faulted,
    /// Before the next call, the thread was in calls on files for this long.
    Io,
}

impl Operation {
    /// Every operation, in the order of its discriminant.
    pub const ALL: [Self; 22] = [
        Self::Call,
        Self::Poll,
        Self::Send,
        Self::Post,
        Self::Receive,
        Self::Probe,
        Self::Done,
        Self::Cancel,
        Self::Synchronise,
        Self::FromRoot,
        Self::ToRoot,
        Self::Collective,
        Self::Join,
        Self::Finalize,
        Self::Part,
        Self::LateThread,
        Self::Tool,
        Self::Worked,
        Self::Preempted,
        Self::Blocked,
        Self::Faulted,
        Self::Io,
    ];

    /// Those that give [`Causes`](crate::Causes), in its order.
    pub const CAUSES: [Self; 4] = [Self::Worked, Self::Preempted, Self::Blocked, Self::Faulted];

    /// Whether it takes the next place among its communicator's collectives.
    pub fn is_collective(self) -> bool {
        matches!(self, Self::Synchronise | Self::FromRoot | Self::ToRoot | Self::Collective)
    }

    /// Whether it describes the computation before a call, and not the call.
    pub fn is_part(self) -> bool {
        self as u8 >= Self::Part as u8
    }
}

/// What a row of one-sided synchronisation says, as a tag that is beyond any of MPI's own. Its communicator is the
/// window's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub enum OneSided {
    /// A message from a target that has exposed its window. The origin may not have to wait for it.
    Exposed = 1 << 31,
    /// A message from an origin that has ended its access.
    Completed,
    /// These four are probes, whose peer is the target.
    SharedLock,
    /// No other may hold any lock beside it.
    ExclusiveLock,
    /// Completes what was begun under a lock.
    Flush,
    /// The same, and gives the lock up.
    Unlock,
}

impl OneSided {
    /// `None` for the tag of a real message.
    #[inline]
    pub fn of(tag: u32) -> Option<Self> {
        use OneSided::*;
        let all = [Exposed, Completed, SharedLock, ExclusiveLock, Flush, Unlock];
        all.get(tag.checked_sub(Exposed as u32)? as usize).copied()
    }
}

/// One thing that a call did, in the three words that cross from an adapter to the collector.
///
/// ```text
/// 0  unused:16 | communicator:40 | operation:8
/// 1  peer + 1:32 | tag or size + 1:32
/// 2  bytes + 1:40 | request:24
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[repr(C)]
pub struct Transfer(pub [u64; 3]);

impl Transfer {
    /// Request ids run from 1 to this, and then start again.
    pub const LAST_REQUEST: u32 = (1 << 24) - 1;

    /// `detail` is a message's tag, or the size of a communicator.
    #[inline(always)]
    pub fn new(
        operation: Operation,
        communicator: u64,
        peer: Option<u32>,
        detail: Option<u32>,
    ) -> Self {
        let plus_one =
            |value: Option<u32>| u64::from(value.map_or(0, |known| known.wrapping_add(1)));
        Self([communicator << 8 | operation as u64, plus_one(peer) << 32 | plus_one(detail), 0])
    }

    /// An operation on a request alone.
    #[inline(always)]
    pub fn on_request(operation: Operation, request: u32) -> Self {
        Self::new(operation, 0, None, None).with_request(request)
    }

    /// The same, under a request.
    #[inline(always)]
    pub fn with_request(mut self, request: u32) -> Self {
        self.0[2] = self.0[2] >> 24 << 24 | u64::from(request & Self::LAST_REQUEST);
        self
    }

    /// The same, with a message's length. A tebibyte or more is unknown.
    #[inline(always)]
    pub fn with_bytes(mut self, bytes: u64) -> Self {
        self.0[2] |= if bytes < (1 << 40) - 1 { (bytes + 1) << 24 } else { 0 };
        self
    }

    /// What was done.
    #[inline(always)]
    pub fn operation(self) -> Operation {
        Operation::ALL.get(self.0[0] as usize & 0xff).copied().unwrap_or_default()
    }

    /// The row that says the same, with no thread, context or time.
    #[inline(always)]
    pub fn row(self) -> Communication {
        use Operation::*;
        let (operation, [first, second, third]) = (self.operation(), self.0);
        let detail = (second & 0xffff_ffff).checked_sub(1);
        let is_message = matches!(operation, Send | Post | Receive | Probe);
        let has_members = operation.is_collective() || matches!(operation, Join | Finalize);
        Communication {
            operation,
            communicator: (is_message || has_members).then_some(first >> 8),
            peer: ((second >> 32) as u32).checked_sub(1).map(RankId),
            tag: detail.filter(|_| is_message),
            size: detail.filter(|_| has_members),
            bytes: (third >> 24).checked_sub(1),
            request: Some(third & u64::from(Self::LAST_REQUEST)).filter(|&id| id != 0),
            ..Communication::default()
        }
    }
}

/// One thing that an MPI call did. A call's rows are adjacent, and have its thread, context and
/// times. Rows whose operation [is a part](Operation::is_part) come before them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Communication {
    /// The calling thread.
    pub timeline: TimelineId,
    /// Its number at the time; or the late thread's.
    pub thread: u32,
    /// The call; or the part's region or construct; or the barrier at which a thread was late.
    pub context: ContextId,
    /// When the call, or the computation before it, began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// What was done.
    pub operation: Operation,
    /// An id that all members agree on.
    pub communicator: Option<u64>,
    /// The other end, or the root, as a rank of the whole job.
    pub peer: Option<RankId>,
    /// A message's tag.
    pub tag: Option<u64>,
    /// A message's length.
    pub bytes: Option<u64>,
    /// The number of members of the communicator.
    pub size: Option<u64>,
    /// Ties a non-blocking operation to its completion.
    pub request: Option<u64>,
    /// The row stands for this many such operations, which a full ring lost, and has no time.
    pub lost: Option<u64>,
    /// For a run of polls, their number.
    pub polls: Option<u64>,
    /// For a run of polls, the time inside them.
    pub inside_ns: Option<u64>,
    /// The innermost context that stayed open since the thread's previous call; or the annotated
    /// region in which a late thread lost most time.
    pub around: Option<ContextId>,
    /// Whether a region ended since the thread's previous call.
    pub follows_region: bool,
    /// The worksharing construct in which a late thread lost most time.
    pub workshare: Option<ContextId>,
    /// For a late thread of a nested team, the thread that forked it.
    pub outer_thread: Option<u64>,
    /// For a run of polls, the time on a CPU between them, if that is known.
    pub between_ns: Option<u64>,
}

impl Communication {
    /// When it ended.
    #[inline(always)]
    pub fn end_ns(&self) -> u64 {
        self.start_ns.saturating_add(self.duration_ns)
    }
}

/// A [`Communication`] of a call in which nothing was nested, and that did no empty polls and did not
/// start MPI. Most rows are such, and are kept this small from the ring to the file.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PlainRow {
    /// The calling thread's number.
    pub thread: u32,
    /// The call.
    pub context: ContextId,
    /// The innermost context that stayed open since the thread's previous call.
    pub around: ContextId,
    /// The CPU at its end.
    pub cpu: Option<u16>,
    /// When the call began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// What was done.
    pub transfer: Transfer,
}

impl PlainRow {
    /// The whole row.
    #[inline(always)]
    pub fn row(&self, timeline: TimelineId) -> Communication {
        let Self { thread, context, around, start_ns, duration_ns, transfer, .. } = *self;
        let around = Some(around);
        Communication { timeline, thread, context, start_ns, duration_ns, around, ..transfer.row() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_transfer_keeps_its_largest_values_and_its_unknowns() {
        let (most, communicator) = (i32::MAX as u32, (1 << 40) - 1);
        let row = Transfer::new(Operation::Send, communicator, Some(most), Some(most))
            .with_bytes((1 << 40) - 2)
            .with_request(Transfer::LAST_REQUEST)
            .row();
        assert_eq!((row.communicator, row.peer), (Some(communicator), Some(RankId(most))));
        assert_eq!((row.tag, row.size, row.bytes), (Some(most.into()), None, Some((1 << 40) - 2)));
        assert_eq!(row.request, Some(Transfer::LAST_REQUEST.into()));

        let row = Transfer::new(Operation::Post, WORLD, None, None).with_bytes(1 << 40).row();
        assert_eq!((row.peer, row.tag, row.bytes, row.request), (None, None, None, None));
    }
}
