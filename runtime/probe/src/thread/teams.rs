//! Forks and joins, and the constructs between them.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_record::{Action, ContextId, Kind};

use super::outbox::Priority;
use super::stretches::Positions;
use super::{Held, ThreadRecorder};
use crate::clock::ticks;
use crate::contexts::ContextKey;
use crate::frames::Label;
use crate::plain::wire::Ending;
use crate::thinning::Sampling;
use crate::wire::{TEAM_BITS, Tag, TaskAction, TeamShape, Wide};

/// What a team's threads need from the thread that forked it, in the one word a runtime carries:
/// `id:43 | 0 | level:4 | context:16`. A thinned team is outermost, and has `1 | shift:4` instead, in
/// which 0 means that it is skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork(pub u64);

const MAX_LEVEL: u32 = 15;
const IS_THINNED: u64 = 1 << 20;

impl Fork {
    /// The bits that are the same at every fork from one place.
    pub const OF_PLACE: u64 = 0xffff;

    pub(super) fn team(self) -> u64 {
        self.0 >> 21
    }

    fn outer_level(self) -> u32 {
        if self.0 & IS_THINNED == 0 { (self.0 >> 16) as u32 & MAX_LEVEL } else { 0 }
    }

    #[inline(always)]
    pub(super) fn sampling(self) -> Sampling {
        match (self.0 & IS_THINNED != 0, (self.0 >> 16) as u32 & Sampling::MAX_SHIFT) {
            (false, _) => Sampling::WHOLE,
            (true, 0) => Sampling::SKIPPED,
            (true, shift) => Sampling::of_stretch(shift),
        }
    }

    pub(super) fn context(self) -> ContextId {
        ContextId((self.0 & Self::OF_PLACE) as u32)
    }
}

/// A team that this thread is in. It is aligned as its recorder is.
#[repr(align(128))]
pub(super) struct Team {
    context: ContextId,
    /// Of the parallel frame.
    pub depth: usize,
    pub shape: TeamShape,
    /// False on the forking thread until the team has started.
    started: bool,
    pub barriers: u64,
    /// The current stretch's, which lasts until the exit from its barrier.
    pub ordinal: u64,
    pub stretch_start: u64,
    pub sampling: Sampling,
    pub positions: Positions,
    /// The site of the last worksharing construct in this stretch, or 0.
    pub workshare_site: u64,
    /// When the thread began to wait for its next barrier, if that was before it got there.
    pub waiting_since: Option<u64>,
    /// Whether this stretch holds waiting that cannot be told from work.
    pub is_opaque: bool,
    /// Whether this thread forked the team, and from no known site.
    lacks_site: bool,
    /// Whether the next join here ends a region that is not recorded.
    skips_join: bool,
    /// Whether it came through the adapter interface.
    pub is_declared: bool,
    /// Whether this thread's own code has been in a task graph in this stretch.
    pub is_in_graph: bool,
    /// Whether the tasks around the team are thinned.
    has_thin_tasks_around: bool,
    /// The thread number, team and task to go back to.
    outer: (u32, u64, u64),
}

/// Says, once, why [`obscure_stretch`](ThreadRecorder::obscure_stretch) was called.
pub fn warn_of_doacross() {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    if !HAS_WARNED.load(Relaxed) {
        HAS_WARNED.store(true, Relaxed);
        crate::registry::warn("doacross", || {
            "the OpenMP runtime does not report waits in doacross loops (`ordered depend`), so lateness is unknown at the barrier after each".into()
        });
    }
}

impl ThreadRecorder {
    /// Starts a parallel region. Pass the result to each member's [`enter_team`](Self::enter_team).
    #[inline]
    pub fn fork(&mut self, site: u64) -> Fork {
        let context = self.child(Kind::Parallel, site);
        let mut fork = self.new_fork(context);
        let sampling = if self.teams.is_empty() { self.choose(context) } else { Sampling::WHOLE };
        if !sampling.is_whole() {
            fork.0 |= IS_THINNED | u64::from(sampling.shift()) << 16;
        }
        // A skipped team's start is taken when it is entered.
        let now = if sampling.is_skipped() { self.last_tick } else { ticks() };
        self.push_team(fork, 0, site == 0, now, sampling);
        fork
    }

    #[inline]
    pub(super) fn new_fork(&mut self, context: ContextId) -> Fork {
        let level = self.teams.last().map_or(0, |team| team.shape.level.min(MAX_LEVEL));
        Fork(self.new_id() << 21 | u64::from(level << 16 | context.0))
    }

    /// Starts, inside a team, a parallel region that is the runtime's own and is not recorded.
    pub fn skip_fork(&mut self) {
        if let Some(team) = self.teams.last_mut() {
            team.skips_join = true;
        }
    }

    /// Starts this thread's work in a team. The forking thread is number 0.
    #[inline]
    pub fn enter_team(&mut self, fork: Fork, thread: u32, size: u32) {
        let now = ticks();
        if thread != 0 {
            self.push_team(fork, thread, false, now, fork.sampling());
        }
        if let Some(team) = self.teams.last_mut().filter(|team| !team.started) {
            team.started = true;
            team.stretch_start = now;
            team.shape.size = size;
            team.shape.level += u32::from(size > 1);
            team.positions.restart(self.outbox.pushed());
            if team.sampling.is_skipped() {
                self.stack.frame(team.depth).set_start(now);
            }
            (self.last_tick, self.last_team_size, self.budget.stalled_threads) = (now, size, size);
        }
    }

    #[inline]
    pub(super) fn push_team(
        &mut self,
        fork: Fork,
        thread: u32,
        lacks_site: bool,
        now: u64,
        sampling: Sampling,
    ) {
        if !self.teams.is_empty() {
            self.release_held();
        }
        let level = fork.outer_level();
        let around = self.teams.iter().rfind(|team| team.shape.size > 1);
        let outer_thread = around.map(|team| self.stack.frame(team.depth).label().detail());
        if self.push_frame(Label::new(Kind::Parallel, thread), fork.context(), fork.team(), now) {
            self.stack.top().set_sampling(sampling);
        }
        if self.teams.len() == self.teams.capacity() {
            let _errno = crate::KeepErrno::default();
            self.teams.reserve(1);
        }
        self.teams.push(Team {
            context: fork.context(),
            depth: self.stack.depth(),
            shape: TeamShape { size: 0, level, outer_thread, shift: None },
            started: false,
            barriers: 0,
            ordinal: 0,
            stretch_start: now,
            sampling: fork.sampling(),
            positions: Positions::default(),
            workshare_site: 0,
            waiting_since: None,
            is_opaque: false,
            lacks_site,
            skips_join: false,
            is_declared: false,
            is_in_graph: false,
            has_thin_tasks_around: std::mem::take(&mut self.thin_tasks.is_on),
            outer: (self.thread, self.team, self.task),
        });
        self.set_place(thread, fork.team(), 0);
    }

    /// Begins this thread's share of a worksharing construct. `iterations` is 0 if unknown.
    #[inline]
    pub fn begin_workshare(&mut self, kind: Kind, site: u64, iterations: u64) {
        self.end_open_workshare(ticks);
        self.pass_workshare(site);
        let (context, sampling) = (self.child(kind, site), self.sampling_in_stretch());
        self.push_chosen(Label::new(kind, 0), context, iterations, sampling);
    }

    /// Passes a worksharing construct, whether or not it has a share in it.
    #[inline]
    pub fn pass_workshare(&mut self, site: u64) {
        if let Some(team) = self.teams.last_mut() {
            team.workshare_site = site;
        }
    }

    /// Ends this thread's share of the current worksharing construct.
    #[inline]
    pub fn end_workshare(&mut self) {
        let top = self.stack.top();
        if top.sampling().is_skipped() && top.label().kind().is_workshare() {
            return self.pop_skipped();
        }
        let now = ticks();
        if self.unwind_to(Kind::is_workshare, now) {
            self.pop_workshare(now);
        }
    }

    #[inline(always)]
    fn pop_workshare(&mut self, now: u64) {
        if self.stack.top().sampling().is_skipped() {
            return self.pop_skipped();
        }
        let (span, kind, value) = self.take_frame(now);
        let share =
            Wide { tag: Tag::Loop, second: if kind == Kind::Loop { value } else { 0 }, ..span };
        if !self.hold_share(&share) {
            self.send_span(if kind == Kind::Loop { &share } else { &span }, Priority::Detail);
        }
    }

    /// Workshares do not nest, so one still open has ended unreported: GCC's `single` does that.
    #[inline(always)]
    pub(super) fn end_open_workshare(&mut self, now: impl FnOnce() -> u64) {
        if self.skipped_single.is_some() || self.stack.top().label().kind().is_workshare() {
            self.end_unreported(now());
        }
    }

    #[inline(never)]
    fn end_unreported(&mut self, now: u64) {
        self.learn_from_skip(now);
        self.end_task_gap();
        if self.stack.top().label().kind().is_workshare() && !self.discard_open_single() {
            self.pop_workshare(now);
        }
    }

    /// The site of the worksharing construct that this thread last began since a barrier, or 0.
    #[inline]
    pub fn workshare_site(&self) -> u64 {
        self.teams.last().map_or(0, |team| team.workshare_site)
    }

    /// Whether this thread forked its team, and from no known site.
    #[inline]
    pub fn forked_without_site(&self) -> bool {
        self.teams.last().is_some_and(|team| team.lacks_site)
    }

    /// Notes that threads of this team wait for each other unseen, so that the slice is unknown.
    ///
    /// A worker then withholds its arrival. Thread 0 keeps its own, by which the slice is counted.
    #[inline]
    pub fn obscure_stretch(&mut self) {
        self.promote();
        if let Some(team) = self.teams.last_mut() {
            (team.is_opaque, team.sampling) = (self.thread != 0, Sampling::WHOLE);
        }
    }

    /// The size of this thread's innermost team.
    #[inline]
    pub fn team_size(&self) -> Option<u32> {
        self.teams.last().map(|team| team.shape.size)
    }

    /// Whether it has arrived at a barrier, and not left.
    #[inline]
    pub fn is_at_barrier(&self) -> bool {
        self.stack.top().label().kind() == Kind::Barrier
    }

    /// Notes that it has waited for its team since `since`, in ticks, and goes to a barrier next.
    pub fn backdate_next_arrival(&mut self, since: u64) {
        self.learn_from_skip(since);
        // Tasks that it ran meanwhile are in this stretch already.
        let has_worked = self.stack.frame(self.stack.depth() + 1).start() > since;
        if let Some(team) = self.teams.last_mut().filter(|_| !has_worked) {
            team.waiting_since = Some(since);
        }
    }

    /// Whether this thread is in a team that another thread forked.
    #[inline]
    pub fn is_worker(&self) -> bool {
        self.team != 0 && self.thread != 0
    }

    /// On a worker, ends its part in a team and the barrier that it is in. It may be called long
    /// after the join: the collector takes the time from thread 0's [`join`](Self::join).
    #[inline]
    pub fn leave_team(&mut self) {
        if !self.is_worker() {
            return;
        }
        let top = self.stack.top();
        let in_barrier = top.label().kind() == Kind::Barrier;
        let arrived = if in_barrier { top.start() } else { ticks() };
        if !in_barrier {
            self.end_overflow();
        } else if !self.skip_barrier(arrived) {
            let (barrier, ..) = self.take_frame(arrived);
            if self.has_arrived_plainly() && self.leave_plainly(arrived) {
                return self.forget_team();
            }
            self.send(&Wide { tag: Tag::UntilJoin, second: 0, ..barrier }, Priority::Structure);
        }
        self.pop_team(Tag::UntilJoin, 1, arrived);
    }

    /// Sends the barrier that has just been popped, and the parallel region, in one slot if they fit.
    #[inline(always)]
    fn leave_plainly(&mut self, arrived: u64) -> bool {
        let (depth, parallel) = (self.stack.depth(), self.stack.top());
        let (context, start, first) =
            (parallel.context(), parallel.start().min(arrived), parallel.nested());
        let mut span = Wide { context, start, first, ..self.record(Tag::Left, arrived) };
        span.team |= parallel.sampling().to_wire() << TEAM_BITS;
        let is_sent =
            Ending::new(Tag::Left, &span, arrived).is_some_and(|it| self.outbox.try_push([it.0]));
        if is_sent {
            self.stack.frame(depth - 1).add_nested(arrived - start);
            self.stack.set_depth(depth - 1);
            self.moved(depth);
        }
        is_sent
    }

    /// On the forking thread, ends a parallel region.
    #[inline]
    pub fn join(&mut self) {
        // A skipped team is taken to end with its last barrier.
        let last = self.teams.last().filter(|team| team.sampling.is_skipped() && team.barriers > 0);
        self.join_at(last.map_or_else(ticks, |team| team.stretch_start));
    }

    /// Does [`depart`](Self::depart) and [`join`](Self::join), at one time.
    #[inline]
    pub fn depart_and_join(&mut self) {
        self.end_task_gap();
        let now = ticks();
        self.depart_at(now);
        self.join_at(now);
    }

    #[inline(always)]
    fn join_at(&mut self, now: u64) {
        if self.teams.last_mut().is_some_and(|team| std::mem::take(&mut team.skips_join)) {
            return;
        }
        if let (Some(team), false) = (self.teams.last(), self.is_worker()) {
            self.pop_team(Tag::Join, team.shape.size.into(), now);
        }
    }

    #[inline(always)]
    pub(super) fn pop_team(&mut self, tag: Tag, second: u64, now: u64) {
        if self.unwind_to(|kind| kind == Kind::Parallel, now) {
            let parallel = self.stack.top();
            // A worker's span needs thread 0's, so it cannot decide alone.
            let is_ordinary =
                || self.thread != 0 || self.is_quiet() && !self.is_long(parallel.start(), now);
            if parallel.sampling().is_skipped() && is_ordinary() {
                self.count_frame((self.thread == 0).into());
            } else {
                let span = Wide { tag, second, ..self.take_frame(now).0 };
                let exit =
                    self.plain_exit().filter(|_| tag == Tag::Join && !self.held.has(Held::SHARES));
                let ending = exit.and_then(|exit| Ending::new(Tag::Joined, &span, exit));
                if !ending.is_some_and(|ending| self.outbox.try_push([ending.0])) {
                    self.send(&span, Priority::Structure);
                }
            }
        }
        self.last_tick = self.last_tick.max(now);
        self.forget_team();
    }

    #[inline(always)]
    fn forget_team(&mut self) {
        self.held.take(Held::ARRIVAL);
        if self.held.take(Held::SHARES) {
            self.send_held_shares();
        }
        if let Some(Team { outer: (thread, team, task), has_thin_tasks_around, .. }) =
            self.teams.pop()
        {
            self.set_place(thread, team, task);
            self.thin_tasks.is_on = has_thin_tasks_around;
        }
    }

    /// The event that must precede the first task action of this thread's own code in a stretch.
    #[inline]
    pub(super) fn enter_graph(&mut self, now: u64) -> Option<TaskAction> {
        let team = self.teams.last_mut().filter(|team| !team.is_in_graph)?;
        team.is_in_graph = true;
        let (context, value) = (team.context, now.saturating_sub(team.stretch_start));
        Some(TaskAction { context, value, detail: team.shape.size, ..Action::Enter.into() })
    }

    /// A construct's context directly under the team's, so that recursion adds no paths.
    #[inline]
    pub(super) fn team_child(&mut self, kind: Kind, site: u64) -> ContextId {
        let parent = self.teams.last().map_or(ContextId::ROOT, |team| team.context);
        self.contexts.id(ContextKey::new(parent, kind, site))
    }
}
