//! `laggard io diagnose`: why one job's I/O was slow.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::io::{diagnosis, sections};
use laggard_studies::io::Outcome;

use super::{CentreFiles, Limit};
use crate::commands::one_run;
use crate::output::Output;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A Darshan log, or a run. Of several runs, the newest
    #[arg(required = true, value_name = "INPUT")]
    input: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a web page, with the timeline and its covering set
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Earlier jobs, from `laggard io ingest`: for their fastest hints, and to show this one among them
    #[arg(long, value_name = "STORE")]
    store: Option<PathBuf>,
    #[command(flatten)]
    centre: CentreFiles,
    #[command(flatten)]
    limit: Limit,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let (job, centre) = (
        arguments.limit.reader().job(one_run::choose(&arguments.input)?)?,
        arguments.centre.read()?,
    );
    let outcome = Outcome::of(job, &centre, arguments.store.as_deref())?;
    if let Some(html) = &html {
        html.write_sections(&outcome.job.command, &sections(&outcome)?)?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&outcome)?,
        false => print(&diagnosis(&outcome))?,
    }
    Ok(ExitCode::SUCCESS)
}
