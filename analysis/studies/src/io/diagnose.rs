//! Why one job's I/O was slow.

use std::path::Path;

use anyhow::Result;
use laggard_io::diagnosis::Diagnosis;
use laggard_io::factors::Files;
use laggard_io::slurm::Match;
use laggard_io::{Job, Record};
use laggard_words::shorten;
use serde::Serialize;

use super::centre::Centre;
use super::store::{Store, rows};
use super::words::{Words, describe, time};

/// A job and its diagnosis. The fields are the keys of the JSON.
#[derive(Serialize)]
pub struct Outcome {
    /// All that was read of it.
    #[serde(skip)]
    pub job: Job,
    /// The earlier jobs, if any were given.
    #[serde(skip)]
    pub store: Option<Store>,
    jobid: Option<u64>,
    nprocs: u32,
    run_time_s: f64,
    partial: bool,
    /// What limits the diagnosis.
    pub notes: Vec<String>,
    /// What Slurm knew of the job.
    pub slurm: Option<Match>,
    /// Those of `diagnosis`, in words.
    pub findings: Vec<Words>,
    /// The figures behind them.
    #[serde(flatten)]
    pub diagnosis: Diagnosis,
}

impl Outcome {
    /// `store` has earlier jobs, whose fastest hints are advised.
    pub fn of(mut job: Job, centre: &Centre, store: Option<&Path>) -> Result<Self> {
        let slurm = centre.find_job(&mut job);
        let store = store.map(Store::open).transpose()?;
        let earlier = store.as_ref().map(rows::trials).transpose()?.unwrap_or_default();
        let diagnosis = Diagnosis::of(&job, &Files::of(&job), centre.monitor(), &earlier);
        let mut notes = job.notes.clone();
        notes.extend(waiting_on_streams(&job));
        if centre.lmt.is_some() && diagnosis.server_load.is_none() {
            let why = match job.layouts.is_empty() {
                true => "none of its files is known to be on Lustre, so LMT's samples are not used",
                false => {
                    "LMT's samples do not cover its storage targets at its time; see --time-zone"
                }
            };
            notes.push(why.into());
        }
        Ok(Self {
            jobid: job.job_id,
            nprocs: job.nprocs,
            run_time_s: job.run_time_s,
            partial: job.is_partial(),
            findings: diagnosis.findings.iter().map(|it| describe(&job, &diagnosis, it)).collect(),
            job,
            store,
            notes,
            slurm,
            diagnosis,
        })
    }
}

/// Says what a diagnosis leaves out, if that took a twentieth of the run.
fn waiting_on_streams(job: &Job) -> Option<String> {
    let time_s = |it: &Record| it.time_s() + it.metadata_s;
    let streams = job.records.iter().filter(|it| it.is_stream && it.rank.is_some());
    let longest = streams.max_by(|a, b| time_s(a).total_cmp(&time_s(b)))?;
    let guess = if job.log.is_some() { ", a pipe by its name and use" } else { "" };
    (time_s(longest) >= job.run_time_s / 20.0).then(|| {
        format!(
            "a process spent {} on {}{guess}; pipes, terminals and the like are no part of a diagnosis",
            time(time_s(longest)),
            shorten(&job.path(longest.file), 72)
        )
    })
}
