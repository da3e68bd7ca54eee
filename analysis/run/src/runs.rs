//! The runs that a command line names.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use laggard_dump::JOB_FILE;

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

fn within(path: &Path) -> Vec<PathBuf> {
    let is_run = |path: &Path| path.join(JOB_FILE).is_file();
    let inside = path.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
    let runs: BTreeSet<PathBuf> = inside.filter(|it| is_run(it) && !is_hidden(it)).collect();
    if is_run(path) || runs.is_empty() { vec![path.into()] } else { runs.into_iter().collect() }
}
