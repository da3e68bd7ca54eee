//! `laggard trigger`: has a running job keep its events around this moment.

use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use laggard_config::settings::parse_period;
use laggard_dump::Run;
use laggard_run::liveness;

use super::one_run;
use crate::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory of a job with LAGGARD=triggered. Of several runs, the newest
    #[arg(required = true, value_name = "RUN")]
    run: Vec<PathBuf>,
    /// Why, for the report
    #[arg(long, value_name = "TEXT", default_value = "laggard trigger")]
    reason: String,
    /// How far back to keep events, if the flight recorder still has them
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_period)]
    before: Duration,
    /// How long to go on keeping them
    #[arg(long, value_name = "TIME", default_value = "1s", value_parser = parse_period)]
    after: Duration,
}

pub fn main(Arguments { run, reason, before, after }: &Arguments) -> Result<ExitCode> {
    let path = one_run::choose(run)?;
    let (run, shown) = (Run::open(path)?, path.display());
    let (mut is_running, mut listens) = (false, false);
    for process in run.processes().iter().filter(|it| !run.has_finished(it)) {
        let (row, _) = run.process(process)?;
        if row.signal.is_none() && liveness::is_running_here(&row) != Some(false) {
            let settings = run.read(&laggard_dump::tables::SETTINGS, process)?;
            is_running = true;
            listens = settings.iter().any(|it| it.name == "LAGGARD" && it.value == "triggered");
        }
        if listens {
            break;
        }
    }
    ensure!(is_running, "no process of {shown} is running");
    ensure!(listens, "{shown} was not started with LAGGARD=triggered or --mode triggered");
    let [before_ns, after_ns] = [before, after].map(|it| it.as_nanos() as u64);
    laggard_collector::request(path, before_ns, after_ns, reason)
        .with_context(|| format!("cannot write to {shown}"))?;
    say("asked the job to keep its events; `laggard report` lists the request once it has");
    Ok(ExitCode::SUCCESS)
}
