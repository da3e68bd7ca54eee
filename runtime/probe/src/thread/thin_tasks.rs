//! Tasks that come too fast for the budget.
//!
//! A graph with holes would give wrong paths. So once one site is too much for a thread, the whole team
//! stops recording events until its next barrier. Tasks and waits are then counted, and what is timed is
//! the *gap* between two events of a thread: a random sample of them, and every long one. That needs no
//! notion of nesting, so recursive tasks are no harder than others.

use laggard_record::{Action, ContextId, Kind, LONG_SPAN_NS};

use super::ThreadRecorder;
use super::agreement::THINNED_GRAPHS;
use super::outbox::Priority;
use super::skipping::{is_of_tasks, sample_cost_ns};
use crate::clock::{ticks, ticks_in};
use crate::thinning::{Pace, beat};
use crate::wire::{Tag, TaskAction, Wide};

/// What a task costs with all its events, mostly in the collector.
const TASK_NS: u64 = 2000;
/// The collector's time is shared among a team that runs tasks, until it has this many threads to serve.
const THREADS_SERVED: u32 = 16;
/// Gaps are taken in runs of this many, with the clock read and at most one sample drawn for each.
const RUN_SHIFT: u32 = 6;
const RUN: u32 = 1 << RUN_SHIFT;
/// What timing a gap adds to it, in ticks.
const TIMING_TICKS: u64 = 40;

#[derive(Default)]
pub(super) struct ThinTasks {
    /// Whether the tasks of the current stretch are thinned.
    pub is_on: bool,
    /// The events until it next reads the clock.
    countdown: u32,
    /// The beat, and the time, when it last did.
    clocked: (u64, u64),
    /// What the current gap stands for, or 0 if it is no sample.
    weight: u64,
    /// Of runs.
    pace: Pace,
}

impl ThreadRecorder {
    /// Call first at each event of a task. Returns whether tasks are thinned.
    #[inline(always)]
    pub(super) fn thins_tasks(&mut self) -> bool {
        if !self.thin_tasks.is_on {
            if !self.budget.is_limited() {
                return false;
            }
            self.budget.stalled_threads = (self.last_team_size / THREADS_SERVED).max(1);
            if !self
                .teams
                .last()
                .is_some_and(|team| THINNED_GRAPHS.contains(self.team, team.ordinal))
            {
                return false;
            }
            // The thread's last event was recorded, so the gap since then is known.
            self.begin_thin_tasks(
                self.last_task_tick.max(self.teams.last().map_or(0, |it| it.stretch_start)),
            );
        }
        self.end_task_gap();
        true
    }

    /// Call for each task that is created or begun. Returns whether tasks are thinned from now on.
    #[inline(always)]
    pub(super) fn pace_task(&mut self, site: ContextId) -> bool {
        if self.budget.is_thinning {
            let cost_ns = TASK_NS * u64::from(self.budget.stalled_threads);
            let shift =
                self.stack.tallies.of(site).pace.step(|| cost_ns, self.last_tick, &mut self.budget);
            if shift > 0 && !self.thin_tasks.is_on {
                self.thin_graph(site);
            }
        }
        self.thin_tasks.is_on
    }

    #[cold]
    #[inline(never)]
    fn thin_graph(&mut self, context: ContextId) {
        let now = ticks();
        self.act(TaskAction { context, ..Action::Thin.into() }, now);
        if let Some(team) = self.teams.last() {
            THINNED_GRAPHS.insert(self.team, team.ordinal);
        }
        self.begin_thin_tasks(now);
    }

    #[cold]
    fn begin_thin_tasks(&mut self, since: u64) {
        let thin = &mut self.thin_tasks;
        (thin.is_on, thin.countdown, thin.weight, thin.clocked) = (true, 1, 1, (0, since));
    }

    /// Ends the gap since the thread's previous event, if tasks are thinned.
    #[inline(always)]
    pub(super) fn end_task_gap(&mut self) {
        let thin = &mut self.thin_tasks;
        if thin.is_on {
            thin.countdown -= 1;
            if thin.countdown == 0 || thin.clocked.0 != beat::current() {
                self.clock_task_gap();
            }
        }
    }

    #[inline(never)]
    fn clock_task_gap(&mut self) {
        let (now, since) = (ticks(), self.thin_tasks.clocked.1);
        let weight = std::mem::take(&mut self.thin_tasks.weight);
        let beat = beat::current();
        self.follow_beat();
        let is_long = match weight {
            0 => self.heard.proves_long(since, now),
            _ => now.saturating_sub(since) >= ticks_in(LONG_SPAN_NS),
        };
        if is_long {
            self.send_task_gap(since, now, 1);
        } else if weight > 1 {
            self.send_task_gap((since + TIMING_TICKS).min(now), now, weight);
        }
        if self.thin_tasks.countdown == 0 {
            self.draw_task_gap(weight > 0);
        }
        // With no team there is no barrier to end it.
        self.thin_tasks.is_on = self.team != 0 || self.budget.is_thinning;
        self.last_tick =
            if is_long || weight > 0 || self.thin_tasks.weight > 0 { ticks() } else { now };
        self.thin_tasks.clocked = (beat, self.last_tick);
    }

    /// Decides whether the next gap is a sample, or how many pass until the clock is read again.
    fn draw_task_gap(&mut self, follows_sample: bool) {
        if !follows_sample {
            let cost_ns = sample_cost_ns(self.stretch_sampling(), self.budget.stalled_threads);
            let shift = self.thin_tasks.pace.step(|| 2 * cost_ns, self.last_tick, &mut self.budget);
            if self.budget.draw(shift) {
                return (self.thin_tasks.countdown, self.thin_tasks.weight) =
                    (1, u64::from(RUN) << shift);
            }
        }
        self.thin_tasks.countdown = 1 + self.budget.random() % (2 * RUN - 1);
    }

    /// Books a gap to the innermost task, wait or construct. Only a long one matters outside tasks.
    fn send_task_gap(&mut self, start: u64, end: u64, stands_for: u64) {
        let frames = (0..=self.stack.depth()).rev().map(|depth| self.stack.frame(depth));
        let Some(frame) = { frames }.find(|frame| frame.label().kind() != Kind::Region) else {
            return;
        };
        let (is_task, duration) = (is_of_tasks(frame), end - start);
        if !is_task && (stands_for > 1 || self.team == 0) {
            return;
        }
        let first = if stands_for == 1 { frame.nested().min(duration) } else { 0 };
        let gap = Wide {
            context: frame.context(),
            start,
            first,
            second: stands_for,
            ..self.record(Tag::TaskPart, end)
        };
        if is_task {
            frame.add_nested(duration - first);
            self.nest_others(stands_for, duration);
        }
        self.send(&gap, Priority::Structure);
    }

    /// Ends the top frame, which is a skipped task or a skipped wait for tasks.
    #[inline(always)]
    pub(super) fn pop_thin_task(&mut self) {
        let (kind, nested) = (self.stack.top().label().kind(), self.stack.top().nested());
        self.count_frame(0);
        self.stack.top().add_nested(nested);
        if kind == Kind::Task {
            self.return_to_task_below();
        }
    }
}
