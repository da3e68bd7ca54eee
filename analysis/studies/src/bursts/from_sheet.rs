//! Bursts from a CSV file.

use std::path::Path;

use anyhow::{Result, ensure};
use rustc_hash::FxHashMap;

use super::dimension::{Dimension, is_event};
use super::table::{Bursts, DURATION, Lane, UNKNOWN_SITE};
use crate::sheet::{Decimal, Sheet};

const TIME_UNITS: [(&str, f64); 7] =
    [("ns", 1.0), ("us", 1e3), ("µs", 1e3), ("μs", 1e3), ("ms", 1e6), ("s", 1e9), ("seconds", 1e9)];

/// What a column's key stands for, and for a time with a unit, the nanoseconds in that.
pub fn meaning(key: &str) -> (&str, Option<f64>) {
    if let Some((time @ (DURATION | "start"), unit)) = key.split_once('_')
        && let Some((_, ns)) = TIME_UNITS.iter().find(|it| it.0 == unit)
    {
        return (time, Some(*ns));
    }
    let name = match key {
        "papi_tot_ins" => "instructions",
        "papi_tot_cyc" => "cycles",
        "task" | "taskid" => "rank",
        "threadid" => "thread",
        "begin_time" => "start",
        "callsite" => "site",
        other => other,
    };
    (name, None)
}

/// Reads the columns that have a known meaning, and those that `wanted` needs.
pub fn read(
    path: &Path,
    (wanted, has_columns): (&[&Dimension], bool),
    decimal: Option<Decimal>,
) -> Result<Bursts> {
    let sheet = Sheet::open(path, |keys| {
        let has = |name: &str| keys.iter().any(|key| meaning(key).0 == name);
        if let Some(missing) = wanted.iter().find(|it| it.sources(has).is_none()) {
            return Err(format!("it has no column {}", missing.name));
        }
        let has_usual = has(DURATION) || has("instructions") && (has("cycles") || has("ipc"));
        let lack =
            "it has neither instructions and cycles, nor a duration; name others with --columns";
        if has_columns || has_usual { Ok(()) } else { Err(lack.into()) }
    })?;
    let names: Vec<_> = sheet.keys().iter().map(|key| meaning(key)).collect();
    let place = |name: &str| names.iter().position(|it| it.0 == name);
    let needed: Vec<String> =
        wanted.iter().filter_map(|it| it.sources(|name| place(name).is_some())).flatten().collect();
    let is_numeric = |name: &str| {
        [DURATION, "start", "ipc"].contains(&name)
            || is_event(name)
            || needed.iter().any(|it| it == name)
    };
    let numeric: Vec<usize> = (0..names.len()).filter(|&at| is_numeric(names[at].0)).collect();
    for &at in &numeric {
        let first = place(names[at].0).unwrap_or(at);
        ensure!(
            first == at || sheet.keys()[first] == sheet.keys()[at],
            "its columns {:?} and {:?} mean the same; remove one",
            sheet.title(first),
            sheet.title(at)
        );
    }
    let owners: Vec<usize> = ["process", "rank", "thread"].into_iter().filter_map(place).collect();
    let owners = place("timeline").map_or(owners.clone(), |timeline| {
        owners.into_iter().filter(|&at| names[at].0 != "thread").chain([timeline]).collect()
    });
    let words: Vec<usize> = owners.iter().copied().chain(place("site")).collect();
    let mut columns = sheet.read(&numeric, &words, decimal)?;

    let mut bursts = Bursts { len: columns.lines.len(), ..Bursts::default() };
    for (&at, mut values) in numeric.iter().zip(columns.numbers) {
        let (name, unit) = names[at];
        values.iter_mut().for_each(|value| *value *= unit.unwrap_or(1.0));
        if name == DURATION {
            bursts.is_in_ns = unit.is_some();
            if let Some(row) = values.iter().position(|&it| it < 0.0) {
                anyhow::bail!("line {}: {} is negative", columns.lines[row], sheet.title(at));
            }
        }
        if name == "start" {
            bursts.time.clone_from(&values);
            bursts.notes.extend(values.iter().position(|it| it.is_nan()).map(|row| {
                let line = columns.lines[row];
                format!(
                    "A burst with no start, as on line {line}, comes last, and is in no window."
                )
            }));
        }
        if name != "start" || needed.iter().any(|it| it == name) {
            bursts.metrics.push((name.into(), values));
        }
    }
    if place(DURATION).is_some() && !bursts.is_in_ns {
        let note =
            "The unit of duration is unknown. For times and rates, name it as in duration_ms.";
        bursts.notes.push(note.into());
    }
    if let Some(sites) = place("site").and_then(|_| columns.words.pop()) {
        let named = |site: String| if site.is_empty() { UNKNOWN_SITE.into() } else { site };
        (bursts.site, bursts.sites) = (sites.ids, sites.distinct.into_iter().map(named).collect());
    }
    if !owners.is_empty() {
        let mut lanes = FxHashMap::default();
        let mut lane = |row: usize| {
            let owner = [0, 1, 2].map(|at| columns.words.get(at).map(|it| it.ids[row]));
            let next = lanes.len() as u32;
            *lanes.entry(owner).or_insert(next)
        };
        bursts.lane = (0..bursts.len).map(&mut lane).collect();
        bursts.lanes = vec![Lane::default(); lanes.len()];
    }
    Ok(bursts)
}
