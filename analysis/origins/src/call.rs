//! What goes in. Times are in nanoseconds on one clock, and ids mean the same for all ranks.

use laggard_analysts::Broken;
use laggard_matching::Envelope;
use laggard_record::Operation;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

/// One thing that a call did.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct End {
    /// What it was.
    pub operation: Operation,
    /// Its communicator.
    pub communicator: u64,
    /// The other end, or the root.
    pub peer: Option<u32>,
    /// A message's tag, or the size of a collective.
    pub detail: u32,
    /// Ties a non-blocking operation to its completion.
    pub request: Option<u32>,
}

impl End {
    /// For a message. An unknown peer is one beyond the job.
    pub(crate) fn envelope(&self) -> Envelope {
        let peer = self.peer.unwrap_or(u32::MAX);
        Envelope { peer, communicator: self.communicator, tag: self.detail }
    }
}

/// A thread that was late in a team. The ids are of places.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize,
)]
pub struct LateThread {
    /// The barrier that it was late for, or the task that made it so.
    pub barrier: u32,
    /// The parallel construct.
    pub team: u32,
    /// The annotated region in which it lost most.
    pub region: Option<u32>,
    /// In a nested team, the thread that forked it.
    pub outer_thread: Option<u32>,
    /// Its number in the team.
    pub thread: u32,
}

/// Something in which the time before a call was spent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Part {
    /// An annotated region, without those nested in it.
    Region(u32),
    /// A parallel construct.
    Team(u32),
    /// A thread of such a construct, running longer than its peers.
    Thread(LateThread),
    /// Calls on files, with the one that took longest.
    Io(Option<u32>),
    /// Laggard's own work.
    Tool,
    /// The part of [`Causes`](laggard_record::Causes) with this index.
    Cause(usize),
}

impl Part {
    /// Time on a CPU.
    pub(crate) const WORK: Self = Self::Cause(0);
}

/// A run of tests or probes that found nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Polls {
    /// How many there were.
    pub count: u64,
    /// The time inside them.
    pub inside_ns: u64,
    /// The time on a CPU between them, if that is known.
    pub between_ns: Option<u64>,
}

/// A call into MPI.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// The thread, by an id that is unique in its rank.
    pub timeline: u32,
    /// Its number, as users see it.
    pub thread: u32,
    /// The rank's own id for the call, which only comes back in its waits.
    pub context: u32,
    /// The function and the place that it is called from.
    pub site: u32,
    /// When it began.
    pub enter: i64,
    /// When it ended.
    pub exit: i64,
    /// What it did.
    pub ends: SmallVec<[End; 1]>,
    /// The larger parts of the computation before it.
    pub parts: Vec<(Part, u64)>,
    /// The region that holds the rest of that computation.
    pub around: Option<u32>,
    /// Whether the function returns at once when it finds nothing.
    pub is_test: bool,
    /// Whether the function starts MPI. A rank whose first call does not has been computing since the
    /// first call of any rank.
    pub is_start: bool,
    /// Whether it is made inside a parallel region.
    pub is_in_team: bool,
    /// Set if this stands for a run of empty polls.
    pub polls: Option<Polls>,
    /// If not 0, this is no call, and stands for so many ends like its one, which were lost.
    pub lost: u64,
}

/// What a rank has next.
pub enum Next {
    /// The next call to end.
    Call(Call),
    /// Nothing yet: the rank is running, and no more of its calls ended before this time.
    Later(i64),
    /// Nothing, ever.
    Finished,
}

/// Where one rank's calls come from.
pub trait Source: Send {
    /// Why reading failed.
    type Error: From<Broken> + Send;
    /// Its next call.
    fn next_call(&mut self) -> Result<Next, Self::Error>;
}

impl Source for std::vec::IntoIter<Call> {
    type Error = Broken;

    fn next_call(&mut self) -> Result<Next, Broken> {
        Ok(self.next().map_or(Next::Finished, Next::Call))
    }
}

/// How far a rank's times can be compared with another's.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// Ranks with the same one compare exactly.
    pub domain: u32,
    /// How far its times may be from the common clock, if that is known.
    pub error_ns: Option<u64>,
}

impl Clock {
    /// The largest difference that two ranks' clocks alone could make.
    pub(crate) fn doubt_ns(self, other: Self) -> Option<u64> {
        if self.domain == other.domain {
            Some(0)
        } else {
            Some(self.error_ns?.saturating_add(other.error_ns?))
        }
    }
}
