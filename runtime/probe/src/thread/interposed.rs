//! For a runtime that is seen only through the program's calls into it, as libgomp is.
//!
//! Such a runtime waits without a word, and says nothing of the task that it runs. So the recorder
//! keeps track of the task, and a wait is recorded once it is over.

use laggard_record::{Action, Creation, Kind};

use super::ThreadRecorder;
use super::outbox::Priority;
use super::tasks::{Switch, Task};
use crate::clock::{ordered_ticks, ticks};
use crate::frames::DEEPEST;
use crate::wire::{Tag, TaskAction, Wide};

/// A call that returns within this many ticks, one or two microseconds, has not waited.
const SHORTEST_WAIT: u64 = 4096;

/// A call that creates a task. If the runtime will not defer that, it first waits for the task's
/// dependences, running others meanwhile, and afterwards for its event.
#[derive(Clone, Copy)]
pub(super) struct Creating {
    site: u64,
    since: u64,
    /// Whether a task has run inside the call, which shows that it waits.
    has_run_task: bool,
}

/// A task that is running on this thread.
#[derive(Clone, Copy)]
pub struct Started {
    task: Task,
    interrupted: Option<Creating>,
}

impl ThreadRecorder {
    /// Records that the thread has waited from `since`, in [`ticks`], until now.
    #[inline]
    fn note_wait(&mut self, kind: Kind, site: u64, since: u64) {
        let now = ticks();
        if now.saturating_sub(since) >= SHORTEST_WAIT {
            let context = self.child(kind, site);
            self.stack.top().add_nested(now - since);
            let here = self.record(Tag::Span, now);
            self.send(
                &Wide { context, start: since, second: self.task, ..here },
                Priority::Structure,
            );
        }
    }

    /// Ends a call for more iterations of an ordered loop that was made at `since`. That waits for
    /// the thread's turn, unless an ordered section has.
    #[inline]
    pub fn pass_turn(&mut self, since: u64) {
        if !std::mem::take(&mut self.locks.has_had_turn) {
            self.note_wait(Kind::OrderedWait, self.workshare_site(), since);
        }
    }

    /// If no more fits on the thread's stack, counts a call about tasks as lost, and returns true.
    #[inline]
    pub fn lose_if_too_deep(&mut self) -> bool {
        let is_too_deep = self.stack.depth() >= DEEPEST;
        if is_too_deep {
            super::warn_of_depth();
            self.outbox.lose(&self.record(Tag::Task, ticks()), Priority::Structure);
        }
        is_too_deep
    }

    /// Begins a call that creates a task with dependences or an event.
    #[inline]
    pub fn begin_creation(&mut self, site: u64) {
        let creating = || Creating { site, since: ticks(), has_run_task: false };
        self.creating = (!self.thin_tasks.is_on).then(creating);
    }

    /// Ends that call.
    #[inline]
    pub fn end_creation(&mut self) {
        if let Some(Creating { site, since, has_run_task: true }) = self.creating.take() {
            self.note_wait(Kind::Taskwait, site, since);
        }
    }

    /// Names `count` tasks of a `taskloop`, and returns the first. See [`Task::nth`].
    pub fn create_looped_tasks(&mut self, site: u64, flags: u32, count: u64) -> Task {
        self.thins_tasks();
        let context = self.team_child(Kind::Task, site);
        self.create_tasks(context, flags | Creation::LOOPED, count)
    }

    /// Begins to run a task, on top of whatever was running.
    #[inline]
    pub fn start_task(&mut self, task: Task) -> Started {
        let interrupted = self.creating.take();
        if let Some(Creating { site, since, .. }) = interrupted {
            self.note_wait(Kind::Taskwait, site, since);
        }
        let now = self.task_time(ordered_ticks);
        self.switch_to(self.running(), task, now);
        Started { task, interrupted }
    }

    /// Ends that.
    #[inline]
    pub fn finish_task(&mut self, Started { task, interrupted }: Started, how: Switch) {
        self.switch_task(task, how, Task(0));
        self.creating = interrupted.map(|it| Creating { since: ticks(), has_run_task: true, ..it });
    }

    /// Gives the event of the running task, which is detached.
    pub fn note_event(&mut self, event: u64) {
        self.act_now(TaskAction { value: event, ..Action::Event.into() });
    }

    /// Completes the task that has this event, or that will turn out to have it. Any thread may.
    pub fn fulfil_event(&mut self, event: u64) {
        self.send_action(TaskAction { value: event, ..Action::Fulfil.into() }, 0, ticks());
    }

    /// Notes that the team's tasks that have not begun may never begin.
    pub fn cancel_tasks(&mut self) {
        self.act_now(Action::Cancel.into());
    }
}
