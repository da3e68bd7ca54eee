//! A graph whose tasks were only counted and sampled. It has no edges, but its long delays are known.
//!
//! Threads report each long *gap* between two of their events. One in a task is a late task, and is
//! charged as far as other threads had gaps in waits meanwhile, or had finished.

use std::cmp::Reverse;

use laggard_blame::thresholds::LONG_PEERS;
use laggard_blame::{Spent, scale};
use laggard_record::{ContextId, Execution, Kind, Span, TeamId};

use super::judge::{Court, Ended, Verdict, book, charge};
use super::lanes::Interval;
use super::peers::{Role, Standing};
use super::seats::Meter;
use super::task::Effort;
use crate::assembly::Member;

/// At this many, the shorter half are forgotten.
const MAX_GAPS: usize = 1024;

/// A long time between two events of a thread.
pub(super) struct LongGap {
    pub team: Option<TeamId>,
    pub span: Span,
    pub kind: Kind,
    pub interval: Interval,
}

impl LongGap {
    fn is_idle(&self) -> bool {
        matches!(self.kind, Kind::Taskwait | Kind::Barrier)
    }

    fn overlap_ns(&self, from_ns: u64, to_ns: u64) -> u64 {
        self.span.end_ns().min(to_ns).saturating_sub(self.span.start_ns.max(from_ns))
    }
}

#[derive(Default)]
pub(super) struct Thinned {
    /// From when.
    pub since_ns: u64,
    gaps: Vec<LongGap>,
}

impl Thinned {
    pub fn push(&mut self, gap: LongGap) {
        if self.gaps.len() == MAX_GAPS {
            self.gaps.sort_by_key(|gap| Reverse(gap.span.duration_ns));
            self.gaps.truncate(MAX_GAPS / 2);
        }
        self.gaps.push(gap);
    }

    /// `tasks_before_ns` gives a member's time in tasks up to [`since_ns`](Self::since_ns).
    pub fn judge(
        &self,
        graph: ContextId,
        members: &[Member],
        tasks_before_ns: impl Fn(&Member) -> u64,
        court: &mut Court,
    ) -> Verdict {
        let mut verdict = Verdict::default();
        for gap in self.gaps.iter().filter(|gap| gap.kind == Kind::Task) {
            self.judge_task(gap, graph, members, &mut verdict, court);
        }
        // Short gaps may have been tasks or not, so only long ones count as a thread's own code.
        for member in members {
            let (timeline, start_ns) = (member.arrival.timeline, member.arrival.start_ns);
            let before_ns = self.since_ns.saturating_sub(start_ns).min(member.arrival.duration_ns);
            let is_own = |gap: &&LongGap| {
                gap.span.timeline == timeline && gap.kind != Kind::Task && !gap.is_idle()
            };
            let after_ns: u64 = self
                .gaps
                .iter()
                .filter(is_own)
                .map(|gap| gap.overlap_ns(self.since_ns, u64::MAX))
                .sum();
            let own_ns = before_ns.saturating_sub(tasks_before_ns(member)) + after_ns;
            verdict.tasks_ns.insert(timeline, member.work_ns.saturating_sub(own_ns));
        }
        verdict
    }

    fn judge_task(
        &self,
        gap: &LongGap,
        graph: ContextId,
        members: &[Member],
        verdict: &mut Verdict,
        court: &mut Court,
    ) {
        let Span { timeline, thread, context, start_ns, duration_ns, .. } = gap.span;
        let meter = Meter { time_ns: duration_ns, ..Meter::default() };
        let effort = Effort::of(meter, Some(Box::new(gap.interval.clone())));
        let usual_ns = self.usual_ns(context, graph, court);
        let lateness_ns @ 1.. = effort.work_ns.saturating_sub(usual_ns) else { return };
        let row =
            Execution { context, timeline, thread, start_ns, duration_ns, ..Execution::default() };
        let (step, role, follows) = (0, Role::Whole, ContextId::ROOT);
        let ended =
            Ended { row, step, role, follows, after: None, effort, edges: Default::default() };
        let usual = Spent { work_ns: usual_ns, ..Spent::default() };
        let (key, _) = book(&ended, &Standing::late(lateness_ns, usual), court);
        let site = court.totals.sums.site(context, graph);
        (site.late, site.lateness_ns, site.usual_ns) =
            (site.late + 1, site.lateness_ns + lateness_ns, site.usual_ns + usual_ns);

        let (idle_ns, busy_ns) = self.others_during(gap, members);
        let wait_ns = scale(idle_ns, lateness_ns, duration_ns + busy_ns);
        if wait_ns > 0 {
            charge(
                key,
                lateness_ns.min(wait_ns),
                wait_ns,
                (graph, members.len() as u32),
                verdict,
                court,
            );
        }
    }

    fn usual_ns(&self, site: ContextId, graph: ContextId, court: &mut Court) -> u64 {
        let peers = self.gaps.iter().filter(|gap| gap.span.context == site);
        let mut lengths: Vec<u64> = peers.map(|gap| gap.span.duration_ns).collect();
        if lengths.len() >= LONG_PEERS.get() {
            let middle = (lengths.len() - 1) / 2;
            return *lengths.select_nth_unstable(middle).1;
        }
        let all = court.totals.sums.site(site, graph);
        all.work_ns.saturating_sub(lengths.iter().sum()) / all.tasks.max(1)
    }

    /// The time for which the other members were idle during a gap, and that in long gaps of their own.
    fn others_during(&self, gap: &LongGap, members: &[Member]) -> (u64, u64) {
        let (from_ns, to_ns) = (gap.span.start_ns, gap.span.end_ns());
        let finish_ns = |timeline| {
            members.iter().find(|it| it.arrival.timeline == timeline).map(|it| it.finish_ns)
        };
        let others = members.iter().filter(|member| member.arrival.timeline != gap.span.timeline);
        let (mut idle_ns, mut busy_ns) =
            (others.map(|it| gap.overlap_ns(it.finish_ns, u64::MAX)).sum(), 0);
        let beside = |it: &&LongGap| {
            it.span.timeline != gap.span.timeline && it.overlap_ns(from_ns, to_ns) > 0
        };
        for other in self.gaps.iter().filter(beside) {
            let overlap_ns =
                other.overlap_ns(from_ns, to_ns.min(finish_ns(other.span.timeline).unwrap_or(0)));
            *(if other.is_idle() { &mut idle_ns } else { &mut busy_ns }) += overlap_ns;
        }
        (idle_ns, busy_ns)
    }
}
