//! One task, from its creation to its completion.

use laggard_record::{ContextId, Edge, TimelineId};
use smallvec::SmallVec;

use super::gate::{Gate, Path, Shared, Stamp};
use super::lanes::Interval;
use super::seats::Meter;

/// A thread's own code is a task whose id is its timeline's, with this bit.
const OWN: u64 = 1 << 63;

pub(super) fn own_id(timeline: TimelineId) -> u64 {
    OWN | u64::from(timeline.0)
}

pub(super) fn is_own(id: u64) -> bool {
    id & OWN != 0
}

#[derive(Default)]
pub(super) struct Task {
    pub context: ContextId,
    pub parent: u64,
    pub ordinal: u64,
    pub is_final: bool,
    pub is_undeferred: bool,
    /// Whether it has ended, and waits to be fulfilled.
    pub is_detached: bool,
    /// Whether that came first.
    pub is_fulfilled: bool,
    /// What it has received since its execution began.
    pub inbox: Gate,
    /// The dependences that its start, or its current wait, comes after.
    pub inputs: SmallVec<[Shared; 1]>,
    /// Those that wait for its completion.
    pub outputs: SmallVec<[Shared; 2]>,
    /// The innermost group that it was created in.
    pub group: Option<Shared>,
    /// From its start.
    pub life: Option<Box<Life>>,
}

impl Task {
    pub fn take_inputs(&mut self) {
        self.inputs.drain(..).for_each(|gate| self.inbox.merge(&gate));
    }
}

#[derive(Default)]
pub(super) struct Life {
    pub run: Run,
    /// The executions before `run`.
    pub part: u64,
    /// The thread that is in its code.
    pub on: Option<TimelineId>,
    /// The site of the wait that it is in.
    pub waiting: Option<ContextId>,
    pub has_created: bool,
    /// The tasks that it has created, but for those of a `taskloop`.
    pub created: u64,
    /// Those that it has not waited for.
    pub children: Option<Shared>,
    /// The groups that it has begun, innermost last.
    pub groups: Vec<Shared>,
    /// Whether it only divides a `taskloop`, which the same program need not do on other threads.
    pub is_divider: bool,
}

/// What an execution has done in some of its time.
#[derive(Default)]
pub(super) struct Effort {
    /// With its waits for locks, since those make it late.
    pub work_ns: u64,
    pub exposed_ns: u64,
    pub blame_ns: u64,
    /// Of the long intervals.
    pub known: Option<Box<Interval>>,
}

impl Effort {
    pub fn of(meter: Meter, known: Option<Box<Interval>>) -> Self {
        let others_ns = known.as_ref().map_or(0, |known| known.waited_ns + known.tool_ns);
        let Meter { time_ns, exposed_ns, blame_ns } = meter;
        Self { work_ns: time_ns.saturating_sub(others_ns), exposed_ns, blame_ns, known }
    }

    /// The work that more threads would have to share.
    pub fn unlocked_ns(&self) -> u64 {
        self.work_ns.saturating_sub(self.known.as_ref().map_or(0, |known| known.lock_ns))
    }

    pub fn add(&mut self, later: Self) {
        self.work_ns += later.work_ns;
        self.exposed_ns += later.exposed_ns;
        self.blame_ns += later.blame_ns;
        match (&mut self.known, later.known) {
            (Some(known), Some(later)) => known.add(*later),
            (known, later) => *known = known.take().or(later),
        }
    }
}

/// An execution.
#[derive(Default)]
pub(super) struct Run {
    /// `None` for one that gets no row, as when its start was not seen.
    pub id: Option<u64>,
    pub step: u64,
    /// Up to its start.
    pub path: Path,
    pub edges: SmallVec<[Edge; 1]>,
    /// The site of the wait that it follows, or the root. Only like executions are compared.
    pub follows: ContextId,
    /// The execution that it would have begun sooner without.
    pub after: Option<u64>,
    pub start_ns: u64,
    pub queued_ns: u64,
    /// When it last worked, and where.
    pub end_ns: u64,
    pub timeline: TimelineId,
    pub thread: u32,
    /// Its first send's channel and time, and its effort up to then.
    pub sent: Option<Box<(u64, u64, Effort)>>,
    /// Its effort since.
    pub effort: Effort,
}

impl Run {
    pub fn work_ns(&self) -> u64 {
        self.effort.unlocked_ns() + self.sent.as_ref().map_or(0, |sent| sent.2.unlocked_ns())
    }

    pub fn stamp(&self, sent_ns: u64) -> Stamp {
        let (source, timeline, thread) = (self.id, self.timeline, self.thread);
        let edge = Edge { source, timeline, thread, sent_ns, ..Edge::default() };
        Stamp { step: self.step, path: self.path.longer_by(self.work_ns()), edge }
    }
}
