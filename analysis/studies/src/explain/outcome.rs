//! What was found. The JSON keys are a promise; `docs/reference/json.md` describes each.

use laggard_learn::drivers::{Explanation, explain};
use laggard_learn::statistics::{mean, median, variance};
use serde::Serialize;

use super::facts::{Facts, Group, Unit, Value};
use super::table::{Column, Table};

/// A fact with more values is shown in thirds, or by its commonest.
const MOST_LEVELS: usize = 5;

/// What predicts the time of many runs.
#[derive(Serialize)]
pub struct Outcome {
    /// The usual time.
    pub median_ns: f64,
    /// The standard deviation over the mean.
    pub variation: f64,
    /// The share of variance that a forest predicts in runs that it has not seen.
    pub explained: f64,
    /// The least at which anything is ranked.
    pub needed: f64,
    /// What was left out.
    pub warnings: Vec<String>,
    /// Most important first.
    pub drivers: Vec<Driver>,
    /// The facts that differ, but whose effect cannot be found.
    pub unjudged: Vec<String>,
    /// The groups of which no run knows anything.
    pub unrecorded: Vec<Group>,
    /// Those that were judged.
    pub facts: Vec<FactRow>,
    /// Those that ended well.
    pub runs: Vec<RunRow>,
}

/// A fact that predicts the time.
#[derive(Serialize)]
pub struct Driver {
    /// The fact's.
    pub name: String,
    /// The fact's group.
    pub group: Group,
    /// The share of variance that shuffling it loses.
    pub importance: f64,
    /// How unsure that is.
    pub deviation: f64,
    /// The facts that it cannot be told from.
    pub moves_with: Vec<String>,
    /// The usual time at its values.
    pub levels: Vec<Level>,
    /// Its place in `facts`.
    #[serde(skip)]
    pub fact: usize,
}

/// The runs with one value of a fact, or one range.
#[derive(Serialize)]
pub struct Level {
    /// In words.
    pub value: String,
    /// Their number.
    pub runs: usize,
    /// Their usual time.
    pub median_ns: f64,
}

/// A fact that differs between the runs.
#[derive(Serialize)]
pub struct FactRow {
    /// What it is.
    pub name: String,
    /// What it is about.
    pub group: Group,
    /// That of its values.
    pub unit: Unit,
    /// Whether those are rates.
    pub per_second: bool,
    /// By run.
    pub values: Vec<Option<Value>>,
}

/// One run.
#[derive(Serialize)]
pub struct RunRow {
    /// Its directory.
    pub path: String,
    /// The longest time on one host.
    pub time_ns: u64,
    /// By a forest that had not seen it.
    pub predicted_ns: u64,
}

impl Outcome {
    pub(super) fn of_table(runs: &[Facts], table: Table) -> Self {
        let Table { mut columns, unjudged, unrecorded, warnings } = table;
        let times: Vec<f64> = runs.iter().map(|it| it.time_ns as f64).collect();
        let inputs: Vec<_> = columns.iter_mut().map(|it| std::mem::take(&mut it.inputs)).collect();
        let first_average = columns.partition_point(|it| it.key.group < Group::Locality);
        // Causes multiply a time, and on this scale one very slow run does not decide everything.
        let Explanation { explained, needed, predictions, drivers } =
            explain(&inputs, first_average, &times.iter().map(|ns| ns.ln()).collect::<Vec<_>>());
        let drivers = drivers.into_iter().map(|it| Driver {
            name: columns[it.facts[0]].key.name.clone(),
            group: columns[it.facts[0]].key.group,
            importance: it.importance,
            deviation: it.deviation,
            moves_with: it.facts[1..].iter().map(|&at| columns[at].key.name.clone()).collect(),
            levels: levels(&columns[it.facts[0]], &times),
            fact: it.facts[0],
        });
        let drivers = drivers.collect();
        let fact = |Column { key, is_rate, values, .. }| FactRow {
            name: key.name,
            group: key.group,
            unit: key.unit,
            per_second: is_rate,
            values,
        };
        let run = |(it, predicted): (&Facts, f64)| RunRow {
            path: it.path.clone(),
            time_ns: it.time_ns,
            predicted_ns: predicted.exp() as u64,
        };
        Self {
            median_ns: median(times.iter().copied()),
            variation: variance(&times).sqrt() / mean(&times),
            explained,
            needed,
            warnings,
            drivers,
            unjudged,
            unrecorded,
            facts: columns.into_iter().map(fact).collect(),
            runs: runs.iter().zip(predictions).map(run).collect(),
        }
    }
}

/// The usual time at each of a fact's values, or ranges of them.
fn levels(column: &Column, times: &[f64]) -> Vec<Level> {
    let show = |run: usize| column.show(column.values[run].as_ref());
    let mut runs: Vec<usize> = (0..times.len()).collect();
    runs.sort_by_cached_key(|&run| show(run));
    let number = |run| column.number(run).unwrap_or(f64::INFINITY);
    runs.sort_by(|&a, &b| number(a).total_cmp(&number(b)));
    let mut parts: Vec<&[usize]> = runs.chunk_by(|&a, &b| show(a) == show(b)).collect();
    let (numbers, others) = runs.split_at(runs.partition_point(|&run| number(run).is_finite()));
    if parts.len() > MOST_LEVELS && numbers.is_empty() {
        parts.sort_by_key(|part| std::cmp::Reverse(part.len()));
        parts.truncate(MOST_LEVELS);
    } else if parts.len() > MOST_LEVELS {
        // Equal values stay in one part.
        let after = |third: usize| {
            let last = number(numbers[(numbers.len() * third).div_ceil(3) - 1]);
            numbers.partition_point(|&run| number(run) <= last)
        };
        parts =
            vec![&numbers[..after(1)], &numbers[after(1)..after(2)], &numbers[after(2)..], others];
    }
    let level = |part: &[usize]| {
        let (low, high) = (show(*part.first()?), show(*part.last()?));
        Some(Level {
            value: if low == high { low } else { format!("{low} to {high}") },
            runs: part.len(),
            median_ns: median(part.iter().map(|&run| times[run])),
        })
    };
    parts.into_iter().filter_map(level).collect()
}
