//! What a triggered run found and kept.

use std::cmp::Reverse;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ANOMALIES, Anomaly, NODE_STATES, Process};
use laggard_run::survey::Survey;
use laggard_words::plural;
use serde::Serialize;

use super::Rows;
use super::incidents::{Incident, Role, merge, precedence};
use crate::Report;

/// The rows that are held of all processes.
const MOST_ROWS: usize = 1 << 19;

/// What a run in the mode `triggered` found and kept.
#[derive(Clone, Serialize)]
pub struct Triggered {
    /// All that ended.
    pub spans: u64,
    /// Those in the trace.
    pub kept_spans: u64,
    /// All that were detected.
    pub anomalies: u64,
    /// Those for which no events were kept.
    pub unkept_anomalies: u64,
    /// Requests first, then the longest.
    pub incidents: Vec<Incident>,
    /// Whether any rank but 0 was recorded.
    #[serde(skip)]
    pub has_ranks: bool,
}

/// A process's own anomalies in order of time. Of more than `most`, those that are listed first.
fn foremost(run: &Run, process: &str, most: usize) -> Result<Vec<Anomaly>> {
    let thin = |rows: &mut Vec<Anomaly>| {
        rows.sort_by_key(|it| precedence(&it.detector, it.duration_ns));
        // The program's requests leave half of the room to the rest.
        let (mut asked, is_full) = (0, rows.len() > most);
        rows.retain(|it| {
            asked += usize::from(it.detector == "application");
            !is_full || it.detector != "application" || asked <= most / 2
        });
        rows.truncate(most);
    };
    let mut rows = Vec::new();
    for row in run.rows(&ANOMALIES, process)? {
        rows.extend(Some(row?).filter(|it| it.detector != "node"));
        if rows.len() >= 2 * most {
            thin(&mut rows);
        }
    }
    thin(&mut rows);
    rows.sort_by_key(|it| (it.start_ns, Reverse(it.duration_ns)));
    Ok(rows)
}

pub(super) fn of(run: &Run, rows: &Rows, report: &mut Report) -> Result<Option<Triggered>> {
    let total = |count: fn(&Process) -> Option<u64>| {
        rows.iter().filter_map(|(_, row)| count(row)).reduce(u64::saturating_add)
    };
    let Some(kept_spans) = total(|row| row.kept_spans) else { return Ok(None) };
    let mut survey = Survey::new(run)?;
    let (mut all, mut states) = (Vec::new(), Vec::new());
    let (each, mut has_ranks) = ((MOST_ROWS / rows.len()).max(16), false);
    for (process, own) in rows {
        let start_ns = survey.start_of(own) as u64;
        let time = |ns: u64| ns.saturating_add(start_ns).saturating_sub(own.start_ns);
        for state in run.rows(&NODE_STATES, process)?.take(MOST_ROWS.saturating_sub(states.len())) {
            let state = state?;
            states.push(((&own.host, time(state.start_ns)), state));
        }
        let listed = foremost(run, process, each)?;
        let names = if listed.is_empty() { Vec::new() } else { survey.names(process)? };
        let rank = run.rank(process)?;
        has_ranks |= rank > 0;
        all.extend(listed.iter().enumerate().map(|(at, row)| Incident {
            at_ns: time(row.start_ns),
            duration_ns: row.duration_ns,
            detector: row.detector.clone(),
            host: own.host.clone(),
            rank,
            thread: row.thread,
            name: row.context.and_then(|it| Some(names.get(it.index())?.name.clone())),
            reason: row.reason.clone(),
            anomalies: 1,
            kept: row.kept_from_ns.is_some(),
            kept_from_start: row.kept_from_ns.is_some_and(|it| it <= row.start_ns),
            state: None,
            resource: None,
            role: Role::of(row, &listed[at + 1..], &own.host),
        }));
    }
    let mut incidents = merge(all);
    states.sort_by_key(|(key, _)| *key);
    for it in &mut incidents {
        let before = &states[..states.partition_point(|(key, _)| *key < (&it.host, it.end_ns()))];
        if let Some(((host, at_ns), state)) = before.last()
            && **host == it.host
            && at_ns.saturating_add(state.duration_ns) > it.at_ns
        {
            // A host whose CPUs have become busy, and so more efficient, is not overloaded.
            let resource = state.resource.clone().filter(|_| state.state != "good");
            (it.state, it.resource) = (Some(state.state.clone()), resource);
        }
    }
    let [anomalies, unkept_anomalies] =
        [total(|row| row.anomalies), total(|row| row.unkept_anomalies)].map(|it| it.unwrap_or(0));
    if unkept_anomalies > 0 {
        report.warnings.push(format!(
            "no events were kept for {unkept_anomalies} of {anomalies} anomalies; raise budget or recorder in LAGGARD_TRIGGERS"
        ));
    }
    if let count @ 1.. = incidents.iter().filter(|it| it.kept && !it.kept_from_start).count() {
        report.warnings.push(format!(
            "the flight recorder had forgotten the start of {}; raise recorder in LAGGARD_TRIGGERS",
            plural(count as u64, "incident")
        ));
    }
    let spans = report.regions.iter().fold(0, |sum, it| it.count.saturating_add(sum));
    Ok(Some(Triggered { spans, kept_spans, anomalies, unkept_anomalies, incidents, has_ranks }))
}
