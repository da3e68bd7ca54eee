//! The runs that a command line names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use laggard_config::job;
use laggard_dump::tables::{PROCESSES, WARNINGS};
use laggard_dump::{JOB_FILE, table_path};

use crate::exits::LAUNCHER;

/// A directory of runs stands for all of them. Anything else stands for itself, and opening it says
/// what is wrong.
pub fn named(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (runs, mut seen) =
        (paths.iter().flat_map(|it| within(it)).collect::<Vec<_>>(), HashSet::new());
    for run in &runs {
        let is_new = run.canonicalize().map_or(true, |real| seen.insert(real));
        ensure!(is_new, "{} is named twice, which would hide how runs vary", run.display());
    }
    Ok(runs)
}

/// The last to start of the runs that a pattern has matched. Whatever else it matched is passed over.
pub fn newest(paths: &[PathBuf]) -> Result<&PathBuf> {
    for path in paths {
        ensure!(path.exists(), "{} does not exist", path.display());
    }
    let started = |path: &PathBuf| path.join(JOB_FILE).metadata().and_then(|it| it.modified()).ok();
    let newest = paths.iter().filter(|it| is_run(it)).max_by_key(|it| started(it));
    newest
        .with_context(|| format!("this takes one input, and none of the {} is a run", paths.len()))
}

/// Gives up a directory whose command has ended without recording anything, so that the next attempt can have it.
pub fn unclaim_if_void(path: &Path) {
    // The launcher's warning says why nothing was recorded, and is written last.
    let warning = table_path(path, WARNINGS.name, LAUNCHER);
    let is_only_warning = path.join(WARNINGS.name).read_dir().is_ok_and(|all| all.count() == 1);
    if is_only_warning
        && !path.join(PROCESSES.name).exists()
        && std::fs::remove_file(warning).is_ok()
    {
        let _ = std::fs::remove_dir(path.join(WARNINGS.name)).and(job::unclaim(path));
    }
}

fn is_run(path: &Path) -> bool {
    path.join(JOB_FILE).is_file()
}

fn within(path: &Path) -> Vec<PathBuf> {
    let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
    let runs: BTreeSet<PathBuf> = inside.filter(|it| is_run(it) && !is_hidden(it)).collect();
    if is_run(path) || runs.is_empty() { vec![path.into()] } else { runs.into_iter().collect() }
}
