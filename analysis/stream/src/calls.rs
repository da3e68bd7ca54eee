//! Puts a process's MPI calls in order, and says where the time between them went.
//!
//! Whether a rank ran long is only known against other ranks, so a reader of all their files
//! decides that. These rows let it name the region or the thread without a trace.

use std::collections::VecDeque;

use laggard_record::{
    Arrival, Causes, Communication, Frontier, Gap, GapKind, Kind, Operation, PlainRow, Span,
    TimelineId,
};

use crate::activity::Activities;
use crate::debt::{Debt, Source};
use crate::tree::Tree;
use crate::usage::{Nesting, Usage};

/// A part of a stretch gets a row if it is at least one over this of the whole.
const SMALLEST_PART: u64 = 16;

/// The collector cannot have run within a shorter stretch.
const SHORTEST_PREEMPTION_NS: u64 = 5000;

/// Causes take rows of their own, so shorter stretches go without.
const SHORTEST_WITH_CAUSES_NS: u64 = 50_000;

/// What is known about the computation between two calls.
#[derive(Default)]
struct Stretch {
    usage: Usage,
    /// Of the teams that the thread forked.
    late: Debt,
    has_ended_region: bool,
}

struct Held {
    row: Communication,
    /// On a call's first row: when the stretch before it began, and its CPU.
    since: Option<(u64, Option<u16>)>,
    stretch: Option<Box<Stretch>>,
}

/// A thread that has called MPI.
#[derive(Default)]
pub(crate) struct Caller {
    timeline: TimelineId,
    /// The start and the end of its last call.
    last_ns: Option<(u64, u64)>,
    stretch: Option<Box<Stretch>>,
    nesting: Nesting,
    held: VecDeque<Held>,
    is_retired: bool,
}

impl Caller {
    #[inline]
    pub fn span(&mut self, span: &Span, tree: &Tree) {
        let node = tree.node(span.context);
        let since_ns = self.last_ns.map_or(0, |(_, end_ns)| end_ns);
        let time_ns = match node.kind {
            Kind::Region => self.nesting.own_time(span, node.path_depth),
            Kind::Parallel => span.end_ns().saturating_sub(span.start_ns.max(since_ns)),
            Kind::Io if !node.is_in_mpi => {
                let usage = &mut self.stretch.get_or_insert_default().usage;
                return usage.waits_mut().io.add(span.context, &node, span.exclusive_ns());
            }
            _ => return,
        };
        let stretch = self.stretch.get_or_insert_default();
        stretch.usage.add(span.context, time_ns);
        stretch.has_ended_region |= node.kind == Kind::Region;
    }

    /// Takes the first rows, as far as nothing would be added to them. Returns their number.
    pub fn pass(&mut self, rows: &[PlainRow], activities: &Activities) -> usize {
        let is_idle = self.held.is_empty() && self.stretch.is_none();
        let Some(mut last_ns) = self.last_ns.filter(|_| is_idle) else { return 0 };
        let undisturbed_ns = activities.last_end_ns();
        let passes = |row: &&PlainRow| {
            let (_, since_ns) = last_ns;
            let shortest_ns = match since_ns >= undisturbed_ns {
                true => SHORTEST_WITH_CAUSES_NS,
                false => SHORTEST_PREEMPTION_NS,
            };
            let passes = row.start_ns < since_ns + shortest_ns;
            if passes {
                last_ns = (row.start_ns, row.start_ns + row.duration_ns);
            }
            passes
        };
        let count = rows.iter().take_while(passes).count();
        if self.last_ns.replace(last_ns) != Some(last_ns) {
            self.nesting.restart(last_ns.1);
        }
        count
    }

    #[inline]
    fn push(&mut self, row: &Communication, cpu: Option<u16>, tree: &Tree) {
        let Communication { context, start_ns, duration_ns, .. } = *row;
        if row.operation == Operation::Part {
            let open = Span { context, start_ns, duration_ns, ..Span::default() };
            let own_ns = self.nesting.own_time(&open, tree.node(context).path_depth);
            return self.stretch.get_or_insert_default().usage.add(context, own_ns);
        }
        let mut held = Held { row: *row, since: None, stretch: None };
        let times = (start_ns, row.end_ns());
        if row.lost.is_none() && self.last_ns != Some(times) {
            held.since = self.last_ns.replace(times).map(|(_, end_ns)| (end_ns, cpu));
            held.stretch = self.stretch.take();
            held.row.follows_region = held.stretch.as_ref().is_some_and(|it| it.has_ended_region);
            self.nesting.restart(times.1);
        }
        self.held.push_back(held);
    }
}

#[derive(Default)]
pub(crate) struct Calls {
    /// Few threads of a process call MPI.
    callers: Vec<Caller>,
}

impl Calls {
    #[inline]
    pub fn caller(&mut self, timeline: TimelineId) -> Option<&mut Caller> {
        self.callers.iter_mut().find(|caller| caller.timeline == timeline)
    }

    #[inline]
    pub fn push(&mut self, row: &Communication, cpu: Option<u16>, tree: &Tree) {
        if let Some(caller) = self.caller(row.timeline) {
            return caller.push(row, cpu, tree);
        }
        let mut caller = Caller { timeline: row.timeline, ..Caller::default() };
        caller.push(row, cpu, tree);
        self.callers.push(caller);
    }

    pub fn gap(&mut self, gap: &Gap) {
        let Some(caller) = self.caller(gap.timeline) else { return };
        let usage = &mut caller.stretch.get_or_insert_default().usage;
        match gap.kind {
            GapKind::Stall => usage.stall_ns += gap.duration_ns,
            _ => usage.partial = true,
        }
    }

    /// Adds the delay of an outermost team to the stretch of the thread that forked it.
    pub fn slice(&mut self, primary: &Arrival, debt: &Debt) {
        let Some(caller) = self.caller(primary.timeline).filter(|_| primary.level == 1) else {
            return;
        };
        let arrived_ns = primary.start_ns + primary.duration_ns;
        let at = caller.held.partition_point(|held| held.row.start_ns < arrived_ns);
        let stretch = caller.held.get_mut(at).map_or(&mut caller.stretch, |held| &mut held.stretch);
        stretch.get_or_insert_default().late.inherit(debt, debt.total_ns());
    }

    pub fn retire(&mut self, timeline: TimelineId) {
        if let Some(caller) = self.caller(timeline) {
            caller.is_retired = true;
        }
    }

    pub fn release(
        &mut self,
        frontier: Frontier,
        activities: &Activities,
        mut causes: impl FnMut(TimelineId, u64, u64) -> Causes,
        mut emit: impl FnMut(&Communication),
    ) {
        let end_ns =
            |caller: &Caller| caller.held.front().map_or(u64::MAX, |held| held.row.end_ns());
        while let Some(caller) = self.callers.iter_mut().min_by_key(|caller| end_ns(caller))
            && let Some(held) =
                caller.held.front().filter(|held| frontier.has_passed(held.row.end_ns()))
        {
            if let Some((since_ns, cpu)) = held.since {
                let tool_ns = match held.row.start_ns < since_ns + SHORTEST_PREEMPTION_NS {
                    true => 0,
                    false => activities.busy_so_far_ns(cpu, since_ns, held.row.start_ns),
                };
                let causes = match held.row.start_ns < since_ns + SHORTEST_WITH_CAUSES_NS {
                    true => Causes::default(),
                    false => causes(held.row.timeline, since_ns, held.row.start_ns),
                };
                if tool_ns > 0 || held.stretch.is_some() || causes.total_ns() > 0 {
                    emit_parts(held, since_ns, tool_ns, causes, &mut emit);
                }
            }
            match held.row.inside_ns {
                Some(inside_ns) => emit(&with_time_between(&held.row, inside_ns, &mut causes)),
                None => emit(&held.row),
            }
            caller.held.pop_front();
        }
        self.callers.retain(|caller| !caller.is_retired || !caller.held.is_empty());
    }
}

/// A run of polls, with what tells work between them from sleep.
fn with_time_between(
    polls: &Communication,
    inside_ns: u64,
    causes: &mut impl FnMut(TimelineId, u64, u64) -> Causes,
) -> Communication {
    let causes = causes(polls.timeline, polls.start_ns, polls.end_ns());
    let running_ns = causes.work_ns + causes.faults_ns;
    let is_known = causes.total_ns() >= polls.duration_ns / 2;
    Communication { between_ns: is_known.then(|| running_ns.saturating_sub(inside_ns)), ..*polls }
}

fn emit_parts(
    held: &Held,
    start_ns: u64,
    mut tool_ns: u64,
    mut causes: Causes,
    emit: &mut impl FnMut(&Communication),
) {
    let Communication { timeline, thread, context, .. } = held.row;
    let blank = Communication { timeline, thread, context, start_ns, ..Communication::default() };
    let smallest_ns = (held.row.start_ns.saturating_sub(start_ns) / SMALLEST_PART).max(1);
    let mut emit = |operation, duration_ns, row| {
        if duration_ns >= smallest_ns {
            emit(&Communication { operation, duration_ns, ..row });
        }
    };
    if let Some(Stretch { usage, late, .. }) = held.stretch.as_deref() {
        tool_ns = tool_ns.max(usage.stall_ns);
        for (context, time_ns) in usage.parts().filter(|_| !usage.partial) {
            emit(Operation::Part, time_ns, Communication { context, ..blank });
        }
        let context = usage.waits().io.file().unwrap_or(context);
        emit(Operation::Io, usage.waits().io.ns, Communication { context, ..blank });
        causes = causes.without_wait(usage.waits().io.ns);
        for (source, delay_ns) in late.split(late.total_ns()) {
            match source {
                Source::Tool => tool_ns = tool_ns.max(delay_ns),
                Source::Origin(key) => {
                    let (outer_thread, around) = (key.outer_thread.map(u64::from), key.region);
                    let (context, thread, workshare) = (key.context, key.thread, key.workshare);
                    emit(
                        Operation::LateThread,
                        delay_ns,
                        Communication { context, thread, around, workshare, outer_thread, ..blank },
                    );
                }
            }
        }
    }
    emit(Operation::Tool, tool_ns, blank);
    causes.preempted_ns = causes.preempted_ns.saturating_sub(tool_ns);
    for (operation, time_ns) in Operation::CAUSES.into_iter().zip(causes.parts()) {
        emit(operation, time_ns, blank);
    }
}
