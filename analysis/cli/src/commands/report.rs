//! `laggard report`: from a run's summaries to findings, as text or JSON.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_dump::Run;
use laggard_render::page;
use laggard_render::report::render;
use laggard_report::{Options, Report};

use super::one_run;
use crate::output::Output;
use crate::terminal::{print, print_json, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory. Of several runs, the newest
    #[arg(required = true, value_name = "RUN")]
    run: Vec<PathBuf>,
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
    let run = Run::open(one_run::choose(&arguments.run)?)?;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let &Arguments { all, replay, .. } = arguments;
    // The page draws the table of waits, which a read-only run cannot take.
    let spare = html.as_ref().and_then(|_| tempfile::tempdir().ok());
    let spare_directory = spare.as_ref().map(|it| it.path().to_owned());
    let monitor = arguments.monitor.clone();
    let options = Options { all, replay, monitor, spare_directory, ..Options::default() };
    let report = Report::of(&run, &options)?;
    if let Some(out) = &html {
        let page =
            page::of_run(&run, &report, options.monitor.as_deref(), arguments.store.as_deref())?;
        page.lacks.iter().for_each(|lack| say(lack));
        out.write_page(&page.html)?;
    }
    match arguments.json {
        false if arguments.html.is_some() => {}
        true => print_json(&report)?,
        false => print(&render(&report, arguments.all))?,
    }
    Ok(ExitCode::SUCCESS)
}
