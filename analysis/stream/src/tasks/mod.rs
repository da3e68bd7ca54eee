//! Task graphs: steps, lateness, origins and the critical path. `docs/method/tasks.md` gives the rules.
//!
//! Threads' events are put back in order of time, and each is applied to its graph: that of its
//! team since the last barrier, or the one of the adapter interface. Logical time runs along tasks,
//! not threads, so steps and paths do not depend on the schedule. Executions that have ended are
//! judged a window at a time, and then forgotten.

mod actions;
mod dependences;
mod events;
mod gate;
mod graph;
mod judge;
mod lanes;
mod mail;
mod meetings;
mod peers;
mod seats;
mod task;
mod thinned;
mod totals;

use laggard_record::{
    Action, Arrival, ContextId, Frontier, Gap, GapKind, Kind, Leaf, Skipped, Span, TaskEvent,
    TaskGraph, TaskPart, TaskSite, TeamId, TimelineId,
};
use rustc_hash::FxHashMap;

pub(crate) use judge::Verdict;

use crate::assembly::{Assembly, Slice};
use crate::solver::Solver;
use crate::tree::Tree;
use events::Events;
use graph::Graph;
use judge::Court;
use lanes::{Item, Lanes};
use totals::Totals;

/// More graphs than threads are open only if their ends were lost.
const MAX_GRAPHS: usize = 8192;

#[derive(Default)]
pub(crate) struct Tasks {
    /// False until the first task event. A process without tasks pays for nothing else.
    pub is_active: bool,
    /// Whether the adapter interface has been used.
    pub has_declared: bool,
    pub has_news: bool,
    pub totals: Totals,
    lanes: Lanes,
    events: Events,
    graphs: FxHashMap<Option<TeamId>, Box<Graph>>,
    /// The threads that are at a barrier, and its team.
    waiting: FxHashMap<TimelineId, TeamId>,
    has_lost: bool,
}

impl Tasks {
    pub fn event(&mut self, event: &TaskEvent, assembly: &Assembly) {
        self.activate(assembly);
        self.has_declared |= event.team.is_none() && event.action != Action::Fulfil;
        self.lanes.event(event, || assembly.attributes(event.timeline));
    }

    #[inline(always)]
    fn activate(&mut self, assembly: &Assembly) {
        if !std::mem::replace(&mut self.is_active, true) {
            assembly.waiting().iter().for_each(|arrival| self.arrive(arrival));
        }
    }

    /// Takes some of the time of a thread whose tasks are thinned.
    pub fn part(&mut self, part: &TaskPart, assembly: &Assembly, tree: &Tree) {
        let (Span { timeline, context, team: Some(_), .. }, node) =
            (part.span, tree.node(part.span.context))
        else {
            return;
        };
        self.activate(assembly);
        self.lanes.part(part, node.kind, || assembly.attributes(timeline));
        if node.kind == Kind::Task {
            let site = self.totals.sums.site(context, node.team);
            (site.work_ns, site.max_ns) =
                (site.work_ns + part.total_ns(), site.max_ns.max(part.span.duration_ns));
        }
    }

    /// Counts the tasks that were created at a site of a thinned graph.
    pub fn skipped(&mut self, skipped: &Skipped, tree: &Tree) {
        let graph = tree.node(skipped.context).team;
        if graph != ContextId::ROOT {
            self.totals.count_unseen(skipped.context, graph, skipped.items);
            self.has_news = true;
        }
    }

    /// The time of a thread's last event.
    pub fn last_ns(&self, timeline: TimelineId) -> Option<u64> {
        self.lanes.last_ns(timeline)
    }

    pub fn span(&mut self, span: &Span, tree: &Tree) {
        match (tree.node(span.context).kind, span.team.filter(|_| span.thread == 0)) {
            (Kind::Task, _) => {}
            (Kind::Barrier, team) => {
                if let Some(team) = team {
                    self.lanes.push(span.timeline, span.start_ns, Item::Barrier(team));
                }
                self.lanes.push(span.timeline, span.end_ns(), Item::Depart);
            }
            (Kind::Parallel, Some(team)) => {
                self.lanes.push(span.timeline, span.end_ns(), Item::Join(team));
            }
            _ => self.lanes.spans(span.timeline, [*span], tree),
        }
    }

    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf], tree: &Tree) {
        self.lanes.spans(like.timeline, leaves.iter().map(|leaf| leaf.span(like)), tree);
    }

    pub fn arrive(&mut self, arrival: &Arrival) {
        let item = Item::Arrive(arrival.team, arrival.team_size);
        self.lanes.push(arrival.timeline, arrival.start_ns + arrival.duration_ns, item);
    }

    pub fn gap(&mut self, gap: &Gap) {
        self.has_lost |= gap.kind == GapKind::Structure;
        match gap.kind {
            GapKind::Stall => self.lanes.stall(gap),
            GapKind::Structure if self.is_active => {
                self.lanes.push(gap.timeline, gap.start_ns + gap.duration_ns, Item::Loss(gap.team));
            }
            _ => {}
        }
    }

    pub fn retire(&mut self, timeline: TimelineId) {
        self.lanes.retire(timeline);
    }

    /// Applies the events that `frontier` has passed.
    pub fn advance(&mut self, frontier: Frontier, solver: &mut Solver, tree: &Tree) {
        while let Some((timeline, time_ns, item)) = self.lanes.pop(frontier) {
            self.has_news = true;
            match item {
                // Whoever fulfils a task need not be in its team.
                Item::Act(act) if act.action == Action::Fulfil => {
                    let task = Some(act.other).filter(|&task| task != 0);
                    let Some(task) = task.or_else(|| self.events.fulfil(act.value)) else {
                        continue;
                    };
                    let fulfil =
                        |it: &mut Box<Graph>| it.fulfil(task, timeline, act.thread, time_ns);
                    self.graphs.values_mut().for_each(fulfil);
                }
                Item::Act(mut act) => {
                    if act.action == Action::Event && self.events.assign(act.value, act.task) {
                        let graph = self.graph(act.team, solver, tree).0;
                        graph.fulfil(act.task, timeline, act.thread, time_ns);
                    }
                    if let Some(interval) = &mut act.interval {
                        interval.find_tool(&mut solver.activities, time_ns);
                    }
                    let is_at_barrier = act.team.is_none() && self.waiting.contains_key(&timeline);
                    let (graph, mut court) = self.graph(act.team, solver, tree);
                    if graph.team.is_none() {
                        graph.seats.seat(timeline).is_at_barrier = is_at_barrier;
                    }
                    graph.apply(timeline, time_ns, act, &mut court);
                }
                Item::Arrive(team, size) => {
                    let (graph, mut court) = self.graph(Some(team), solver, tree);
                    graph.arrive(timeline, time_ns, size, &mut court);
                    self.waiting.insert(timeline, team);
                    if let Some(declared) = self.graphs.get_mut(&None) {
                        declared.stand_aside(timeline, time_ns);
                    }
                }
                Item::Depart => self.depart(timeline),
                // A larger team's graph ends with its slice.
                Item::Barrier(team)
                    if !self.graphs.get(&Some(team)).is_some_and(|it| it.is_alone()) => {}
                Item::Barrier(team) | Item::Join(team) => {
                    self.close(Some(team), Some(time_ns), solver, tree);
                }
                Item::Gap(mut gap) => {
                    gap.interval.find_tool(&mut solver.activities, time_ns);
                    let graph = self.graphs.get_mut(&gap.team).and_then(|it| it.thinned.as_mut());
                    graph.into_iter().zip([*gap]).for_each(|(graph, gap)| graph.push(gap));
                }
                Item::Loss(team) => {
                    self.waiting.remove(&timeline);
                    team.inspect(|_| _ = self.graph(team, solver, tree));
                    self.graphs.values_mut().for_each(|graph| graph.lose(timeline, time_ns));
                }
            }
            if self.graphs.len() > MAX_GRAPHS {
                self.close_oldest(MAX_GRAPHS / 2, solver, tree);
            }
        }
    }

    /// The first thread to leave a barrier shows that all have met there.
    fn depart(&mut self, timeline: TimelineId) {
        let Some(team) = self.waiting.remove(&timeline) else { return };
        if let Some(declared) = self.graphs.get_mut(&None) {
            let others = self.waiting.extract_if(|_, other| *other == team).map(|it| it.0);
            declared.meet(&others.chain([timeline]).collect::<Vec<_>>());
        }
    }

    /// Ends the graph of a slice. Returns what its tasks explain, if it had any.
    pub fn end_slice(
        &mut self,
        slice: &Slice,
        solver: &mut Solver,
        tree: &Tree,
    ) -> Option<Verdict> {
        let team = Some(slice.members.first()?.arrival.team);
        let frontier = slice.released_ns.map_or(Frontier::END, Frontier::at_ns);
        self.advance(frontier, solver, tree);
        let graph = self.graphs.get_mut(&team)?;
        graph.has_lost |= slice.has_lost();
        // The rest of its tasks must not pass for another graph.
        if slice.is_cut_short() {
            graph.has_lost = true;
            return None;
        }
        if graph.thinned.is_some() {
            let mut court = Court { ledger: &mut solver.ledger, totals: &mut self.totals, tree };
            return self.graphs.remove(&team)?.close_thinned(&slice.members, &mut court);
        }
        slice.members.iter().for_each(|member| graph.add_bystander(member));
        self.close(team, None, solver, tree)
    }

    /// Ends all graphs.
    pub fn finish(&mut self, solver: &mut Solver, tree: &Tree) {
        self.has_news |= self.is_active;
        self.close_oldest(self.graphs.len(), solver, tree);
    }

    fn graph<'a>(
        &'a mut self,
        team: Option<TeamId>,
        solver: &'a mut Solver,
        tree: &'a Tree,
    ) -> (&'a mut Graph, Court<'a>) {
        // What was lost before the adapter's first event may have been its own.
        let fresh = || Box::new(Graph::new(team, team.is_none() && self.has_lost));
        let court = Court { ledger: &mut solver.ledger, totals: &mut self.totals, tree };
        (self.graphs.entry(team).or_insert_with(fresh), court)
    }

    fn close(
        &mut self,
        team: Option<TeamId>,
        time_ns: Option<u64>,
        solver: &mut Solver,
        tree: &Tree,
    ) -> Option<Verdict> {
        let mut court = Court { ledger: &mut solver.ledger, totals: &mut self.totals, tree };
        self.graphs.remove(&team)?.close(time_ns, &mut court)
    }

    fn close_oldest(&mut self, count: usize, solver: &mut Solver, tree: &Tree) {
        let mut open: Vec<_> = self.graphs.iter().map(|(team, it)| (it.now_ns(), *team)).collect();
        open.sort_unstable();
        for (_, team) in open.into_iter().take(count) {
            self.close(team, None, solver, tree);
        }
    }

    /// The totals so far, with those of the graphs that are open.
    pub fn summaries(&self) -> (Vec<TaskGraph>, Vec<TaskSite>) {
        let mut sums = self.totals.sums.clone();
        self.graphs.values().for_each(|graph| graph.add_to(&mut sums));
        sums.rows()
    }
}
