//! `laggard report`: from a run's summaries to findings, as text or JSON.

mod assemble;
mod causes;
mod explain;
mod files;
mod findings;
pub mod job_text;
mod kernels;
pub mod labels;
pub mod load;
mod locality;
mod long_run;
pub mod losses;
mod machine;
mod model;
mod notable;
mod notes;
mod origins;
pub mod overhead;
pub mod page;
mod regions;
mod tasks;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_dump::Run;

pub use assemble::with_jobs;
pub use model::{Level, Origin, Overview, Report};

use crate::ranks::Deadline;
use crate::terminal::{print, print_json};

/// The name under which `laggard run` stores its own warnings in a run.
pub const LAUNCHER: &str = "launcher";

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    run: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write the report as one web page that opens offline, with timelines and memory views
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// List every region, and every origin however slight
    #[arg(long)]
    all: bool,
    /// Compute the summaries again from the trace, instead of reading the stored ones
    #[arg(long)]
    replay: bool,
    /// Take the hosts' load from this directory of `laggard monitor`
    #[arg(long, value_name = "DIR")]
    monitor: Option<PathBuf>,
    /// Show its I/O on the page among that of the jobs in this store of `laggard io ingest`
    #[arg(long, value_name = "STORE", requires = "html")]
    store: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let run = Run::open(&arguments.run)?;
    let html = arguments.html.as_deref().map(page::Output::open).transpose()?;
    let mut report = assemble::report(&run, arguments.replay, arguments.all, Deadline::default())?;
    machine::add(&mut report, &run, arguments.monitor.as_deref())?;
    long_run::add(&mut report, &run)?;
    if let Some(out) = &html {
        page::write(&run, &report, arguments.monitor.as_deref(), arguments.store.as_deref(), out)?;
    }
    match arguments.json {
        false if arguments.html.is_some() => {}
        true => print_json(&report)?,
        false => print(&text::render(&report, arguments.all))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// The report with every origin, however slight.
pub fn in_full(run: &Run) -> Result<Report> {
    assemble::report(run, false, true, Deadline::default())
}

/// The one-screen report.
pub fn text_of(run: &Run, deadline: Deadline) -> Result<String> {
    let mut report = assemble::report(run, false, false, deadline)?;
    machine::add(&mut report, run, None)?;
    long_run::add(&mut report, run)?;
    Ok(text::render(&report, false))
}

/// Sums that a damaged file cannot overflow.
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
