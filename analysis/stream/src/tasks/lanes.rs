//! Holds each thread's events until the frontier passes them, and merges them in order of time.
//!
//! Threads then share no table and take no lock. Whatever a task waited for has an earlier time, so
//! no edge needs counting.

use std::cmp::Reverse;
use std::collections::binary_heap::PeekMut;
use std::collections::{BinaryHeap, VecDeque};

use laggard_record::{
    Action, Causes, ContextId, Frontier, Gap, Kind, Span, TaskEvent, TaskPart, TeamId, TimelineId,
};
use rustc_hash::FxHashMap;

use super::thinned::LongGap;
use crate::activity::Activities;
use crate::assembly::Attributes;
use crate::tree::Tree;
use crate::usage::{Io, Leader, vote};

/// A [`TaskEvent`], in less room: a whole ring of them may be waiting for another thread's.
pub(super) struct Act {
    pub team: Option<TeamId>,
    /// 0 for the thread's own code.
    pub task: u64,
    pub action: Action,
    pub thread: u32,
    pub context: ContextId,
    pub other: u64,
    pub value: u64,
    pub detail: u32,
    /// The time since the thread's previous event, if that is long.
    pub interval: Option<Box<Interval>>,
}

pub(super) enum Item {
    Act(Act),
    /// At a barrier of a team of this size.
    Arrive(TeamId, u32),
    /// Thread 0 at a barrier, in a team of any size.
    Barrier(TeamId),
    /// Any thread leaves a barrier.
    Depart,
    Join(TeamId),
    Loss(Option<TeamId>),
    Gap(Box<LongGap>),
}

/// What is known of the time between two events of a thread.
#[derive(Clone, Default)]
pub(super) struct Interval {
    start_ns: u64,
    cpu: Option<u16>,
    pub causes: Causes,
    pub lock_ns: u64,
    pub io: Io,
    /// In MPI, or for tasks or a turn with no event to say so.
    pub waited_ns: u64,
    /// Laggard's own: a wait for room, or the collector on this CPU.
    pub tool_ns: u64,
    pub region: Leader,
    pub attributes: Option<Attributes>,
}

impl Interval {
    pub fn add(&mut self, later: Self) {
        self.causes.add(later.causes);
        self.lock_ns += later.lock_ns;
        self.io.append(later.io);
        vote(&mut self.region, later.region);
        self.attributes = later.attributes;
    }

    /// Adds the collector's time, and takes out of the causes all that is explained otherwise.
    pub fn find_tool(&mut self, activities: &mut Activities, end_ns: u64) {
        activities.advance(Frontier::at_ns(end_ns));
        let Causes { work_ns, blocked_ns, faults_ns, .. } = self.causes;
        let away_ns = (end_ns - self.start_ns).saturating_sub(work_ns + blocked_ns + faults_ns);
        let taken_ns = activities.busy_ns(self.cpu, self.start_ns, end_ns).min(away_ns);
        self.causes.preempted_ns = self.causes.preempted_ns.saturating_sub(taken_ns);
        self.causes =
            self.causes.without_wait(self.tool_ns + self.waited_ns + self.lock_ns + self.io.ns);
        self.tool_ns = self.tool_ns.max(taken_ns);
    }
}

#[derive(Default)]
struct Lane {
    items: VecDeque<(u64, Item)>,
    last_ns: Option<u64>,
    /// Since the last event.
    interval: Interval,
    /// The end and length of the latest stall. It is reported before the event that it follows.
    stall: (u64, u64),
    is_retired: bool,
}

#[derive(Default)]
pub(super) struct Lanes {
    lanes: FxHashMap<TimelineId, Lane>,
    /// The first item of each lane that has one.
    heads: BinaryHeap<Reverse<(u64, TimelineId)>>,
}

impl Lanes {
    pub fn push(&mut self, timeline: TimelineId, time_ns: u64, item: Item) {
        let lane = self.lanes.entry(timeline).or_default();
        if lane.items.is_empty() {
            self.heads.push(Reverse((time_ns, timeline)));
        }
        lane.items.push_back((time_ns, item));
    }

    pub fn event(&mut self, event: &TaskEvent, attributes: impl FnOnce() -> Option<Attributes>) {
        let TaskEvent { team, action, thread, context, other, value, detail, time_ns, .. } = *event;
        let lane = self.lanes.entry(event.timeline).or_default();
        if time_ns >= lane.stall.0 {
            lane.interval.tool_ns += std::mem::take(&mut lane.stall).1;
        }
        let since = std::mem::take(&mut lane.interval);
        let last_ns = lane.last_ns.replace(time_ns);
        let start_ns =
            last_ns.filter(|&last_ns| time_ns.saturating_sub(last_ns) >= TaskEvent::LONG_NS);
        let interval = start_ns.map(|start_ns| {
            let (cpu, causes, attributes) = (event.cpu, event.causes(), attributes());
            Box::new(Interval { start_ns, cpu, causes, attributes, ..since })
        });
        lane.is_retired |= action == Action::Exit;
        let task = event.task.map_or(0, |task| task.0.get());
        let act = Act { team, task, action, thread, context, other, value, detail, interval };
        self.push(event.timeline, time_ns, Item::Act(act));
    }

    /// Where tasks are thinned, these take the place of events.
    pub fn part(
        &mut self,
        part: &TaskPart,
        kind: Kind,
        attributes: impl FnOnce() -> Option<Attributes>,
    ) {
        let Span { timeline, team, start_ns, cpu, .. } = part.span;
        let lane = self.lanes.entry(timeline).or_default();
        let since = std::mem::take(&mut lane.interval);
        lane.last_ns = Some(part.span.end_ns());
        if part.stands_for == 1 {
            let interval =
                Interval { start_ns, cpu, causes: part.causes, attributes: attributes(), ..since };
            let gap = LongGap { team, span: part.span, kind, interval };
            self.push(timeline, part.span.end_ns(), Item::Gap(Box::new(gap)));
        }
    }

    pub fn last_ns(&self, timeline: TimelineId) -> Option<u64> {
        self.lanes.get(&timeline)?.last_ns
    }

    pub fn spans(
        &mut self,
        timeline: TimelineId,
        spans: impl IntoIterator<Item = Span>,
        tree: &Tree,
    ) {
        let Some(Lane { interval, last_ns: Some(last_ns), .. }) = self.lanes.get_mut(&timeline)
        else {
            return;
        };
        for span in spans {
            let inside_ns = span.exclusive_ns().min(span.end_ns().saturating_sub(*last_ns));
            let node = tree.node(span.context);
            match node.kind {
                Kind::Region => vote(&mut interval.region, (span.context, inside_ns)),
                Kind::Io if node.is_in_mpi => interval.waited_ns += inside_ns,
                Kind::Io => interval.io.add(span.context, &node, inside_ns),
                kind if kind.is_idle() => interval.waited_ns += inside_ns,
                kind if kind.is_lock_wait() => interval.lock_ns += inside_ns,
                _ => {}
            }
        }
    }

    pub fn stall(&mut self, gap: &Gap) {
        if let Some(lane) = self.lanes.get_mut(&gap.timeline) {
            lane.interval.tool_ns += lane.stall.1;
            lane.stall = (gap.start_ns + gap.duration_ns, gap.duration_ns);
        }
    }

    pub fn retire(&mut self, timeline: TimelineId) {
        match self.lanes.get_mut(&timeline) {
            Some(lane) if !lane.items.is_empty() => lane.is_retired = true,
            _ => _ = self.lanes.remove(&timeline),
        }
    }

    /// The earliest item, if `frontier` has passed it.
    pub fn pop(&mut self, frontier: Frontier) -> Option<(TimelineId, u64, Item)> {
        let mut head = self.heads.peek_mut().filter(|head| frontier.has_passed(head.0.0))?;
        let timeline = head.0.1;
        let lane = self.lanes.get_mut(&timeline)?;
        let (time_ns, item) = lane.items.pop_front()?;
        match lane.items.front() {
            Some((next_ns, _)) => head.0.0 = *next_ns,
            None => {
                PeekMut::pop(head);
                if lane.is_retired {
                    self.lanes.remove(&timeline);
                }
            }
        }
        Some((timeline, time_ns, item))
    }
}
