//! Forks, barriers and joins.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use laggard_record::{Action, ContextId, Kind};

use super::ThreadRecorder;
use super::outbox::Priority;
use crate::clock::ticks;
use crate::contexts::ContextKey;
use crate::frames::Label;
use crate::wire::{Tag, TaskAction, TeamShape, Wide};

/// What a team's threads need from the thread that forked it, in the one word a runtime carries:
/// `id:44 | level:4 | context:16`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fork(pub u64);

const MAX_LEVEL: u32 = 15;

impl Fork {
    pub(super) fn team(self) -> u64 {
        self.0 >> 20
    }

    fn outer_level(self) -> u32 {
        (self.0 >> 16) as u32 & MAX_LEVEL
    }

    pub(super) fn context(self) -> ContextId {
        ContextId(self.0 as u32 & 0xffff)
    }
}

/// A team that this thread is in.
pub(super) struct Team {
    context: ContextId,
    /// Of the parallel frame.
    depth: usize,
    shape: TeamShape,
    /// False on the forking thread until the team has started.
    started: bool,
    pub barriers: u64,
    stretch_start: u64,
    /// The site of the last worksharing construct in this stretch, or 0.
    workshare_site: u64,
    /// When the thread began to wait for its next barrier, if that was before it got there.
    waiting_since: Option<u64>,
    /// Whether this stretch holds waiting that cannot be told from work.
    is_opaque: bool,
    /// Whether this thread forked the team, and from no known site.
    lacks_site: bool,
    /// Whether the next join here ends a region that is not recorded.
    skips_join: bool,
    /// Whether it came through the adapter interface.
    pub is_declared: bool,
    /// Whether this thread's own code has been in a task graph in this stretch.
    is_in_graph: bool,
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
        let fork = self.new_fork(context);
        self.push_team(fork, 0, site == 0, ticks());
        fork
    }

    #[inline]
    pub(super) fn new_fork(&mut self, context: ContextId) -> Fork {
        let level = self.teams.last().map_or(0, |team| team.shape.level.min(MAX_LEVEL));
        Fork(self.new_id() << 20 | u64::from(level << 16 | context.0))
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
            self.push_team(fork, thread, false, now);
        }
        if let Some(team) = self.teams.last_mut().filter(|team| !team.started) {
            team.started = true;
            team.stretch_start = now;
            team.shape.size = size;
            team.shape.level += u32::from(size > 1);
        }
    }

    #[inline]
    pub(super) fn push_team(&mut self, fork: Fork, thread: u32, lacks_site: bool, now: u64) {
        let level = fork.outer_level();
        let around = self.teams.iter().rfind(|team| team.shape.size > 1);
        let outer_thread = around.map(|team| self.stack.frame(team.depth).label().detail());
        self.push_frame(Label::new(Kind::Parallel, thread), fork.context(), fork.team(), now);
        if self.teams.len() == self.teams.capacity() {
            let _errno = crate::KeepErrno::default();
            self.teams.reserve(1);
        }
        self.teams.push(Team {
            context: fork.context(),
            depth: self.stack.depth(),
            shape: TeamShape { size: 0, level, outer_thread },
            started: false,
            barriers: 0,
            stretch_start: now,
            workshare_site: 0,
            waiting_since: None,
            is_opaque: false,
            lacks_site,
            skips_join: false,
            is_declared: false,
            is_in_graph: false,
            outer: (self.thread, self.team, self.task),
        });
        self.set_place(thread, fork.team(), 0);
    }

    /// Begins this thread's share of a worksharing construct. `iterations` is 0 if unknown.
    #[inline]
    pub fn begin_workshare(&mut self, kind: Kind, site: u64, iterations: u64) {
        let now = ticks();
        self.end_open_workshare(now);
        self.pass_workshare(site);
        let context = self.child(kind, site);
        self.push_frame(Label::new(kind, 0), context, iterations, now);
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
        let now = ticks();
        if self.unwind_to(Kind::is_workshare, now) {
            self.pop_frame(now);
        }
    }

    /// Workshares do not nest, so one still open has ended unreported: GCC's `single` does that.
    #[inline]
    pub(super) fn end_open_workshare(&mut self, now: u64) {
        if self.skipped_single.is_some() {
            self.learn_from_skip(now);
        }
        if self.stack.top().label().kind().is_workshare() && !self.discard_open_single() {
            self.pop_frame(now);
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
        if let Some(team) = self.teams.last_mut() {
            team.is_opaque = self.thread != 0;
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

    /// Arrives at a barrier. With no site, it is taken to belong to the parallel construct.
    #[inline]
    pub fn arrive(&mut self, site: u64) {
        if self.skipped_single.is_some() || self.stack.top().label().kind().is_workshare() {
            self.end_open_workshare(ticks());
        }
        // The first sight of a site takes a lock. A time from before that could reach the collector
        // after it has moved on.
        let context = self.child(Kind::Barrier, site);
        let since = self.teams.last_mut().and_then(|team| team.waiting_since.take());
        let now = since.unwrap_or_else(ticks);
        let fits = self.push_frame(Label::new(Kind::Barrier, 0), context, 0, now);
        let Some(team) = self.teams.last_mut() else { return };
        let Team { depth, shape, barriers, stretch_start, .. } = *team;
        team.barriers += 1;
        if std::mem::take(&mut team.is_opaque) || shape.size < 2 || !fits {
            return;
        }
        let here = self.record(Tag::Open, now);
        for depth in (depth + 1..self.stack.depth()).rev() {
            let frame = self.stack.frame(depth);
            if frame.label().kind() == Kind::Region {
                let open = Wide { context: frame.context(), start: frame.start(), ..here };
                self.send(&open, Priority::Detail);
            }
        }
        let (start, first, second) = (stretch_start.min(now), barriers, shape.encode());
        self.send(&Wide { tag: Tag::Arrival, start, first, second, ..here }, Priority::Structure);
    }

    /// Leaves a barrier, now.
    #[inline]
    pub fn depart(&mut self) {
        let now = ticks();
        if self.unwind_to(|kind| kind == Kind::Barrier, now) {
            self.pop_frame(now);
        }
        if let Some(team) = self.teams.last_mut() {
            (team.stretch_start, team.workshare_site, team.is_in_graph) = (now, 0, false);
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
        if in_barrier {
            let (barrier, ..) = self.take_frame(arrived);
            self.send(&Wide { tag: Tag::UntilJoin, second: 0, ..barrier }, Priority::Structure);
        } else {
            self.end_overflow();
        }
        self.pop_team(Tag::UntilJoin, 1, arrived);
    }

    /// On the forking thread, ends a parallel region.
    #[inline]
    pub fn join(&mut self) {
        if self.teams.last_mut().is_some_and(|team| std::mem::take(&mut team.skips_join)) {
            return;
        }
        if let (Some(team), false) = (self.teams.last(), self.is_worker()) {
            self.pop_team(Tag::Join, team.shape.size.into(), ticks());
        }
    }

    #[inline]
    pub(super) fn pop_team(&mut self, tag: Tag, second: u64, now: u64) {
        if self.unwind_to(|kind| kind == Kind::Parallel, now) {
            let (record, ..) = self.take_frame(now);
            self.send(&Wide { tag, second, ..record }, Priority::Structure);
        }
        if let Some(Team { outer: (thread, team, task), .. }) = self.teams.pop() {
            self.set_place(thread, team, task);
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
