//! The operators, wired together.

use laggard_record::{
    Barrier, Causes, Communication, Context, ContextId, Edge, Estimate, Execution, Frontier, Kind,
    Leaf, Origin, PlainRow, PlainSlices, Profile, Record, SliceMember, Span, TaskGraph, TaskSite,
    TimelineId,
};

use crate::assembly::{Assembly, Slice};
use crate::calls::Calls;
use crate::plain::{self, Operators, Slices};
use crate::profile::Profiler;
use crate::solver::Solver;
use crate::tasks::Tasks;
use crate::tree::Tree;

/// Everything that is computed from one process's records.
#[derive(Default)]
pub struct Analysis {
    tree: Tree,
    profiler: Profiler,
    assembly: Assembly,
    solver: Solver,
    calls: Calls,
    tasks: Tasks,
}

impl Analysis {
    /// Adds a context. Contexts must come in order of id, each before the records that use it;
    /// others are ignored, and so are their records.
    pub fn define(&mut self, context: &Context) {
        if self.tree.define(context) {
            self.profiler.grow(context.kind);
            self.solver.ledger.pool.define(context);
        }
    }

    /// Takes a completed span. The same as [`record`](Self::record), for the commonest case.
    #[inline]
    pub fn span(&mut self, span: &Span) {
        match span.iterations {
            Some(polls @ 1..) if self.tree.node(span.context).kind == Kind::Mpi => {
                self.profiler.add_run(span, polls)
            }
            // Unlike a team's loop, a kernel is reported once, by whichever thread launched it.
            Some(_) if self.tree.node(span.context).kind == Kind::Region => {
                self.profiler.add(&Span { thread: 0, ..*span })
            }
            _ => self.profiler.add(span),
        }
        if let Some(caller) = self.calls.caller(span.timeline) {
            caller.span(span, &self.tree);
        }
        if span.team.is_some() {
            self.assembly.span(span, &self.tree);
        }
        if self.tasks.is_active {
            self.tasks.span(span, &self.tree);
        }
    }

    /// Takes consecutive spans, each of which is `leaf.span(like)`.
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        self.profiler.add_leaves(leaves);
        if let Some(caller) = self.calls.caller(like.timeline) {
            leaves.iter().for_each(|leaf| caller.span(&leaf.span(like), &self.tree));
        }
        if like.team.is_some() {
            self.assembly.leaves(like, leaves, &self.tree);
        }
        if self.tasks.is_active {
            self.tasks.leaves(like, leaves, &self.tree);
        }
    }

    /// In a process of one thread, most calls have nothing to wait for and nothing to be added.
    /// Takes the first rows as far as they are such, and returns their number: they can be written now.
    pub fn pass_calls(&mut self, timeline: TimelineId, rows: &[PlainRow]) -> usize {
        let caller = self.calls.caller(timeline);
        caller.map_or(0, |caller| caller.pass(rows, &self.solver.activities))
    }

    /// Whether [`plain`](Self::plain) may be called. Declared tasks need to hear of every barrier.
    pub fn takes_plain(&self) -> bool {
        !self.tasks.has_declared
    }

    /// Takes and solves plain slices, after every earlier record of their threads.
    #[inline(always)]
    pub fn plain(&mut self, batch: &PlainSlices, out: &mut impl Slices) {
        let Self { tree, profiler, assembly, solver, calls, tasks } = self;
        plain::profile(batch, profiler);
        let Some(first) = batch.stretches.first() else { return };
        assembly.close_complete(first.arrival_ns, |slice| {
            solve(slice, solver, calls, tasks, tree, &mut |members| out.take(members));
        });
        Operators { solver, assembly, calls, tree }.solve(batch, out);
    }

    /// Takes what stands for records that a budget left out.
    pub fn estimate(&mut self, estimate: &Estimate) {
        match estimate {
            Estimate::Sample(span, weight) => {
                self.profiler.add_sample(span, weight.overall.into());
                self.assembly.sample(span, *weight, &self.tree);
            }
            Estimate::TaskPart(part) => {
                if matches!(self.kind(part.span.context), Kind::Task | Kind::Taskwait) {
                    self.profiler.add_task_part(part);
                }
                self.assembly.task_part(part, &self.tree);
                self.tasks.part(part, &self.assembly, &self.tree);
            }
            Estimate::Skipped(skipped) => {
                self.profiler.add_skipped(skipped);
                match self.kind(skipped.context) {
                    Kind::Barrier if skipped.items > 0 => {
                        *self.solver.ledger.barrier(skipped.context).skipped.get_or_insert(0) +=
                            skipped.items;
                    }
                    Kind::Task => self.tasks.skipped(skipped, &self.tree),
                    _ => {}
                }
            }
        }
    }

    /// What a context is.
    pub fn kind(&self, context: ContextId) -> Kind {
        self.tree.node(context).kind
    }

    /// Whether it is a parallel region, or inside one.
    pub fn is_in_team(&self, context: ContextId) -> bool {
        self.tree.node(context).team != ContextId::ROOT
    }

    /// Takes the next record of a thread.
    #[inline(always)]
    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Span(span) => self.span(span),
            Record::Open(span) => self.assembly.span(span, &self.tree),
            Record::Arrival(arrival) => {
                self.assembly.arrive(arrival);
                if self.tasks.is_active {
                    self.tasks.arrive(arrival);
                }
            }
            Record::Task(event) => self.tasks.event(event, &self.assembly),
            Record::Call(row, cpu) => self.calls.push(row, *cpu, &self.tree),
            Record::Gap(gap) => {
                self.calls.gap(gap);
                self.tasks.gap(gap);
                self.assembly.gap(gap);
            }
            Record::Attribute(attribute) => self.assembly.set(attribute),
            Record::Activity(activity) => self.solver.activities.push(*activity),
            Record::Object(_) | Record::Access(_) | Record::Io(_) => {}
        }
    }

    /// Frees what is kept about a thread that ended at `time_ns`. It changes no result.
    pub fn retire(&mut self, timeline: TimelineId, time_ns: u64) {
        self.assembly.retire(timeline);
        self.calls.retire(timeline);
        self.tasks.retire(timeline);
        self.solver.retire(timeline, time_ns);
    }

    /// Solves the slices that `frontier` has closed, and hands each to `emit`, in time order.
    pub fn advance(&mut self, frontier: Frontier, mut emit: impl FnMut(&[SliceMember])) {
        let solver = &mut self.solver;
        let (tree, calls, tasks) = (&self.tree, &mut self.calls, &mut self.tasks);
        self.assembly.close(frontier, |slice| solve(slice, solver, calls, tasks, tree, &mut emit));
        tasks.advance(frontier, solver, tree);
        if frontier == Frontier::END {
            tasks.finish(solver, tree);
        }
        solver.forget(frontier);
    }

    /// Whether to keep tasks' executions for [`release_tasks`](Self::release_tasks). Off at first.
    pub fn keep_tasks(&mut self, keep: bool) {
        self.tasks.totals.keeps_rows = keep;
    }

    /// Hands over the executions that have been judged, and their edges in the same order.
    pub fn release_tasks(
        &mut self,
    ) -> (impl Iterator<Item = Execution>, impl Iterator<Item = Edge>) {
        (self.tasks.totals.executions.drain(..), self.tasks.totals.edges.drain(..))
    }

    /// Whether any task graph has changed since the last call.
    pub fn take_task_news(&mut self) -> bool {
        std::mem::take(&mut self.tasks.has_news)
    }

    /// The time of a thread's last task event.
    pub fn last_task_ns(&self, timeline: TimelineId) -> Option<u64> {
        self.tasks.last_ns(timeline)
    }

    /// The summaries of task graphs and of task sites, each in order of id.
    pub fn tasks(&self) -> (Vec<TaskGraph>, Vec<TaskSite>) {
        self.tasks.summaries()
    }

    /// Hands over the rows of the MPI calls that ended before `frontier`, in that order, each after
    /// the parts of the computation before it. Call [`advance`](Self::advance) first. `causes` says
    /// what a thread did between two times.
    pub fn release_calls(
        &mut self,
        frontier: Frontier,
        causes: impl FnMut(TimelineId, u64, u64) -> Causes,
        emit: impl FnMut(&Communication),
    ) {
        self.calls.release(frontier, &self.solver.activities, causes, emit);
    }

    /// The profile of each context that has run, in order of id.
    pub fn profile(&self) -> impl Iterator<Item = Profile> {
        self.profiler.entries()
    }

    /// The summary of each barrier that has ended a slice, in order of id.
    pub fn barriers(&self) -> impl Iterator<Item = Barrier> {
        self.solver.ledger.barriers()
    }

    /// Every origin, in a fixed order.
    pub fn origins(&self) -> impl Iterator<Item = Origin> {
        self.solver.ledger.origins()
    }
}

fn solve(
    slice: &Slice,
    solver: &mut Solver,
    calls: &mut Calls,
    tasks: &mut Tasks,
    tree: &Tree,
    emit: &mut impl FnMut(&[SliceMember]),
) {
    let verdict = if tasks.is_active { tasks.end_slice(slice, solver, tree) } else { None };
    if let Some(members) = solver.solve(slice, verdict.as_ref(), tree) {
        emit(members);
        calls.slice(&slice.members[0].arrival, &solver.last_debt);
    }
}
