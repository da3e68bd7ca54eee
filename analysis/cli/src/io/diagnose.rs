//! `laggard io diagnose`: why one job's I/O was slow.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use laggard_io::Job;
use laggard_io::diagnosis::Diagnosis;
use laggard_io::factors::Files;
use laggard_io::lmt::Monitor;
use laggard_io::slurm::Match;
use serde::Serialize;

use super::centre::{self, Centre};
use super::store::{Store, rows};
use super::words::{Words, describe};
use super::{Reader, page, text};
use crate::report::page::{Output, write_sections};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A Darshan log, or a run
    input: PathBuf,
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
    centre: centre::Arguments,
    #[command(flatten)]
    reader: Reader,
}

/// The fields are the keys of the JSON.
#[derive(Serialize)]
pub struct Outcome<'a> {
    #[serde(skip)]
    pub job: &'a Job,
    #[serde(skip)]
    pub store: Option<Store>,
    jobid: Option<u64>,
    nprocs: u32,
    run_time_s: f64,
    partial: bool,
    pub notes: &'a [String],
    pub slurm: Option<Match>,
    pub findings: Vec<Words>,
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

impl<'a> Outcome<'a> {
    pub fn of(job: &'a Job, monitor: Option<&Monitor>, store: Option<&Path>) -> Result<Self> {
        let store = store.map(Store::open).transpose()?;
        let earlier = store.as_ref().map(rows::trials).transpose()?.unwrap_or_default();
        let diagnosis = Diagnosis::of(job, &Files::of(job), monitor, &earlier);
        Ok(Self {
            job,
            store,
            jobid: job.job_id,
            nprocs: job.nprocs,
            run_time_s: job.run_time_s,
            partial: job.is_partial,
            notes: &job.notes,
            slurm: None,
            findings: diagnosis.findings.iter().map(|it| describe(job, &diagnosis, it)).collect(),
            diagnosis,
        })
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let (mut job, centre) =
        (arguments.reader.job(&arguments.input)?, Centre::read(&arguments.centre)?);
    let slurm = centre.find_job(&mut job);
    let mut outcome = Outcome::of(&job, centre.monitor(), arguments.store.as_deref())?;
    outcome.slurm = slurm;
    let mut notes = job.notes.clone();
    if centre.lmt.is_some() && outcome.diagnosis.server_load.is_none() {
        let why = match job.layouts.is_empty() {
            true => "none of its files is known to be on Lustre, so LMT's samples are not used",
            false => "LMT's samples do not cover its storage targets at its time; see --time-zone",
        };
        notes.push(why.into());
    }
    outcome.notes = &notes;
    if let Some(html) = &html {
        write_sections(&job.command, &page::sections(&outcome)?, html)?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&outcome)?,
        false => print(&text::diagnosis(&outcome))?,
    }
    Ok(ExitCode::SUCCESS)
}
