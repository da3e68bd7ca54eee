//! OpenMP's explicit tasks: their spans, and the events from which their graph is built.
//!
//! Outside a team a task runs where it is created, so it gets a span and no events.

use laggard_record::{Action, ContextId, Creation, EdgeKind, Kind, Use};

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::{ordered_ticks, ticks};
use crate::frames::{DEEPEST, Label};
use crate::thinning::Sampling;
use crate::wire::{Tag, TaskAction, Wide};

const OPENMP: Label = Label::new(Kind::Task, 0);

/// A task, in the one word a runtime carries: `id:48 | context:16`. 0 is a thread's own code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task(pub u64);

impl Task {
    pub(super) fn new(id: u64, context: ContextId) -> Self {
        Self(id << 16 | u64::from(context.0))
    }

    /// One of the tasks that were named together with this first one.
    pub fn nth(self, index: u64) -> Self {
        Self::new(self.id() + index, self.context())
    }

    pub(super) fn id(self) -> u64 {
        self.0 >> 16
    }

    pub(super) fn context(self) -> ContextId {
        ContextId(self.0 as u32 & 0xffff)
    }
}

/// Why a thread stops running a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Its code has run to the end, or it was cancelled.
    Finished,
    /// Its code has run to the end, but it is complete only once it is fulfilled.
    Detached,
    /// It will go on later.
    Suspended,
}

/// A `taskloop` whose tasks are being created.
pub(super) struct Taskloop {
    /// The depth of the stack, which is the same at each creation.
    depth: usize,
    context: ContextId,
}

impl ThreadRecorder {
    /// Names a new task. `flags` are those of [`Creation`].
    #[inline]
    pub fn create_task(&mut self, parent: Task, site: u64, mut flags: u32) -> Task {
        self.thins_tasks();
        let top = self.stack.top();
        let context = match self.taskloops.last() {
            Some(taskloop) if taskloop.depth == self.stack.depth() => {
                flags |= Creation::LOOPED;
                taskloop.context
            }
            // The runtime divides a long `taskloop` among tasks, which create for their parent.
            _ if site == 0 && top.label() == OPENMP && top.value() != parent.id() => {
                flags |= Creation::LOOPED | Creation::SPLIT;
                top.context()
            }
            _ => {
                if self.running() != parent.id() {
                    self.return_to(parent, ticks());
                }
                self.team_child(Kind::Task, site)
            }
        };
        self.create_tasks(context, flags, 1)
    }

    /// Names `count` tasks, and returns the first.
    #[inline(always)]
    pub(super) fn create_tasks(&mut self, context: ContextId, detail: u32, count: u64) -> Task {
        let first = self.new_ids(count);
        if self.pace_task(context) {
            self.stack.tallies.of(context).add(0, count);
        } else {
            let now = ticks();
            for other in first..first + count {
                self.act(TaskAction { context, other, detail, ..Action::Create.into() }, now);
            }
        }
        Task::new(first, context)
    }

    /// The task that this thread is in, within its innermost team. It can be a parent, but not be begun.
    #[inline]
    pub fn running_task(&self) -> Task {
        Task::new(self.running(), ContextId::ROOT)
    }

    /// Its id, or 0.
    #[inline(always)]
    pub(super) fn running(&self) -> u64 {
        if self.is_in_declared_task() { self.openmp_task(0).1 } else { self.task }
    }

    /// Call first at an event. Where tasks are thinned, it gives some earlier time.
    #[inline(always)]
    pub(super) fn task_time(&mut self, clock: impl FnOnce() -> u64) -> u64 {
        if self.thins_tasks() { self.last_tick } else { clock() }
    }

    /// The same for the end of the top frame, which may have begun before tasks were thinned.
    #[inline(always)]
    fn end_time(&self, now: u64) -> u64 {
        if self.thin_tasks.is_on && !self.stack.top().sampling().is_skipped() {
            ticks()
        } else {
            now
        }
    }

    /// Gives a new task a dependence; or, with task 0, the wait that has just begun.
    #[inline]
    pub fn depend(&mut self, task: Task, address: u64, how: Use) {
        let (other, value, detail) = (task.id(), address, how as u32);
        self.act_now(TaskAction { other, value, detail, ..Action::Depend.into() });
    }

    /// Switches from one task to another.
    #[inline]
    pub fn switch_task(&mut self, from: Task, why: Switch, to: Task) {
        let now = self.task_time(ordered_ticks);
        let running = self.return_to(from, now);
        let action = match why {
            Switch::Finished => Action::Finish,
            Switch::Detached => Action::Detach,
            Switch::Suspended if to.id() == running => return,
            // An untied task is suspended by returning to the task below it.
            Switch::Suspended if from.id() == running && to.id() == self.openmp_task(1).1 => {
                Action::Switch
            }
            Switch::Suspended => return self.switch_to(running, to, now),
        };
        if from.id() == 0 || self.end_overflow() {
            return;
        }
        match self.openmp_task(0) {
            (depth, id) if id == from.id() => self.end_task_at(depth, action, now),
            // It was cancelled before it began or, being untied, ran last on another thread.
            _ => self.tell(TaskAction { task: from.id(), other: running, ..action.into() }, now),
        }
    }

    #[inline]
    pub(super) fn switch_to(&mut self, running: u64, task: Task, now: u64) {
        if task.id() == 0 {
            return;
        }
        if self.thin_tasks.is_on || self.pace_task(task.context()) {
            if self.push_task(OPENMP, task, now) {
                self.stack.top().set_sampling(Sampling::SKIPPED);
            }
        } else if self.push_task(OPENMP, task, now) {
            let (context, other) = (task.context(), task.id());
            self.tell(TaskAction { task: running, context, other, ..Action::Switch.into() }, now);
        }
    }

    /// Completes a detached task. Any thread may.
    pub fn fulfil_task(&mut self, task: Task) {
        self.send_action(TaskAction { other: task.id(), ..Action::Fulfil.into() }, 0, ticks());
    }

    /// Begins a `taskgroup`, which ends with a wait.
    #[inline]
    pub fn begin_taskgroup(&mut self) {
        self.act_now(Action::Group.into());
    }

    /// Begins to create the tasks of a `taskloop`.
    pub fn begin_taskloop(&mut self, site: u64) {
        let _errno = crate::KeepErrno::default();
        let (depth, context) = (self.stack.depth(), self.team_child(Kind::Task, site));
        self.end_taskloop();
        self.taskloops.push(Taskloop { depth, context });
    }

    /// Ends that.
    pub fn end_taskloop(&mut self) {
        let depth = self.stack.depth();
        self.taskloops.retain(|taskloop| taskloop.depth < depth);
    }

    /// Begins a wait for tasks.
    #[inline]
    pub fn begin_taskwait(&mut self, site: u64) {
        let (context, now) = (self.child(Kind::Taskwait, site), self.task_time(ticks));
        if self.push_frame(Label::new(Kind::Taskwait, 0), context, 0, now) && self.thin_tasks.is_on
        {
            return self.stack.top().set_sampling(Sampling::SKIPPED);
        }
        self.act(TaskAction { context, ..Action::Wait.into() }, now);
    }

    /// Ends it. `awaited` is a task's children, its group, or its dependences.
    #[inline]
    pub fn end_taskwait(&mut self, awaited: EdgeKind) {
        let now = self.task_time(ordered_ticks);
        if self.unwind_to(|kind| kind == Kind::Taskwait, now) {
            if self.stack.top().sampling().is_skipped() {
                self.pop_thin_task();
            } else {
                self.pop_frame(self.end_time(now));
            }
        }
        self.act(TaskAction { detail: awaited as u32, ..Action::Resume.into() }, now);
    }

    /// The runtime does not always tell when an untied task leaves a thread. So if the task that it
    /// calls current is further down, those above it have left. Returns the one that runs.
    #[inline(always)]
    fn return_to(&mut self, task: Task, now: u64) -> u64 {
        let running = self.running();
        if running == task.id() || self.stack.depth() > DEEPEST {
            return running;
        }
        self.abandon_to(task, running, now)
    }

    #[inline(never)]
    fn abandon_to(&mut self, task: Task, running: u64, now: u64) -> u64 {
        let above = self.tasks_in_team(OPENMP).take_while(|&(_, id)| id != task.id());
        let Some((depth, _)) = above.last() else { return running };
        if self.tasks_in_team(OPENMP).find(|&(at, _)| at < depth).unwrap_or_default().1 != task.id()
        {
            return running;
        }
        self.abandon_above(depth - 1, now);
        task.id()
    }

    /// The depth and id of the task that is `skipped` tasks down the stack in this team, or zeros.
    #[inline]
    fn openmp_task(&self, skipped: usize) -> (usize, u64) {
        self.tasks_in_team(OPENMP).nth(skipped).unwrap_or_default()
    }

    #[inline]
    fn tasks_in_team(&self, label: Label) -> impl Iterator<Item = (usize, u64)> {
        let frames = (1..=self.stack.depth()).rev().map(|depth| (depth, self.stack.frame(depth)));
        let in_team = frames.take_while(|(_, frame)| frame.label().kind() != Kind::Parallel);
        in_team.filter(move |(_, it)| it.label() == label).map(|(depth, it)| (depth, it.value()))
    }

    /// Returns whether the task fits on the stack. If not, its graph has lost an event.
    #[inline]
    pub(super) fn push_task(&mut self, label: Label, task: Task, now: u64) -> bool {
        let depth = self.stack.depth();
        let fits = self.push_frame(label, task.context(), task.id(), now);
        if fits {
            self.set_place(self.thread, self.team, task.id());
        } else if depth == DEEPEST {
            self.outbox.lose(&self.record(Tag::Task, now), Priority::Structure);
        }
        fits
    }

    #[inline]
    pub(super) fn end_task_at(&mut self, depth: usize, action: Action, now: u64) {
        if self.stack.depth() > depth {
            self.abandon_above(depth, now);
        }
        if self.stack.top().sampling().is_skipped() {
            return self.pop_thin_task();
        }
        let (span, ..) = self.take_frame(self.end_time(now));
        self.send(&span, Priority::Structure);
        self.leave_task(action, now);
    }

    /// Call after recording the span of the task whose frame has just been popped.
    #[inline(never)]
    pub(super) fn leave_task(&mut self, action: Action, now: u64) {
        let left = self.stack.frame(self.stack.depth() + 1);
        let (is_openmp, task) = (left.label() == OPENMP, left.value());
        self.return_to_task_below();
        if !is_openmp {
            return self.leave_declared_task(task, action, now);
        }
        let (depth, other) = self.openmp_task(0);
        let context = self.stack.frame(depth).context();
        self.tell(TaskAction { task, context, other, ..action.into() }, now);
    }

    /// Call after popping a task's frame.
    #[inline(always)]
    pub(super) fn return_to_task_below(&mut self) {
        let frames = (1..=self.stack.depth()).rev().map(|depth| self.stack.frame(depth));
        let mut in_team = frames.take_while(|frame| frame.label().kind() != Kind::Parallel);
        let below = in_team.find(|frame| frame.label().kind() == Kind::Task);
        self.set_place(self.thread, self.team, below.map_or(0, |frame| frame.value()));
    }

    /// As [`act`](Self::act), for an event that does not end a gap.
    #[inline(always)]
    pub(super) fn act_now(&mut self, action: TaskAction) {
        if !self.thin_tasks.is_on {
            self.act(action, ticks());
        }
    }

    /// Records an action of whichever task runs.
    #[inline(always)]
    pub(super) fn act(&mut self, action: TaskAction, now: u64) {
        if !self.thin_tasks.is_on {
            self.send_own_action(action, now);
        }
    }

    #[inline(never)]
    fn send_own_action(&mut self, action: TaskAction, now: u64) {
        let task = self.running();
        if task == 0
            && let Some(enter) = self.enter_graph(now)
        {
            self.tell(enter, now);
        }
        self.tell(TaskAction { task, ..action }, now);
    }

    #[inline]
    fn tell(&mut self, action: TaskAction, now: u64) {
        if self.team != 0 && !self.thin_tasks.is_on {
            self.last_task_tick = now;
            self.send_action(action, self.team, now);
        }
    }

    #[inline]
    pub(super) fn send_action(&mut self, action: TaskAction, team: u64, now: u64) {
        let here = Wide { team, ..self.record(Tag::Task, now) };
        self.send(&action.encode(&here), Priority::Structure);
    }
}
