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

/// One thing that is known about every run: a column of numbers, or one for each of its values.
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
    /// Their places, in order. Several moved together.
    pub facts: Vec<usize>,
    /// How far `explained` falls when they are shuffled among the runs.
    pub importance: f64,
    /// The standard deviation of that between shuffles.
    pub deviation: f64,
}

/// There must be [`FEWEST_RUNS`] times or more. Of two facts that predict alike, the first is used.
pub fn explain(facts: &[Fact], times: &[f64]) -> Explanation {
    let (runs, mut rng) = (times.len(), Rng::with_seed(1));
    let example = |run: usize| Example {
        inputs: facts.iter().flatten().map(|column| column[run]).collect(),
        outputs: vec![times[run]],
    };
    let examples: Vec<Example> = (0..runs).map(example).collect();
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
        let is_shuffled = marks(&group);
        let mut fall = || {
            rng.shuffle(&mut donors);
            explained - score(&predict(&is_shuffled, &donors))
        };
        let falls: Vec<f64> = (0..(4000 / runs).clamp(8, 40)).map(|_| fall()).collect();
        let (importance, deviation) = (mean(&falls), variance(&falls).sqrt());
        if importance >= LEAST_IMPORTANCE.max(DEVIATIONS * deviation) || importance >= 2.0 * needed
        {
            drivers.push(Driver { facts: group, importance, deviation });
        }
    }
    drivers.sort_by(|a, b| b.importance.total_cmp(&a.importance));
    Explanation { explained, needed, predictions, drivers }
}

/// Each fact joins the first group whose first fact it is like.
fn groups(facts: &[Fact]) -> Vec<Vec<usize>> {
    let ranked: Vec<Fact> =
        facts.iter().map(|it| it.iter().map(|it| ranks(it)).collect()).collect();
    let covers = |a: usize, b: usize| {
        ranked[a].iter().all(|a| ranked[b].iter().any(|b| correlation(a, b).abs() >= ALIKE))
    };
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for fact in 0..facts.len() {
        match groups.iter_mut().find(|it| covers(it[0], fact) && covers(fact, it[0])) {
            Some(group) => group.push(fact),
            None => groups.push(vec![fact]),
        }
    }
    groups
}
