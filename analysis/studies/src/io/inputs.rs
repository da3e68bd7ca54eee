//! The logs and runs under some paths.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use laggard_dump::JOB_FILE;
use laggard_dump::tables::PROCESSES;
use laggard_progress::Progress;

/// A log or a run, with what tells that it has changed.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Input {
    pub path: PathBuf,
    pub size: i64,
    pub modified_ns: i64,
}

/// The logs and runs to be read.
#[derive(Default)]
pub struct Inputs {
    /// In order of path.
    pub all: BTreeSet<Input>,
    /// Why some could not be listed.
    pub errors: Vec<String>,
    /// Links may lead in a circle.
    directories: BTreeSet<PathBuf>,
}

pub fn is_log(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "darshan")
}

impl Inputs {
    /// Of the files in a directory, at any depth, those named `*.darshan` are taken.
    pub fn under(paths: &[PathBuf]) -> Result<Self> {
        let (mut inputs, progress) = (Self::default(), Progress::start("listing logs", None));
        for path in paths {
            let added = path.canonicalize().and_then(|real| inputs.add(real, &progress));
            added.with_context(|| format!("cannot read {}", path.display()))?;
        }
        Ok(inputs)
    }

    fn add(&mut self, path: PathBuf, progress: &Progress) -> std::io::Result<()> {
        let mut facts = path.metadata()?;
        if facts.is_dir() {
            if !path.join(JOB_FILE).is_file() {
                return self.walk(&path.canonicalize()?, progress);
            }
            facts = path.join(PROCESSES.name).metadata().unwrap_or(facts);
        }
        let modified_ns =
            facts.mtime().saturating_mul(1_000_000_000).saturating_add(facts.mtime_nsec());
        self.all.insert(Input { path, size: facts.len() as i64, modified_ns });
        progress.advance(1);
        Ok(())
    }

    fn walk(&mut self, directory: &Path, progress: &Progress) -> std::io::Result<()> {
        if !self.directories.insert(directory.into()) {
            return Ok(());
        }
        for entry in directory.read_dir()? {
            let entry = entry?;
            let path = entry.path();
            // A pipe would block the batch.
            let is_wanted =
                is_log(&path) && (entry.file_type()?.is_file() || path.is_file()) || path.is_dir();
            if is_wanted
                && !entry.file_name().as_encoded_bytes().starts_with(b".")
                && let Err(error) = self.add(path.clone(), progress)
            {
                self.errors.push(format!("cannot read {}: {error}", path.display()));
            }
        }
        Ok(())
    }
}
