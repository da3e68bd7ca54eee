//! Which figures changed by more than runs vary.

use std::collections::{BTreeMap, BTreeSet};

use super::figures::{Key, Sum};
use super::model::{Figure, Kind, Values, Verdict};
use super::sides::Side;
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
    is_scaled: bool,
}

/// Worst first.
pub fn figures(
    before: &Side,
    after: &Side,
    renamed: &BTreeMap<Key, String>,
    threshold: f64,
) -> Vec<Figure> {
    let runs = || before.0.iter().chain(&after.0);
    let times =
        before.0.iter().map(|run| run.overview.duration_ns as f64 * run.overview.processes as f64);
    let judge = Judge {
        sides: [before, after],
        run_ns: mean(&times.collect::<Vec<_>>()),
        threads: runs().filter_map(|run| run.overview.threads).max().unwrap_or(1).into(),
        is_scaled: runs().any(|run| run.is_partial),
    };
    let keys: BTreeSet<&Key> = runs().flat_map(|run| run.figures.0.keys()).collect();
    let keys = keys.into_iter().filter(|key| !(judge.is_scaled && key.kind == Kind::Time));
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
        let sums = self.sides.map(|side| self.sums(side, key));
        let counts: Vec<f64> = sums.iter().flatten().map(|sum| sum.count).collect();
        let most = counts.iter().copied().fold(0.0, f64::max);
        let scale = |sum: &Sum| match key.kind {
            Kind::Remote | Kind::Latency => 1.0 / sum.count,
            _ if self.is_scaled => most / sum.count.max(1.0),
            _ => 1.0,
        };
        let column = |of: fn(&Sum) -> f64| {
            sums.each_ref().map(|sums| sums.iter().map(|sum| of(sum) * scale(sum)).collect())
        };
        let values: [Vec<f64>; 2] = column(|sum| sum.total);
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
        let p = (verdict == Verdict::Same).then(|| self.p(key.kind, &values, &counts));
        let [before, after] = values.map(|values| {
            (!values.is_empty()).then(|| Values { mean: mean(&values), sd: sd(&values), values })
        });
        let offenders = sums[usize::from(new >= old)].iter().filter_map(|sum| sum.worst);
        Figure {
            kind: key.kind,
            name: key.name.clone(),
            name_before,
            call: key.call.clone(),
            region: key.region.clone(),
            verdict,
            before,
            after,
            change: (is_paired && old > 0.0).then(|| new / old - 1.0),
            p,
            own_difference_ns: (key.kind == Kind::Region).then_some(own_new - own_old),
            late: offenders.max().map(|(_, late)| late),
        }
    }

    /// One for each run that says something of the figure.
    fn sums(&self, side: &Side, key: &Key) -> Vec<Sum> {
        let found = || side.0.iter().map(|run| run.figures.0.get(key));
        let is_zero_if_absent = match key.kind {
            // A whole run that names no origin at a site had no waiting there.
            Kind::Origin => true,
            Kind::Region => !self.is_scaled && found().any(|sum| sum.is_some()),
            _ => false,
        };
        let zero = |is_partial: bool| (is_zero_if_absent && !is_partial).then(Sum::default);
        found()
            .zip(&side.0)
            .filter_map(|(sum, run)| sum.cloned().or(zero(run.is_partial)))
            .collect()
    }

    /// Tests on a scale on which large and small values vary alike.
    fn p(&self, kind: Kind, values: &[Vec<f64>; 2], counts: &[f64]) -> f64 {
        let (share, slices_ns) = CUSHION;
        let per_sample = || mean(&counts.iter().map(|count| 1.0 / count).collect::<Vec<_>>());
        let (cushion, sampling) = match kind {
            Kind::Time => (slices_ns, 0.0),
            Kind::Region => (share * self.run_ns + slices_ns, 0.0),
            Kind::Origin => (share * self.run_ns * self.threads + slices_ns, 0.0),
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
