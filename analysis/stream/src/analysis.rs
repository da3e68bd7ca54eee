//! The operators, wired together.

use laggard_record::{
    Barrier, Causes, Communication, Context, Frontier, Kind, Leaf, Origin, Profile, Record,
    SliceMember, Span, TimelineId,
};

use crate::assembly::Assembly;
use crate::calls::Calls;
use crate::profile::Profiler;
use crate::solver::Solver;
use crate::tree::Tree;

/// Everything that is computed from one process's records.
#[derive(Default)]
pub struct Analysis {
    tree: Tree,
    profiler: Profiler,
    assembly: Assembly,
    solver: Solver,
    calls: Calls,
}

impl Analysis {
    /// Adds a context. Contexts must come in order of id, each before the records that use it;
    /// others are ignored, and so are their records.
    pub fn define(&mut self, context: &Context) {
        if self.tree.define(context) {
            self.profiler.grow();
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
    }

    /// Takes consecutive spans, each of which is `leaf.span(like)`.
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        leaves.iter().for_each(|leaf| self.profiler.add(&leaf.span(like)));
        if let Some(caller) = self.calls.caller(like.timeline) {
            leaves.iter().for_each(|leaf| caller.span(&leaf.span(like), &self.tree));
        }
        if like.team.is_some() {
            self.assembly.leaves(like, leaves, &self.tree);
        }
    }

    /// In a process of one thread, most calls have nothing to wait for and nothing to be added.
    /// Takes such a call's one row and its span, and returns true: the row can be written now.
    /// Otherwise takes nothing.
    #[inline(always)]
    pub fn pass_call(&mut self, row: &Communication, span: &Span) -> bool {
        let passes = span.team.is_none()
            && self.calls.caller(row.timeline).is_some_and(|caller| caller.pass(row));
        if passes {
            self.profiler.add(span);
        }
        passes
    }

    /// Takes the next record of a thread.
    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Span(span) => self.span(span),
            Record::Open(span) => self.assembly.span(span, &self.tree),
            Record::Arrival(arrival) => self.assembly.arrive(arrival),
            Record::Call(row, cpu) => self.calls.push(row, *cpu, &self.tree),
            Record::Gap(gap) => {
                self.calls.gap(gap);
                self.assembly.gap(gap);
            }
            Record::Attribute(attribute) => self.assembly.set(attribute),
            Record::Activity(activity) => self.solver.activities.push(*activity),
            Record::Object(_) | Record::Access(_) => {}
        }
    }

    /// Frees what is kept about a thread that ended at `time_ns`. It changes no result.
    pub fn retire(&mut self, timeline: TimelineId, time_ns: u64) {
        self.assembly.retire(timeline);
        self.calls.retire(timeline);
        self.solver.retire(timeline, time_ns);
    }

    /// Solves the slices that `frontier` has closed, and hands each to `emit`, in time order.
    pub fn advance(&mut self, frontier: Frontier, mut emit: impl FnMut(&[SliceMember])) {
        let solver = &mut self.solver;
        let (tree, calls) = (&self.tree, &mut self.calls);
        self.assembly.close(frontier, |slice| {
            if let Some(members) = solver.solve(slice, tree) {
                emit(members);
                calls.slice(slice, &solver.last_debt);
            }
        });
        solver.forget(frontier);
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
