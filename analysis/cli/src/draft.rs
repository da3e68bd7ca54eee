//! A directory that gets its name only when it is whole, and is otherwise removed.

use std::fs::{self, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Result, bail, ensure};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use tempfile::TempDir;

const TAKEN: &str = "it exists already, and is not an empty directory";

/// Notes the user's wish to stop, in place of ending the process.
#[derive(Clone)]
pub struct Interruption(Arc<AtomicBool>);

impl Interruption {
    pub fn watch() -> Result<Self> {
        let has_come = Arc::new(AtomicBool::new(false));
        for signal in [SIGHUP, SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, has_come.clone())?;
        }
        Ok(Self(has_come))
    }

    pub fn has_come(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }
}

pub struct Draft {
    directory: TempDir,
    wanted: PathBuf,
    pub interruption: Interruption,
}

impl Draft {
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
        Ok(Self { directory, wanted, interruption })
    }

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
        match fs::rename(self.path(), &self.wanted) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => bail!(TAKEN),
            other => other?,
        }
        self.directory.disable_cleanup(true);
        Ok(())
    }
}
