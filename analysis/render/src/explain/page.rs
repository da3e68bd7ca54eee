//! The page of `laggard explain`.

use laggard_studies::explain::{FactRow, Outcome, Unit as FactUnit, Value};
use serde_json::json;

use super::words;
use crate::document::Unit::*;
use crate::document::{Axis, Block, Mark, Section, Series};

const MOST_PLOTS: usize = 8;

/// The drivers, each plotted against the run time.
pub fn section(outcome: &Outcome) -> Section {
    let Outcome { drivers, runs, facts, .. } = outcome;
    let mut blocks = words::blocks(outcome);
    if !drivers.is_empty() {
        let bars = drivers.iter().map(|it| (it.importance, &*it.name));
        let axis = Axis::new("Importance: the share of variance that shuffling it loses", Number);
        let series = [Series::new("Importance", Mark::Bars, Some(0), bars)];
        blocks.push(Block::plot("Drivers", axis, Axis::new("", Text), series));
    }
    blocks.extend(drivers.iter().take(MOST_PLOTS).map(|it| against_time(&facts[it.fact], outcome)));

    let times = || runs.iter().map(|it| it.time_ns);
    let exact = [times().min(), times().max()].into_iter().flatten().map(|ns| (ns, ns));
    let series = [
        Series::new(
            "A run",
            Mark::Points,
            Some(0),
            runs.iter().map(|it| (it.time_ns, it.predicted_ns)),
        ),
        Series::new("Exact", Mark::Line, None, exact),
    ];
    let (x, y) = (Axis::new("Run time", Ns), Axis::new("Predicted", Ns));
    blocks.push(Block::plot("Each run, by a forest that has not seen it", x, y, series));

    Section { id: "drivers", title: "What drives the run time", blocks }
}

fn against_time(fact: &FactRow, outcome: &Outcome) -> Block {
    let is_text = |it: &Option<Value>| match it {
        Some(value) => matches!(value, Value::Text(_)),
        None => fact.unit == FactUnit::Setting,
    };
    let (unit, suffix) = match fact.unit {
        _ if fact.values.iter().any(is_text) => (Text, ""),
        FactUnit::Share => (Share, ""),
        FactUnit::Ns => (Ns, ""),
        FactUnit::Bytes => (Number, ", bytes"),
        FactUnit::Setting | FactUnit::Number => (Number, ""),
    };
    let title = format!("{}{suffix}{}", fact.name, if fact.per_second { " a second" } else { "" });
    let cell =
        |it: &Option<Value>| if it.is_none() && is_text(it) { json!("unset") } else { json!(it) };
    let points = fact.values.iter().map(cell).zip(outcome.runs.iter().map(|it| it.time_ns));
    let series = [Series::new("A run", Mark::Points, Some(0), points)];
    Block::plot(&fact.name, Axis::new(&title, unit), Axis::new("Run time", Ns), series)
}
