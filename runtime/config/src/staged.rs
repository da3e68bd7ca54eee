//! What a job has on node-local storage: a stage, `ROOT/laggard-UID-JOB/NAME`, for each process.
//!
//! A stage is laid out as a run. Its process holds a lock on it for as long as it lives.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use laggard_dump::tables::{PROCESSES, TOPOLOGY};
use laggard_dump::{JOB_FILE, Mirror, Snapshot};
use rustix::fs::{FlockOperation, flock};

use crate::job;

fn user_id() -> u32 {
    // SAFETY: no preconditions.
    unsafe { libc::geteuid() }
}

/// The directory under `root` that holds this user's stages of a job.
pub fn common_directory(root: &Path, job: &str) -> PathBuf {
    root.join(format!("laggard-{}-{}", user_id(), job::file_safe(job)))
}

/// Fails unless the directory is this user's. Others can write to `/tmp`, and guess a job's id.
pub fn check_private(directory: &Path) -> io::Result<()> {
    let found = fs::symlink_metadata(directory)?;
    match found.is_dir() && found.uid() == user_id() {
        true => Ok(()),
        false => Err(io::Error::other(format!("{} is somebody else's", directory.display()))),
    }
}

/// Locks a stage until the file is closed. It fails if a living process has the stage.
pub fn lock(directory: &Path) -> io::Result<File> {
    let file = File::open(directory)?;
    match flock(&file, FlockOperation::NonBlockingLockExclusive) {
        Err(rustix::io::Errno::WOULDBLOCK) => Err(ErrorKind::WouldBlock.into()),
        _ => Ok(file),
    }
}

/// Removes a stage and, if it was the job's last on this host, what the processes shared.
pub fn remove(stage: &Path) {
    let _ = fs::remove_dir_all(stage);
    let Some(common) = stage.parent() else { return };
    if stages(common).is_empty() {
        for shared in [TOPOLOGY.name, PROCESSES.name] {
            let _ = fs::remove_dir_all(common.join(shared));
        }
        let _ = fs::remove_dir(common);
    }
}

fn stages(common: &Path) -> Vec<String> {
    let entries = fs::read_dir(common).into_iter().flatten().flatten();
    let names = entries.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| ![TOPOLOGY.name, PROCESSES.name].contains(&&**name)).collect()
}

fn owner(directory: &Path) -> Option<String> {
    let path = Some(directory.join(JOB_FILE)).filter(|path| path.is_file())?;
    Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|job| !job.is_empty())
}

/// A job's stages on this host.
pub struct Staged {
    common: PathBuf,
    job: String,
}

impl Staged {
    fn at(common: PathBuf) -> Option<Self> {
        let job = stages(&common).iter().find_map(|name| owner(&common.join(name)))?;
        (common.file_name() == common_directory(&common, &job).file_name())
            .then_some(Self { common, job })
    }

    /// Those for `run`, given the root or the job's directory in it. If `run` has no job yet, the
    /// root must have only one.
    pub fn find(directory: &Path, run: &Path) -> io::Result<Option<Self>> {
        let job = owner(run);
        let mut found: Vec<Self> = match (Self::at(directory.to_owned()), &job) {
            (Some(given), _) => vec![given],
            (None, Some(job)) => Vec::from_iter(Self::at(common_directory(directory, job))),
            (None, None) => {
                fs::read_dir(directory)?.flatten().filter_map(|it| Self::at(it.path())).collect()
            }
        };
        found.retain(|it| job.as_ref().is_none_or(|job| *job == it.job));
        if let [first, _, ..] = &found[..] {
            let example = first.common.display();
            return Err(io::Error::other(format!("it holds several jobs; name one, as {example}")));
        }
        Ok(found.pop())
    }

    /// Moves the files of the dead processes into `run`, and returns the number of those.
    pub fn move_to(&self, run: &Path) -> io::Result<u64> {
        check_private(&self.common)?;
        let (run, mut fetched) = (job::claim(run, &self.job)?, 0);
        for name in stages(&self.common) {
            let stage = self.common.join(&name);
            if let Ok(_lock) = lock(&stage) {
                let mut mirror = Mirror::default();
                mirror.copy(Snapshot::take(&stage, &name)?, &run)?;
                mirror.finish(&self.job)?;
                remove(&stage);
                fetched += 1;
            }
        }
        Ok(fetched)
    }
}
