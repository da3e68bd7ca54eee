//! Storage targets that were slower than their peers at the same work.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::{DIRECTIONS, FileId, Job, Layers, quantile};

/// Less than this mostly measures latency and locks.
const FEWEST_BYTES: u64 = 1 << 20;
const FEWEST_TARGETS: usize = 3;
/// How many times longer than the median target a slow one takes for a byte.
const SLOWDOWN: f64 = 3.0;
/// And how much longer three quarters of its records do. That clears a target which only shares
/// some files with a slow one, or serves one slow process.
const USUAL_SLOWDOWN: f64 = 2.0;

/// A slow storage target.
#[derive(Clone, Debug, Serialize)]
pub struct SlowTarget {
    /// Its index in the file system.
    pub target: u32,
    /// Where that is mounted, if it is known.
    pub file_system: Option<String>,
    /// `read` or `write`.
    pub direction: &'static str,
    /// How many of the job's files are on it.
    pub files: usize,
    /// The time that a process spent on one of them.
    pub mean_s: f64,
    /// The same for the median target.
    pub median_s: f64,
    /// Its time for a byte, over the median target's.
    pub slowdown: f64,
    /// The bytes that the job gave it, over the median target's.
    pub load: f64,
    /// The files, sorted.
    #[serde(skip)]
    pub ids: Vec<FileId>,
}

/// What one process did to one file.
#[derive(Clone, Copy)]
struct Use {
    file: FileId,
    time_s: f64,
    bytes: f64,
    /// The bytes of all processes of the record that fell to each of the file's targets.
    load: f64,
}

/// The slowest first. Only records of one file system, direction and size of request are compared.
pub fn slow(job: &Job, layers: &Layers) -> Vec<SlowTarget> {
    let mut classes = BTreeMap::<_, BTreeMap<u32, Vec<Use>>>::new();
    // A file that is striped widely says little about any one target.
    const WIDEST: usize = 32;
    for record in job.records.iter().filter(|it| layers.stores(it)) {
        let Some(layout) = job.layouts.get(&record.file) else { continue };
        let ranks = f64::from(if record.rank.is_some() { 1 } else { job.nprocs });
        for (direction, side) in DIRECTIONS.into_iter().zip(&record.sides) {
            if side.bytes < FEWEST_BYTES || side.time_s == 0.0 || layout.targets.len() > WIDEST {
                continue;
            }
            let size = side.mean_bytes().max(1).ilog(16);
            let class = (job.mount_of(record.file), direction, size, record.rank.is_some());
            let (time_s, bytes) = (side.time_s / ranks, side.bytes as f64 / ranks);
            let load = side.bytes as f64 / layout.targets.len() as f64;
            let targets = classes.entry(class).or_default();
            for target in &layout.targets {
                let one = Use { file: record.file, time_s, bytes, load };
                targets.entry(*target).or_default().push(one);
            }
        }
    }

    let total = |uses: &[Use], of: fn(&Use) -> f64| uses.iter().map(of).sum::<f64>();
    let pace = |uses: &[Use]| total(uses, |it| it.time_s) / total(uses, |it| it.bytes);
    let mean_s = |uses: &[Use]| total(uses, |it| it.time_s) / uses.len() as f64;
    let load = |uses: &[Use]| total(uses, |it| it.load);
    let mut found = Vec::new();
    for ((mount, direction, ..), targets) in
        classes.iter().filter(|it| it.1.len() >= FEWEST_TARGETS)
    {
        let median = |of: &dyn Fn(&[Use]) -> f64| quantile(targets.values().map(|it| of(it)), 0.5);
        let (usual_pace, median_s, usual_load) = (median(&pace), median(&mean_s), median(&load));
        for (&target, uses) in targets.iter().filter(|(_, uses)| uses.len() > 1) {
            let slowdown = pace(uses) / usual_pace;
            let quartile = quantile(uses.iter().map(|it| it.time_s / it.bytes), 0.25);
            if slowdown >= SLOWDOWN && quartile >= USUAL_SLOWDOWN * usual_pace {
                let mut ids: Vec<_> = uses.iter().map(|it| it.file).collect();
                ids.sort_unstable();
                ids.dedup();
                found.push(SlowTarget {
                    target,
                    file_system: mount.map(|at| job.lustre_mounts[at].clone()),
                    direction,
                    files: ids.len(),
                    mean_s: mean_s(uses),
                    median_s,
                    slowdown,
                    load: load(uses) / usual_load,
                    ids,
                });
            }
        }
    }
    found.sort_by(|a, b| b.slowdown.total_cmp(&a.slowdown));
    let mut seen = rustc_hash::FxHashSet::default();
    found.retain(|it| seen.insert((it.file_system.clone(), it.target)));
    found
}
