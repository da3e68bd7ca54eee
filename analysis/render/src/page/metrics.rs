//! Each host's load, on the timelines' time axis.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::Result;
use laggard_config::job::host_label;
use laggard_dump::Run;
use laggard_dump::tables::{METRICS, Metrics};
use laggard_run::survey::Survey;
use serde::Serialize;

use super::text;

const MOST_HOSTS: usize = 32;
/// Shorter periods are merged until a host has no more than about this many.
const MOST_PERIODS: u64 = 240;

/// A figure's part, and what that is divided by.
type Ratio = fn(&Metrics) -> Option<(f64, f64)>;

fn sum(parts: &[Option<u64>]) -> Option<f64> {
    parts.iter().map(|part| Some((*part)? as f64)).sum()
}

fn of_cpus(parts: &[Option<u64>], it: &Metrics) -> Option<(f64, f64)> {
    sum(parts).zip(sum(&[it.user_ns, it.system_ns, it.idle_ns, it.iowait_ns, it.steal_ns]))
}

fn of_time(part: Option<u64>, it: &Metrics) -> Option<(f64, f64)> {
    Some((part? as f64, it.duration_ns as f64))
}

fn per_second(parts: &[Option<u64>], it: &Metrics) -> Option<(f64, f64)> {
    Some((sum(parts)?, it.duration_ns as f64 / 1e9))
}

/// Each with its title and unit.
const FIGURES: [(&str, &str, Ratio); 11] = [
    ("CPUs busy", "share", |it| of_cpus(&[it.user_ns, it.system_ns], it)),
    ("Waiting for a CPU", "share", |it| of_time(it.cpu_pressure_ns, it)),
    ("Taken by the hypervisor", "share", |it| of_cpus(&[it.steal_ns], it)),
    ("CPU frequency", "Hz", |it| Some((it.frequency_hz? as f64, 1.0))),
    ("Power", "W", |it| Some((it.joules?, it.duration_ns as f64 / 1e9))),
    ("Memory available", "B", |it| Some((it.available_bytes? as f64, 1.0))),
    ("Waiting for memory", "share", |it| of_time(it.memory_pressure_ns, it)),
    ("Waiting for I/O", "share", |it| of_time(it.io_pressure_ns, it)),
    ("Disk", "B/s", |it| per_second(&[it.disk_read_bytes, it.disk_written_bytes], it)),
    ("Network", "B/s", |it| per_second(&[it.network_received_bytes, it.network_sent_bytes], it)),
    ("InfiniBand", "B/s", |it| {
        per_second(&[it.infiniband_received_bytes, it.infiniband_sent_bytes], it)
    }),
];

#[derive(Default, Serialize)]
pub struct Hosts {
    figures: Vec<(&'static str, &'static str)>,
    hosts: Vec<Host>,
    omitted: usize,
}

#[derive(Serialize)]
struct Host {
    name: String,
    periods: Vec<Period>,
}

#[derive(Default, Serialize)]
struct Period {
    start: u64,
    end: u64,
    /// One for each figure.
    values: [Option<f32>; FIGURES.len()],
    #[serde(skip)]
    sums: [(f64, f64); FIGURES.len()],
}

pub fn gather(survey: &Survey, monitor: Option<&Path>) -> Result<Hosts> {
    let mut files: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
    for member in &survey.members {
        files.entry(&member.row.host).or_default().push(member.process);
    }
    let open = |path| anyhow::Ok((Run::open(path)?, laggard_run::monitor::files(path)?));
    let monitor = monitor.map(open).transpose()?;
    let mut hosts = Vec::new();
    for (host, own) in files.iter().take(MOST_HOSTS) {
        let mut found = Vec::new();
        if let Some((monitor, files)) = &monitor {
            let label = host_label(host);
            let names: Vec<_> = files.iter().filter(|it| it.1 == label).map(|it| &*it.0).collect();
            found = periods(survey, monitor, &names, host)?;
        }
        if found.is_empty() {
            found = periods(survey, survey.run, own, host)?;
        }
        hosts.extend((!found.is_empty()).then(|| Host { name: text(host), periods: found }));
    }
    let figures = FIGURES.iter().map(|&(title, unit, _)| (title, unit)).collect();
    Ok(Hosts { figures, hosts, omitted: files.len().saturating_sub(MOST_HOSTS) })
}

fn periods(survey: &Survey, from: &Run, files: &[&str], host: &str) -> Result<Vec<Period>> {
    let (length_ns, mut periods) = (survey.duration_ns(), BTreeMap::new());
    for file in files {
        for row in from.rows(&METRICS, file)? {
            let row = row?;
            let [start, end] = [0, row.duration_ns].map(|ns| {
                row.start_unix_ns
                    .saturating_add(ns)
                    .saturating_sub(survey.start_unix_ns)
                    .min(length_ns)
            });
            if row.host != host || start == end {
                continue;
            }
            let new = Period { start, end, ..Period::default() };
            let period = periods.entry(start / length_ns.div_ceil(MOST_PERIODS)).or_insert(new);
            (period.start, period.end) = (period.start.min(start), period.end.max(end));
            for (sum, (.., ratio)) in period.sums.iter_mut().zip(FIGURES) {
                let (part, whole) = ratio(&row).unwrap_or_default();
                *sum = (sum.0 + part, sum.1 + whole);
            }
            period.values =
                period.sums.map(|(part, whole)| (whole > 0.0).then(|| (part / whole) as f32));
        }
    }
    Ok(periods.into_values().collect())
}
