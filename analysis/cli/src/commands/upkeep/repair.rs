//! `laggard repair`: makes a killed run's files whole for other readers.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use laggard_config::staged::Staged;
use laggard_dump::Run;
use laggard_dump::upkeep::{self, Lock};
use laggard_progress::Progress;
use laggard_run::liveness;
use laggard_run::load::staging;
use laggard_words::plural;

use crate::terminal::say;

/// The most files that are named as beyond repair.
const MOST_NAMED: usize = 5;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    run: PathBuf,
    /// First fetch what the job left in this node-local directory [default: the run's own]
    #[arg(long, value_name = "DIR")]
    staging: Option<PathBuf>,
}

fn fetch(Arguments { run: path, staging: given }: &Arguments) -> Result<()> {
    let run = Run::open(path).ok();
    let recorded = || run.as_ref().and_then(|run| staging(run, run.processes().first()?));
    let Some(root) = given.clone().or_else(recorded) else { return Ok(()) };
    let cannot = || format!("cannot fetch from {}", root.display());
    let is_packed = run.as_ref().is_some_and(Run::is_packed);
    let stages = Staged::find(&root, path).with_context(cannot)?;
    ensure!(given.is_none() || stages.is_some(), "{}: it holds nothing of this run", cannot());
    if let Some(stages) = stages {
        ensure!(!is_packed, "{}: {} has been packed without it", cannot(), path.display());
        let fetched = stages.move_to(path).with_context(cannot)?;
        say(&format!("fetched {} from {}", plural(fetched, "stage"), root.display()));
    }
    Ok(())
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    fetch(arguments)?;
    let path = &arguments.run;
    let run = super::open(path)?;
    let _lock = Lock::take(&run)?;
    let running = liveness::running(&run)?;
    let _progress = Progress::start("repairing", None);
    let repairs = upkeep::repair(&run, &running)?;

    let (closed, removed) = (repairs.closed, repairs.removed);
    if closed + removed > 0 {
        let removed = if removed > 0 { format!(" and removed {removed}") } else { String::new() };
        say(&format!("closed {}{removed} in {}", plural(closed, "file"), path.display()));
    } else if repairs.failures.is_empty() && running.is_empty() {
        say(&format!("{} needs no repair", path.display()));
    }
    repairs.failures.iter().take(MOST_NAMED).for_each(|failure| say(&failure.to_string()));
    if repairs.failures.len() > MOST_NAMED {
        say(&format!("in all, {} files were left as they are", repairs.failures.len()));
    }
    if let Some(running) = super::still_running(&running) {
        bail!("{running}; repair {} again once the job has ended", path.display());
    }
    Ok(if repairs.failures.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
