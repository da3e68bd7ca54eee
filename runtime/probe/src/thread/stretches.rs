//! A thread's stretch in a team, from its start to its exit from the barrier.
//!
//! A plain stretch is sent as one compact record, for which its worksharing constructs are held back.
//! Under a budget a stretch may be skipped, and its arrival is then held back until the exit: a member
//! that ran long, or recorded anything but samples, *promotes* the slice, and all send theirs after all.

use std::sync::atomic::Ordering::Relaxed;

use laggard_record::{Kind, long_stretch_ns};

use super::agreement::{self, PROMOTED};
use super::outbox::Priority;
use super::skipping::sample_cost_ns;
use super::{Held, ThreadRecorder};
use crate::clock::{ticks, ticks_in};
use crate::frames::Label;
use crate::plain::wire::{self, Header, MAX_ITERATIONS, MAX_SHARES, MAX_TICKS};
use crate::thinning::Sampling;
use crate::wire::{TEAM_BITS, Tag, TeamShape, WIDE_SLOTS, Wide};

/// A team's first stretches share the fate of its fork. From this one on, each is drawn by itself.
const FIRST_PLANNED: u64 = 16;
/// The slots of a stretch's record, which the budget counts even if it is skipped.
const STRETCH_SLOTS: u64 = 2;

/// Where the ring stood at some moments of a stretch. If it still does, nothing has been recorded since.
#[derive(Clone, Copy, Default)]
pub(super) struct Positions {
    /// At its start.
    start: usize,
    /// The same, but moved past samples.
    quiet: usize,
    /// After its compact record.
    arrived: usize,
    /// After the compact record of the last exit, with the time of that.
    exited: (usize, u64),
}

impl Positions {
    #[inline(always)]
    pub fn restart(&mut self, pushed: usize) {
        (self.start, self.quiet) = (pushed, pushed);
    }
}

impl ThreadRecorder {
    /// What has been decided for the current stretch. Only outermost teams are thinned.
    #[inline(always)]
    pub(super) fn stretch_sampling(&self) -> Sampling {
        self.teams.last().map_or(Sampling::WHOLE, |team| team.sampling)
    }

    /// The same for one of its worksharing constructs, or its barrier.
    #[inline(always)]
    pub(super) fn sampling_in_stretch(&self) -> Sampling {
        match self.stretch_sampling() {
            stretch if stretch.shift() == 0 => stretch,
            stretch => {
                let (shift, parent) = (stretch.shift(), self.stack.top().sampling().shift());
                Sampling::sample(shift, parent.min(shift), shift)
            }
        }
    }

    /// Sends records that are no reason to promote the stretch.
    #[inline(always)]
    pub(super) fn quietly(&mut self, send: impl FnOnce(&mut Self)) {
        let before = self.outbox.pushed();
        send(self);
        if let Some(team) = self.teams.last_mut().filter(|team| team.positions.quiet == before) {
            team.positions.quiet = self.outbox.pushed();
        }
    }

    /// Whether nothing but samples has been recorded in the current stretch.
    #[inline(always)]
    pub(super) fn is_quiet(&self) -> bool {
        self.teams.last().is_some_and(|team| team.positions.quiet == self.outbox.pushed())
    }

    /// Whether the frame at `depth` lies directly in a stretch that is plain so far.
    #[inline(always)]
    fn is_plain_at(&self, depth: usize) -> bool {
        matches!(&self.teams[..], [team] if team.positions.start == self.outbox.pushed()
            && team.depth + 1 == depth
            && team.shape.level == 1
            && team.shape.size > 1)
    }

    /// Keeps the span of a worksharing construct that has just ended for the stretch's record, if that
    /// can still be plain. Returns whether it did.
    #[inline(always)]
    pub(super) fn hold_share(&mut self, share: &Wide) -> bool {
        let (Some(team), held) = (self.teams.last(), &self.stack.shares) else { return false };
        let start = team.stretch_start;
        let fits = self.holds_shares
            && self.is_plain_at(self.stack.depth() + 1)
            && !team.sampling.is_skipped()
            && (share.first == 0 && share.second <= MAX_ITERATIONS && held.len() < MAX_SHARES)
            && (share.start >= start && share.end - start <= MAX_TICKS);
        if fits {
            held.stretch_start.store(start, Relaxed);
            held.push(wire::pack_share(share, start));
            self.hold(Held::SHARES);
        }
        fits
    }

    /// Sends those as ordinary spans.
    pub(super) fn send_held_shares(&mut self) {
        let (count, start) =
            (self.stack.shares.len(), self.stack.shares.stretch_start.load(Relaxed));
        self.stack.shares.clear();
        let weight = Sampling::of_stretch(self.stretch_sampling().shift()).to_wire();
        let (thread, team) = (self.thread, self.team | weight << TEAM_BITS);
        for at in 0..count {
            let share =
                Wide { thread, team, ..wire::unpack_share(self.stack.shares.get(at), start) };
            self.send_span(&share, Priority::Detail);
        }
    }

    /// Arrives at a barrier. With no site, it is taken to belong to the parallel construct.
    #[inline]
    pub fn arrive(&mut self, site: u64) {
        self.end_open_workshare(ticks);
        self.end_task_gap();
        // The first sight of a site takes a lock. A time from before that could reach the collector
        // after it has moved on.
        let (context, sampling) = (self.child(Kind::Barrier, site), self.sampling_in_stretch());
        let since = self.teams.last_mut().and_then(|team| team.waiting_since.take());
        let now = since.unwrap_or_else(ticks);
        let fits = self.push_frame(Label::new(Kind::Barrier, 0), context, 0, now);
        let Some(team) = self.teams.last_mut() else { return };
        team.barriers += 1;
        if std::mem::take(&mut team.is_opaque) || !fits {
            return;
        }
        if team.barriers >= FIRST_PLANNED && self.thread == 0 && self.budget.is_limited() {
            self.plan_stretches(now);
        }
        match sampling.is_whole() {
            true => self.send_arrival(self.stack.depth(), None),
            false => self.arrive_thinned(sampling, now),
        }
    }

    #[inline(always)]
    fn plan_stretches(&mut self, now: u64) {
        let [team] = &self.teams[..] else { return };
        let (ordinal, cost_ns) =
            (team.ordinal, || sample_cost_ns(Sampling::WHOLE, team.shape.size));
        let is_thinning = self.budget.is_thinning;
        let shift =
            if is_thinning { self.stretch_pace.step(cost_ns, now, &mut self.budget) } else { 0 };
        agreement::plan(self.team, ordinal, shift);
    }

    #[inline(always)]
    fn arrive_thinned(&mut self, sampling: Sampling, now: u64) {
        let Some(team) = self.teams.last() else { return };
        let (depth, barrier) = (self.stack.depth(), self.stack.top());
        if !self.is_quiet() || self.is_long(team.stretch_start, now) {
            self.promote();
            return self.send_arrival(depth, Some(0));
        }
        barrier.set_sampling(sampling);
        if !sampling.is_skipped() {
            return self.send_arrival(depth, Some(sampling.shift()));
        }
        barrier.set_value(team.stretch_start);
        self.stack.held_arrival[0].store(team.ordinal, Relaxed);
        self.stack.held_arrival[1].store(team.shape.size.into(), Relaxed);
        self.budget.skipped += STRETCH_SLOTS;
        self.hold(Held::ARRIVAL);
    }

    #[inline(always)]
    pub(super) fn is_long(&self, from: u64, to: u64) -> bool {
        to.saturating_sub(from) >= ticks_in(long_stretch_ns(self.last_team_size))
    }

    /// Has every member record the current stretch, and its part in the team.
    #[cold]
    pub(super) fn promote(&mut self) {
        let Some(team) = self.teams.last().filter(|team| team.sampling.is_skipped()) else {
            return;
        };
        if !PROMOTED.contains(self.team, team.ordinal) {
            PROMOTED.insert(self.team, team.ordinal);
        }
        self.stack.frame(team.depth).set_sampling(Sampling::WHOLE);
    }

    #[cold]
    pub(super) fn send_held_arrival(&mut self) {
        let is_barrier = |&depth: &usize| self.stack.frame(depth).label().kind() == Kind::Barrier;
        let Some(depth) = (1..=self.stack.depth()).rfind(is_barrier) else { return };
        self.stack.frame(depth).set_sampling(Sampling::WHOLE);
        self.promote();
        self.send_arrival(depth, Some(0));
    }

    /// Sends the arrival at the barrier whose frame is at `depth`.
    #[inline(always)]
    fn send_arrival(&mut self, depth: usize, shift: Option<u32>) {
        let Some(team) = self.teams.last().filter(|team| team.shape.size > 1) else { return };
        let (barrier, shape) = (self.stack.frame(depth), TeamShape { shift, ..team.shape });
        let arrival = Wide {
            context: barrier.context(),
            start: team.stretch_start.min(barrier.start()),
            first: team.ordinal,
            ..self.record(Tag::Arrival, barrier.start())
        };
        let header = Header::new(&arrival, shape, self.stack.shares.len());
        if !header.is_some_and(|header| self.is_plain_at(depth) && self.send_plain(header)) {
            self.send_wide_arrival(depth, Wide { second: shape.encode(), ..arrival });
        }
    }

    #[inline(always)]
    fn send_plain(&mut self, header: Header) -> bool {
        if self.held.take(Held::ATTRIBUTES) {
            let shares = std::mem::take(&mut self.held);
            self.send_held_attributes();
            self.held = shares;
        }
        let shares = &self.stack.shares;
        let slot_at = |at: usize| header.0.get(at).copied().unwrap_or_else(|| shares.get(at - 2));
        self.outbox.prefetch();
        if !self.outbox.try_push_with(2 + shares.len(), slot_at) {
            return false;
        }
        shares.clear();
        self.held.take(Held::SHARES);
        if let Some(team) = self.teams.last_mut() {
            team.positions.arrived = self.outbox.pushed();
        }
        true
    }

    #[inline(never)]
    fn send_wide_arrival(&mut self, barrier_depth: usize, arrival: Wide) {
        let team_depth = self.teams.last().map_or(0, |team| team.depth);
        for depth in (team_depth + 1..barrier_depth).rev() {
            let frame = self.stack.frame(depth);
            if frame.label().kind() == Kind::Region {
                let (context, start) = (frame.context(), frame.start());
                let open = Wide { tag: Tag::Open, context, start, first: 0, second: 0, ..arrival };
                self.send(&open, Priority::Detail);
            }
        }
        self.send(&arrival, Priority::Structure);
    }

    /// At the end of a barrier whose arrival is held back, sends that if the slice has been promoted, and
    /// otherwise counts the barrier and returns true.
    #[inline(always)]
    pub(super) fn skip_barrier(&mut self, now: u64) -> bool {
        let Some(team) = self.teams.last().filter(|_| self.held.take(Held::ARRIVAL)) else {
            return false;
        };
        // A member that started late made no long stretch, but a long wait.
        let has_waited = self.thread == 0 && self.is_long(self.stack.top().start(), now);
        if has_waited || PROMOTED.contains(self.team, team.ordinal) {
            self.send_held_arrival();
            return false;
        }
        self.count_frame((self.thread == 0 && team.shape.size > 1).into());
        true
    }

    /// Whether the last record is this stretch's compact one.
    #[inline(always)]
    pub(super) fn has_arrived_plainly(&self) -> bool {
        self.teams.last().is_some_and(|team| team.positions.arrived == self.outbox.pushed().max(1))
    }

    /// The time of the last exit, if that is the last record and is compact.
    #[inline(always)]
    pub(super) fn plain_exit(&self) -> Option<u64> {
        let (pushed, time) = self.teams.last()?.positions.exited;
        (pushed == self.outbox.pushed().max(1)).then_some(time)
    }

    /// Leaves a barrier, now.
    #[inline]
    pub fn depart(&mut self) {
        self.end_task_gap();
        self.depart_at(ticks());
    }

    #[inline(always)]
    pub(super) fn depart_at(&mut self, now: u64) {
        let mut has_stalled = false;
        if self.unwind_to(|kind| kind == Kind::Barrier, now) && !self.skip_barrier(now) {
            let (barrier, ..) = self.take_frame(now);
            if self.has_arrived_plainly() && self.outbox.try_push([wire::pack_exit(&barrier)]) {
                let exited = (self.outbox.pushed(), barrier.end);
                self.teams.last_mut().into_iter().for_each(|team| team.positions.exited = exited);
            } else {
                let before = self.outbox.pushed();
                self.send(&barrier, Priority::Structure);
                has_stalled = self.outbox.pushed() > before + WIDE_SLOTS;
            }
        }
        self.last_tick = now;
        self.thin_tasks.is_on = false;
        let may_be_thinned = self.teams.len() == 1 && self.budget.is_limited();
        let Some(team) = self.teams.last_mut() else { return };
        (team.stretch_start, team.workshare_site, team.is_in_graph) = (now, 0, false);
        team.ordinal = team.barriers;
        // A wait for room to record the exit belongs to the next stretch, which is then not plain.
        team.positions.restart(self.outbox.pushed() - usize::from(has_stalled));
        if team.ordinal >= FIRST_PLANNED && may_be_thinned {
            self.stack.frame(team.depth).set_sampling(Sampling::WHOLE);
            team.sampling = agreement::planned(self.team, team.ordinal);
        }
    }
}
