//! The tasks, waits and messages that another runtime declares through the adapter interface.
//!
//! Nothing that it passes is trusted. A call that makes no sense here is ignored, with a warning;
//! one that makes no sense in the whole graph is counted by the collector.

use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::Relaxed};

use laggard_record::{Action, ContextId, EdgeKind, Kind, Use};

use super::{Task, ThreadRecorder};
use crate::clock::{ordered_ticks, ticks};
use crate::contexts::{ContextKey, call_subject};
use crate::frames::Label;
use crate::registry;
use crate::wire::TaskAction;

const TASK: Label = Label::new(Kind::Task, 1);
const WAIT: Label = Label::new(Kind::Taskwait, 1);

/// The kind of each context that has been handed out in a handle, by which handles are checked.
static HANDED_OUT: [AtomicU8; 1 << 16] = [const { AtomicU8::new(Kind::Root as u8) }; 1 << 16];

/// Whether a task was suspended in a wait, which may then end where none began.
static HAS_CUT_WAIT: AtomicBool = AtomicBool::new(false);

/// What a thread remembers of the interface.
#[derive(Default)]
pub(super) struct Declared {
    /// The innermost declared task, even from inside a team, or 0.
    task: u64,
    /// Whether the thread is in the graph.
    has_acted: bool,
    /// The last team that it left, and the barriers that this had passed.
    pub last_team: (u64, u64),
    /// The misuses that it has reported, so that a repeated one takes no lock.
    warned: u32,
}

/// A wrong call.
#[derive(Clone, Copy)]
pub(super) enum Misuse {
    UnknownTask,
    NotRunning,
    NoWait,
    UnknownTeam,
    NoSuchMember,
    NoTeam,
    NoBarrier,
    NoLoop,
}

impl Misuse {
    fn text(self) -> &'static str {
        match self {
            Self::UnknownTask => "a task was used that laggard_task_create had not returned",
            Self::NotRunning => {
                "laggard_task_end or laggard_task_switch was called where that task was not the innermost, or inside a team that it began"
            }
            Self::NoWait => "laggard_wait_end was called outside a wait",
            Self::UnknownTeam => "a team was entered that laggard_team_create had not returned",
            Self::NoSuchMember => {
                "laggard_team_enter was given a member that is not from 0 to size - 1, or a size over 65536"
            }
            Self::NoTeam => "laggard_barrier_begin or laggard_team_leave was called outside a team",
            Self::NoBarrier => "laggard_barrier_begin and laggard_barrier_end were not in pairs",
            Self::NoLoop => "laggard_loop_end was called outside a loop",
        }
    }
}

impl ThreadRecorder {
    /// Declares a task, which happens after what this thread has done so far.
    pub fn declare_task(&mut self, name: &[u8]) -> Task {
        // Under the root, so that recursion adds no paths.
        let (context, other) = (self.hand_out(ContextId::ROOT, Kind::Task, name), self.new_id());
        self.declare(TaskAction { context, other, ..Action::Create.into() }, ticks());
        Task(other << 16 | u64::from(context.0))
    }

    /// Orders a task that has not begun after those that use the same address.
    pub fn declare_dependence(&mut self, task: Task, address: u64, how: Use) {
        if self.is_declared(task) {
            let (other, value, detail) = (task.id(), address, how as u32);
            self.declare(TaskAction { other, value, detail, ..Action::Depend.into() }, ticks());
        }
    }

    /// Runs a task on top of whatever this thread is running.
    pub fn begin_declared(&mut self, task: Task) {
        let now = ordered_ticks();
        if self.is_declared(task) && self.push_task(TASK, task, now) {
            let (context, other) = (task.context(), task.id());
            self.declare(TaskAction { context, other, ..Action::Switch.into() }, now);
            self.declared.task = other;
        }
    }

    /// Suspends the innermost task, if there is one, and runs `next`, unless that is 0.
    pub fn switch_declared(&mut self, next: Task) {
        if next.0 != 0 && (!self.is_declared(next) || next.id() == self.declared.task) {
            return;
        }
        if self.declared.task != 0 && !self.end_overflow() {
            let Some(depth) = self.find_open(TASK) else { return self.misuse(Misuse::NotRunning) };
            if self.find_open(WAIT).is_some() && !HAS_CUT_WAIT.load(Relaxed) {
                HAS_CUT_WAIT.store(true, Relaxed);
            }
            self.end_task_at(depth, Action::Switch, ticks());
        }
        if next.0 != 0 {
            self.begin_declared(next);
        }
    }

    /// Ends the innermost task, which must be this one.
    pub fn end_declared(&mut self, task: Task) {
        let now = ticks();
        if self.is_declared(task) && !self.end_overflow() {
            match self.find_open(TASK).filter(|_| task.id() == self.declared.task) {
                Some(depth) => self.end_task_at(depth, Action::Finish, now),
                None => self.misuse(Misuse::NotRunning),
            }
        }
    }

    pub(super) fn leave_declared_task(&mut self, task: u64, action: Action, now: u64) {
        let mut frames = (1..=self.stack.depth()).rev().map(|depth| self.stack.frame(depth));
        let below = frames.find(|frame| frame.label() == TASK);
        let (other, context) = below.map(|it| (it.value(), it.context())).unwrap_or_default();
        self.declared.task = other;
        self.send_action(TaskAction { task, context, other, ..action.into() }, 0, now);
    }

    /// Begins a wait, unless the caller is in one.
    pub fn begin_declared_wait(&mut self, name: &[u8]) {
        if self.stack.top().label() != WAIT {
            let subject = self.named(name);
            let (now, context) = (ticks(), self.child(Kind::Taskwait, subject));
            if self.push_frame(WAIT, context, 0, now) {
                self.declare(TaskAction { context, ..Action::Wait.into() }, now);
            }
        }
    }

    /// Ends it.
    pub fn end_declared_wait(&mut self) {
        let now = ordered_ticks();
        if self.end_overflow() {
            return;
        }
        if !self.close_open(WAIT, now) && !HAS_CUT_WAIT.load(Relaxed) {
            return self.misuse(Misuse::NoWait);
        }
        let detail = EdgeKind::Message as u32;
        self.declare(TaskAction { detail, ..Action::Resume.into() }, now);
    }

    /// Starts an edge.
    pub fn send_message(&mut self, channel: u64, message: u64) {
        self.declare(TaskAction { other: channel, value: message, ..Action::Send.into() }, ticks());
    }

    /// Ends the oldest edge with this channel and message.
    pub fn receive_message(&mut self, channel: u64, message: u64) {
        let receive = TaskAction { other: channel, value: message, ..Action::Receive.into() };
        self.declare(receive, ordered_ticks());
    }

    #[inline(always)]
    pub(super) fn is_in_declared_task(&self) -> bool {
        self.declared.task != 0
    }

    /// At the thread's end, takes it out of the graph.
    pub(super) fn leave_declared_graph(&mut self) {
        if self.declared.has_acted {
            self.declare(Action::Exit.into(), ticks());
        }
    }

    fn declare(&mut self, action: TaskAction, now: u64) {
        self.declared.has_acted = true;
        self.send_action(TaskAction { task: self.declared.task, ..action }, 0, now);
    }

    fn is_declared(&mut self, task: Task) -> bool {
        let is_known = task.id() != 0 && was_handed_out(task.context(), Kind::Task);
        if !is_known {
            self.misuse(Misuse::UnknownTask);
        }
        is_known
    }

    /// The subject of a construct that has a name, and no address.
    pub(super) fn named(&mut self, name: &[u8]) -> u64 {
        call_subject(self.names.id(name).0, 0)
    }

    /// A context that will be part of a handle.
    pub(super) fn hand_out(&mut self, parent: ContextId, kind: Kind, name: &[u8]) -> ContextId {
        let subject = self.named(name);
        let context = self.contexts.id(ContextKey::new(parent, kind, subject));
        if !was_handed_out(context, kind) {
            HANDED_OUT[context.index()].store(kind as u8, Relaxed);
        }
        context
    }

    /// The depth of the innermost frame with this label, if all above it may be closed with it.
    pub(super) fn find_open(&self, label: Label) -> Option<usize> {
        let label_at = |depth: usize| self.stack.frame(depth).label();
        let may_close =
            |above: Label| matches!(above.kind(), Kind::Region | Kind::Loop) || above == WAIT;
        let stop =
            (1..=self.stack.depth()).rfind(|&at| label_at(at) == label || !may_close(label_at(at)));
        stop.filter(|&at| label_at(at) == label)
    }

    /// Closes that frame, and returns whether there was one.
    pub(super) fn close_open(&mut self, label: Label, now: u64) -> bool {
        let Some(depth) = self.find_open(label) else { return false };
        if self.stack.depth() > depth {
            self.abandon_above(depth, now);
        }
        self.pop_frame(now);
        true
    }

    #[cold]
    pub(super) fn misuse(&mut self, misuse: Misuse) {
        let bit = 1 << misuse as u32;
        if self.declared.warned & bit == 0 {
            self.declared.warned |= bit;
            registry::warn(misuse.text(), || format!("{}; such calls were ignored", misuse.text()));
        }
    }
}

pub(super) fn was_handed_out(context: ContextId, kind: Kind) -> bool {
    HANDED_OUT[context.index()].load(Relaxed) == kind as u8
}
