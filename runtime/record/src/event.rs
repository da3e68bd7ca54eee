//! What threads record.
//!
//! A thread's records are ordered by when they were complete, so a span follows those nested in
//! it. In each, `thread` is the number that users see: the OpenMP thread number inside a team, and
//! the timeline's own number outside.

use std::sync::Arc;

use crate::{Communication, ContextId, IoOperation, TaskEvent, TaskId, TeamId, TimelineId};

/// Anything in the stream that the operators read.
#[derive(Clone, Debug, PartialEq)]
pub enum Record {
    /// A completed region or construct.
    Span(Span),
    /// A region still open at a barrier, up to the [`Arrival`] that follows. Innermost first.
    Open(Span),
    /// A thread reaching a barrier.
    Arrival(Arrival),
    /// Records lost, or a wait for room.
    Gap(Gap),
    /// A new value of a user's attribute.
    Attribute(Attribute),
    /// A period in which the collector ran.
    Activity(Activity),
    /// An array being named or forgotten.
    Object(Object),
    /// An address that the program reported.
    Access(Access),
    /// An action in a task graph.
    Task(TaskEvent),
    /// What a call did to a file. The call's span follows.
    Io(IoOperation),
    /// One thing that an MPI call did, and the CPU that it ended on. The call's span follows its
    /// rows. An [`Operation::Part`](crate::Operation::Part) before them is a region that began since the thread's
    /// previous call and is still open, up to this one; those come innermost first.
    Call(Communication, Option<u16>),
}

/// A completed region or construct on one thread.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    /// The thread it ran on.
    pub timeline: TimelineId,
    /// That thread's number at the time.
    pub thread: u32,
    /// What ran.
    pub context: ContextId,
    /// The CPU at its end.
    pub cpu: Option<u16>,
    /// When it began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
    /// How much of that is accounted for by other spans of the thread.
    pub nested_ns: u64,
    /// The innermost team.
    pub team: Option<TeamId>,
    /// The innermost explicit task.
    pub task: Option<TaskId>,
    /// A loop's iterations, over the whole team; or the calls in a run of polls.
    pub iterations: Option<u64>,
}

impl Span {
    /// When it ended.
    #[inline]
    pub fn end_ns(&self) -> u64 {
        self.start_ns + self.duration_ns
    }

    /// The time spent in the span itself.
    #[inline]
    pub fn exclusive_ns(&self) -> u64 {
        self.duration_ns.saturating_sub(self.nested_ns)
    }
}

/// What is particular to a region with nothing nested in it. Densely annotated code makes long runs
/// of these, which are cheaper to handle together.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Leaf {
    /// The region.
    pub context: ContextId,
    /// The CPU at its end.
    pub cpu: Option<u16>,
    /// When it began.
    pub start_ns: u64,
    /// How long it took.
    pub duration_ns: u64,
}

impl Leaf {
    /// The whole span, on the thread and in the team and task of `like`.
    #[inline(always)]
    pub fn span(self, like: &Span) -> Span {
        let Self { context, cpu, start_ns, duration_ns } = self;
        Span { context, cpu, start_ns, duration_ns, nested_ns: 0, iterations: None, ..*like }
    }
}

/// A thread reaching a barrier, and the stretch of computation that led there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Arrival {
    /// The thread.
    pub timeline: TimelineId,
    /// Its number in the team.
    pub thread: u32,
    /// The barrier.
    pub context: ContextId,
    /// The CPU at arrival.
    pub cpu: Option<u16>,
    /// When the thread left the previous barrier, or started in the team.
    pub start_ns: u64,
    /// The time from then to arrival.
    pub duration_ns: u64,
    /// The team.
    pub team: TeamId,
    /// How many barriers the team has passed.
    pub ordinal: u64,
    /// The number of threads in the team.
    pub team_size: u32,
    /// The number of enclosing teams of several threads, this one included.
    pub level: u32,
    /// On thread 0 of a nested team, its number in the enclosing team.
    pub outer_thread: Option<u32>,
    /// The part of the stretch in which it was seen to work.
    pub worked_ns: u64,
    /// The same, for being preempted.
    pub preempted_ns: u64,
    /// The same, for being blocked.
    pub blocked_ns: u64,
    /// The same, for page faults.
    pub faults_ns: u64,
    /// Where slices are thinned, how many this one stands for. The team's least number counts. Other
    /// threads' arrivals may then come after the barrier's end.
    pub stands_for: Option<u64>,
}

/// What happened when a ring was full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GapKind {
    /// Regions, loops, locks or attributes were lost. Lateness is still exact.
    Detail,
    /// Barriers, teams or tasks were lost too. One with nothing `lost` announces the first loss.
    Structure,
    /// The thread waited for room, and lost nothing.
    Stall,
}

impl GapKind {
    /// Every kind, in the order of its discriminant.
    pub const ALL: [Self; 3] = [Self::Detail, Self::Structure, Self::Stall];

    /// The spelling in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Detail => "detail",
            Self::Structure => "structure",
            Self::Stall => "stall",
        }
    }
}

/// A period in which a thread's ring was full.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gap {
    /// The thread.
    pub timeline: TimelineId,
    /// Its number when the gap ended.
    pub thread: u32,
    /// Its team when the gap ended.
    pub team: Option<TeamId>,
    /// What the gap affects.
    pub kind: GapKind,
    /// When it began.
    pub start_ns: u64,
    /// How long it lasted.
    pub duration_ns: u64,
    /// The number of records lost.
    pub lost: u64,
}

/// A value that holds from now on, for one thread and the teams it forks. One of the three is set.
#[derive(Clone, Debug, PartialEq)]
pub struct Attribute {
    /// The thread.
    pub timeline: TimelineId,
    /// Its number at the time.
    pub thread: u32,
    /// When the value was set.
    pub time_ns: u64,
    /// The attribute's name.
    pub key: Arc<str>,
    /// An integer value.
    pub int_value: Option<i64>,
    /// A floating-point value.
    pub double_value: Option<f64>,
    /// A text value.
    pub string_value: Option<Arc<str>>,
}

/// One pass of the collector, which may have taken a CPU from the application.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Activity {
    /// The CPU it ran on.
    pub cpu: Option<u16>,
    /// When it began, which gives the [`Frontier`](crate::Frontier) that it reached.
    pub start_ns: u64,
    /// How long it lasted.
    pub duration_ns: u64,
    /// The CPU time it used.
    pub busy_ns: u64,
}

/// An array that the program named or, without a name, stopped tracking.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Object {
    /// The thread.
    pub timeline: TimelineId,
    /// When.
    pub time_ns: u64,
    /// The array's name.
    pub name: Option<Arc<str>>,
    /// Its first byte.
    pub address: u64,
    /// The size of an element, in bytes.
    pub element_size: Option<u64>,
    /// The number of elements.
    pub count: Option<u64>,
}

/// A memory access that the program reported.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Access {
    /// The thread.
    pub timeline: TimelineId,
    /// Its number at the time.
    pub thread: u32,
    /// Where in the program.
    pub context: ContextId,
    /// The CPU.
    pub cpu: Option<u16>,
    /// When.
    pub time_ns: u64,
    /// The byte accessed.
    pub address: u64,
    /// Whether it was written.
    pub is_write: bool,
}
