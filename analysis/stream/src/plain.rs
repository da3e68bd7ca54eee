//! Solves plain slices, a batch at a time.
//!
//! They need no assembly, and most have nothing to explain: no debts, no regions, and no pass of the
//! collector. Those are booked here, and any other goes to the general [`Solver`]. Either way the
//! summaries are those that the batch's records would give.

use laggard_blame::{Peer, Spent};
use laggard_record::{ContextId, PlainSlice, PlainSlices, Share, SliceMember, Stretch};

use crate::assembly::{Assembly, Member, Slice};
use crate::calls::Calls;
use crate::debt::{Debt, OriginKey, Source};
use crate::lamport::Lamport;
use crate::ledger::{Charged, Solved, add_delay};
use crate::profile::Profiler;
use crate::solver::{Solver, describe_attributes, weight};
use crate::tree::Tree;
use crate::usage::Usage;

/// Where solved slices go.
pub trait Slices {
    /// Whether a slice with this much waiting, summed over its threads, is wanted.
    fn wants(&self, wait_ns: u64) -> bool;
    /// Takes one. It may be offered although it is not wanted.
    fn take(&mut self, slice: &[SliceMember]);
}

impl<F: FnMut(&[SliceMember])> Slices for F {
    fn wants(&self, _: u64) -> bool {
        true
    }

    fn take(&mut self, slice: &[SliceMember]) {
        self(slice);
    }
}

pub(crate) fn profile(batch: &PlainSlices, profiler: &mut Profiler) {
    for (slice, stretches) in batch.iter() {
        for (thread, stretch) in stretches.iter().enumerate() {
            let (shares, barrier, parallel) = batch.spans(slice, thread, stretch);
            shares.for_each(|share| profiler.add(&share));
            profiler.add(&barrier);
            parallel.inspect(|parallel| profiler.add(parallel));
        }
        if let Some(weight @ 2..) = slice.stands_for {
            for (thread, stretch) in stretches.iter().enumerate() {
                let (shares, barrier, parallel) = batch.spans(slice, thread, stretch);
                let parallel = parallel.filter(|_| slice.join.is_some_and(|join| join.is_sample));
                shares
                    .chain([barrier])
                    .chain(parallel)
                    .for_each(|span| profiler.add_sample(&span, weight));
            }
        }
    }
}

/// The operators that a batch passes through.
pub(crate) struct Operators<'a> {
    pub solver: &'a mut Solver,
    pub assembly: &'a mut Assembly,
    pub calls: &'a mut Calls,
    pub tree: &'a Tree,
}

/// The first start, and the first and last arrival.
#[derive(Clone, Copy)]
struct Extent {
    start_ns: u64,
    first_ns: u64,
    last_ns: u64,
}

/// One slice of a batch.
#[derive(Clone, Copy)]
struct View<'a> {
    batch: &'a PlainSlices,
    slice: &'a PlainSlice,
    stretches: &'a [Stretch],
    step: u64,
    extent: Extent,
}

impl Operators<'_> {
    #[inline(always)]
    pub fn solve(&mut self, batch: &PlainSlices, out: &mut impl Slices) {
        let (Some((first, begun)), Some((_, ended))) = (batch.iter().next(), batch.iter().last())
        else {
            return;
        };
        let from_ns = begun.iter().map(|it| it.start_ns).min().unwrap_or(0);
        let may_be_disturbed =
            self.solver.has_carried() || self.solver.activities.overlap(from_ns, ended[0].exit_ns);
        let has_calls = self.calls.caller(batch.timelines[0]).is_some();
        let mut last_step = None;
        for (slice, stretches) in batch.iter() {
            let step = match last_step {
                None => self.solver.lamport.first(&batch.timelines, first.ordinal),
                Some(step) => Lamport::next(step, slice.ordinal),
            };
            last_step = Some(step);
            let (extent, wait_ns) = self.measure(stretches);
            let is_disturbed = may_be_disturbed
                && (self.solver.has_carried()
                    || self.solver.activities.overlap(extent.start_ns, extent.last_ns));
            let view = View { batch, slice, stretches, step, extent };
            if is_disturbed {
                out.take(self.explain(view));
            } else {
                self.book(view, wait_ns, has_calls);
                if out.wants(wait_ns) {
                    out.take(self.rows(view));
                }
            }
            if has_calls {
                self.tell_calls(view);
            }
            if slice.join.is_some() && slice.ordinal > 0 {
                self.assembly.leave(slice.team, &batch.timelines);
            }
        }
        self.solver.lamport.meet(batch.timelines.iter().copied(), 0, last_step.unwrap_or(0));
    }

    /// Fills the solver's peers. Also returns all the waiting.
    #[inline(always)]
    fn measure(&mut self, stretches: &[Stretch]) -> (Extent, u64) {
        let (mut extent, mut sum_ns) =
            (Extent { start_ns: u64::MAX, first_ns: u64::MAX, last_ns: 0 }, 0u64);
        self.solver.peers.clear();
        self.solver.peers.extend(stretches.iter().map(|it| {
            extent.start_ns = extent.start_ns.min(it.start_ns);
            (extent.first_ns, extent.last_ns) =
                (extent.first_ns.min(it.arrival_ns), extent.last_ns.max(it.arrival_ns));
            sum_ns = sum_ns.wrapping_add(it.arrival_ns);
            Peer { start_ns: it.start_ns, work_ns: it.work_ns() }
        }));
        (extent, extent.last_ns.wrapping_mul(stretches.len() as u64).wrapping_sub(sum_ns))
    }

    /// Adds a slice whose delays are all its threads' own.
    #[inline(always)]
    fn book(
        &mut self,
        View { batch, slice, stretches, step, extent }: View,
        wait_ns: u64,
        keeps_debt: bool,
    ) {
        let Solver { blame, peers, ledger, last_debt, .. } = &mut *self.solver;
        blame.judge(peers);
        let (baseline, context, team_size) =
            (&stretches[blame.baseline], stretches[0].barrier, stretches.len() as u32);
        let weight = weight(slice.stands_for, extent.last_ns - extent.start_ns, team_size);
        let (mut charged, mut latest) = (Charged::default(), None);
        for late in &blame.late {
            let (stretch, thread) = (&stretches[late.peer], late.peer as u32);
            let (region, workshare) =
                (self.tree.node(stretch.barrier).team_region, workshare(batch, stretch, baseline));
            let key = OriginKey { context, outer_thread: None, thread, region, workshare };
            let origin = match ledger.known_origin(&key) {
                Some(origin) => origin,
                None => ledger.origin(key),
            };
            origin.tool_ns.get_or_insert(0);
            if stretch.causes | baseline.causes == 0 {
                origin.worked_ns += late.delay_ns * weight;
            } else if stretch.causes != Stretch::UNKNOWN {
                let sample = |it: &Stretch| Spent {
                    work_ns: it.work_ns(),
                    causes: batch.causes_of(it),
                    ..Spent::default()
                };
                let delay = sample(stretch).beyond(sample(baseline), late.delay_ns);
                crate::causes::book(delay.times(weight), None, origin);
            }
            add_delay(origin, late.delay_ns, weight);
            origin.wait_ns += late.wait_ns * weight;
            origin.cost_ns += late.wait_ns / u64::from(team_size) * weight;
            if late.delay_ns > origin.worst_ns {
                let attributes =
                    [0, late.peer].map(|at| self.assembly.attributes(batch.timelines[at]));
                (origin.worst_ns, origin.worst_start_ns) = (late.delay_ns, stretch.start_ns);
                (origin.worst_step, origin.worst_attributes) =
                    (step, describe_attributes(attributes.each_ref().map(Option::as_ref)));
            }
            charged.origins_ns += late.wait_ns * weight;
            latest = Some((key, late.delay_ns));
        }
        if keeps_debt {
            *last_debt = Debt::default();
            latest.inspect(|&(key, delay_ns)| last_debt.add(Source::Origin(key), delay_ns));
        }
        let (usual_ns, largest_delay_ns) =
            (baseline.work_ns(), blame.late.last().map_or(0, |late| late.delay_ns));
        Solved { team_size, usual_ns, wait_ns, largest_delay_ns, charged, weight }
            .add_to(ledger.barrier(context));
    }

    #[inline(always)]
    fn rows(&mut self, View { batch, slice, stretches, step, extent }: View) -> &[SliceMember] {
        self.solver.rows.clear();
        let members = stretches.iter().zip(&batch.timelines).zip(0..);
        self.solver.rows.extend(members.map(|((stretch, &timeline), thread)| {
            let lateness_ns = stretch.arrival_ns - extent.first_ns;
            SliceMember {
                step,
                team: slice.team,
                context: stretches[0].barrier,
                timeline,
                thread,
                start_ns: stretch.start_ns,
                work_ns: stretch.work_ns(),
                wait_ns: extent.last_ns - stretch.arrival_ns,
                lateness_ns,
                differential_ns: lateness_ns.saturating_sub(stretch.start_ns - extent.start_ns),
            }
        }));
        &self.solver.rows
    }

    #[inline(never)]
    fn explain(&mut self, View { batch, slice, stretches, step, .. }: View) -> &[SliceMember] {
        let members = stretches.iter().enumerate().map(|(thread, stretch)| {
            let mut usage = Usage::default();
            batch
                .shares_of(stretch)
                .iter()
                .for_each(|share| usage.add(share.context, share.duration_ns));
            Member::new(
                batch.arrival(slice, thread, stretch),
                usage,
                self.assembly.attributes(batch.timelines[thread]),
            )
        });
        let whole = Slice {
            members: members.collect(),
            released_ns: stretches.iter().map(|it| it.exit_ns).min(),
        };
        self.solver.solve_whole(&whole, step, None, self.tree)
    }

    /// Adds the slice to the computation between thread 0's calls of MPI.
    #[inline(never)]
    fn tell_calls(&mut self, View { batch, slice, stretches, .. }: View) {
        let (_, _, parallel) = batch.spans(slice, 0, &stretches[0]);
        if let Some((parallel, caller)) = parallel.zip(self.calls.caller(batch.timelines[0])) {
            caller.span(&parallel, self.tree);
        }
        self.calls.slice(&batch.arrival(slice, 0, &stretches[0]), &self.solver.last_debt);
    }
}

/// The worksharing construct in which `late` lost at least half of its time against `baseline`.
#[inline(always)]
fn workshare(batch: &PlainSlices, late: &Stretch, baseline: &Stretch) -> Option<ContextId> {
    let lost_ns = late.work_ns().saturating_sub(baseline.work_ns());
    // The usual case, without a branch that chance decides.
    if let ([own], [other]) = (batch.shares_of(late), batch.shares_of(baseline))
        && own.context == other.context
    {
        return (own.duration_ns.saturating_sub(other.duration_ns) * 2 >= lost_ns)
            .then_some(own.context);
    }
    let time_in = |stretch: &Stretch, context: ContextId| -> u64 {
        batch
            .shares_of(stretch)
            .iter()
            .filter(|it| it.context == context)
            .map(|it| it.duration_ns)
            .sum()
    };
    let losses = batch.shares_of(late).iter().map(|&Share { context, .. }| {
        (time_in(late, context).saturating_sub(time_in(baseline, context)), context)
    });
    losses.max().filter(|(part_ns, _)| part_ns * 2 >= lost_ns).map(|(_, context)| context)
}
