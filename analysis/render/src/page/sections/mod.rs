//! The sections that need no code of their own in the page. To add one, write a function that
//! returns a [`Section`], and list it in [`all`].

mod long_run;
mod ranks;
mod recording;
mod structure;
mod tasks;

use std::path::Path;

use anyhow::Result;
use laggard_report::Report;
use laggard_report::machine::Machine;
use laggard_run::survey::Survey;
use serde_json::json;

use crate::document::{Block, MOST_ROWS, Section, Unit};

/// In the order of the page. `lacks` is told of any that could not be made.
pub fn all(
    survey: &Survey,
    report: &Report,
    store: Option<&Path>,
    lacks: &mut Vec<String>,
) -> Result<Vec<Section>> {
    let (counters, recording) = (counters(&report.machine), recording::section(survey, report)?);
    Ok(ranks::section(report)
        .into_iter()
        .chain(tasks::section(report))
        .chain(super::or_note(crate::io::page::of_run(survey.run, store), "the I/O", lacks))
        .chain(super::or_note(structure::sections(survey.run), "bursts and folding", lacks))
        .chain(super::or_note(crate::policy::page::section(survey.run), "the policies", lacks))
        .chain(long_run::sections(report))
        .chain([counters, recording])
        .collect())
}

fn counters(Machine { counters, stacks, .. }: &Machine) -> Section {
    use Unit::*;
    let mut blocks = Vec::new();
    if !counters.is_empty() {
        let columns = [
            ("Event", Text),
            ("Region", Text),
            ("Total", Count),
            ("Exclusive", Count),
            ("Time counted", Share),
        ];
        let rows = counters.iter().flat_map(|counter| {
            let regions = counter.regions.iter().take(MOST_ROWS / counters.len());
            regions.map(|it| json!([counter.event, it.name, it.total, it.exclusive, it.coverage]))
        });
        blocks.push(Block::table("Counters", &columns, rows));
    }
    if !stacks.is_empty() {
        let columns =
            [("Function", Text), ("Called from", Text), ("Region", Text), ("Samples", Count)];
        let rows = stacks.iter().map(|it| {
            let callers: Vec<&str> = it.functions.iter().skip(1).take(3).map(|it| &**it).collect();
            let region = it.region.as_deref().unwrap_or_default();
            json!([it.functions.first(), callers.join(" ← "), region, it.samples])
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
