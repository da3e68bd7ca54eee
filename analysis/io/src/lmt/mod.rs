//! The Lustre Monitoring Tool: what each storage target moved, and how busy the servers were.
//!
//! [`Samples`] of cumulative counters become [`Step`]s between them, and a [`Monitor`] of steps
//! gives the [`Load`] in any period.

mod load;
#[allow(unsafe_code)]
mod sqlite;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde::Serialize;

use crate::Zone;
use crate::text::quoted;
pub use load::{Load, Monitor};

/// What was sampled.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A storage target.
    Ost,
    /// A storage server.
    Oss,
    /// A metadata server.
    Mds,
}

impl Kind {
    /// Each of them.
    pub const ALL: [Self; 3] = [Self::Ost, Self::Oss, Self::Mds];

    /// In small letters.
    pub fn name(self) -> &'static str {
        ["ost", "oss", "mds"][self as usize]
    }
}

/// The counters at one time.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sample {
    /// Read and written since the target started.
    pub bytes: Option<[u64; 2]>,
    /// The CPU load in percent. For a target, that of its server.
    pub cpu: Option<f64>,
}

/// What happened between two samples.
#[derive(Clone, Debug)]
pub struct Step {
    /// Of what.
    pub kind: Kind,
    /// Its name, such as `scratch-OST000e`.
    pub name: Arc<str>,
    /// Seconds since 1970.
    pub start: i64,
    /// The same.
    pub end: i64,
    /// Read and written. `None` if a counter decreased, as after a restart.
    pub bytes: Option<[u64; 2]>,
    /// The CPU load, from 0 to 1.
    pub cpu: Option<f64>,
}

/// The samples of any number of files, in any order.
#[derive(Default)]
pub struct Samples {
    series: [BTreeMap<Arc<str>, Series>; 3],
}

type Series = Vec<(i64, Sample)>;

/// The keys of `laggard io summary --lmt FILE --json`.
#[derive(Serialize)]
#[allow(missing_docs)]
pub struct Totals {
    pub rows: usize,
    pub osts: usize,
    pub first: Option<String>,
    pub last: Option<String>,
    pub steps_with_a_decrease: usize,
    pub rows_in_conflict: usize,
    pub bytes_read: u64,
    pub bytes_written: u64,
    pub oss_cpu: Option<f64>,
    pub mds_cpu: Option<f64>,
}

/// Whether a file is an SQLite database.
pub fn is_database(path: &Path) -> bool {
    use std::io::Read;
    let mut start = [0; 16];
    let read = || std::fs::File::open(path)?.read_exact(&mut start);
    path.is_file() && { read }().is_ok() && start == *b"SQLite format 3\0"
}

impl Sample {
    /// Two exports of one sample may differ in their columns, and in how a load is rounded.
    fn contradicts(&self, other: &Self) -> bool {
        self.bytes.zip(other.bytes).is_some_and(|(a, b)| a != b)
            || self.cpu.zip(other.cpu).is_some_and(|(a, b)| (a - b).abs() >= 1.0)
    }
}

impl Samples {
    /// `time` is as [`Zone::seconds`] gives it. In an hour that repeats, order tells which is meant.
    pub fn add(&mut self, kind: Kind, name: &str, time: [i64; 2], sample: Sample) -> Result<()> {
        ensure!(!name.is_empty(), "it names no {}", kind.name().to_uppercase());
        let cpu = sample.cpu.unwrap_or(0.0);
        ensure!((0.0..=100.5).contains(&cpu), "a CPU load of {cpu} is not a percentage");
        let all = &mut self.series[kind as usize];
        let series = match all.get_mut(name) {
            Some(series) => series,
            None if kind == Kind::Ost && load::target(name).is_none() => {
                bail!(
                    "{} is neither a target's name like scratch-OST000e nor its number",
                    quoted(name)
                )
            }
            None => all.entry(name.into()).or_default(),
        };
        let has_passed =
            series.last().is_some_and(|(last, _)| (time[0] + 1..=time[1]).contains(last));
        series.push((time[usize::from(has_passed)], sample));
        Ok(())
    }

    /// Adds an SQLite copy of LMT's database, through the system's library.
    pub fn read_database(&mut self, path: &Path, zone: &Zone) -> Result<()> {
        const QUERIES: [&str; 3] = [
            "SELECT TIMESTAMP, OST_NAME, s.PCT_CPU, READ_BYTES, WRITE_BYTES FROM OST_DATA d \
            JOIN TIMESTAMP_INFO t ON t.TS_ID = d.TS_ID JOIN OST_INFO i ON i.OST_ID = d.OST_ID \
            LEFT JOIN OSS_DATA s ON s.OSS_ID = i.OSS_ID AND s.TS_ID = d.TS_ID ORDER BY d.TS_ID",
            "SELECT TIMESTAMP, HOSTNAME, PCT_CPU FROM OSS_DATA \
            JOIN TIMESTAMP_INFO USING (TS_ID) JOIN OSS_INFO USING (OSS_ID) ORDER BY TS_ID",
            "SELECT TIMESTAMP, MDS_NAME, PCT_CPU FROM MDS_DATA \
            JOIN TIMESTAMP_INFO USING (TS_ID) JOIN MDS_INFO USING (MDS_ID) ORDER BY TS_ID",
        ];
        let mut last = (String::new(), None);
        for (kind, query) in Kind::ALL.into_iter().zip(QUERIES) {
            sqlite::query(path, query, &mut |row| {
                let cell = |at: usize| row.get(at).copied().flatten();
                let written = cell(0).unwrap_or_default();
                let time = match last {
                    (ref text, Some(time)) if text == written => time,
                    _ => zone.seconds(written)?,
                };
                last = (written.into(), Some(time));
                let [read, written] = [3, 4].map(|at| cell(at).map(str::parse::<u64>).transpose());
                let bytes = read.and_then(|it| Ok(it.zip(written?)));
                let sample = Sample {
                    bytes: bytes.context("a count of bytes is not a number")?.map(Into::into),
                    cpu: cell(2).map(str::parse).transpose().context("a load is not a number")?,
                };
                self.add(kind, cell(1).unwrap_or_default(), time, sample)
            })?;
        }
        Ok(())
    }

    /// The steps of each target and server in order, and their sums.
    pub fn steps(self, zone: &Zone) -> (Vec<Step>, Totals) {
        let (osts, mut steps) = (self.series[0].len(), Vec::new());
        let (mut rows, mut steps_with_a_decrease, mut times) = (0, 0, Vec::new());
        let mut rows_in_conflict = 0;
        for (kind, all) in Kind::ALL.into_iter().zip(self.series) {
            for (name, mut series) in all {
                series.sort_by_key(|(time, _)| *time);
                series.dedup_by(|(time, sample), (kept_time, kept)| {
                    rows_in_conflict += usize::from(time == kept_time && sample.contradicts(kept));
                    time == kept_time
                });
                if kind == Kind::Ost || osts == 0 {
                    rows += series.len();
                    times.extend(series.first().into_iter().chain(series.last()).map(|it| it.0));
                }
                for (&(start, before), &(end, after)) in series.iter().zip(&series[1..]) {
                    let both = before.bytes.zip(after.bytes);
                    let bytes = both.and_then(|(a, b)| {
                        Some([b[0].checked_sub(a[0])?, b[1].checked_sub(a[1])?])
                    });
                    steps_with_a_decrease += usize::from(both.is_some() && bytes.is_none());
                    let cpu = after.cpu.map(|it| it / 100.0);
                    steps.push(Step { kind, name: name.clone(), start, end, bytes, cpu });
                }
            }
        }
        let bytes = |side: usize| crate::sum(steps.iter().filter_map(|it| Some(it.bytes?[side])));
        let cpu = |kind| {
            let loads = || steps.iter().filter(move |it| it.kind == kind).filter_map(|it| it.cpu);
            crate::share(loads().sum(), loads().count() as f64)
        };
        let totals = Totals {
            rows,
            osts,
            first: times.iter().min().map(|it| zone.local(*it)),
            last: times.iter().max().map(|it| zone.local(*it)),
            steps_with_a_decrease,
            rows_in_conflict,
            bytes_read: bytes(0),
            bytes_written: bytes(1),
            oss_cpu: cpu(Kind::Oss).or(cpu(Kind::Ost)),
            mds_cpu: cpu(Kind::Mds),
        };
        (steps, totals)
    }
}
