//! The page's sections on anomalies, energy and checkpoints.

use laggard_report::Report;
use laggard_report::long_run::{LongRun, Part, Triggered};
use laggard_units::bytes;
use serde_json::json;

use crate::document::Unit::*;
use crate::document::{Axis, Block, Mark, Section, Series};
use crate::report::usage::joules;

const BARS: usize = 12;

pub fn sections(report: &Report) -> impl Iterator<Item = Section> {
    let it = &report.long_run;
    let checkpoints = crate::checkpoint::page::of_run(&it.checkpoints);
    [it.triggered.as_ref().map(anomalies), usage(it), checkpoints].into_iter().flatten()
}

fn anomalies(it: &Triggered) -> Section {
    let share = it.kept_spans as f64 / it.spans.max(1) as f64;
    let figures = vec![
        ("Incidents", json!(it.incidents.len()), Count, "anomalies that overlap count once"),
        ("Kept", json!(share), Share, "of all spans"),
        (
            "Not kept",
            json!(it.unkept_anomalies),
            Count,
            "anomalies past the budget or the recorder",
        ),
    ];
    let mut detectors: Vec<&str> = it.incidents.iter().map(|it| &*it.detector).collect();
    detectors.sort_unstable();
    detectors.dedup();
    let series = detectors.iter().enumerate().map(|(look, name)| {
        let own = it.incidents.iter().filter(|it| it.detector == *name);
        Series::new(name, Mark::Points, Some(look), own.map(|it| (it.at_ns, it.duration_ns)))
    });
    let plot = Block::plot("When", Axis::new("Time", Ns), Axis::new("Length", Ns), series);
    let columns = [
        ("At", Ns),
        ("Detector", Text),
        ("Rank", Count),
        ("What", Text),
        ("Host's state", Text),
        ("Overloaded", Text),
        ("Kept", Text),
    ];
    let rows = it.incidents.iter().map(|it| {
        let [state, resource] =
            [&it.state, &it.resource].map(|it| it.as_deref().unwrap_or_default());
        let kept = match (it.kept, it.kept_from_start) {
            (false, _) => "no",
            (_, false) => "only its end",
            _ => "yes",
        };
        json!([it.at_ns, it.detector, it.rank, it.words(false), state, resource, kept])
    });
    let mut blocks = vec![Block::Figures { figures }];
    blocks.extend((!detectors.is_empty()).then_some(plot));
    blocks.push(Block::table("Incidents", &columns, rows));
    Section { id: "anomalies", title: "Anomalies", blocks }
}

fn usage(LongRun { usage, energy, no_energy, .. }: &LongRun) -> Option<Section> {
    let it = usage.as_ref()?;
    let moved = it.moved_bytes();
    let figures = vec![
        ("Run time", json!(it.process_ns), Ns, "summed over processes"),
        ("CPU time", json!(it.cpu_ns), Ns, "of all threads"),
        ("Energy", json!(it.joules.map(joules)), Text, "of the hosts' packages and DRAM"),
        ("I/O", json!(moved.map(bytes)), Text, "read and written"),
        ("Network", json!(it.network_bytes.map(bytes)), Text, "in and out of the hosts"),
    ];
    let mut blocks = vec![Block::Figures { figures }];
    blocks.extend(no_energy.iter().map(|why| Block::note(&format!("Energy is unknown: {why}."))));
    if let Some(energy) = energy {
        blocks.push(Block::note(
            "A host's energy is shared equally among the job's processes on it, and a process's \
             among the threads that run side by side. A region includes what is nested in it.",
        ));
        let bars = energy.regions.iter().take(BARS).map(|it| (it.joules, &*it.name));
        let series = [Series::new("Energy", Mark::Bars, Some(0), bars)];
        blocks.push(Block::plot(
            "Energy",
            Axis::new("Joules", Number),
            Axis::new("", Text),
            series,
        ));
        let row = |it: &Part| {
            json!([it.name, it.joules, it.watts, it.cpu_seconds_per_joule.map(|it| it * 1e3)])
        };
        for (title, noun, parts) in
            [("By region", "Region", &energy.regions), ("By host", "Host", &energy.hosts)]
        {
            let columns =
                [(noun, Text), ("Joules", Number), ("Watts", Number), ("CPU seconds a kJ", Number)];
            blocks.push(Block::table(title, &columns, parts.iter().map(row)));
        }
    }
    Some(Section { id: "usage", title: "Usage", blocks })
}
