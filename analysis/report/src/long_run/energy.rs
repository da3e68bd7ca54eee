//! Joules, power and efficiency: for the run, each host and each region.
//!
//! A host's energy is shared equally among the job's processes that live on it at the time.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ENERGY, Process, RegionEnergy};
use laggard_record::{ContextId, Kind};
use laggard_run::survey::Survey;
use laggard_units::percent;
use laggard_words::{plural, shorten};
use serde::Serialize;

use super::Rows;
use super::presence::{Period, Presence};

/// Less of a host's time than this gets a warning, if a second is missing.
const COVERED: f64 = 0.95;
/// More CPU time than this outside a process's readings is work of unknown energy, and is left out.
const START_UP_NS: u64 = 100_000_000;

/// The run, a host or a region.
#[derive(Clone, Default, Serialize)]
pub struct Part {
    /// Empty for the run.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The job's share.
    pub joules: f64,
    /// Of one host, for a region; and of all, for the run.
    pub watts: Option<f64>,
    /// How much computing that bought.
    pub cpu_seconds_per_joule: Option<f64>,
    #[serde(skip)]
    seconds: f64,
    #[serde(skip)]
    cpu_seconds: f64,
}

impl Part {
    fn add(&mut self, joules: f64, seconds: f64, cpu_seconds: f64) {
        self.joules += if joules.is_finite() { joules.max(0.0) } else { 0.0 };
        (self.seconds, self.cpu_seconds) = (self.seconds + seconds, self.cpu_seconds + cpu_seconds);
        self.watts = Some(self.joules / self.seconds).filter(|it| it.is_finite());
        self.cpu_seconds_per_joule =
            Some(self.cpu_seconds / self.joules).filter(|it| it.is_finite());
    }
}

/// What the hosts' packages and DRAM used while the job ran.
#[derive(Clone, Serialize)]
pub struct Energy {
    /// The whole run.
    #[serde(flatten)]
    pub all: Part,
    /// The sensors that were read.
    pub zones: Option<String>,
    /// Most energy first.
    pub hosts: Vec<Part>,
    /// Most energy first. Each includes what is nested in it.
    pub regions: Vec<Part>,
}

/// When a context ran. Older runs do not say, and then it is the process's life.
fn extent(row: &RegionEnergy, own: &Process) -> Period {
    let time = |ns: u64| {
        own.start_unix_ns.saturating_add(ns.saturating_sub(own.start_ns).min(own.duration_ns))
    };
    let known = row.start_ns.map(time).zip(row.end_ns.map(time));
    known.filter(|(start_ns, end_ns)| start_ns < end_ns).unwrap_or(own.unix_period())
}

/// What one process saw of its host, in order.
type Stretches = Vec<(Period, RegionEnergy)>;

fn stretches(mut rows: Vec<RegionEnergy>, own: &Process) -> Stretches {
    if rows.is_empty() {
        let [duration_ns, cpu_ns] = [own.energy_ns, own.cpu_ns].map(|it| it.unwrap_or(0));
        let host_joules = own.host_joules.unwrap_or(0.0);
        rows.push(RegionEnergy { duration_ns, host_joules, cpu_ns, ..RegionEnergy::default() });
    }
    let seen_ns = rows.iter().fold(0, |sum, it| it.cpu_ns.saturating_add(sum));
    if let rest_ns @ ..START_UP_NS = own.cpu_ns.unwrap_or(0).saturating_sub(seen_ns) {
        rows[0].cpu_ns += rest_ns;
    }
    rows.into_iter().map(|row| (extent(&row, own), row)).collect()
}

/// Each time is counted once, from the earliest process that saw it.
fn host(name: &str, mut seen: Vec<Stretches>, lived: f64, warnings: &mut Vec<String>) -> Part {
    let (mut part, mut reached_ns) = (Part { name: name.into(), ..Part::default() }, 0);
    seen.sort_by_key(|it| it.first().map(|(period, _)| *period));
    for ((start_ns, end_ns), row) in seen.into_iter().flatten() {
        let new_ns = end_ns.saturating_sub(start_ns.max(reached_ns));
        let weight = new_ns as f64 / (end_ns - start_ns).max(1) as f64;
        let [seconds, cpu_seconds] = [row.duration_ns, row.cpu_ns].map(|ns| ns as f64 / 1e9);
        part.add(weight * row.host_joules, weight * seconds, cpu_seconds);
        reached_ns = reached_ns.max(end_ns);
    }
    let is_told = warnings.iter().any(|it| it.starts_with("energy covers"));
    if part.seconds < COVERED * lived && lived - part.seconds > 1.0 && !is_told {
        let share = percent(part.seconds / lived);
        warnings.push(format!("energy covers only {share} of the time on {}", shorten(name, 20)));
    }
    part
}

pub(super) fn of(run: &Run, rows: &Rows, warnings: &mut Vec<String>) -> Result<Option<Energy>> {
    let mut by_host: BTreeMap<&str, Vec<_>> = BTreeMap::new();
    rows.iter().for_each(|it| by_host.entry(&it.1.host).or_default().push(it));
    let count = by_host.len();
    by_host.values_mut().for_each(|rows| rows.retain(|(_, row)| row.host_joules.is_some()));
    by_host.retain(|_, rows| !rows.is_empty());
    if by_host.is_empty() {
        return Ok(None);
    } else if by_host.len() < count {
        let lacking = plural((count - by_host.len()) as u64, "host");
        warnings.push(format!("energy leaves out {lacking} with no sensor, of {count}"));
    }
    let mut survey = Survey::new(run)?;
    let (mut hosts, mut regions) = (Vec::new(), BTreeMap::<String, Part>::new());
    for (name, rows) in &by_host {
        let (presence, mut seen) =
            (Presence::of(rows.iter().map(|it| it.1.unix_period())), Vec::new());
        for (process, own) in rows {
            let (contexts, places) = survey.places(process)?;
            let is_root = |row: &RegionEnergy| row.context == ContextId::ROOT;
            let (whole, parts) = run.read(&ENERGY, process)?.into_iter().partition(is_root);
            seen.push(stretches(whole, own));
            for row in parts {
                let (at, share) = (row.context.index(), presence.share(extent(&row, own)));
                let Some((context, place)) = contexts.get(at).zip(places.get(at)) else { continue };
                let is_recursive = crate::regions::is_recursive(context, place, &contexts, &places);
                if is_recursive || place.is_part_of_kernel(context.kind) {
                    continue;
                }
                let name = match context.kind {
                    Kind::Io => "file I/O".into(),
                    _ => survey.name(context, place).name,
                };
                let [seconds, cpu_seconds] =
                    [row.duration_ns, row.cpu_ns].map(|ns| ns as f64 / 1e9);
                regions.entry(name).or_default().add(
                    share * row.host_joules,
                    share * seconds,
                    cpu_seconds,
                );
            }
        }
        hosts.push(host(name, seen, presence.lived_ns() as f64 / 1e9, warnings));
    }
    let mut regions: Vec<Part> =
        regions.into_iter().map(|(name, it)| Part { name, ..it }).collect();
    let mut all = Part::default();
    hosts.iter().for_each(|it| all.add(it.joules, it.seconds / hosts.len() as f64, it.cpu_seconds));
    for parts in [&mut hosts, &mut regions] {
        parts.sort_by(|a, b| b.joules.total_cmp(&a.joules));
    }
    let zones = rows.iter().find_map(|(_, row)| row.energy_zones.clone());
    Ok(Some(Energy { all, zones, hosts, regions }))
}
