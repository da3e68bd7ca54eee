//! From a job to its rows in a store, and back to what later jobs can learn from.

use std::cmp::Reverse;
use std::path::Path;

use anyhow::Result;
use laggard_io::diagnosis::{self, Cause, Diagnosis};
use laggard_io::factors::{Factors, Files};
use laggard_io::hints::Trial;
use laggard_io::{Interface, Job, Record, utc};
use laggard_record::HintsPlan;
use laggard_report::Origin;
use serde::Serialize;
use serde_json::{Value, json};

use super::Store;
use super::part::{Row, Table};
use super::tables::{FILES, JOBS, ORIGINS, SOURCES};
use crate::io::centre::Centre;
use crate::io::inputs::Input;

/// The files of a job that are kept, besides its bottlenecks.
const LARGEST: usize = 20;
const MOST_ORIGINS: usize = 1000;

/// What one log or run adds.
pub struct Entry {
    pub key: String,
    pub date: String,
    /// Its jobs, files and origins.
    pub rows: [Vec<Row>; 3],
    /// Whether Slurm and LMT knew of it.
    pub found: [bool; 2],
}

/// The columns that jobs and files share. The layout is that of `file`.
fn factors(job: &Job, factors: &Factors, file: Option<u64>) -> Value {
    #[derive(Serialize)]
    struct Shared<'a> {
        #[serde(flatten)]
        factors: &'a Factors,
        bytes: u64,
        stripe_count: Option<u32>,
        stripe_size: Option<u64>,
    }
    let layout = file.and_then(|it| job.layouts.get(&it));
    let (stripe_count, stripe_size) = layout.map(|it| (it.stripe_count, it.stripe_size)).unzip();
    json!(Shared { factors, bytes: factors.bytes(), stripe_count, stripe_size })
}

/// Each file's records, the largest first.
fn by_size<'a>(files: &'a Files) -> Vec<&'a [&'a Record]> {
    let mut all: Vec<_> = files.each().collect();
    all.sort_by_cached_key(|records| {
        let counted = records.iter().filter(|it| files.layers.stores(it));
        Reverse(counted.map(|it| it.bytes()).fold(0, u64::saturating_add))
    });
    all
}

/// A run without `--io` has nulls for its I/O, and not zeros.
pub(super) fn job(job: &Job, files: &Files, diagnosis: &Diagnosis, path: &Path) -> Row {
    let own = json!({
        "key": job.key,
        "source": if job.log.is_some() { "darshan" } else { "run" },
        "path": path.to_string_lossy(),
        "job_id": job.job_id,
        "uid": job.uid,
        "program": job.program(),
        "command": job.command,
        "nprocs": job.nprocs,
        "start_unix_s": job.start_unix_s,
        "end_unix_s": job.end_unix_s,
        "run_time_s": job.run_time_s,
        "partial": job.is_partial(),
    });
    if job.log.is_none() && job.records.is_empty() {
        return JOBS.row(&mut [own]);
    }
    let (all, (mount, targets)) = (by_size(files), diagnosis::place(job, files.all()));
    let targets: Vec<_> = targets.iter().map(u32::to_string).collect();
    let slow = diagnosis.findings.iter().find_map(|it| match it.cause {
        Cause::SlowTarget(at) => Some(diagnosis.slow_targets[at].target),
        _ => None,
    });
    let io = json!({
        "io_time_s": diagnosis.io_time_s,
        "bandwidth": diagnosis.bandwidth,
        "phases": diagnosis.phases.len(),
        "pattern": diagnosis.pattern,
        "uses_mpiio": job.records.iter().any(|it| it.interface == Interface::MpiIo),
        "files": all.len(),
        "cause": diagnosis.findings.first().map(|it| it.cause.name()),
        "slow_target": slow,
        "file_system": mount,
        "target_list": (!targets.is_empty()).then(|| targets.join(",")),
    });
    let largest = all.iter().map(|it| it[0].file).find(|it| job.layouts.contains_key(it));
    JOBS.row(&mut [own, io, factors(job, &diagnosis.factors, largest)])
}

fn of_files(job: &Job, files: &Files, diagnosis: &Diagnosis) -> Vec<Row> {
    let rows = by_size(files).into_iter().enumerate().filter_map(|(place, records)| {
        let file = records[0].file;
        let bottleneck = diagnosis.bottlenecks.iter().find(|it| it.file == file);
        (place < LARGEST || bottleneck.is_some()).then_some(())?;
        let (own, trial) = (Factors::of(job, records, &files.layers), Trial::of(job, records));
        let rest = json!({
            "key": job.key,
            "file": job.path(file),
            "bottleneck_s": bottleneck.map(|it| it.time_s),
            "mpiio_pattern": trial.as_ref().map(|it| &it.pattern),
            "mpiio_bandwidth": trial.as_ref().map(|it| it.bandwidth),
            "hints": trial.as_ref().map(|it| &it.hints),
        });
        (own.bytes() > 0).then(|| FILES.row(&mut [rest, factors(job, &own, Some(file))]))
    });
    rows.collect()
}

impl Entry {
    pub fn of(whole: &Job, path: &Path, origins: &[Origin], centre: &Centre) -> Self {
        let files = Files::of(whole);
        // Without the servers' load, so that a row is the same whenever that is joined to it.
        let diagnosis = Diagnosis::of(whole, &files, None, &[]);
        let mut row = job(whole, &files, &diagnosis, path);
        let origins = origins.iter().take(MOST_ORIGINS);
        let origins = origins.map(|it| ORIGINS.row(&mut [json!({ "key": whole.key }), json!(it)]));
        Self {
            key: whole.key.clone(),
            date: utc(whole.start_unix_s as i64).split(' ').next().unwrap_or_default().into(),
            found: join(&mut row, centre),
            rows: [vec![row], of_files(whole, &files, &diagnosis), origins.collect()],
        }
    }
}

/// Fills in what Slurm and LMT know of a job, and says whether each knew anything.
pub fn join(job: &mut Row, centre: &Centre) -> [bool; 2] {
    let get = |name| &job[JOBS.at(name)];
    let period = ["start_unix_s", "end_unix_s"].map(|it| get(it).as_f64().unwrap_or(0.0));
    let slurm = centre.find(get("job_id").as_u64(), period);
    let load = centre.monitor().zip(get("target_list").as_str()).and_then(|(monitor, list)| {
        let targets: Vec<u32> = list.split(',').filter_map(|it| it.parse().ok()).collect();
        monitor.load(period, get("file_system").as_str(), &targets)
    });
    let found = [slurm.is_some(), load.is_some()];
    let mut set = |name, value: Value| {
        if !value.is_null() {
            job[JOBS.at(name)] = value;
        }
    };
    if let Some(it) = slurm {
        set("slurm_job", it.job.into());
        set("slurm_step", it.step.into());
        set("user", it.user.into());
        set("account", it.account.into());
        set("partition", it.partition.into());
        set("state", it.state.into());
        set("nodes", it.nodes.into());
        set("node_list", it.node_list.into());
    }
    if let Some(it) = load {
        set("lmt_bytes_read", it.bytes_read.into());
        set("lmt_bytes_written", it.bytes_written.into());
        set("oss_cpu", it.oss_cpu.into());
        set("mds_cpu", it.mds_cpu.into());
    }
    found
}

pub fn source(input: &Input, key: &str) -> Row {
    vec![
        input.path.to_string_lossy().into(),
        input.size.into(),
        input.modified_ns.into(),
        key.into(),
    ]
}

/// Gives each input that has been read, with its job's key.
pub fn sources(store: &Store, mut each: impl FnMut(Input, String)) -> Result<()> {
    store.parts(&SOURCES)?.iter().try_for_each(|part| {
        Table::read(part, &["path", "size", "modified_ns", "key"], |row| {
            let [path, key] = [0, 3].map(|at| row[at].as_str().unwrap_or_default());
            let [size, modified_ns] = [1, 2].map(|at| row[at].as_i64().unwrap_or_default());
            each(Input { path: path.into(), size, modified_ns }, key.into());
        })
    })
}

/// The uses of MPI-IO whose hints are known.
pub fn trials(store: &Store) -> Result<Vec<Trial>> {
    Ok(trials_by_key(store)?.into_iter().map(|(_, trial)| trial).collect())
}

/// The same, each with the key by which a tuned run knows such a file.
pub fn trials_by_key(store: &Store) -> Result<Vec<(String, Trial)>> {
    let mut trials = Vec::new();
    let trial = |row: Row| {
        let key = HintsPlan::key(row[4].as_str()?, row[5].as_u64()?.try_into().ok()?);
        Some((
            key,
            Trial {
                hints: Some(row[0].as_str()?.into()),
                job: row[1].as_str()?.into(),
                pattern: row[2].as_str()?.into(),
                bandwidth: row[3].as_f64()?,
            },
        ))
    };
    for part in store.parts(&FILES)? {
        let columns = ["hints", "key", "mpiio_pattern", "mpiio_bandwidth", "file", "processes"];
        Table::read(&part, &columns, |row| trials.extend(trial(row)))?;
    }
    Ok(trials)
}
