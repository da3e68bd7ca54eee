//! A job's totals. The fields are the keys of `laggard io summary --json`, which `docs/reference/json.md` lists.
#![allow(missing_docs)]

use std::collections::BTreeMap;

use rustc_hash::FxHashSet;
use serde::Serialize;

use crate::{Heatmap, Interface, Job, Module, Record, Side, intervals, sum, sweep};

#[derive(Serialize)]
pub struct Summary {
    pub sha256: Option<String>,
    pub log_version: Option<String>,
    pub library_version: Option<String>,
    pub big_endian: Option<bool>,
    pub command: String,
    pub jobid: Option<u64>,
    pub uid: Option<u64>,
    pub nprocs: u32,
    pub start_time_sec: i64,
    pub end_time_sec: i64,
    pub run_time_s: f64,
    pub partial: bool,
    pub modules: BTreeMap<String, Module>,
    pub posix: Option<Totals>,
    pub mpiio: Option<Totals>,
    pub stdio: Option<Totals>,
    pub hdf5: Option<Totals>,
    pub pnetcdf: Option<Totals>,
    pub dfs: Option<Totals>,
    pub daos: Option<Totals>,
    pub heatmaps: BTreeMap<String, Heatmap>,
    pub lustre: Option<Lustre>,
    pub dxt_posix: Option<Traced>,
    pub dxt_mpiio: Option<Traced>,
    pub sweep_raw_posix: Sweeps,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Totals {
    pub records: u64,
    pub shared_records: u64,
    pub distinct_files: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub reads: u64,
    pub writes: u64,
    pub read_time_s: f64,
    pub write_time_s: f64,
    pub meta_time_s: f64,
    #[serde(flatten)]
    posix: Option<Posix>,
    #[serde(flatten)]
    mpiio: Option<MpiIo>,
}

#[derive(Serialize)]
struct Posix {
    consec_reads: u64,
    consec_writes: u64,
    seq_reads: Option<u64>,
    seq_writes: Option<u64>,
    reads_up_to_1kib: u64,
    reads_up_to_1mib: u64,
    read_size_histogram: Option<[u64; 10]>,
    writes_up_to_1kib: u64,
    writes_up_to_1mib: u64,
    write_size_histogram: Option<[u64; 10]>,
}

#[derive(Serialize)]
struct MpiIo {
    indep_opens: Option<u64>,
    coll_opens: Option<u64>,
    indep_reads: u64,
    indep_writes: u64,
    coll_reads: u64,
    coll_writes: u64,
}

#[derive(Serialize)]
pub struct Lustre {
    pub records: Option<u64>,
    pub shared_records: Option<u64>,
    pub distinct_files: u64,
    pub files_by_stripe_counts: BTreeMap<u32, u64>,
    pub distinct_osts: u64,
}

#[derive(Serialize)]
pub struct Traced {
    pub records: u64,
    pub read_segments: u64,
    pub write_segments: u64,
    pub bytes_read: u64,
    pub bytes_written: u64,
}

#[derive(Serialize)]
pub struct Sweeps {
    read: Option<RawSweep>,
    write: Option<RawSweep>,
}

#[derive(Serialize)]
struct RawSweep {
    intervals: usize,
    phases: usize,
    union_s: f64,
    covering_set_size: usize,
    covering_set_first_20: Vec<Covering>,
}

#[derive(Serialize)]
struct Covering {
    rank: i64,
    /// As text, since JavaScript's numbers would round it.
    record_id: String,
    start: f64,
    end: f64,
}

impl Summary {
    pub fn of(job: &Job) -> Self {
        let log = job.log.as_ref();
        Self {
            sha256: log.map(|_| job.key.clone()),
            log_version: log.map(|it| it.version.clone()),
            library_version: log.and_then(|it| it.library_version.clone()),
            big_endian: log.map(|it| it.big_endian),
            command: job.command.clone(),
            jobid: job.job_id,
            uid: job.uid,
            nprocs: job.nprocs,
            start_time_sec: job.start_unix_s as i64,
            end_time_sec: job.end_unix_s as i64,
            run_time_s: job.run_time_s,
            partial: job.is_partial(),
            modules: log.into_iter().flat_map(|it| it.modules.iter().cloned()).collect(),
            posix: totals(job, Interface::Posix),
            mpiio: totals(job, Interface::MpiIo),
            stdio: totals(job, Interface::Stdio),
            hdf5: totals(job, Interface::Hdf5),
            pnetcdf: totals(job, Interface::Pnetcdf),
            dfs: totals(job, Interface::Dfs),
            daos: totals(job, Interface::Daos),
            heatmaps: log.map(|it| it.heatmaps.clone()).unwrap_or_default(),
            lustre: lustre(job),
            dxt_posix: traced(job, Interface::Posix),
            dxt_mpiio: traced(job, Interface::MpiIo),
            sweep_raw_posix: Sweeps { read: raw_sweep(job, 0), write: raw_sweep(job, 1) },
            notes: job.notes.clone(),
        }
    }
}

fn totals(job: &Job, interface: Interface) -> Option<Totals> {
    let records: Vec<&Record> = job.records.iter().filter(|it| it.interface == interface).collect();
    let ([read, write], is_log) = (Side::totals(records.iter().copied()), job.log.is_some());
    let independent =
        |it: Side| it.requests.saturating_sub(sum([it.collective, it.split, it.nonblocking]));
    let coll_opens = is_log.then(|| sum(records.iter().filter_map(|it| it.collective_opens)));
    (!records.is_empty()).then(|| Totals {
        records: records.len() as u64,
        shared_records: records.iter().filter(|it| it.rank.is_none()).count() as u64,
        distinct_files: records.iter().map(|it| it.file).collect::<FxHashSet<_>>().len() as u64,
        bytes_read: read.bytes,
        bytes_written: write.bytes,
        reads: read.requests,
        writes: write.requests,
        read_time_s: read.time_s,
        write_time_s: write.time_s,
        meta_time_s: records.iter().map(|it| it.metadata_s).sum(),
        posix: (interface == Interface::Posix).then(|| Posix {
            consec_reads: read.consecutive,
            consec_writes: write.consecutive,
            seq_reads: is_log.then_some(read.sequential),
            seq_writes: is_log.then_some(write.sequential),
            reads_up_to_1kib: read.up_to_1kib(),
            reads_up_to_1mib: read.up_to_1mib(),
            read_size_histogram: is_log.then_some(read.sizes),
            writes_up_to_1kib: write.up_to_1kib(),
            writes_up_to_1mib: write.up_to_1mib(),
            write_size_histogram: is_log.then_some(write.sizes),
        }),
        mpiio: (interface == Interface::MpiIo).then(|| MpiIo {
            indep_opens: coll_opens.map(|it| sum(records.iter().map(|it| it.opens)) - it),
            coll_opens,
            indep_reads: independent(read),
            indep_writes: independent(write),
            coll_reads: read.collective,
            coll_writes: write.collective,
        }),
    })
}

fn lustre(job: &Job) -> Option<Lustre> {
    let mut files_by_stripe_counts = BTreeMap::new();
    for layout in job.layouts.values() {
        *files_by_stripe_counts.entry(layout.stripe_count).or_default() += 1;
    }
    let targets: FxHashSet<_> = job.layouts.values().flat_map(|it| &it.targets).collect();
    (!job.layouts.is_empty()).then(|| Lustre {
        records: job.log.as_ref().map(|it| it.layout_records[0]),
        shared_records: job.log.as_ref().map(|it| it.layout_records[1]),
        distinct_files: job.layouts.len() as u64,
        files_by_stripe_counts,
        distinct_osts: targets.len() as u64,
    })
}

fn traced(job: &Job, interface: Interface) -> Option<Traced> {
    let traces = || job.traces.iter().filter(|it| it.interface == interface);
    let bytes = |side: usize| sum(traces().flat_map(|it| &it.sides[side]).map(|it| it.bytes));
    traces().next().map(|_| Traced {
        records: traces().count() as u64,
        read_segments: traces().map(|it| it.sides[0].len() as u64).sum(),
        write_segments: traces().map(|it| it.sides[1].len() as u64).sum(),
        bytes_read: bytes(0),
        bytes_written: bytes(1),
    })
}

fn raw_sweep(job: &Job, side: usize) -> Option<RawSweep> {
    let intervals = intervals::raw(job, side);
    let found = sweep::sweep(&intervals);
    let first = found.covering.iter().take(20).map(|(it, _)| {
        let record = &job.records[it.record];
        let (rank, record_id) = (record.rank.map_or(-1, i64::from), record.file.to_string());
        Covering { rank, record_id, start: it.start, end: it.end }
    });
    (!intervals.is_empty()).then(|| RawSweep {
        intervals: intervals.len(),
        phases: found.phases.len(),
        union_s: found.union_s,
        covering_set_size: found.covering.len(),
        covering_set_first_20: first.collect(),
    })
}
