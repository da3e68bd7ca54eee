//! Task graphs: what threads record of them, and what is computed from that.

use crate::{ContextId, TaskId, TeamId, TimelineId};

/// What a task, or a thread's own code, did. Each says what it uses of a [`TaskEvent`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub enum Action {
    /// A team member's first action since a barrier. `value` is the nanoseconds since then,
    /// `detail` the team's size and `context` the team's.
    #[default]
    Enter,
    /// It created task `other` at `context`. `detail` holds [`Creation`] flags.
    Create,
    /// Task `other`, or with 0 the current wait, depends on address `value`. `detail` is a [`Use`].
    Depend,
    /// It gave its thread to `other`, whose site is `context`, and will go on later.
    Switch,
    /// It ended. If it was running on this thread, `other` now does.
    Finish,
    /// The same, but those that wait for it wait for its [`Fulfil`](Self::Fulfil) too.
    Detach,
    /// The detached task `other`, or with 0 the one whose [`Event`](Self::Event) is `value`, is complete.
    Fulfil,
    /// It began a group of tasks.
    Group,
    /// It began to wait, at `context`.
    Wait,
    /// Its wait is over. `detail` is the [`EdgeKind`] of what it waited for.
    Resume,
    /// It sent message `value` on channel `other`.
    Send,
    /// It received that.
    Receive,
    /// Its thread ended.
    Exit,
    /// It is detached, and will be fulfilled through the event `value`, or has been.
    Event,
    /// It cancelled a construct, whose tasks may then be discarded unseen.
    Cancel,
    /// From here to the graph's end, its tasks are only counted and sampled, because of those at `context`.
    Thin,
}

impl Action {
    /// Every action, in the order of its discriminant.
    pub const ALL: [Self; 16] = {
        use Action::*;
        [
            Enter, Create, Depend, Switch, Finish, Detach, Fulfil, Group, Wait, Resume, Send,
            Receive, Exit, Event, Cancel, Thin,
        ]
    };
}

/// The flags of an [`Action::Create`]. None depends on the schedule.
pub struct Creation;

impl Creation {
    /// Its creator goes on only when it has ended.
    pub const UNDEFERRED: u32 = 1;
    /// The same holds for all its descendants.
    pub const FINAL: u32 = 2;
    /// It is one of a `taskloop`'s.
    pub const LOOPED: u32 = 4;
    /// Its creator is a task of the runtime's own, which divides a `taskloop`.
    pub const SPLIT: u32 = 8;
}

/// How a task uses an address. Consecutive tasks with one use, other than writing, are unordered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Use {
    /// `in`.
    Read,
    /// `out` and `inout`.
    Write,
    /// `mutexinoutset`.
    Exclusive,
    /// `inoutset`.
    Shared,
    /// `omp_all_memory`: a write of every address.
    Everything,
}

impl Use {
    /// Every use, in the order of its discriminant.
    pub const ALL: [Self; 5] =
        [Self::Read, Self::Write, Self::Exclusive, Self::Shared, Self::Everything];
}

/// One action in a task graph.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TaskEvent {
    /// The thread.
    pub timeline: TimelineId,
    /// Its number at the time.
    pub thread: u32,
    /// The CPU.
    pub cpu: Option<u16>,
    /// When.
    pub time_ns: u64,
    /// The OpenMP team, or `None` for a call of the adapter interface.
    pub team: Option<TeamId>,
    /// Who acted, or `None` for the thread's own code.
    pub task: Option<TaskId>,
    /// What it did, which gives the next four their meaning.
    pub action: Action,
    /// A site.
    pub context: ContextId,
    /// Another task, or a channel.
    pub other: u64,
    /// An address, a message or a time.
    pub value: u64,
    /// Flags, a code or a size.
    pub detail: u32,
    /// The time since the thread's previous event in which it was seen to work, if that is long.
    pub worked_ns: u64,
    /// The same, for being preempted.
    pub preempted_ns: u64,
    /// The same, for being blocked.
    pub blocked_ns: u64,
    /// The same, for page faults.
    pub faults_ns: u64,
}

impl TaskEvent {
    /// From this distance between a thread's events, what it did between them is looked into.
    pub const LONG_NS: u64 = 50_000;
}

/// A task's run from its start, or from something that it received, to its next receive or its end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Execution {
    /// Its id, by which edges name it.
    pub execution: u64,
    /// The task graph. They count up from 0 in order of their first task.
    pub graph: u64,
    /// Its Lamport time in that graph, unless edges have been lost.
    pub step: Option<u64>,
    /// The task, or `None` for the code of a team's thread that creates tasks.
    pub task: Option<TaskId>,
    /// How many executions of that task came before it.
    pub part: u64,
    /// The task that created that one, or `None` for a thread's own code.
    pub parent: Option<TaskId>,
    /// How many tasks the parent had created before. Those of a `taskloop` do not count.
    pub ordinal: u64,
    /// The task's site; for a thread's own code, its team.
    pub context: ContextId,
    /// The OpenMP team.
    pub team: Option<TeamId>,
    /// The thread on which it ended.
    pub timeline: TimelineId,
    /// That thread's number.
    pub thread: u32,
    /// When it began.
    pub start_ns: u64,
    /// The time from then to its end.
    pub duration_ns: u64,
    /// The part of that in which it ran, less its time in MPI and Laggard's own.
    pub work_ns: u64,
    /// How long it had been ready when it began.
    pub queued_ns: u64,
    /// How much longer it worked than its peers.
    pub lateness_ns: u64,
}

/// Why one execution comes after another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum EdgeKind {
    /// The other created its task.
    #[default]
    Create,
    /// Both use an address.
    Dependence,
    /// It waited for its children.
    Taskwait,
    /// It waited for a group.
    Taskgroup,
    /// It waited for a child that could not be deferred.
    Undeferred,
    /// It received a message.
    Message,
}

impl EdgeKind {
    /// Every kind, in the order of its discriminant.
    pub const ALL: [Self; 6] = {
        use EdgeKind::*;
        [Create, Dependence, Taskwait, Taskgroup, Undeferred, Message]
    };

    /// The spelling in tables.
    pub fn name(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Dependence => "dependence",
            Self::Taskwait => "taskwait",
            Self::Taskgroup => "taskgroup",
            Self::Undeferred => "undeferred",
            Self::Message => "message",
        }
    }
}

/// Something that happened before an execution began.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Edge {
    /// The execution that it leads to.
    pub execution: u64,
    /// What it stands for.
    pub kind: EdgeKind,
    /// The execution that it comes from, or `None` for code that is in none.
    pub source: Option<u64>,
    /// The thread that it comes from.
    pub timeline: TimelineId,
    /// That thread's number.
    pub thread: u32,
    /// When it left there.
    pub sent_ns: u64,
}

/// The executions of the tasks that were created at one site.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskSite {
    /// The site; for threads' own code, their team.
    pub context: ContextId,
    /// The `context` of its [`TaskGraph`].
    pub graph: ContextId,
    /// The tasks that began.
    pub tasks: u64,
    /// Their executions that were compared with peers.
    pub executions: u64,
    /// Their work.
    pub work_ns: u64,
    /// The most in one execution.
    pub max_ns: u64,
    /// Their time between being ready and beginning.
    pub queued_ns: u64,
    /// The executions that were late.
    pub late: u64,
    /// Their lateness.
    pub lateness_ns: u64,
    /// What the late ones' peers took.
    pub usual_ns: u64,
    /// The waiting that the lateness caused.
    pub wait_ns: u64,
    /// The site's work on critical paths.
    pub critical_ns: u64,
}

/// The task graphs of one parallel construct, or the graph of the adapter interface.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct TaskGraph {
    /// The parallel construct, or the root for the adapter interface.
    pub context: ContextId,
    /// The graphs that were recorded whole. The times are summed over these alone.
    pub graphs: u64,
    /// Those of them that lack edges, because of a limit or a misuse.
    pub approximate: u64,
    /// The graphs that lost records.
    pub unknown: u64,
    /// The graphs whose tasks were only counted and sampled, from some point on.
    pub thinned: Option<u64>,
    /// The most threads in one.
    pub threads: u32,
    /// The largest step.
    pub steps: u64,
    /// The work of all executions.
    pub work_ns: u64,
    /// The work on the longest path.
    pub critical_ns: u64,
    /// The time from the first execution's start to the last one's end.
    pub elapsed_ns: u64,
    /// The time for which threads were idle while another worked.
    pub idle_ns: u64,
    /// Uses of a task that had ended, was running elsewhere, or was never created.
    pub unknown_tasks: u64,
    /// The tasks that had not ended when their graph did.
    pub unfinished_tasks: u64,
    /// The messages that nobody received.
    pub unmatched_sends: u64,
    /// The receives of a message that nobody had sent.
    pub unmatched_receives: u64,
}

/// Adds each field of `$more` to that of `$sum`. A damaged file cannot overflow them.
macro_rules! add_fields {
    ($sum:ident, $more:ident: $($field:ident)*) => {
        $($sum.$field = $sum.$field.saturating_add($more.$field);)*
    };
}

impl TaskSite {
    /// Takes in another's executions.
    pub fn add(&mut self, more: &Self) {
        self.max_ns = self.max_ns.max(more.max_ns);
        add_fields!(self, more: tasks executions work_ns queued_ns late lateness_ns usual_ns);
        add_fields!(self, more: wait_ns critical_ns);
    }
}

impl TaskGraph {
    /// Takes in another's graphs.
    pub fn add(&mut self, more: &Self) {
        (self.threads, self.steps) = (self.threads.max(more.threads), self.steps.max(more.steps));
        self.thinned = self.thinned.into_iter().chain(more.thinned).reduce(u64::saturating_add);
        add_fields!(self, more: graphs approximate unknown work_ns critical_ns elapsed_ns idle_ns);
        add_fields!(self, more: unknown_tasks unfinished_tasks unmatched_sends unmatched_receives);
    }
}
