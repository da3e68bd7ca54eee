//! Lets the windows that were kept of a long job stand for the gaps between them.
//!
//! What the totals gain in the last of the time before a gap is added again, as often as the gap is longer.
//! One delay is no evidence of more, so a sample that outweighs all an origin's others is not repeated.

use std::collections::BTreeMap;
use std::ops::Range;

use laggard_analysts::{Analyst, Broken};

use crate::{Efficiency, Key, Origin, Outcome, PathShare, RankTimes, add, since};

/// A sample is at most one over this of the job's age, which is about the length of a gap.
const SAMPLE_PART: u64 = 16;

/// A time at which a [`Window`](crate::Window) must end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    SampleBegins,
    GapEnds,
}

/// The edges of gaps that are in order and apart, in a job that began at `start`.
pub(crate) fn edges(gaps: &[Range<i64>], start: i64) -> Vec<(i64, Edge)> {
    let mut edges = Vec::new();
    for gap in gaps {
        let begins = gap.start.saturating_sub_unsigned(since(start, gap.start) / SAMPLE_PART);
        if edges.last().is_none_or(|&(last, _)| begins > last) {
            edges.push((begins, Edge::SampleBegins));
        }
        // A window includes its end, where the next call that was kept begins.
        edges.push((gap.end.saturating_sub(1), Edge::GapEnds));
    }
    edges
}

/// What is to be added to an origin.
#[derive(Default)]
struct Repeated {
    /// For the sample with most waiting, and for all the others.
    largest: Origin,
    others: Origin,
}

#[derive(Default)]
pub(crate) struct Samples {
    /// The last edge, and the totals then.
    last: Option<(i64, Outcome)>,
    /// What is to be added, but for the origins.
    more: Outcome,
    origins: BTreeMap<Key, Repeated>,
}

/// Turns a sample's gain into that of its gap.
#[derive(Clone, Copy)]
struct Weight {
    gap_ns: u64,
    sample_ns: u64,
}

impl Weight {
    const ONCE: Self = Self { gap_ns: 1, sample_ns: 1 };

    fn add(self, sum: &mut u64, before: u64, now: u64) {
        let more = u128::from(now.saturating_sub(before)) * u128::from(self.gap_ns)
            / u128::from(self.sample_ns);
        add(sum, more.try_into().unwrap_or(u64::MAX));
    }

    fn add_each(self, sums: &mut Vec<u64>, before: &[u64], now: &[u64]) {
        sums.resize(sums.len().max(now.len()), 0);
        for (at, (sum, &now)) in sums.iter_mut().zip(now).enumerate() {
            self.add(sum, before.get(at).copied().unwrap_or(0), now);
        }
    }
}

/// Adds the weighted gain of these fields.
macro_rules! gain {
    ($weight:expr, $sum:expr, $before:expr, $now:expr; $($($field:ident).+),+) => {
        $($weight.add(&mut $sum.$($field).+, $before.$($field).+, $now.$($field).+);)+
    };
}

fn add_origin(weight: Weight, sum: &mut Origin, before: &Origin, now: &Origin) {
    gain!(weight, sum, before, now; delay_ns, io_ns, tool_ns, wait_ns, executions);
    gain!(weight, sum, before, now; causes.work_ns, causes.preempted_ns, causes.blocked_ns, causes.faults_ns);
    weight.add_each(&mut sum.delay_counts, &before.delay_counts, &now.delay_counts);
    weight.add_each(&mut sum.delay_sums_ns, &before.delay_sums_ns, &now.delay_sums_ns);
}

/// All but the origins.
fn add_totals(weight: Weight, sum: &mut Outcome, before: &Outcome, now: &Outcome) {
    gain!(weight, sum, before, now; messages, collectives, ideal_ns);
    gain!(weight, sum, before, now; waiting.total_ns, waiting.charged_ns, waiting.tool_ns, waiting.unsure_ns, waiting.serving_ns);
    sum.ranks.resize(sum.ranks.len().max(now.ranks.len()), RankTimes::default());
    for (rank, (sum, now)) in sum.ranks.iter_mut().zip(&now.ranks).enumerate() {
        let before = before.ranks.get(rank).copied().unwrap_or_default();
        gain!(weight, sum, before, now; compute_ns, wait_ns, elapsed_ns, listening_ns);
    }
    for now in &now.critical_path {
        let is_it = |share: &PathShare| share.site == now.site;
        let before = before.critical_path.iter().copied().find(is_it).unwrap_or_default();
        if !sum.critical_path.iter().any(is_it) {
            sum.critical_path.push(PathShare { site: now.site, ..PathShare::default() });
        }
        for sum in sum.critical_path.iter_mut().filter(|it| is_it(it)) {
            gain!(weight, sum, before, now; compute_ns, mpi_ns);
        }
    }
    for (site, now) in &now.site_delay_counts {
        let place = |all: &[(u32, Vec<u64>)]| all.binary_search_by_key(site, |(site, _)| *site);
        let before =
            place(&before.site_delay_counts).map_or(&[][..], |at| &before.site_delay_counts[at].1);
        let at = place(&sum.site_delay_counts).unwrap_or_else(|at| {
            sum.site_delay_counts.insert(at, (*site, Vec::new()));
            at
        });
        weight.add_each(&mut sum.site_delay_counts[at].1, before, now);
    }
}

impl Samples {
    /// Takes the totals at an edge.
    pub fn reach(
        &mut self,
        analyst: &Analyst,
        edge: Edge,
        time: i64,
        now: Outcome,
    ) -> Result<(), Broken> {
        if let Some((then, before)) = self.last.take().filter(|_| edge == Edge::GapEnds) {
            let gains = now.ranks.iter().zip(&before.ranks);
            let gains = gains.map(|(now, before)| now.elapsed_ns.saturating_sub(before.elapsed_ns));
            if let Some(sample_ns @ 1..) = analyst.most(gains.max())? {
                let gap_ns = since(then, time).saturating_sub(sample_ns);
                self.repeat(Weight { gap_ns, sample_ns }, &before, &now);
            }
        }
        self.last = Some((time, now));
        Ok(())
    }

    fn repeat(&mut self, weight: Weight, before: &Outcome, now: &Outcome) {
        add_totals(weight, &mut self.more, before, now);
        for (key, now) in &now.origins {
            // Of one that is new, only the executions that were late are known to be of this sample.
            let executions = now.executions.saturating_sub(now.delay_counts.iter().sum());
            let new = Origin { executions, ..Origin::default() };
            let known = before.origins.binary_search_by_key(key, |(key, _)| *key);
            let mut more = Origin::default();
            add_origin(weight, &mut more, known.map_or(&new, |at| &before.origins[at].1), now);
            let Repeated { largest, others } = self.origins.entry(*key).or_default();
            if more.wait_ns > largest.wait_ns {
                std::mem::swap(largest, &mut more);
            }
            add_origin(Weight::ONCE, others, &Origin::default(), &more);
        }
    }

    /// From what was seen to an estimate of the whole.
    pub fn estimate(&self, analyst: &Analyst, mut all: Outcome) -> Result<Outcome, Broken> {
        if self.last.is_none() {
            return Ok(all);
        }
        all.seen_ns = analyst.most(all.ranks.iter().map(|rank| rank.elapsed_ns).max())?;
        add_totals(Weight::ONCE, &mut all, &Outcome::default(), &self.more);
        all.critical_path.sort_by_key(PathShare::order);
        all.efficiency = Efficiency::of(
            analyst,
            all.ranks.iter().copied().filter(|it| it.elapsed_ns > 0),
            all.ideal_ns,
        )?;
        let mut unrepeated_ns = 0;
        for (key, origin) in &mut all.origins {
            let Some(Repeated { largest, others }) = self.origins.get(key) else { continue };
            add_origin(Weight::ONCE, origin, &Origin::default(), others);
            if largest.wait_ns <= others.wait_ns {
                add_origin(Weight::ONCE, origin, &Origin::default(), largest);
            } else {
                add(&mut origin.executions, largest.executions);
                add(&mut unrepeated_ns, largest.wait_ns);
            }
        }
        let unrepeated_ns = analyst.sum(unrepeated_ns)?;
        all.waiting.charged_ns = all.waiting.charged_ns.saturating_sub(unrepeated_ns);
        add(&mut all.waiting.unsure_ns, unrepeated_ns);
        Ok(all)
    }
}
