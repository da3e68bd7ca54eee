//! The commands that change a recorded run.

pub mod pack;
pub mod repair;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::{Result, ensure};
use laggard_dump::Run;
use laggard_words::plural;

fn open(path: &Path) -> Result<Run> {
    let run = Run::open(path)?;
    // Its files have no row in `processes`, by which to tell whether they are in use.
    ensure!(
        !laggard_run::monitor::owns(path),
        "{} is a directory of `laggard monitor`, and not a run",
        path.display()
    );
    Ok(run)
}

/// Says which processes are still running, if any are.
fn still_running(running: &BTreeSet<String>) -> Option<String> {
    let first = running.first()?;
    Some(match running.len() as u64 - 1 {
        0 => format!("process {first} is still running"),
        others => format!("process {first} and {} are still running", plural(others, "other")),
    })
}
