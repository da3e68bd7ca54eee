//! From a recorded run to its findings: who was late, where, and why.
//!
//! ```no_run
//! use laggard_report::{Options, Report, Run};
//!
//! let run = Run::open("laggard-heat-1234".as_ref())?;
//! let report = Report::of(&run, &Options::default())?;
//! for origin in &report.origins {
//!     println!("rank {} kept others waiting for {} ns at {}", origin.rank, origin.wait_ns, origin.site);
//! }
//! # anyhow::Ok(())
//! ```
//!
//! A [`Report`] serialises as the JSON of `laggard report --json`. Times are in nanoseconds, and
//! what is unknown is `None`. Nothing here prints.

#![forbid(unsafe_code)]

pub mod across;
mod assemble;
mod causes;
pub mod checkpoints;
mod files;
mod findings;
pub mod follow;
pub mod locality;
pub mod long_run;
pub mod machine;
mod model;
mod notable;
mod origins;
mod overhead;
mod regions;
pub mod tasks;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use laggard_run::ranks::Deadline;

pub use causes::{Cause, Split};
pub use files::File;
pub use findings::{Finding, findings};
pub use laggard_run::Run;
pub use model::{Level, Origin, Overview, Pattern, Region, Report, Waiting, Worst};

/// What goes into a report. The default is that of `laggard report`.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Keeps every origin, even one that noise could explain.
    pub all: bool,
    /// Computes the summaries again from the trace, instead of reading the stored ones.
    pub replay: bool,
    /// A directory of `laggard monitor`, from which to take the hosts' load.
    pub monitor: Option<PathBuf>,
    /// How long ranks may be compared. A job that takes longer [is hurried](across::Job::is_hurried).
    pub time_limit: Option<Duration>,
}

impl Report {
    /// Analyses a run, which may be unfinished. Source locations that it lacks are stored in it, if it
    /// is writable.
    pub fn of(run: &Run, options: &Options) -> Result<Self> {
        let deadline = options.time_limit.map(Deadline::after).unwrap_or_default();
        let mut report = assemble::report(run, options.replay, options.all, deadline)?;
        machine::add(&mut report, run, options.monitor.as_deref())?;
        long_run::add(&mut report, run)?;
        Ok(report)
    }

    /// One for comparing runs: it has every origin, and neither the hosts' load nor what the job used.
    pub fn of_delays(run: &Run) -> Result<Self> {
        assemble::report(run, false, true, Deadline::default())
    }
}

/// Sums that a damaged file cannot overflow.
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
