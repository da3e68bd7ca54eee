//! Changing a run that has been recorded: repairing and packing it.
//!
//! Every step leaves a run that reads as it did before, so a command may be killed at any moment
//! and simply run again.

mod merge;
mod pack;
mod repair;
mod shared;
mod swap;
mod whole;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::FlockOperation;
use rustix::io::Errno;

pub use pack::{Packing, Progress, pack, pack_into};
pub use repair::{Repairs, repair};
pub use shared::close_summaries;
pub use whole::Whole;

use crate::layout::PACKED;
use crate::read::folder::list;
use crate::{ReadError, Run, tables};

/// Each message names the path and the cause.
#[derive(Debug, thiserror::Error)]
pub enum UpkeepError {
    /// The run cannot be read.
    #[error(transparent)]
    Read(#[from] ReadError),
    /// The system refused a change, or it would not be safe.
    #[error("cannot write {}: {cause}", path.display())]
    Write {
        /// The file or directory.
        path: PathBuf,
        /// The reason.
        cause: io::Error,
    },
    /// The caller asked to stop.
    #[error("interrupted")]
    Interrupted,
}

type Result<T, E = UpkeepError> = std::result::Result<T, E>;

/// Names the path at which a change failed.
fn at<E: Into<io::Error>>(path: &Path) -> impl FnOnce(E) -> UpkeepError {
    move |cause| UpkeepError::Write { path: path.to_owned(), cause: cause.into() }
}

/// Keeps other commands from repairing or packing a run, where its file system has locks.
pub struct Lock {
    _directory: File,
}

impl Lock {
    /// Fails at once if another holds it.
    pub fn take(run: &Run) -> Result<Self> {
        let directory = File::open(run.path()).map_err(at(run.path()))?;
        match rustix::fs::flock(&directory, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => {
                Err(at(run.path())(io::Error::other("it is being repaired or packed already")))
            }
            _ => Ok(Self { _directory: directory }),
        }
    }
}

fn is_known(table: &str) -> bool {
    tables::all().iter().any(|(name, ..)| *name == table)
}

/// The run's recorded tables, with any that a later release added, but not a user's own directories.
fn tables_of(run: &Run) -> Result<Vec<String>> {
    let mut names: Vec<String> = tables::all().iter().map(|(name, ..)| (*name).into()).collect();
    for path in list(run.path())? {
        let Some(name) = path.file_name().and_then(|name| name.to_str()) else { continue };
        let aside = name.strip_prefix('.').and_then(|name| name.strip_suffix(".unpacked"));
        let name = aside.unwrap_or(name);
        if name.is_empty() || name.starts_with('.') || names.iter().any(|known| known == name) {
            continue;
        }
        let folder = run.folder(name);
        let is_ours = |process: &String| match folder.source(process) {
            Ok(source) => source.schema().is_some(),
            Err(error) => matches!(error, ReadError::Newer { .. }),
        };
        if folder.own().unwrap_or_default().iter().chain([&PACKED.into()]).any(is_ours) {
            names.push(name.into());
        }
    }
    names.retain(|name| {
        !tables::DERIVED.contains(&&**name) && run.folder(name).path.symlink_metadata().is_ok()
    });
    names.sort();
    Ok(names)
}

/// A run may come from anyone, and must not steer a change to somewhere else.
fn refuse_link(path: &Path) -> Result<()> {
    match path.is_symlink() {
        true => Err(at(path)(io::Error::other("it is a symbolic link; `pack -o` makes a copy"))),
        false => Ok(()),
    }
}

/// Waits until a file, or a directory's list of names, would survive a crash.
fn sync(path: &Path) -> Result<()> {
    match File::open(path).and_then(|file| file.sync_all()) {
        Err(cause) if cause.kind() == io::ErrorKind::InvalidInput => Ok(()),
        other => other.map_err(at(path)),
    }
}
