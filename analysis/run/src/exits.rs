//! How the commands that `laggard run` started have ended.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

use anyhow::Result;
use laggard_dump::tables::{EXITS, Exit, PROCESSES};
use laggard_dump::{ProcessWriter, Run, table_path};

/// The name under which `laggard run` stores its own warnings in a run.
pub const LAUNCHER: &str = "launcher";
/// The name under which a job's first failure is stored.
const FAILED: &str = "failed";

/// Stores rank 0's success, or any rank's failure. A run in which nothing was recorded gets neither.
pub fn store(run: &Path, job: &str, rank: u32, status: ExitStatus) {
    if (rank > 0 && status.success()) || !run.join(PROCESSES.name).is_dir() {
        return;
    }
    // A job's script may run several commands, and a later success must not hide a failure.
    let name = if status.success() { LAUNCHER } else { FAILED };
    if table_path(run, EXITS.name, name).exists() {
        return;
    }
    let _ = ProcessWriter::new(run.into(), job.into(), name.into(), rank)
        .replace(&EXITS, [row(status)]);
}

fn row(status: ExitStatus) -> Exit {
    let [status, signal] =
        [status.code(), status.signal()].map(|it| it.map(|number| number as u32));
    Exit { status, signal }
}

/// A failure if there was any, or else the success. `None` if `laggard run` saw no end.
pub fn worst(run: &Run) -> Result<Option<Exit>> {
    Ok(run.read(&EXITS, FAILED)?.pop().or(run.read(&EXITS, LAUNCHER)?.pop()))
}

/// How a command failed, as in "exited with status 1", if it did.
pub fn failure(status: Option<u32>, signal: Option<u32>) -> Option<String> {
    let exited =
        status.filter(|&status| status != 0).map(|status| format!("exited with status {status}"));
    exited.or(signal.map(|signal| format!("was ended by signal {signal}")))
}

/// The same for a command that has just ended.
pub fn failure_of(status: ExitStatus) -> Option<String> {
    let Exit { status, signal } = row(status);
    failure(status, signal)
}
