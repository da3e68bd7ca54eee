//! The files that kept a job waiting, and why. The fields are the keys of `laggard io diagnose`.

mod rules;

use std::sync::Arc;

use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::factors::{Factors, Files};
use crate::hints::{Advice, Trial};
use crate::lmt::{Load, Monitor};
use crate::sweep::{Interval, Phase, sweep};
use crate::targets::{self, SlowTarget};
use crate::{DIRECTIONS, FileId, Job, Record, intervals};
pub use rules::{Cause, Finding};

const BOTTLENECKS: usize = 5;

/// What is known of one job.
#[derive(Serialize)]
pub struct Diagnosis {
    /// The time in which any process read or wrote, in the highest layer that it called.
    pub io_time_s: f64,
    /// The same for the calls that reached the storage.
    pub storage_time_s: f64,
    /// Bytes for each second of that.
    pub bandwidth: Option<f64>,
    /// As [`Files::pattern`] gives it.
    pub pattern: Option<&'static str>,
    /// The whole job's.
    pub factors: Factors,
    /// On its targets while it ran.
    pub server_load: Option<Load>,
    /// The slowest first.
    pub slow_targets: Vec<SlowTarget>,
    /// The files on which one process had the longest covering intervals, in that order.
    pub bottlenecks: Vec<Bottleneck>,
    /// The file with most time in calls that move no data, and that time. It may have no interval.
    #[serde(skip)]
    pub most_metadata: Option<(Arc<str>, f64)>,
    /// Those with most time at stake first.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// In order of time.
    pub phases: Vec<Phase>,
    /// The same.
    pub covering_set: Vec<Covering>,
    /// All that the sweep saw.
    #[serde(skip)]
    pub intervals: Vec<Interval>,
}

/// An interval of the covering set.
#[derive(Serialize)]
pub struct Covering {
    /// The file's.
    pub path: Arc<str>,
    /// -1 stands for all.
    pub rank: i64,
    /// `read` or `write`.
    pub direction: &'static str,
    /// Since the job began.
    pub start_s: f64,
    /// The same.
    pub end_s: f64,
}

/// A file that kept the job waiting.
#[derive(Serialize)]
pub struct Bottleneck {
    /// Which.
    #[serde(skip)]
    pub file: FileId,
    /// Its path.
    pub path: Arc<str>,
    /// The part of the job's I/O time that its intervals cover.
    pub time_s: f64,
    /// The part of that in calls that reached the storage.
    pub storage_time_s: f64,
    /// Its own.
    #[serde(flatten)]
    pub factors: Factors,
    /// On Lustre.
    pub stripe_count: Option<u32>,
    /// The same.
    pub stripe_size: Option<u64>,
    /// Those of its targets that were slow.
    pub slow_targets: Vec<u32>,
    /// On its targets, from its first read or write to its last.
    pub server_load: Option<Load>,
    /// What earlier runs found fastest for its pattern.
    pub hints: Option<Advice>,
}

/// Where most of some records' bytes went on Lustre: the mount, and the targets used there.
pub fn place<'a>(job: &'a Job, records: &[&Record]) -> (Option<&'a str>, Vec<u32>) {
    let laid = || records.iter().filter_map(|it| Some((it, job.layouts.get(&it.file)?)));
    let mut bytes = std::collections::BTreeMap::<_, f64>::new();
    laid()
        .for_each(|(it, _)| *bytes.entry(job.mount_of(it.file)).or_default() += it.bytes() as f64);
    let mount = bytes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).and_then(|(mount, _)| mount);
    let mut last = None;
    let files = laid().filter(|(it, _)| last.replace(it.file) != Some(it.file));
    let there = files.filter(|(it, _)| job.mount_of(it.file) == mount);
    let targets: std::collections::BTreeSet<_> = there.flat_map(|(_, it)| &it.targets).collect();
    (mount.map(|at| &*job.lustre_mounts[at]), targets.into_iter().copied().collect())
}

/// Only I/O that is known to have gone to Lustre met its servers.
fn load(job: &Job, records: &[&Record], period: [f64; 2], monitor: &Monitor) -> Option<Load> {
    let (mount, targets) = place(job, records);
    let period = period.map(|it| job.start_unix_s + it);
    monitor.load(period, mount, Some(&targets).filter(|it| !it.is_empty())?)
}

impl Diagnosis {
    /// `earlier` are other jobs' uses of MPI-IO.
    pub fn of(job: &Job, files: &Files, monitor: Option<&Monitor>, earlier: &[Trial]) -> Self {
        let layers = &files.layers;
        let intervals = intervals::shortened(job, |it| layers.holds_time(it));
        let (found, slow_targets) = (sweep(&intervals), targets::slow(job, layers));
        let file_of = |it: &Interval| job.records[it.record].file;
        let mut covered = FxHashMap::<FileId, [f64; 2]>::default();
        // A record's longest of reading and of writing.
        let mut of_records = FxHashMap::<usize, [f64; 2]>::default();
        for (interval, time_s) in &found.covering {
            let sides = of_records.entry(interval.record).or_default();
            sides[interval.side] = sides[interval.side].max(interval.length());
            let [sum, longest] = covered.entry(file_of(interval)).or_default();
            (*sum, *longest) = (*sum + time_s, longest.max(sides[0] + sides[1]));
        }
        let mut longest: Vec<_> = covered.iter().collect();
        longest.sort_by(|a, b| b.1[1].total_cmp(&a.1[1]).then(a.0.cmp(b.0)));

        let bottlenecks = longest.into_iter().take(BOTTLENECKS).map(|(&file, &[time_s, _])| {
            let (records, layout) = (files.get(file), job.layouts.get(&file));
            let sides = || records.iter().flat_map(|it| &it.sides).filter(|it| it.is_used());
            let first = sides().map(|it| it.first_s).fold(f64::INFINITY, f64::min);
            let period = [first, sides().map(|it| it.last_s).fold(0.0, f64::max)];
            let slow = slow_targets.iter().filter(|it| it.ids.binary_search(&file).is_ok());
            let factors = Factors::of(job, records, layers);
            let storage_share = factors.storage_share().filter(|_| !job.hides_bytes(records));
            Bottleneck {
                file,
                path: job.path(file),
                time_s,
                storage_time_s: time_s * storage_share.unwrap_or(1.0),
                factors,
                stripe_count: layout.map(|it| it.stripe_count),
                stripe_size: layout.map(|it| it.stripe_size),
                slow_targets: slow.map(|it| it.target).collect(),
                server_load: monitor.and_then(|it| load(job, records, period, it)),
                hints: Trial::of(job, records).and_then(|it| it.advice(earlier)),
            }
        });
        let covering = found.covering.iter().map(|(it, _)| Covering {
            path: job.path(file_of(it)),
            rank: job.records[it.record].rank.map_or(-1, i64::from),
            direction: DIRECTIONS[it.side],
            start_s: it.start,
            end_s: it.end,
        });
        let factors = Factors::of(job, files.all(), layers);
        let storage_time_s = match factors.library_calls.is_empty() {
            true => found.union_s,
            false => sweep(&intervals::shortened(job, |it| layers.stores(it))).union_s,
        };
        let metadata = files.each().map(|records| {
            let counted = records.iter().filter(|it| layers.stores(it));
            (records[0].file, counted.map(|it| it.metadata_s.max(0.0)).sum::<f64>())
        });
        let most_metadata = metadata.max_by(|a, b| a.1.total_cmp(&b.1));
        let mut diagnosis = Self {
            most_metadata: most_metadata.map(|(file, time_s)| (job.path(file), time_s)),
            io_time_s: found.union_s,
            storage_time_s: storage_time_s.min(found.union_s),
            bandwidth: (found.union_s > 0.0).then(|| factors.bytes() as f64 / found.union_s),
            pattern: files.pattern(job),
            factors,
            server_load: monitor.and_then(|it| load(job, files.all(), [0.0, job.run_time_s], it)),
            bottlenecks: bottlenecks.collect(),
            covering_set: covering.collect(),
            slow_targets,
            findings: Vec::new(),
            phases: found.phases,
            intervals,
        };
        let time_of = |file: &FileId| covered.get(file).map_or(0.0, |[time_s, _]| *time_s);
        diagnosis.findings = rules::findings(job, &diagnosis, &time_of);
        diagnosis
    }
}
