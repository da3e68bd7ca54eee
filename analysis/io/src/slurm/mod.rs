//! The output of Slurm's `sacct`: aligned, `--parsable`, `--parsable2`, with another `--delimiter`,
//! or `--json`; with any columns in any order; and several such outputs one after another.
//!
//! ```
//! use laggard_io::slurm::{self, Options};
//!
//! let text = "JobID|State|Start|Elapsed|NodeList\n7.0|NODE_FAIL|2024-03-01T14:05:00|01:40|n[01-04]";
//! let options = Options { zone: "UTC".parse()?, format: None };
//! let rows = slurm::parse(text, &options)?.rows;
//! assert_eq!((&*rows[0].job, rows[0].step.as_deref()), ("7", Some("0")));
//! assert_eq!((rows[0].end, rows[0].nodes), (Some(1_709_302_000), Some(4)));
//! # anyhow::Ok(())
//! ```

mod fields;
mod hosts;
mod join;
mod json;
mod lines;

use std::path::Path;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;

use crate::Zone;
pub use fields::{known_state, seconds};
pub use hosts::hosts;
pub use join::Match;

/// A job or one of its steps. Whatever the file lacks, or has cut short, is `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// As Slurm shows it, without the step: `123`, `123_4` in an array, or `123+1`.
    pub job: String,
    /// The number that the job saw as `SLURM_JOB_ID`. In an array that needs the column `JobIDRaw`.
    pub raw_id: Option<u64>,
    /// `0`, `batch` or `extern`; `None` for the job as a whole.
    pub step: Option<String>,
    /// In capitals and in full, without who caused it: `COMPLETED`, `CANCELLED`, `NODE_FAIL`.
    pub state: Option<String>,
    /// Seconds since 1970.
    pub start: Option<i64>,
    /// The same, once it has ended.
    pub end: Option<i64>,
    /// In seconds. Of this, `start` and `end`, any two give the third.
    pub elapsed_s: Option<u64>,
    /// How many nodes it had.
    pub nodes: Option<u32>,
    /// Their names in Slurm's short form, which [`hosts`] expands.
    pub node_list: Option<String>,
    /// The job's or step's name.
    pub name: Option<String>,
    /// Who submitted it.
    pub user: Option<String>,
    /// The account that was charged.
    pub account: Option<String>,
    /// Where it was queued.
    pub partition: Option<String>,
}

/// What a file holds.
#[derive(Debug, Default)]
pub struct Accounts {
    /// In order.
    pub rows: Vec<Row>,
    /// The lines that free text, which `sacct` does not quote, has made unreadable.
    pub left_out: Vec<usize>,
}

impl Accounts {
    /// Says what was left out of the file at `path`, if anything was.
    pub fn note(&self, path: &Path) -> Option<String> {
        let (first, path) = (self.left_out.first()?, path.display());
        let lines = match self.left_out.len() - 1 {
            0 => format!("line {first}"),
            more => format!("line {first} and {more} more"),
        };
        Some(format!(
            "left out {lines} of {path}, whose columns do not fit, as when a job's own text has a \
            delimiter or a newline; sacct --json has no such doubt"
        ))
    }
}

/// What the file itself does not say.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// That of the machine on which `sacct` ran.
    pub zone: Zone,
    /// For output with `--noheader`, the columns as they were given to `sacct --format`.
    pub format: Option<String>,
}

/// Reads a file. An error names it, the line and the cause.
pub fn read(path: &Path, options: &Options) -> Result<Accounts> {
    let rows = crate::text::read(path).and_then(|text| parse(&text, options));
    rows.with_context(|| format!("cannot read {}", path.display()))
}

/// The rows in order. Of several for one start of a job or step, as from overlapping queries, the
/// last is kept. A requeued job has a row for each start.
pub fn parse(text: &str, options: &Options) -> Result<Accounts> {
    let Accounts { mut rows, left_out } = match text.trim_start().starts_with('{') {
        true => Accounts { rows: json::rows(text, &options.zone)?, left_out: Vec::new() },
        false => lines::rows(text, options)?,
    };
    let places = rows.iter().enumerate();
    let last: FxHashMap<_, _> =
        places.map(|(at, it)| ((&it.job, &it.step, it.start), at)).collect();
    let mut is_last = vec![false; rows.len()];
    // Without a start or a whole id, rows that look alike may be different ones.
    let is_vague = |it: &Row| it.start.is_none() || it.job.ends_with('+');
    for (at, it) in rows.iter().enumerate() {
        is_last[at] = is_vague(it) || last[&(&it.job, &it.step, it.start)] == at;
    }
    let mut is_last = is_last.into_iter();
    rows.retain(|_| is_last.next() == Some(true));
    Ok(Accounts { rows, left_out })
}
