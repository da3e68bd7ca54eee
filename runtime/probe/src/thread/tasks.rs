//! Explicit tasks, as far as telling work from waiting needs them.

use laggard_record::{ContextId, Kind};

use super::ThreadRecorder;
use crate::clock::ticks;
use crate::frames::Label;

/// An explicit task, in the one word a runtime carries: `id:48 | context:16`. 0 is an implicit one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Task(pub u64);

impl Task {
    fn id(self) -> u64 {
        self.0 >> 16
    }
}

/// Why a thread stops running a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Switch {
    /// Its code has run to the end.
    Finished,
    /// It will go on later.
    Suspended,
}

impl ThreadRecorder {
    /// Names a new task.
    #[inline]
    pub fn create_task(&mut self, site: u64) -> Task {
        Task(self.new_id() << 16 | u64::from(self.team_child(Kind::Task, site).0))
    }

    /// Switches from one task to another.
    #[inline]
    pub fn switch_task(&mut self, from: Task, why: Switch, to: Task) {
        let now = ticks();
        // An untied task is suspended by returning to the task below it, not by starting another.
        let returns = why == Switch::Finished || to.id() == self.task_below(1);
        if !returns {
            let context = ContextId(to.0 as u32 & 0xffff);
            if to.id() != 0 && self.push_frame(Label::new(Kind::Task, 0), context, to.id(), now) {
                self.set_place(self.thread, self.team, to.id());
            }
        } else if from.id() != 0
            && !self.end_overflow()
            && from.id() == self.task
            && self.unwind_to(|kind| kind == Kind::Task, now)
        {
            self.pop_frame(now);
        }
    }

    pub(super) fn resume_enclosing_task(&mut self) {
        self.set_place(self.thread, self.team, self.task_below(0));
    }

    /// The id of the task that is `skipped` tasks down the stack in this team, or 0.
    fn task_below(&self, skipped: usize) -> u64 {
        let frames = (1..=self.stack.depth()).rev().map(|depth| self.stack.frame(depth));
        let in_team = frames.take_while(|frame| frame.label().kind() != Kind::Parallel);
        let mut tasks = in_team.filter(|frame| frame.label().kind() == Kind::Task);
        tasks.nth(skipped).map_or(0, |frame| frame.value())
    }
}
