//! Which figures changed by more than runs vary.

use std::collections::{BTreeMap, BTreeSet};

use super::crowding::{Crowding, unsteadiness};
use super::figures::{Key, Sum};
use super::model::{Figure, Kind, Values, Verdict};
use super::sides::{Measured, Side};
use super::statistics::{largest_discovery, mean, p_of_difference, sd};

/// A time matters from this share of all processes' run time.
const MATTERS: f64 = 0.01;
/// One preemption moves a short region as far as a long one, so a time is taken to vary as if it
/// were longer by this share of the run, and by a few time slices.
const CUSHION: (f64, f64) = (0.2, 20e6);

struct Judge<'a> {
    sides: [&'a Side; 2],
    /// The mean run time, summed over processes.
    run_ns: f64,
    threads: f64,
    crowding: Option<Crowding>,
    /// What a busy machine adds to the variance of times.
    noise: f64,
}

/// Worst first.
pub fn figures(
    before: &Side,
    after: &Side,
    renamed: &BTreeMap<Key, String>,
    threshold: f64,
) -> Vec<Figure> {
    let runs = || before.0.iter().chain(&after.0);
    // A run that was killed says too little of how long they are.
    let whole = [before, after].into_iter().find(|side| side.has_finished()).unwrap_or(before);
    let times = whole.0.iter().filter(|run| run.has_finished || !whole.has_finished());
    let judge = Judge {
        sides: [before, after],
        run_ns: mean(&times.map(|run| run.processes_ns).collect::<Vec<_>>()),
        threads: runs().filter_map(|run| run.overview.threads).max().unwrap_or(1).into(),
        crowding: Crowding::of(before, after),
        noise: unsteadiness(before, after).powi(2),
    };
    let keys: BTreeSet<&Key> = runs().flat_map(|run| run.figures.0.keys()).collect();
    let has_times = before.has_finished() && after.has_finished();
    let keys = keys.into_iter().filter(|key| has_times || key.kind != Kind::Time);
    let mut figures: Vec<Figure> =
        keys.map(|key| judge.figure(key, renamed.get(key).cloned())).collect();
    let largest = largest_discovery(figures.iter().filter_map(|figure| figure.p).collect());
    for figure in &mut figures {
        let is_real = figure.p.zip(largest).is_some_and(|(p, largest)| p <= largest);
        if is_real && judge.is_large(figure, threshold) {
            figure.verdict =
                if figure.difference() > 0.0 { Verdict::Worse } else { Verdict::Better };
        }
    }
    let size = |figure: &Figure| figure.own_difference_ns.unwrap_or(figure.difference()).abs();
    figures.sort_by(|a, b| {
        (a.verdict, a.kind).cmp(&(b.verdict, b.kind)).then(size(b).total_cmp(&size(a)))
    });
    figures
}

impl Judge<'_> {
    fn figure(&self, key: &Key, name_before: Option<String>) -> Figure {
        let sums = self.sides.map(|side| sums(side, key));
        let counts: Vec<f64> = sums.iter().flatten().map(|(_, sum)| sum.count).collect();
        let executions = whole_counts(&sums);
        let scale = |at: usize, (run, sum): &Share| match key.kind {
            Kind::Remote | Kind::Latency => 1.0 / sum.count,
            Kind::Region | Kind::Origin if run.is_partial => executions[at] / sum.count.max(1.0),
            _ => 1.0,
        };
        let column = |of: fn(&Sum) -> f64| {
            [0, 1].map(|at| sums[at].iter().map(|it| of(&it.1) * scale(at, it)).collect::<Vec<_>>())
        };
        let values = column(|sum| sum.total);
        let [old, new] = values.each_ref().map(|values| mean(values));
        let is_time = matches!(key.kind, Kind::Region | Kind::Origin);
        let verdict = match values.each_ref().map(Vec::is_empty) {
            _ if is_time && old.max(new) < MATTERS * self.run_ns => Verdict::Slight,
            [true, _] => Verdict::New,
            [_, true] => Verdict::Gone,
            _ => Verdict::Same,
        };
        let is_paired = values.iter().all(|values| !values.is_empty());
        let [own_old, own_new] = column(|sum| sum.exclusive_ns).map(|values| mean(&values));
        let p = (verdict == Verdict::Same)
            .then(|| self.p(key.kind, &self.uncrowded(key.kind, values.clone()), &counts));
        let executions = column(|sum| sum.count);
        let [before, after] = [0, 1].map(|at| {
            let values = values[at].clone();
            let executions = (key.kind == Kind::Region).then(|| mean(&executions[at]));
            (!values.is_empty()).then(|| Values {
                mean: mean(&values),
                sd: sd(&values),
                values,
                executions,
            })
        });
        let offenders = sums[usize::from(new >= old)].iter().filter_map(|it| it.1.worst.clone());
        let (late, region) = offenders.max().map(|(_, late, region)| (late, region)).unzip();
        Figure {
            kind: key.kind,
            name: key.name.clone(),
            name_before,
            call: key.call.clone(),
            region: region.flatten(),
            verdict,
            before,
            after,
            change: (is_paired && old > 0.0).then(|| new / old - 1.0),
            p,
            own_difference_ns: (key.kind == Kind::Region).then_some(own_new - own_old),
            late,
        }
    }

    /// Takes from the side that waited more for CPUs as much of its lead as that could explain.
    fn uncrowded(&self, kind: Kind, mut values: [Vec<f64>; 2]) -> [Vec<f64>; 2] {
        let Some(crowding) = &self.crowding else { return values };
        let whole = |run: &Measured| match kind {
            Kind::Time => run.overview.duration_ns as f64,
            Kind::Region | Kind::Origin => run.processes_ns * self.threads,
            Kind::Remote | Kind::Latency => 0.0,
        };
        let at = crowding.side;
        let most =
            crowding.excess() * mean(&self.sides[at].0.iter().map(whole).collect::<Vec<_>>());
        let explained = (mean(&values[at]) - mean(&values[1 - at])).min(most).max(0.0);
        values[at].iter_mut().for_each(|value| *value = (*value - explained).max(0.0));
        values
    }

    /// Tests on a scale on which large and small values vary alike.
    fn p(&self, kind: Kind, values: &[Vec<f64>; 2], counts: &[f64]) -> f64 {
        let (share, slices_ns) = CUSHION;
        let per_sample = || mean(&counts.iter().map(|count| 1.0 / count).collect::<Vec<_>>());
        let (cushion, sampling) = match kind {
            Kind::Time => (slices_ns, self.noise),
            Kind::Region => (share * self.run_ns + slices_ns, self.noise),
            Kind::Origin => (share * self.run_ns * self.threads + slices_ns, self.noise),
            Kind::Remote => (0.0, per_sample() / 4.0),
            Kind::Latency => (1.0, per_sample()),
        };
        let even = |&value: &f64| match kind {
            Kind::Remote => value.sqrt().asin(),
            _ => (value + cushion).ln(),
        };
        let [before, after] = values.each_ref().map(|it| it.iter().map(even).collect::<Vec<_>>());
        p_of_difference(&before, &after, sampling)
    }

    fn is_large(&self, figure: &Figure, threshold: f64) -> bool {
        let difference = figure.difference().abs();
        let is_large = figure.change.is_none_or(|change| change.abs() >= threshold);
        match figure.kind {
            Kind::Remote => difference >= threshold,
            Kind::Region | Kind::Origin => is_large && difference >= MATTERS * self.run_ns,
            Kind::Time | Kind::Latency => is_large,
        }
    }
}

/// What a run says of a figure.
type Share<'a> = (&'a Measured, Sum);

/// One for each run that says something.
fn sums<'a>(side: &'a Side, key: &Key) -> Vec<Share<'a>> {
    let is_zero_if_absent = match key.kind {
        // A whole run that names no origin at a site had no waiting there.
        Kind::Origin => true,
        Kind::Region => side.0.iter().any(|run| run.figures.0.contains_key(key)),
        _ => false,
    };
    let sum = |run: &'a Measured| {
        let zero = (is_zero_if_absent && !run.is_partial).then(Sum::default);
        Some((run, run.figures.0.get(key).cloned().or(zero)?))
    };
    side.0.iter().filter(|run| run.has_finished || key.kind != Kind::Time).filter_map(sum).collect()
}

/// For each side, the executions that its partial runs are scaled to: those of its whole runs, or
/// else of the other side's, or else the most of any.
fn whole_counts(sums: &[Vec<Share>; 2]) -> [f64; 2] {
    let most = sums.iter().flatten().map(|(_, sum)| sum.count).fold(0.0, f64::max);
    let usual = sums.each_ref().map(|sums| {
        let whole = sums.iter().filter(|(run, sum)| !run.is_partial && sum.count > 0.0);
        let counts: Vec<f64> = whole.map(|(_, sum)| sum.count).collect();
        (!counts.is_empty()).then(|| mean(&counts))
    });
    [0, 1].map(|at| usual[at].or(usual[1 - at]).unwrap_or(most))
}
