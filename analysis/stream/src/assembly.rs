//! Gathers each team's stretches into slices, and releases those that can no longer change.
//!
//! No thread leaves a barrier before all have arrived and all tasks have run. So the first exit
//! *releases* a slice, and once the frontier passes that time the slice is complete. Exits are
//! used for nothing else: a worker reports its exit from a join only at the next fork.

use std::rc::Rc;

use laggard_record::{
    Arrival, Attribute, Frontier, Gap, GapKind, Kind, Leaf, Span, TeamId, TimelineId,
};
use rustc_hash::FxHashMap;

use crate::by_thread::ByThread;
use crate::tree::Tree;
use crate::usage::{Nesting, Usage};

const MAX_SPARE: usize = 256;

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
    /// When the thread began to lose records while in the barrier.
    spoiled_ns: Option<u64>,
}

pub(crate) struct Slice {
    /// In order of thread number, once closed.
    pub members: Vec<Member>,
    pub released_ns: Option<u64>,
}

impl Slice {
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
    fn stretch(&mut self, team: TeamId) -> &mut Stretch {
        let at = self.stretches.iter().rposition(|known| known.team == team);
        let at = at.unwrap_or_else(|| self.enter(team));
        &mut self.stretches[at]
    }

    fn enter(&mut self, team: TeamId) -> usize {
        let (usage, nesting) = Default::default();
        self.stretches.push(Stretch { team, usage, nesting, idle_ns: 0, waiting: None });
        self.stretches.len() - 1
    }
}

#[derive(Default)]
pub(crate) struct Assembly {
    timelines: ByThread<Timeline>,
    pending: FxHashMap<SliceKey, Slice>,
    /// Emptied lists of members, kept for their memory.
    spare: Vec<Vec<Member>>,
}

impl Assembly {
    pub fn span(&mut self, span: &Span, tree: &Tree) {
        let Some(team) = span.team else { return };
        let node = tree.node(span.context);
        let timeline = self.timelines.entry(span.timeline);
        if node.kind == Kind::Parallel {
            if timeline.stretches.pop_if(|innermost| innermost.team == team).is_none() {
                timeline.stretches.retain(|stretch| stretch.team != team);
            }
            // A team that a task forks inside a barrier is part of that task's work.
            if let Some(&Stretch { team, waiting: Some((ordinal, at)), .. }) =
                timeline.stretches.last()
                && span.thread == 0
                && let Some(slice) = self.pending.get_mut(&(team, ordinal))
                && let Some(member) = slice.members.get_mut(at)
            {
                member.work_ns += span.duration_ns;
            }
            return;
        }
        let stretch = timeline.stretch(team);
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
        let member =
            slice.zip(stretch.waiting).and_then(|(slice, (_, at))| slice.members.get_mut(at));
        let usage = match member {
            // Only tasks run inside a barrier, and they are work.
            Some(member) => {
                member.finish_ns = member.finish_ns.max(span.end_ns());
                if !node.kind.is_idle() {
                    member.work_ns += span.exclusive_ns();
                }
                &mut member.usage
            }
            None => &mut stretch.usage,
        };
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
    }

    /// As [`span`](Self::span) for each, but finds the stretch only once.
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf], tree: &Tree) {
        let Some(team) = like.team else { return };
        let stretch = self.timelines.entry(like.timeline).stretch(team);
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
        let stretch = timeline.stretch(arrival.team);
        let slice = self.pending.entry((arrival.team, arrival.ordinal)).or_insert_with(|| {
            let fresh = || Vec::with_capacity(arrival.team_size.min(1024) as usize);
            Slice { members: self.spare.pop().unwrap_or_else(fresh), released_ns: None }
        });
        stretch.waiting = Some((arrival.ordinal, slice.members.len()));
        let mut usage = std::mem::take(&mut stretch.usage);
        usage.partial |= lost_some;

        slice.members.push(Member {
            arrival: *arrival,
            finish_ns: arrival.start_ns + arrival.duration_ns,
            work_ns: arrival.duration_ns.saturating_sub(stretch.idle_ns),
            usage,
            attributes,
            spoiled_ns: None,
        });
    }

    pub fn gap(&mut self, gap: &Gap) {
        let timeline = self.timelines.entry(gap.timeline);
        if gap.kind == GapKind::Stall {
            if let Some(team) = gap.team {
                timeline.stretch(team).usage.stall_ns += gap.duration_ns;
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
    pub fn close(&mut self, frontier: Frontier, mut solve: impl FnMut(&Slice)) {
        let mut closed: Vec<(u64, SliceKey)> = (self.pending.iter())
            .map(|(key, slice)| (slice.released_ns.unwrap_or(u64::MAX), *key))
            .filter(|(released_ns, _)| frontier.has_passed(*released_ns))
            .collect();
        closed.sort_unstable();
        for (_, key) in closed {
            if let Some(mut slice) = self.pending.remove(&key) {
                slice.members.sort_unstable_by_key(|member| member.arrival.thread);
                solve(&slice);
                if self.spare.len() < MAX_SPARE {
                    slice.members.clear();
                    self.spare.push(slice.members);
                }
            }
        }
    }
}
