//! How the run was recorded, what it lost, and what could not be measured.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::tables::SETTINGS;
use laggard_report::Report;
use laggard_report::machine::{Host, Machine};
use laggard_run::survey::{Member, Survey};
use laggard_units::duration;
use serde_json::{Value, json};

use super::Unit::*;
use super::{Block, Section};

pub fn section(survey: &Survey, report: &Report) -> Result<Section> {
    let unmatched =
        report.mpi.iter().flat_map(|it| [it.unmatched_messages, it.unmatched_collectives]);
    let unmatched = unmatched.fold(0, u64::saturating_add);
    let unfinished = survey.members.iter().filter(|it| !it.row.complete).count();
    let figures = vec![
        ("Records lost", json!(report.dropped), Count, "dropped, or not written"),
        ("Unfinished", json!(unfinished + survey.run.lost().len()), Count, "processes"),
        ("Unmatched", json!(unmatched), Count, "messages and collectives"),
        ("Unknown", json!(report.waiting.unknown_slices), Count, "barriers' lateness"),
        ("Collector", json!(report.run.collector_ns), Ns, "of CPU time"),
        ("Overhead", json!(report.run.overhead_share), Share, "of the run, by estimate"),
        ("Only counted", json!(report.run.skipped), Count, "spans, to keep to the budget"),
    ];
    let mut settings: BTreeMap<_, usize> = BTreeMap::new();
    for member in &survey.members {
        for setting in survey.run.read(&SETTINGS, member.process)? {
            *settings.entry((setting.name, setting.value)).or_default() += 1;
        }
    }
    let settings = settings.into_iter().map(|((name, value), count)| json!([name, value, count]));
    // Those that lack something come first, so that a long list cannot hide them.
    let mut members: Vec<_> = survey.members.iter().map(|it| (it, state(it))).collect();
    members
        .sort_by_key(|(it, state)| it.row.dropped == 0 && it.row.unwritten == 0 && state == WHOLE);
    let processes = members.into_iter().map(|(Member { rank, row, .. }, state)| {
        json!([rank, row.host, state, row.duration_ns, row.records, row.dropped, row.unwritten])
    });
    let columns = [
        ("Rank", Count),
        ("Host", Text),
        ("State", Text),
        ("Ran for", Ns),
        ("Records", Count),
        ("Dropped", Count),
        ("Unwritten", Count),
    ];
    let blocks = vec![
        Block::Figures { figures },
        Block::table(
            "Missing sensors",
            &[("Sensor", Text), ("Why, or how to get it", Text)],
            missing(survey, report),
        ),
        Block::table("Processes", &columns, processes),
        Block::table(
            "Settings",
            &[("Name", Text), ("Value", Text), ("Processes", Count)],
            settings,
        ),
    ];
    Ok(Section { id: "recording", title: "Recording", blocks })
}

const WHOLE: &str = "finished";

fn state(Member { row, .. }: &Member) -> String {
    let end = match (row.signal, row.complete) {
        (Some(signal), _) => format!("ended by signal {signal}"),
        (None, true) => WHOLE.into(),
        (None, false) => "killed, or still running".into(),
    };
    let limits = [("trace", row.traced_ns), ("MPI calls", row.communicated_ns)];
    let limits = limits
        .into_iter()
        .filter_map(|(what, ns)| Some(format!("; {what} only for {}", duration(ns?))));
    end + &limits.collect::<String>()
}

fn missing(survey: &Survey, report: &Report) -> Vec<Value> {
    let Machine { hosts, counters, stacks, .. } = &report.machine;
    let hidden = |is_known: fn(&Host) -> bool| {
        let is_hidden = !hosts.is_empty() && !hosts.iter().any(is_known);
        is_hidden.then_some("The kernel of no host reported it")
    };
    let sampling = match &report.memory {
        None => Some("Not asked for: laggard run --memory"),
        Some(memory) if memory.period_ns.is_none() => Some("Refused: see the warnings"),
        Some(_) => None,
    };
    let sensors = [
        ("Context switches", survey.members.iter().find_map(|it| it.row.causes_refused.as_deref())),
        ("Address samples", sampling),
        (
            "Load latency (PEBS or IBS)",
            report.memory.as_ref().and_then(|it| it.no_hardware.as_deref()),
        ),
        ("Counters", counters.is_empty().then_some("None recorded: laggard run --counters EVENTS")),
        ("Call stacks", stacks.is_empty().then_some("None recorded: laggard run --stacks")),
        (
            "Hosts' load",
            hosts
                .is_empty()
                .then_some("None recorded: set LAGGARD_METRICS_PERIOD, or use laggard monitor"),
        ),
        ("CPU frequency", hidden(|it| it.frequency_hz.is_some())),
        ("Pressure stalls", hidden(|it| it.cpu_pressure.is_some())),
        ("InfiniBand traffic", hidden(|it| it.infiniband_bytes.is_some())),
    ];
    sensors.into_iter().filter_map(|(sensor, why)| Some(json!([sensor, why?]))).collect()
}
