//! Choosing the executions that are recorded, and counting the others.

use laggard_record::{ContextId, Kind, LONG_SPAN_NS, MOST_ESTIMATED_NS, long_stretch_ns};

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::{ticks, ticks_in};
use crate::frames::{Frame, Label};
use crate::thinning::Sampling;
use crate::wire::{TEAM_BITS, TEAM_MASK, Wide};

/// What a sample costs, on the thread and in the collector. In a team, each member waits for that.
const SAMPLE_NS: u64 = 100;
/// The same where it makes a stretch be recorded that would have been skipped.
const PROMOTION_NS: u64 = 600;
/// The clock is read once in so many skipped executions, which bounds the error in a long one's start.
const UNCLOCKED: u64 = 64;

impl ThreadRecorder {
    /// Decides on the next execution of a context.
    #[inline(always)]
    pub(super) fn choose(&mut self, context: ContextId) -> Sampling {
        if self.budget.is_thinning { self.choose_by_pace(context) } else { Sampling::WHOLE }
    }

    #[inline(always)]
    fn choose_by_pace(&mut self, context: ContextId) -> Sampling {
        self.follow_beat();
        let (stretch, size) = (self.stretch_sampling(), self.last_team_size);
        let cost_ns = move || sample_cost_ns(stretch, size);
        let shift =
            self.stack.tallies.of(context).pace.step(cost_ns, self.last_tick, &mut self.budget);
        if shift == 0 {
            return Sampling::WHOLE;
        }
        // A sample has samples of what is in it, and what is skipped has none, unless it has lasted.
        let parent = self.stack.top();
        let is_skipping = |frame: &Frame| {
            frame.sampling().is_skipped()
                && !is_of_tasks(frame)
                && !self.heard.has_come_since(frame.start())
        };
        let is_in_skipped_stretch = || {
            stretch.is_skipped()
                && self.teams.last().is_some_and(|it| !self.heard.has_come_since(it.stretch_start))
        };
        if is_skipping(parent) || is_in_skipped_stretch() {
            return Sampling::SKIPPED;
        }
        let (parent, stretch) = (parent.sampling().shift(), stretch.shift());
        let around = parent.max(stretch);
        match self.budget.draw(shift.saturating_sub(around)) {
            true => Sampling::sample(shift.max(around), parent, stretch),
            false => Sampling::SKIPPED,
        }
    }

    #[inline(always)]
    pub(super) fn follow_beat(&mut self) {
        if !self.heard.is_current() {
            self.hear_beat();
        }
    }

    #[cold]
    #[inline(never)]
    fn hear_beat(&mut self) {
        let _errno = crate::KeepErrno::default();
        self.last_tick = ticks();
        self.heard.catch_up(self.last_tick);
        self.review_budget(self.last_tick);
    }

    pub(super) fn review_budget(&mut self, now: u64) {
        if self.budget.is_limited() {
            self.budget.review(now, self.outbox.pushed(), self.outbox.is_filling());
        }
    }

    /// The start of what begins now: for a skipped one, the latest time that the thread knows.
    #[inline(always)]
    pub(super) fn start_time(&mut self, sampling: Sampling) -> u64 {
        if !sampling.is_skipped() {
            return ticks();
        }
        self.follow_beat();
        self.last_tick.max(self.last_call_end()).max(self.stack.top().start())
    }

    /// The end of something skipped that began at that time, if it has turned out to be long.
    #[inline(always)]
    pub(super) fn end_if_long(&mut self, start: u64) -> Option<u64> {
        self.follow_beat();
        let now = self.heard.has_come_since(start).then(ticks)?;
        self.heard.proves_long(start, now).then_some(now)
    }

    /// Opens a frame as has been decided. Returns whether there was room.
    #[inline(always)]
    pub(super) fn push_chosen(
        &mut self,
        label: Label,
        context: ContextId,
        value: u64,
        sampling: Sampling,
    ) -> bool {
        let start = self.start_time(sampling);
        let fits = self.push_frame(label, context, value, start);
        if fits && !sampling.is_whole() {
            self.stack.top().set_sampling(sampling);
        }
        fits
    }

    /// Ends the top frame, which is skipped: as a span if it is long, and otherwise in its tally.
    #[inline(always)]
    pub(super) fn end_skipped(&mut self, items: u64) -> Option<u64> {
        let end = self.end_if_long(self.stack.top().start());
        match end {
            Some(_) => self.stack.top().set_sampling(Sampling::WHOLE),
            None => self.count_frame(items),
        }
        end
    }

    /// Pops the top frame, and counts it as skipped.
    #[inline(always)]
    pub(super) fn count_frame(&mut self, items: u64) {
        let depth = self.stack.depth();
        self.stack.set_depth(depth - 1);
        self.count(self.stack.frame(depth).context(), items);
    }

    #[inline(always)]
    pub(super) fn count(&mut self, context: ContextId, items: u64) {
        self.stack.tallies.of(context).add(1, items);
        self.budget.skipped += 1;
        if self.budget.skipped.is_multiple_of(UNCLOCKED) {
            self.last_tick = ticks();
        }
    }

    /// Gives a sample's span its weight, and its parent the time of those that it stands for. A long
    /// one would have been recorded anyway, so it stands for no others.
    #[inline(always)]
    pub(super) fn weigh(&self, span: &mut Wide, kind: Kind, sampling: Sampling) {
        let is_of_team = kind.is_workshare() || matches!(kind, Kind::Parallel | Kind::Barrier);
        let long_ns = if is_of_team { long_stretch_ns(self.last_team_size) } else { LONG_SPAN_NS };
        let duration = span.end - span.start;
        if !sampling.is_skipped() && duration < ticks_in(long_ns) {
            span.team |= sampling.to_wire() << TEAM_BITS;
            // A lock is held beside the thread's other spans.
            if !matches!(kind, Kind::Lock | Kind::Critical) {
                self.nest_others(sampling.weight().in_parent.into(), duration);
            }
        }
    }

    /// Adds to the top frame the time of the others that a sample stands for.
    #[inline(always)]
    pub(super) fn nest_others(&self, weight: u64, duration: u64) {
        self.stack.top().add_nested((duration * (weight - 1)).min(ticks_in(MOST_ESTIMATED_NS)));
    }

    /// Sends a span that may be a sample.
    #[inline(always)]
    pub(super) fn send_span(&mut self, span: &Wide, priority: Priority) {
        if span.team > TEAM_MASK {
            self.quietly(|this| _ = this.send(span, priority));
        } else {
            self.send(span, priority);
        }
    }
}

pub(super) fn sample_cost_ns(stretch: Sampling, team_size: u32) -> u64 {
    u64::from(team_size) * if stretch.is_whole() { SAMPLE_NS } else { PROMOTION_NS }
}

/// Where tasks are thinned all their frames are skipped, and the time between their events is sampled.
#[inline(always)]
pub(super) fn is_of_tasks(frame: &Frame) -> bool {
    matches!(frame.label().kind(), Kind::Task | Kind::Taskwait)
}
