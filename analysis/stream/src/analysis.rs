//! The operators, wired together.

use laggard_record::{
    Barrier, Causes, Communication, Context, Edge, Execution, Frontier, Kind, Leaf, Origin,
    Profile, Record, SliceMember, Span, TaskGraph, TaskSite, TimelineId,
};

use crate::assembly::Assembly;
use crate::calls::Calls;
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
            self.profiler.grow();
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
    /// Takes such a call's one row and its span, and returns true: the row can be written now.
    /// Otherwise takes nothing.
    #[inline(always)]
    pub fn pass_call(&mut self, row: &Communication, span: &Span) -> bool {
        let passes = span.team.is_none()
            && !self.tasks.is_active
            && self.calls.caller(row.timeline).is_some_and(|caller| caller.pass(row));
        if passes {
            self.profiler.add(span);
        }
        passes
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
        self.assembly.close(frontier, |slice| {
            let verdict = if tasks.is_active { tasks.end_slice(slice, solver, tree) } else { None };
            if let Some(members) = solver.solve(slice, verdict.as_ref(), tree) {
                emit(members);
                calls.slice(slice, &solver.last_debt);
            }
        });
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
