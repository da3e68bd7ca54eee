//! Follows clusters across runs, or across time in one run.

mod follow;

use std::path::PathBuf;

use anyhow::{Result, ensure};

use crate::bursts::{Bursts, Method};
pub use follow::{Input, Stage, Track, Tracking};

const USUAL_WINDOWS: u16 = 4;

impl Tracking {
    /// `paths` are runs or CSV files of bursts, in order. Each is cut into `parts` windows of time,
    /// and by default only one that is alone.
    pub fn of(paths: &[PathBuf], parts: Option<u16>, method: &Method) -> Result<Self> {
        let count = parts.or((paths.len() == 1).then_some(USUAL_WINDOWS));
        let mut inputs = Vec::new();
        for path in paths {
            let (name, (bursts, _)) = (path.display().to_string(), method.read(path)?);
            match count {
                Some(count) => inputs.extend(windows(&name, &bursts, count.into())?),
                None => inputs.push((name, bursts)),
            }
        }
        let has_one_unit = inputs.iter().all(|it| it.1.is_in_ns == inputs[0].1.is_in_ns);
        ensure!(
            has_one_unit,
            "only some of the inputs give the unit of their durations, as in duration_ms"
        );
        follow::follow(method, &inputs)
    }
}

/// Equal parts of the time between the first burst's start and the last's. Empty ones are left out.
fn windows(name: &str, bursts: &Bursts, count: usize) -> Result<Vec<(String, Bursts)>> {
    let [first, last] = [f64::min, f64::max].map(|best| bursts.time.iter().copied().reduce(best));
    let period = first.zip(last).filter(|(first, last)| first < last);
    let Some((first, last)) = period else {
        anyhow::bail!(
            "{name} cannot be cut into windows, as its bursts have no start times that differ"
        )
    };
    let mut rows = vec![Vec::new(); count];
    for (row, time) in (0..).zip(&bursts.time).filter(|it| !it.1.is_nan()) {
        rows[(((time - first) / (last - first) * count as f64) as usize).min(count - 1)].push(row);
    }
    let parts = (1..).zip(rows).filter(|it| !it.1.is_empty());
    let mut parts: Vec<_> =
        parts.map(|(at, rows)| (format!("{name} {at}/{count}"), bursts.select(&rows))).collect();
    parts[0].1.notes.clone_from(&bursts.notes);
    Ok(parts)
}
