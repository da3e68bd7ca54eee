//! A triggered run's anomalies, with those that are one event put together.

use std::cmp::Reverse;
use std::fmt::Write;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ANOMALIES, Anomaly, NODE_STATES, Process};
use serde::Serialize;

use super::{Report, Rows};
use crate::report::text::more;
use crate::survey::Survey;
use crate::terminal::{duration, percent, plural, shorten, wrap};

/// The rows that are read of all processes, and the incidents that are listed.
const MOST_ROWS: usize = 1 << 19;
const MOST_INCIDENTS: usize = 1000;
const SHOWN: usize = 3;

#[derive(Clone, Serialize)]
pub(super) struct Triggered {
    pub spans: u64,
    pub kept_spans: u64,
    pub anomalies: u64,
    pub unkept_anomalies: u64,
    /// Requests first, then the longest.
    pub incidents: Vec<Incident>,
}

/// Anomalies that overlap in time, told by the one that is most likely their origin.
#[derive(Clone, Serialize)]
pub(super) struct Incident {
    pub at_ns: u64,
    pub duration_ns: u64,
    pub detector: String,
    pub host: String,
    pub rank: u32,
    pub thread: Option<u32>,
    pub name: Option<String>,
    pub reason: String,
    pub anomalies: u64,
    pub kept: bool,
    pub state: Option<String>,
    pub resource: Option<String>,
    /// What it is merged with, and how well it explains the others.
    #[serde(skip)]
    order: (Group, (u8, u64)),
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    Request(String),
    Slowdown,
    Host(String),
}

impl Incident {
    fn end_ns(&self) -> u64 {
        self.at_ns.saturating_add(self.duration_ns)
    }

    pub fn words(&self, with_rank: bool) -> String {
        let mut words = match &self.order.0 {
            Group::Request(_) => format!("the {} asked: ", self.detector),
            Group::Slowdown if with_rank => format!("rank {}: ", self.rank),
            Group::Host(host) if with_rank => format!("{}: ", shorten(host, 20)),
            _ => String::new(),
        };
        words.extend(self.name.iter().map(|name| shorten(name, 40) + " "));
        words += &self.reason;
        words
    }
}

fn order(row: &Anomaly, next: Option<&Anomaly>, host: &str) -> (Group, (u8, u64)) {
    let end_ns = |it: &Anomaly| it.start_ns.saturating_add(it.duration_ns);
    let holds_another = next.is_some_and(|it| it.context.is_some() && end_ns(it) <= end_ns(row));
    let excess = (row.value.unwrap_or(0.0) - row.usual.unwrap_or(0.0)) as u64;
    match &*row.detector {
        "application" | "user" => (Group::Request(row.reason.clone()), (0, 0)),
        "lateness" => (Group::Slowdown, (3, excess)),
        "region" => (Group::Slowdown, (if holds_another { 0 } else { 2 }, excess)),
        "mpi" => (Group::Slowdown, (1, excess)),
        other => (Group::Host(host.into()), ((other != "efficiency").into(), 0)),
    }
}

fn merge(mut all: Vec<Incident>) -> Vec<Incident> {
    all.sort_by(|a, b| (&a.order.0, a.at_ns).cmp(&(&b.order.0, b.at_ns)));
    all.dedup_by(|next, first| {
        let is_same = next.order.0 == first.order.0 && next.at_ns <= first.end_ns();
        if is_same {
            let (at_ns, end_ns) = (first.at_ns, first.end_ns().max(next.end_ns()));
            let anomalies = first.anomalies + 1;
            if next.order.1 > first.order.1 {
                std::mem::swap(first, next);
            }
            (first.at_ns, first.duration_ns, first.anomalies) = (at_ns, end_ns - at_ns, anomalies);
        }
        is_same
    });
    let sort = |it: &Incident| match it.order.0 {
        Group::Request(_) => (0, Reverse(0)),
        Group::Slowdown => (1, Reverse(it.duration_ns)),
        Group::Host(_) => (2, Reverse(it.duration_ns)),
    };
    all.sort_by_key(|it| (sort(it), it.at_ns));
    all.truncate(MOST_INCIDENTS);
    all
}

pub(super) fn of(run: &Run, rows: &Rows, report: &mut Report) -> Result<Option<Triggered>> {
    let total = |count: fn(&Process) -> Option<u64>| {
        rows.iter().filter_map(|(_, row)| count(row)).reduce(u64::saturating_add)
    };
    let Some(kept_spans) = total(|row| row.kept_spans) else { return Ok(None) };
    let mut survey = Survey::new(run)?;
    let (mut all, mut states) = (Vec::new(), Vec::new());
    let each = (MOST_ROWS / rows.len()).max(16);
    for (process, own) in rows {
        let start_ns = survey.start_of(own) as u64;
        let time = |ns: u64| ns.saturating_add(start_ns).saturating_sub(own.start_ns);
        for state in run.rows(&NODE_STATES, process)?.take(MOST_ROWS.saturating_sub(states.len())) {
            let state = state?;
            states.push(((&own.host, time(state.start_ns)), state));
        }
        let is_own = |row: &Result<Anomaly, _>| !row.as_ref().is_ok_and(|it| it.detector == "node");
        let listed = run.rows(&ANOMALIES, process)?.filter(is_own).take(each);
        let mut listed = listed.collect::<Result<Vec<_>, _>>()?;
        listed.sort_by_key(|it| (it.start_ns, Reverse(it.duration_ns)));
        let names = if listed.is_empty() { Vec::new() } else { survey.names(process)? };
        let rank = run.rank(process)?;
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
            state: None,
            resource: None,
            order: order(row, listed.get(at + 1), &own.host),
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
    let spans = report.regions.iter().fold(0, |sum, it| it.count.saturating_add(sum));
    Ok(Some(Triggered { spans, kept_spans, anomalies, unkept_anomalies, incidents }))
}

pub(super) fn text(it: &Triggered, all: bool, room: usize) -> String {
    let with_rank = it.incidents.iter().any(|it| it.rank != 0);
    let row = |it: &Incident| {
        let mut words = it.words(with_rank);
        if let Some(state) = &it.state {
            let resource = it.resource.as_ref().map(|name| format!(", {name} overloaded"));
            let _ = write!(words, " (host {state}{})", resource.unwrap_or_default());
        }
        let lead = format!("  {:>8}  ", duration(it.at_ns));
        wrap(&lead, &(words + if it.kept { "" } else { "; not kept" }))
    };
    let mut left = room.saturating_sub(2);
    let fits = |row: &String| left.checked_sub(row.lines().count()).map(|it| left = it).is_some();
    let rows: Vec<String> = match all {
        true => it.incidents.iter().map(row).collect(),
        false => it.incidents.iter().take(SHOWN).map(row).take_while(fits).collect(),
    };
    let title = match it.incidents.len() {
        0 => "No anomalies".into(),
        count => format!("Anomalies{}", more(rows.len(), count)),
    };
    let share = percent(it.kept_spans as f64 / it.spans.max(1) as f64);
    format!("\n{title}: {share} of {} kept\n{}", plural(it.spans, "span"), rows.concat())
}
