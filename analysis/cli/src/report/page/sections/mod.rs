//! The sections that need no code of their own in the page. To add one, write a function that
//! returns a [`Section`], and list it in [`all`].

mod ranks;
mod recording;
mod structure;
mod tasks;

use std::path::Path;

use anyhow::Result;
use serde_json::{Value, json};

use super::blocks::{Block, MOST_ROWS, Section, Unit};
use crate::report::Report;
use crate::survey::Survey;

/// In the order of the page. `lacks` is told of any that could not be made.
pub fn all(
    survey: &Survey,
    report: &Report,
    store: Option<&Path>,
    lacks: &mut Vec<String>,
) -> Result<Vec<Section>> {
    let machine = serde_json::to_value(&report.machine)?;
    let (counters, recording) = (counters(&machine), recording::section(survey, report, &machine)?);
    Ok(ranks::section(report)
        .into_iter()
        .chain(tasks::section(report))
        .chain(super::or_note(crate::io::page::of_run(survey.run, store), "the I/O", lacks))
        .chain(super::or_note(structure::sections(survey.run), "bursts and folding", lacks))
        .chain(super::or_note(crate::policy::page::section(survey.run), "the policies", lacks))
        .chain(crate::report::long_run::sections(report))
        .chain([counters, recording])
        .collect())
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// `machine` has the report's JSON keys.
fn counters(machine: &Value) -> Section {
    use Unit::*;
    let mut blocks = Vec::new();
    if items(&machine["counters"]).next().is_some() {
        let columns = [
            ("Event", Text),
            ("Region", Text),
            ("Total", Count),
            ("Exclusive", Count),
            ("Time counted", Share),
        ];
        let rows = items(&machine["counters"]).flat_map(|counter| {
            let each = MOST_ROWS / items(&machine["counters"]).count();
            items(&counter["regions"]).take(each).map(|it| {
                json!([counter["event"], it["name"], it["total"], it["exclusive"], it["coverage"]])
            })
        });
        blocks.push(Block::table("Counters", &columns, rows));
    }
    if items(&machine["stacks"]).next().is_some() {
        let columns =
            [("Function", Text), ("Called from", Text), ("Region", Text), ("Samples", Count)];
        let rows = items(&machine["stacks"]).map(|it| {
            let callers = items(&it["functions"]).skip(1).take(3).filter_map(Value::as_str);
            let (callers, region) =
                (callers.collect::<Vec<_>>().join(" ← "), it["region"].as_str());
            json!([it["functions"][0], callers, region.unwrap_or_default(), it["samples"]])
        });
        blocks.push(Block::table("Call stacks", &columns, rows));
    }
    if blocks.is_empty() {
        blocks.push(Block::Empty {
            why: "No counters or call stacks were recorded.",
            command: "laggard run --counters cycles,instructions --stacks -- ./app",
        });
    }
    Section { id: "counters", title: "Counters", blocks }
}
