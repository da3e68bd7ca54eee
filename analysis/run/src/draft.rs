//! A directory or file that gets its name only when it is whole, and is otherwise removed.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::{TempDir, TempPath};

const TAKEN: &str = "it exists already, and is not an empty directory";
const FILE_TAKEN: &str = "it exists already";

/// Notes the user's wish to stop, in place of ending the process.
#[derive(Clone)]
pub struct Interruption(Arc<AtomicBool>);

impl Interruption {
    /// Takes over SIGHUP, SIGINT and SIGTERM, for the rest of the process's life.
    pub fn watch() -> Result<Self> {
        let has_come = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, has_come.clone())?;
        }
        Ok(Self(has_come))
    }

    /// Whether any has.
    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

/// A hidden directory beside the result. Dropping it removes what is unpublished.
pub struct Draft {
    directory: TempDir,
    wanted: PathBuf,
    is_file: bool,
    /// What [`check_signals`](Self::check_signals) looks at.
    pub interruption: Interruption,
}

impl Draft {
    /// The result is to be the directory `wanted`, which must be missing or empty.
    pub fn new(wanted: &Path) -> Result<Self> {
        let wanted = wanted.canonicalize().or_else(|_| std::path::absolute(wanted))?;
        let is_empty = || wanted.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(wanted.symlink_metadata().is_err() || is_empty(), TAKEN);
        let interruption = Interruption::watch()?;
        let parent = wanted.parent().unwrap_or(&wanted);
        fs::create_dir_all(parent)?;
        let directory = tempfile::Builder::new()
            .prefix(".laggard-draft-")
            .permissions(Permissions::from_mode(0o777))
            .tempdir_in(parent)?;
        Ok(Self { directory, wanted, is_file: false, interruption })
    }

    /// The result is to be the [`file`](Self::file) in the draft's directory.
    pub fn of_file(wanted: &Path) -> Result<Self> {
        ensure!(wanted.symlink_metadata().is_err(), FILE_TAKEN);
        Ok(Self { is_file: true, ..Self::new(wanted)? })
    }

    /// Where to write a result that is one file.
    pub fn file(&self) -> PathBuf {
        self.path().join("file")
    }

    /// The draft's directory.
    pub fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Fails once the user has asked to stop.
    pub fn check_signals(&self) -> Result<()> {
        ensure!(!self.interruption.has_come(), "interrupted");
        Ok(())
    }

    /// A rename replaces nothing but an empty directory, whatever has appeared meanwhile.
    pub fn publish(mut self) -> Result<()> {
        if self.is_file {
            return match TempPath::try_from_path(self.file())?.persist_noclobber(&self.wanted) {
                Err(failure) if failure.error.kind() == ErrorKind::AlreadyExists => {
                    bail!(FILE_TAKEN)
                }
                other => Ok(other.map_err(|failure| failure.error)?),
            };
        }
        match fs::rename(self.path(), &self.wanted) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => bail!(TAKEN),
            other => other?,
        }
        self.directory.disable_cleanup(true);
        Ok(())
    }
}
