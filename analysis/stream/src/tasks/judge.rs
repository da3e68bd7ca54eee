//! Charges the waiting in a graph to the executions that ran long, a window at a time.

use laggard_blame::{Spent, scale};
use laggard_record::{ContextId, Edge, Execution, TimelineId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::peers::{Role, Standing, compare};
use super::task::Effort;
use super::totals::Totals;
use crate::debt::{Debt, OriginKey, Source};
use crate::ledger::{Charged, Ledger, add_delay};
use crate::solver::describe_attributes;
use crate::tree::Tree;

/// A window is judged when it is full. So that results keep up with a slow graph, it is also judged
/// when it is old and holds enough to compare.
const FULL: usize = 2048;
const ENOUGH: usize = 32;
const OLD_NS: u64 = 1_000_000_000;

/// Where results go.
pub(super) struct Court<'a> {
    pub ledger: &'a mut Ledger,
    pub totals: &'a mut Totals,
    pub tree: &'a Tree,
}

/// What a graph's tasks explain of its slice.
#[derive(Default)]
pub(crate) struct Verdict {
    /// The time for which they kept threads waiting, by origin.
    pub debt: Debt,
    /// That waiting, summed over threads. It has been charged.
    pub wait_ns: u64,
    /// Each thread's time in tasks.
    pub tasks_ns: FxHashMap<TimelineId, u64>,
}

/// An execution that has ended.
pub(super) struct Ended {
    pub row: Execution,
    pub step: u64,
    pub role: Role,
    pub follows: ContextId,
    pub after: Option<u64>,
    pub effort: Effort,
    pub edges: SmallVec<[Edge; 1]>,
}

impl Ended {
    pub fn sample(&self) -> Spent {
        let known =
            self.effort.known.as_ref().map(|known| (known.lock_ns, known.io.ns, known.causes));
        let (lock_ns, io_ns, causes) = known.unwrap_or_default();
        Spent { work_ns: self.effort.work_ns, lock_ns, io_ns, causes }
    }

    fn end_ns(&self) -> u64 {
        self.row.start_ns + self.row.duration_ns
    }
}

/// Lateness for which no thread has waited yet, by the execution that carries it on.
type Owed = FxHashMap<u64, (OriginKey, u64)>;

#[derive(Default)]
pub(super) struct Window {
    pub verdict: Verdict,
    ended: Vec<Ended>,
    usual: Option<Spent>,
    owed: Owed,
}

impl Window {
    /// Returns whether it is time to judge.
    pub fn push(&mut self, ended: Ended) -> bool {
        let age_ns = self.ended.first().map_or(0, |it| ended.end_ns().saturating_sub(it.end_ns()));
        self.ended.push(ended);
        self.ended.len() >= if age_ns >= OLD_NS { ENOUGH } else { FULL }
    }

    pub fn judge(&mut self, graph: ContextId, threads: u32, court: &mut Court) {
        let standings = compare(&self.ended, &mut court.totals.history, &mut self.usual);
        let earlier = std::mem::take(&mut self.owed);
        for (mut ended, standing) in self.ended.drain(..).zip(standings) {
            ended.row.lateness_ns = standing.lateness_ns;
            court.totals.add(graph, &ended, &standing);
            let own = (standing.lateness_ns > 0).then(|| book(&ended, &standing, court));
            let inherited = ended.after.and_then(|it| self.owed.get(&it).or(earlier.get(&it)));
            // Threads that were idle while it ran waited for its own lateness first, and then for
            // that with which it began.
            let Effort { exposed_ns, blame_ns, .. } = ended.effort;
            let (mut left_ns, mut largest) = (exposed_ns, None);
            for (key, owed_ns) in own.into_iter().chain(inherited.copied()) {
                let paid_ns = owed_ns.min(left_ns);
                left_ns -= paid_ns;
                largest = largest.max(Some((owed_ns - paid_ns, key)));
                if paid_ns > 0 {
                    let wait_ns = scale(blame_ns, paid_ns, exposed_ns);
                    charge(key, paid_ns, wait_ns, (graph, threads), &mut self.verdict, court);
                }
            }
            if let Some((owed_ns @ 1.., key)) = largest {
                self.owed.insert(ended.row.execution, (key, owed_ns));
            }
        }
    }
}

/// Charges an origin with the waiting that `paid_ns` of its lateness caused, in a graph of so many threads.
pub(super) fn charge(
    key: OriginKey,
    paid_ns: u64,
    wait_ns: u64,
    (graph, threads): (ContextId, u32),
    verdict: &mut Verdict,
    court: &mut Court,
) {
    let mut debt = Debt::default();
    debt.add(Source::Origin(key), paid_ns);
    let cost_ns = wait_ns / u64::from(threads.max(1));
    court.ledger.charge(&debt, wait_ns, cost_ns, &mut Charged::default());
    court.totals.sums.site(key.context, graph).wait_ns += wait_ns;
    verdict.debt.add(Source::Origin(key), paid_ns);
    verdict.wait_ns += wait_ns;
}

/// Adds a late execution to its origin. Returns that, and its lateness.
pub(super) fn book(ended: &Ended, standing: &Standing, court: &mut Court) -> (OriginKey, u64) {
    let (Ended { row, effort, .. }, Standing { lateness_ns, usual, .. }) = (ended, *standing);
    let inner = effort.known.as_ref().map(|known| known.region);
    let region = match inner.filter(|&(_, lead_ns)| lead_ns > lateness_ns / 2) {
        Some((region, _)) => Some(region),
        None => court.tree.node(row.context).team_region,
    };
    let (context, thread) = (row.context, row.thread);
    let key = OriginKey { context, outer_thread: None, thread, region, workshare: None };
    let origin = court.ledger.origin(key);
    let file = effort.known.as_ref().and_then(|known| known.io.file());
    crate::causes::book(ended.sample().beyond(usual, lateness_ns), file, origin);
    add_delay(origin, lateness_ns, 1);
    if lateness_ns > origin.worst_ns {
        let attributes = effort.known.as_ref().and_then(|known| known.attributes.as_ref());
        (origin.worst_ns, origin.worst_start_ns) = (lateness_ns, row.start_ns);
        (origin.worst_step, origin.worst_attributes) =
            (ended.step, describe_attributes([attributes]));
    }
    (key, lateness_ns)
}
