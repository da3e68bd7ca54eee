//! The sections that need no code of their own in the page. To add one, write a function that
//! returns a [`Section`], and list it in [`all`].

mod ranks;
mod recording;
mod tasks;

use anyhow::Result;
use serde::Serialize;
use serde_json::{Value, json};

use super::survey::Survey;
use super::text;
use crate::report::Report;

const MOST_ROWS: usize = 1000;

#[derive(Serialize)]
pub struct Section {
    /// Its place in an address, after the `#`.
    id: &'static str,
    title: &'static str,
    blocks: Vec<Block>,
}

/// How a value is written.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum Unit {
    Text,
    Count,
    Ns,
    Share,
    Ratio,
}

#[derive(Serialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
enum Block {
    /// Headline figures, each with its title and what it means.
    Figures { figures: Vec<(&'static str, Value, Unit, &'static str)> },
    /// Sortable by any column.
    Table {
        title: String,
        columns: Vec<(&'static str, Unit)>,
        rows: Vec<Vec<Value>>,
        omitted: usize,
    },
    /// Times, stacked, against whole numbers such as ranks.
    Bars {
        title: &'static str,
        axis: &'static str,
        at: Vec<u32>,
        series: Vec<(&'static str, Vec<u64>)>,
    },
    /// Why there is nothing, and the command that would give something.
    Empty { why: &'static str, command: &'static str },
}

impl Block {
    /// Each row is a JSON array. Text in it may come from the run.
    fn table(
        title: &str,
        columns: &[(&'static str, Unit)],
        rows: impl IntoIterator<Item = Value>,
    ) -> Self {
        let cell = |cell: &Value| cell.as_str().map_or_else(|| cell.clone(), |it| text(it).into());
        let row = |row: Value| row.as_array().into_iter().flatten().map(cell).collect();
        let mut all = rows.into_iter();
        let rows = all.by_ref().take(MOST_ROWS).map(row).collect();
        Self::Table { title: text(title), columns: columns.to_vec(), rows, omitted: all.count() }
    }
}

/// In the order of the page.
pub fn all(survey: &Survey, report: &Report) -> Result<Vec<Section>> {
    let machine = serde_json::to_value(&report.machine)?;
    let (counters, recording) = (counters(&machine), recording::section(survey, report, &machine)?);
    Ok(ranks::section(report)
        .into_iter()
        .chain(tasks::section(report))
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
