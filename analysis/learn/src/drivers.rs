//! Which facts about runs predict their time, judged only on runs that a forest has not seen.

use fastrand::Rng;

use crate::FOLDS;
use crate::statistics::{correlation, mean, ranks, variance};
use crate::tree::{Example, Shape, Tree};

/// With fewer runs, chance cannot be told from a cause.
pub const FEWEST_RUNS: usize = 20;

const TREES: usize = 40;
const SHAPE: Shape = Shape { depth: 12, leaf: 2 };
/// Facts whose ranks correlate this well cannot be told apart, and are shuffled together.
const ALIKE: f64 = 0.9;
/// A driver's importance is at least this, and this many deviations of the shuffles above none.
const LEAST_IMPORTANCE: f64 = 0.03;
const DEVIATIONS: f64 = 4.0;
/// The standard errors by which an average must follow the time.
const TREND: f64 = 2.75;
/// What may tell a driver's effect from another fact.
const STAND_IN: Shape = Shape { depth: 2, leaf: 3 };

/// One thing that is known about every run: a column of numbers, one for each of its values, or none.
pub type Fact = Vec<Vec<f64>>;

/// What the forests found.
#[derive(Debug)]
pub struct Explanation {
    /// The share of the variance in held-out runs that was predicted. It can be below 0.
    pub explained: f64,
    /// Below this share, that may be chance.
    pub needed: f64,
    /// For each run, by the forest that had not seen it.
    pub predictions: Vec<f64>,
    /// Most important first. Empty if too little was explained.
    pub drivers: Vec<Driver>,
}

/// Facts without which the prediction is worse.
#[derive(Debug)]
pub struct Driver {
    /// Their places. The others cannot be told from the first.
    pub facts: Vec<usize>,
    /// How far `explained` falls when they are shuffled among the runs.
    pub importance: f64,
    /// The standard deviation of that between shuffles.
    pub deviation: f64,
}

/// There must be [`FEWEST_RUNS`] times or more, as logarithms. Of two facts that predict alike, the
/// first is used. Those from `first_average` on are averages over a run.
///
/// An average scatters less in a longer run, so a middling value predicts a long time though it causes
/// nothing. A driver of that kind must rise or fall with the time, or the forests are grown without it.
pub fn explain(facts: &[Fact], first_average: usize, times: &[f64]) -> Explanation {
    let mut facts = facts.to_vec();
    loop {
        let (mut found, without) = rank(&facts, times);
        let is_false = |(it, without): &(&Driver, &Vec<f64>)| {
            let mut columns = it.facts.iter().flat_map(|&at| &facts[at]);
            it.facts[0] >= first_average && !columns.any(|it| has_trend(it, times, without))
        };
        let all = found.drivers.iter().zip(&without);
        let spurious: Vec<usize> = all.filter(is_false).flat_map(|it| it.0.facts.clone()).collect();
        if spurious.is_empty() {
            add_stand_ins(&mut found, &without, &facts);
            found.drivers.sort_by(|a, b| b.importance.total_cmp(&a.importance));
            return found;
        }
        spurious.into_iter().for_each(|at| facts[at].clear());
    }
}

/// Also gives, for each driver, the runs' mean predictions when it is shuffled.
fn rank(facts: &[Fact], times: &[f64]) -> (Explanation, Vec<Vec<f64>>) {
    let (runs, mut rng) = (times.len(), Rng::with_seed(1));
    let examples = examples(facts, times);
    let mut folds: Vec<usize> = (0..FOLDS).cycle().take(runs).collect();
    rng.shuffle(&mut folds);
    let without = |fold| {
        let others = examples.iter().zip(&folds).filter(|(_, its)| **its != fold);
        Tree::forest(&others.map(|(it, _)| it).collect::<Vec<_>>(), SHAPE, TREES, &mut rng)
    };
    let forests: Vec<Vec<Tree>> = (0..FOLDS).map(without).collect();

    // Each run takes the inputs that are marked from its donor.
    let predict = |is_shuffled: &[bool], donors: &[usize]| -> Vec<f64> {
        let one = |run: usize| {
            let input =
                |at: usize| examples[if is_shuffled[at] { donors[run] } else { run }].inputs[at];
            forests[folds[run]].iter().map(|it| it.predict(input)[0]).sum::<f64>() / TREES as f64
        };
        (0..runs).map(one).collect()
    };
    let whole = variance(times) * runs as f64;
    let score = |predictions: &[f64]| {
        let squares: f64 = predictions.iter().zip(times).map(|(a, b)| (a - b).powi(2)).sum();
        if whole > 1e-18 { 1.0 - squares / whole } else { 0.0 }
    };
    let marks = |group: &[usize]| -> Vec<bool> {
        let of_fact = |(fact, at): (&Fact, usize)| vec![group.contains(&at); fact.len()];
        facts.iter().zip(0..).flat_map(of_fact).collect()
    };
    let predictions = predict(&marks(&[]), &[]);
    let (explained, needed) = (score(&predictions), (10.0 / runs as f64).max(0.1));

    let (mut drivers, mut donors) = (Vec::new(), (0..runs).collect::<Vec<_>>());
    for group in if explained >= needed { groups(facts) } else { Vec::new() } {
        let (is_shuffled, shuffles) = (marks(&group), (4000 / runs).clamp(8, 40));
        let mut without = vec![0.0; runs];
        let mut fall = || {
            rng.shuffle(&mut donors);
            let shuffled = predict(&is_shuffled, &donors);
            without.iter_mut().zip(&shuffled).for_each(|(mean, it)| *mean += it / shuffles as f64);
            explained - score(&shuffled)
        };
        let falls: Vec<f64> = (0..shuffles).map(|_| fall()).collect();
        let (importance, deviation) = (mean(&falls), variance(&falls).sqrt());
        if importance >= LEAST_IMPORTANCE.max(DEVIATIONS * deviation) || importance >= 2.0 * needed
        {
            drivers.push((Driver { facts: group, importance, deviation }, without));
        }
    }
    let (drivers, without) = drivers.into_iter().unzip();
    (Explanation { explained, needed, predictions, drivers }, without)
}

fn examples(facts: &[Fact], outputs: &[f64]) -> Vec<Example> {
    let example = |run: usize| Example {
        inputs: facts.iter().flatten().map(|column| column[run]).collect(),
        outputs: vec![outputs[run]],
    };
    (0..outputs.len()).map(example).collect()
}

/// Whether an average follows what the other facts leave of the times. A run weighs by its length.
fn has_trend(values: &[f64], times: &[f64], by_others: &[f64]) -> bool {
    let weights: Vec<f64> = times.iter().map(|it| it.exp()).collect();
    let weighted = |of: &dyn Fn(usize) -> f64| {
        (0..times.len()).map(|run| weights[run] * of(run)).sum::<f64>()
            / weights.iter().sum::<f64>()
    };
    let left = |run: usize| times[run] - by_others[run];
    let (usual_value, usual_left) = (weighted(&|run| values[run]), weighted(&left));
    let (x, y) = (|run: usize| values[run] - usual_value, |run| left(run) - usual_left);
    let spread = (weighted(&|run| x(run).powi(2)) * weighted(&|run| y(run).powi(2))).sqrt();
    weighted(&|run| x(run) * y(run)).abs() * (times.len() as f64).sqrt() > TREND * spread
}

/// A forest uses only one of the facts that divide the runs in the same way, such as a switch and the
/// number of the run. Each driver gains the others from which its effect can be told.
fn add_stand_ins(found: &mut Explanation, without: &[Vec<f64>], facts: &[Fact]) {
    let named: Vec<usize> = found.drivers.iter().flat_map(|it| it.facts.clone()).collect();
    for (driver, without) in found.drivers.iter_mut().zip(without) {
        let effects: Vec<f64> = found.predictions.iter().zip(without).map(|(a, b)| a - b).collect();
        let stands_in = |&at: &usize| {
            let examples = examples(&facts[at..=at], &effects);
            let tree = Tree::grow(&examples.iter().collect::<Vec<_>>(), STAND_IN);
            let miss = |it: &Example| (tree.predict(|at| it.inputs[at])[0] - it.outputs[0]).powi(2);
            let missed = mean(&examples.iter().map(miss).collect::<Vec<_>>());
            missed < (1.0 - ALIKE) * variance(&effects)
        };
        driver.facts.extend((0..facts.len()).filter(|at| !named.contains(at)).filter(stands_in));
    }
}

/// Each fact joins the first group whose first fact it is like.
fn groups(facts: &[Fact]) -> Vec<Vec<usize>> {
    let ranked: Vec<Fact> =
        facts.iter().map(|it| it.iter().map(|it| ranks(it)).collect()).collect();
    let covers = |a: usize, b: usize| {
        ranked[a].iter().all(|a| ranked[b].iter().any(|b| correlation(a, b).abs() >= ALIKE))
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for fact in (0..facts.len()).filter(|&at| !facts[at].is_empty()) {
        match groups.iter_mut().find(|it| covers(it[0], fact) && covers(fact, it[0])) {
            Some(group) => group.push(fact),
            None => groups.push(vec![fact]),
        }
    }
    groups
}
