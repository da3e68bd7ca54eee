//! From a recorded run to its findings: where the time was lost, by whom, and why.
//!
//! ```no_run
//! use laggard_report::{Options, Report, Run};
//!
//! let run = Run::open("laggard-heat-1234".as_ref())?;
//! let report = Report::of(&run, &Options::default())?;
//! for finding in &report.findings {
//!     println!("mending {:?} at {:?} would save {:?} ns", finding.kind, finding.site, finding.cost_ns);
//! }
//! # anyhow::Ok(())
//! ```
//!
//! A [`Report`] serialises as the JSON of `laggard report --json`. Times are in nanoseconds, and
//! what is unknown is `None`. Nothing here prints.

#![forbid(unsafe_code)]

pub mod across;
mod assemble;
mod catalogue;
mod causes;
pub mod checkpoints;
mod files;
mod findings;
pub mod follow;
mod ledger;
pub mod locality;
pub mod long_run;
pub mod machine;
mod model;
mod names;
mod origins;
mod overhead;
mod processes;
mod regions;
mod starts;
mod stored;
pub mod tasks;
mod totals;
mod tuning;

use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use laggard_analysts::Analyst;
use laggard_dump::derived::{Drafts, Stamp};
use laggard_run::liveness;
use laggard_run::ranks::{Deadline, World};

pub use causes::{Cause, Split};
pub use files::File;
pub use findings::{Evidence, Finding, Function, Instructions, Late, Loss, Pair, PlainThread};
pub use laggard_run::Run;
pub use ledger::Ledger;
pub use model::{Level, Origin, Overview, Pattern, Region, Report, Waiting, Worst};
use names::Names;
use stored::Inputs;
pub use tuning::Tuned;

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

    /// A directory for the [tables](Report::tables), in case the run cannot take them.
    pub spare_directory: Option<PathBuf>,
}

impl Report {
    /// Analyses a run, which may be unfinished, unless it has that analysis already. The result and any
    /// source locations that the run lacks are stored in it, if it is writable and no longer running.
    pub fn of(run: &Run, options: &Options) -> Result<Self> {
        let mut report = Self::without_machine(run, options)?;
        machine::add(&mut report, run, options.monitor.as_deref())?;
        long_run::add(&mut report, run)?;
        Ok(report)
    }

    /// Whether its processes were watched, but came to nothing that Laggard records.
    pub fn is_blank(&self) -> bool {
        self.regions.is_empty()
            && self.locality.is_empty()
            && self.threads.is_empty()
            && self.files.is_empty()
            && self.mpi.is_empty()
            && self.tasks.is_empty()
            && self.machine.stacks.is_empty()
            && self.waiting.parallel_ns == 0
            && !self.run.has_trials
            && self.complete
    }

    /// One for comparing runs: it has every origin, and neither the hosts' load nor what the job used.
    pub fn of_delays(run: &Run) -> Result<Self> {
        Self::without_machine(run, &Options { all: true, ..Options::default() })
    }

    fn without_machine(run: &Run, options: &Options) -> Result<Self> {
        if run.processes().iter().any(|it| !run.has_finished(it)) && liveness::has_surely_ended(run)
        {
            // A run may be read-only.
            let _ = laggard_dump::upkeep::close_summaries(run);
        }
        let deadline = options.time_limit.map(Deadline::after).unwrap_or_default();
        assemble::report(run, options, |inputs| {
            if let Some(found) = inputs.find(run.path()) {
                return Ok(found);
            }
            // A job keeps to its share of the disk, and so does what is stored for it unasked.
            let may_store = liveness::has_surely_ended(run) && !laggard_run::losses::ran_short(run);
            let own = may_store.then_some(run.path());
            let directories = own.into_iter().chain(options.spare_directory.as_deref());
            let drafts = directories.filter_map(|it| Drafts::begin(run, it).ok()).next();
            inputs.analyse(drafts.ok_or(io::ErrorKind::PermissionDenied.into()), deadline)
        })
    }
}

/// Has a directory, which is usually the run's own, hold the tables that are derived from the run at `path`.
/// Returns whether they had to be made. All analysts call it, and each reads only its own part of the run.
pub fn analyse(analyst: &Analyst, path: &Path, directory: &Path) -> Result<bool> {
    let (run, worlds) = World::open_own(path, analyst)?;
    let stamp = Stamp(analyst.share(Stamp::of(&run).0)?.into_iter().fold(0, u64::wrapping_add));
    let inputs = Inputs { analyst, run: &run, stamp, worlds, names: &Names::read(analyst, &run)? };
    if inputs.is_in(directory)? {
        return Ok(false);
    }
    let unwritable = || format!("cannot store the analysis in {}", directory.display());
    if analyst.is_first() {
        let drafts =
            std::fs::create_dir_all(directory).and_then(|()| Drafts::begin(&run, directory));
        let analysed = inputs.analyse(Ok(drafts.with_context(unwritable)?), Deadline::default())?;
        analysed.tables.with_context(unwritable)?;
    } else {
        inputs.analyse(Err(io::ErrorKind::Unsupported.into()), Deadline::default())?;
    }
    // None may say that it worked before the first has stored it.
    Ok(analyst.any(true)?)
}

/// Sums that a damaged file cannot overflow.
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
