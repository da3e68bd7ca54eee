//! Gathers each team's stretches into slices, and releases those that can no longer change.
//!
//! No thread leaves a barrier before all have arrived and all tasks have run. So the first exit
//! *releases* a slice, and once the frontier passes that time the slice is complete. Exits are
//! used for nothing else: a worker reports its exit from a join only at the next fork.

use std::rc::Rc;

use laggard_record::{
    Arrival, Attribute, Frontier, Gap, GapKind, Kind, Leaf, Span, TaskPart, TeamId, TimelineId,
    Weight,
};
use rustc_hash::FxHashMap;

use crate::by_thread::ByThread;
use crate::head_starts::{HeadStarts, Ran};
use crate::tree::Tree;
use crate::usage::{Nesting, Usage};

const MAX_SPARE: usize = 256;
/// The thinned slices that may wait for members. Some never get them, since thread 0 can decide alone.
const MAX_AWAITED: usize = 64;

/// A thread's attributes, one for each key.
pub(crate) type Attributes = Rc<Vec<Attribute>>;

/// One thread's stretch, once it has arrived.
pub(crate) struct Member {
    pub arrival: Arrival,
    /// The arrival, or the end of the last task that the thread ran in the barrier.
    pub finish_ns: u64,
    pub work_ns: u64,
    pub usage: Usage,
    pub attributes: Option<Attributes>,
    /// What it ran in the barrier, as far as that may have begun after the release.
    pub ran: Vec<Ran>,
    /// When the thread began to lose records while in the barrier.
    spoiled_ns: Option<u64>,
}

pub(crate) struct Slice {
    /// In order of thread number, once closed.
    pub members: Vec<Member>,
    pub released_ns: Option<u64>,
}

impl Member {
    /// One whose stretch held nothing but `usage`, and that ran no task.
    pub fn new(arrival: Arrival, usage: Usage, attributes: Option<Attributes>) -> Self {
        let (finish_ns, work_ns) = (arrival.start_ns + arrival.duration_ns, arrival.duration_ns);
        Self { arrival, finish_ns, work_ns, usage, attributes, ran: Vec::new(), spoiled_ns: None }
    }
}

impl Slice {
    /// How many slices it stands for, if they are thinned.
    pub fn stands_for(&self) -> Option<u64> {
        self.members.iter().map(|member| member.arrival.stands_for).min().flatten()
    }

    /// Whether it was skipped at first, so that members may yet send their arrivals.
    pub fn awaits_members(&self) -> bool {
        self.members
            .first()
            .is_some_and(|first| first.arrival.team_size as usize > self.members.len())
            && self.stands_for().is_some()
            && self.members.iter().all(|member| member.spoiled_ns.is_none())
    }

    /// Whether every member's work is known.
    pub fn is_whole(&self) -> bool {
        let Some(released_ns) = self.released_ns else { return false };
        self.members.iter().zip(0..).all(|(member, thread)| {
            member.arrival.thread == thread
                && member.arrival.team_size as usize == self.members.len()
                && member.spoiled_ns.is_none_or(|spoiled_ns| spoiled_ns > released_ns)
        })
    }

    /// Whether it is known that a member's records were dropped, or that one's arrival is missing.
    pub fn has_lost(&self) -> bool {
        self.released_ns.is_some() && !self.is_whole()
    }

    /// Whether it was released only because a member lost records, so that the team may be in it still.
    pub fn is_cut_short(&self) -> bool {
        self.members
            .iter()
            .any(|member| member.spoiled_ns.is_some() && member.spoiled_ns == self.released_ns)
    }

    fn release(&mut self, time_ns: u64) {
        self.released_ns = Some(self.released_ns.map_or(time_ns, |known| known.min(time_ns)));
    }
}

type SliceKey = (TeamId, u64);

/// A thread's current stretch in one team.
struct Stretch {
    team: TeamId,
    usage: Usage,
    nesting: Nesting,
    /// Time in which it waited for tasks or for its turn, or was inside MPI.
    idle_ns: u64,
    /// While in a barrier: the slice's ordinal, and the thread's place among its members.
    waiting: Option<(u64, usize)>,
}

#[derive(Default)]
struct Timeline {
    /// One for each team that the thread is in.
    stretches: Vec<Stretch>,
    attributes: Option<Attributes>,
    last_loss_ns: Option<u64>,
}

impl Timeline {
    #[inline(always)]
    fn stretch(&mut self, team: TeamId, newest: &mut Option<TeamId>) -> &mut Stretch {
        let at = self.stretches.iter().rposition(|known| known.team == team);
        let at = at.unwrap_or_else(|| self.enter(team, newest));
        &mut self.stretches[at]
    }

    fn leave(&mut self, team: TeamId) {
        if self.stretches.pop_if(|innermost| innermost.team == team).is_none() {
            self.stretches.retain(|stretch| stretch.team != team);
        }
    }

    fn enter(&mut self, team: TeamId, newest: &mut Option<TeamId>) -> usize {
        *newest = Some(team).max(*newest);
        let (usage, nesting) = Default::default();
        self.stretches.push(Stretch { team, usage, nesting, idle_ns: 0, waiting: None });
        self.stretches.len() - 1
    }
}

#[derive(Default)]
pub(crate) struct Assembly {
    timelines: ByThread<Timeline>,
    pending: FxHashMap<SliceKey, Slice>,
    head_starts: HeadStarts,
    /// Emptied lists of members, kept for their memory.
    spare: Vec<Vec<Member>>,
    /// No team with a higher id has had a [`Stretch`].
    newest: Option<TeamId>,
}

impl Assembly {
    pub fn span(&mut self, span: &Span, tree: &Tree) {
        let Some(team) = span.team else { return };
        let node = tree.node(span.context);
        let timeline = self.timelines.entry(span.timeline);
        if node.kind == Kind::Parallel {
            timeline.leave(team);
            // A team that a task forks inside a barrier is part of that task's work.
            if let Some(&Stretch { team, waiting: Some(place), .. }) = timeline.stretches.last()
                && span.thread == 0
            {
                self.run_in_barrier(team, place, span, span.duration_ns);
            }
            return;
        }
        let stretch = timeline.stretch(team, &mut self.newest);
        let slice = stretch.waiting.and_then(|(ordinal, _)| self.pending.get_mut(&(team, ordinal)));
        if node.kind == Kind::Barrier {
            if let Some(slice) = slice {
                slice.release(span.end_ns());
            }
            stretch.nesting.restart(span.end_ns());
            // A wait for room to record this exit belongs to the stretch that it starts.
            let stall_ns = std::mem::take(&mut stretch.usage).stall_ns;
            (stretch.usage.stall_ns, stretch.idle_ns, stretch.waiting) = (stall_ns, 0, None);
            return;
        }
        let waiting = stretch.waiting;
        let member = slice.zip(waiting).and_then(|(slice, (_, at))| slice.members.get_mut(at));
        let usage = member.map_or(&mut stretch.usage, |member| &mut member.usage);
        match node.kind {
            Kind::Region => usage.add(span.context, stretch.nesting.own_time(span, node.depth)),
            Kind::Io if node.is_in_mpi => stretch.idle_ns += span.exclusive_ns(),
            Kind::Io => usage.waits_mut().io.add(span.context, &node, span.exclusive_ns()),
            kind if kind.is_idle() => stretch.idle_ns += span.exclusive_ns(),
            kind if kind.is_workshare() => usage.add(span.context, span.duration_ns),
            kind if kind.is_lock_wait() => usage.waits_mut().wait_for_lock(span),
            Kind::Lock | Kind::Critical => usage.waits_mut().hold(span),
            _ => {}
        }
        // Only tasks run inside a barrier, and they are work.
        if let Some(place) = waiting {
            let work_ns = if node.kind.is_idle() { 0 } else { span.exclusive_ns() };
            self.run_in_barrier(team, place, span, work_ns);
        }
    }

    /// The thread is at a place among the members of a team's slice with that ordinal.
    fn run_in_barrier(
        &mut self,
        team: TeamId,
        (ordinal, at): (u64, usize),
        span: &Span,
        work_ns: u64,
    ) {
        match self.pending.get_mut(&(team, ordinal)).and_then(|it| it.members.get_mut(at)) {
            Some(member) => member.run(span.start_ns, span.end_ns(), work_ns),
            None => self.head_starts.add(team, ordinal, span.timeline, span.start_ns, work_ns),
        }
    }

    /// As [`span`](Self::span) for each, but finds the stretch only once.
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf], tree: &Tree) {
        let Some(team) = like.team else { return };
        let stretch = self.timelines.entry(like.timeline).stretch(team, &mut self.newest);
        if stretch.waiting.is_some() {
            return leaves.iter().for_each(|leaf| self.span(&leaf.span(like), tree));
        }
        for leaf in leaves {
            let node = tree.node(leaf.context);
            if node.kind == Kind::Mpi {
                stretch.idle_ns += leaf.duration_ns;
                continue;
            }
            let own_ns = stretch.nesting.own_time(&leaf.span(like), node.depth);
            stretch.usage.add(leaf.context, own_ns);
        }
    }

    pub fn arrive(&mut self, arrival: &Arrival) {
        let timeline = self.timelines.entry(arrival.timeline);
        let attributes = timeline.attributes.clone();
        let lost_some = timeline.last_loss_ns.is_some_and(|loss_ns| loss_ns >= arrival.start_ns);
        let stretch = timeline.stretch(arrival.team, &mut self.newest);
        let slice = self.pending.entry((arrival.team, arrival.ordinal)).or_insert_with(|| {
            let fresh = || Vec::with_capacity(arrival.team_size.min(1024) as usize);
            Slice { members: self.spare.pop().unwrap_or_else(fresh), released_ns: None }
        });
        stretch.waiting = Some((arrival.ordinal, slice.members.len()));
        let mut usage = std::mem::take(&mut stretch.usage);
        usage.partial |= lost_some;

        let work_ns = arrival.duration_ns.saturating_sub(stretch.idle_ns);
        slice.members.push(Member { work_ns, ..Member::new(*arrival, usage, attributes) });
    }

    /// Forgets a team whose last slice was plain. An earlier one need not have been.
    #[inline(always)]
    pub fn leave(&mut self, team: TeamId, timelines: &[TimelineId]) {
        if Some(team) <= self.newest {
            timelines.iter().for_each(|&timeline| self.timelines.entry(timeline).leave(team));
        }
    }

    /// Call after [`span`](Self::span) for a sample, to add those in its stretch that it stands for.
    pub fn sample(&mut self, span: &Span, weight: Weight, tree: &Tree) {
        let (Some(team), 2..) = (span.team, weight.in_stretch) else { return };
        let node = tree.node(span.context);
        let others_ns = |weight: u32, ns| Weight::others_ns(weight.into(), ns);
        let mut stretches = self.timelines.entry(span.timeline).stretches.iter_mut();
        let Some(stretch) = stretches.rfind(|it| it.team == team && it.waiting.is_none()) else {
            return;
        };
        if node.kind == Kind::Region {
            stretch.usage.add(span.context, others_ns(weight.in_stretch, span.exclusive_ns()));
            let in_parent = weight.in_parent.min(weight.in_stretch);
            stretch.nesting.add(others_ns(in_parent, span.duration_ns), node.depth);
        } else if node.kind.is_lock_wait() {
            stretch.usage.waits_mut().lock_ns += others_ns(weight.in_stretch, span.duration_ns);
        }
    }

    /// As [`span`](Self::span), for the time of thinned tasks and their waits.
    pub fn task_part(&mut self, part: &TaskPart, tree: &Tree) {
        let (Some(team), kind) = (part.span.team, tree.node(part.span.context).kind) else {
            return;
        };
        let stretch = self.timelines.entry(part.span.timeline).stretch(team, &mut self.newest);
        let own_ns = part.total_ns() - part.span.nested_ns;
        match (stretch.waiting, kind) {
            (None, Kind::Taskwait) => stretch.idle_ns += own_ns,
            (Some(place), Kind::Task) => self.run_in_barrier(team, place, &part.span, own_ns),
            _ => {}
        }
    }

    pub fn gap(&mut self, gap: &Gap) {
        let timeline = self.timelines.entry(gap.timeline);
        if gap.kind == GapKind::Stall {
            if let Some(team) = gap.team {
                timeline.stretch(team, &mut self.newest).usage.stall_ns += gap.duration_ns;
            }
            return;
        }
        timeline.last_loss_ns = Some(gap.start_ns + gap.duration_ns);
        if gap.kind == GapKind::Structure {
            for stretch in timeline.stretches.drain(..) {
                let Some((ordinal, at)) = stretch.waiting else { continue };
                let Some(slice) = self.pending.get_mut(&(stretch.team, ordinal)) else { continue };
                // The exit may be among the losses, and the slice must not wait for it for ever.
                slice.release(gap.start_ns);
                if let Some(member) = slice.members.get_mut(at) {
                    member.spoiled_ns = Some(gap.start_ns);
                }
            }
        }
    }

    pub fn set(&mut self, attribute: &Attribute) {
        let timeline = self.timelines.entry(attribute.timeline);
        let attributes = Rc::make_mut(timeline.attributes.get_or_insert_default());
        match attributes.iter_mut().find(|known| known.key == attribute.key) {
            Some(known) => known.clone_from(attribute),
            None => attributes.push(attribute.clone()),
        }
    }

    pub fn attributes(&self, timeline: TimelineId) -> Option<Attributes> {
        self.timelines.get(timeline)?.attributes.clone()
    }

    /// The arrivals of the slices that are not closed, earliest first.
    pub fn waiting(&self) -> Vec<Arrival> {
        let members = self.pending.values().flat_map(|slice| &slice.members);
        let mut arrivals: Vec<Arrival> = members.map(|member| member.arrival).collect();
        arrivals.sort_unstable_by_key(|it| (it.start_ns + it.duration_ns, it.timeline));
        arrivals
    }

    pub fn retire(&mut self, timeline: TimelineId) {
        self.timelines.remove(timeline);
    }

    /// Hands over the slices that `frontier` has passed, in order of release.
    pub fn close(&mut self, frontier: Frontier, solve: impl FnMut(&Slice)) {
        let awaited = self.pending.values().filter(|slice| slice.awaits_members()).count();
        let is_patient = frontier != Frontier::END && awaited <= MAX_AWAITED;
        let is_due = |slice: &Slice| {
            frontier.has_passed(slice.released_ns.unwrap_or(u64::MAX))
                && !(is_patient && slice.awaits_members())
        };
        self.close_if(is_due, solve);
        self.pending.values_mut().for_each(|slice| slice.settle(frontier));
        self.head_starts.keep_only(|team, timeline| {
            let mut stretches =
                self.timelines.get(timeline).into_iter().flat_map(|it| &it.stretches);
            stretches.any(|it| it.team == team) || self.pending.keys().any(|(its, _)| *its == team)
        });
    }

    /// The same for those that have all their members, and were released before a time.
    #[inline(always)]
    pub fn close_complete(&mut self, before_ns: u64, solve: impl FnMut(&Slice)) {
        let is_complete = |slice: &Slice| {
            slice
                .members
                .first()
                .is_some_and(|it| it.arrival.team_size as usize == slice.members.len())
        };
        if !self.pending.is_empty() {
            self.close_if(
                |it| it.released_ns.is_some_and(|ns| ns <= before_ns) && is_complete(it),
                solve,
            );
        }
    }

    fn close_if(&mut self, is_due: impl Fn(&Slice) -> bool, mut solve: impl FnMut(&Slice)) {
        let mut closed: Vec<(u64, SliceKey)> = (self.pending.iter())
            .filter(|(_, slice)| is_due(slice))
            .map(|(key, slice)| (slice.released_ns.unwrap_or(u64::MAX), *key))
            .collect();
        closed.sort_unstable();
        for (_, key) in closed {
            if let Some(mut slice) = self.pending.remove(&key) {
                slice.members.sort_unstable_by_key(|member| member.arrival.thread);
                self.head_starts.hand_over(key, &mut slice);
                solve(&slice);
                if self.spare.len() < MAX_SPARE {
                    slice.members.clear();
                    self.spare.push(slice.members);
                }
            }
        }
    }
}
