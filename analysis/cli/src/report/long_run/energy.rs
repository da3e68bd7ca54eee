//! Joules, power and efficiency: for the run, each host and each region.
//!
//! A host's energy is shared equally among the job's processes that live on it at the time.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{ENERGY, Process};
use laggard_record::Kind;
use serde::Serialize;

use super::Rows;
use super::usage::joules;
use crate::report::text::more;
use crate::survey::Survey;
use crate::terminal::{number, percent, plural, shorten};

/// Less of a host's time than this gets a warning, if a second is missing.
const COVERED: f64 = 0.95;

/// The run, a host or a region.
#[derive(Clone, Default, Serialize)]
pub(super) struct Part {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    pub joules: f64,
    /// Of one host, for a region; and of all, for the run.
    pub watts: Option<f64>,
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

#[derive(Clone, Serialize)]
pub(super) struct Energy {
    #[serde(flatten)]
    pub all: Part,
    pub zones: Option<String>,
    pub hosts: Vec<Part>,
    pub regions: Vec<Part>,
}

fn life(row: &Process) -> (u64, u64) {
    (row.start_unix_ns, row.start_unix_ns.saturating_add(row.duration_ns))
}

/// For each of a host's processes, the mean over its life of one over the number that lived.
fn shares(rows: &[&(&String, Process)]) -> Vec<f64> {
    let mut steps: BTreeMap<u64, i64> = BTreeMap::new();
    for (start_ns, end_ns) in rows.iter().map(|(_, row)| life(row)) {
        *steps.entry(start_ns).or_default() += 1;
        *steps.entry(end_ns).or_default() -= 1;
    }
    let (mut living, mut last_ns, mut sum) = (0, 0, 0.0);
    let accrue = |(time_ns, step): (u64, i64)| {
        sum += if living > 0 { (time_ns - last_ns) as f64 / living as f64 } else { 0.0 };
        (living, last_ns) = (living + step, time_ns);
        (time_ns, sum)
    };
    let sums: BTreeMap<u64, f64> = steps.into_iter().map(accrue).collect();
    let share =
        |(start, end): (u64, u64)| (sums[&end] - sums[&start]) / (end - start).max(1) as f64;
    rows.iter().map(|(_, row)| share(life(row))).collect()
}

/// The time in which any of them lived is counted once, from the earliest that covers it.
fn host(name: &str, rows: &[&(&String, Process)], warnings: &mut Vec<String>) -> Part {
    let (mut part, mut reached_ns, mut lived) =
        (Part { name: name.into(), ..Part::default() }, 0, 0.0);
    for (_, row) in rows {
        let (start_ns, end_ns) = life(row);
        let new_ns = end_ns.saturating_sub(start_ns.max(reached_ns)) as f64;
        let [weight, seconds, cpu_seconds] = [
            new_ns / row.duration_ns.max(1) as f64,
            row.energy_ns.unwrap_or(0) as f64 / 1e9,
            row.cpu_ns.unwrap_or(0) as f64 / 1e9,
        ];
        part.add(weight * row.host_joules.unwrap_or(0.0), weight * seconds, cpu_seconds);
        (reached_ns, lived) = (reached_ns.max(end_ns), lived + new_ns / 1e9);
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
    for (name, rows) in &mut by_host {
        rows.sort_by_key(|(_, row)| row.start_unix_ns);
        hosts.push(host(name, rows, warnings));
        for ((process, _), share) in rows.iter().zip(shares(rows)) {
            let (contexts, places) = survey.places(process)?;
            for row in run.read(&ENERGY, process)? {
                let at = row.context.index();
                let Some((context, place)) = contexts.get(at).zip(places.get(at)) else { continue };
                let mut above =
                    std::iter::successors(context.parent, |it| contexts[it.index()].parent);
                let is_recursive = above.any(|it| {
                    contexts[it.index()].kind == context.kind && places[it.index()] == *place
                });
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

/// The run, then regions and with much room hosts, in `room` lines.
pub(super) fn table(energy: &Energy, room: usize) -> String {
    let Some(room) = room.checked_sub(3) else { return String::new() };
    let shown = energy.regions.len().min(room);
    let title = format!("Energy, shared equally{}", more(shown, energy.regions.len()));
    let mut out = format!("\n{title:<48} {:>9} {:>9} {:>11}\n", "energy", "watts", "CPU s/kJ");
    let mut row = |name: &str, it: &Part| {
        let [watts, efficiency] = [it.watts, it.cpu_seconds_per_joule.map(|it| it * 1e3)]
            .map(|it| it.map_or("unknown".into(), number));
        let (name, joules) = (shorten(name, 46), joules(it.joules));
        let _ = writeln!(out, "  {name:<46} {joules:>9} {watts:>9} {efficiency:>11}");
    };
    row("(the whole run)", &energy.all);
    energy.regions[..shown].iter().for_each(|it| row(&it.name, it));
    if energy.hosts.len() > 1 {
        energy
            .hosts
            .iter()
            .take(room - shown)
            .for_each(|it| row(&format!("(host {})", it.name), it));
    }
    out
}
