//! Two-level output: the collector writes to node-local storage, and another thread copies that to
//! the run directory. Only the copier ever waits for the shared file system.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::time::{Duration, Instant};

use laggard_dump::{JOB_FILE, Mirror, Snapshot};

use crate::session::Config;
use crate::settings::Mode;
use crate::staged::{check_private, common_directory, lock, remove};
use crate::{home, threads};

/// Short enough for `laggard top` to see that the process lives.
const COPY_INTERVAL: Duration = Duration::from_secs(5);

pub(crate) struct Stage {
    pub directory: PathBuf,
    pub common: PathBuf,
    name: String,
    wanted: &'static Path,
    next_copy: Instant,
    snapshots: SyncSender<Snapshot>,
    /// Gives the outcome of the last copy.
    copier: Receiver<Option<io::Result<PathBuf>>>,
    _lock: File,
}

impl Stage {
    pub fn start(
        config: &'static Config,
        is_first: bool,
        root: &Path,
        name: &str,
    ) -> io::Result<Self> {
        let common = common_directory(root, &config.job);
        let directory = common.join(name);
        let create = || {
            fs::create_dir_all(root)?;
            DirBuilder::new().mode(0o700).recursive(true).create(&common)?;
            check_private(&common)?;
            fs::create_dir(&directory)
        };
        // A process that is ending may remove the common directory in between.
        create().or_else(|_| create())?;
        let _lock = lock(&directory)?;
        fs::write(directory.join(JOB_FILE), format!("{}\n", config.job))
            .inspect_err(|_| remove(&directory))?;
        let (snapshots, queue) = sync_channel(1);
        let shared = common.clone();
        let (outcome, copier) = sync_channel(1);
        let copy = move || drop(outcome.send(copy_all(config, is_first, &shared, queue)));
        threads::spawn("laggard-copy", threads::USUAL_STACK_BYTES, copy)?;
        let (name, wanted, next_copy) = (name.to_owned(), &*config.directory, Instant::now());
        Ok(Self { directory, common, name, wanted, next_copy, snapshots, copier, _lock })
    }

    /// Has the files copied as they are now, if that is due and the copier is free.
    pub fn offer(&mut self, is_urgent: bool) {
        if (is_urgent || Instant::now() >= self.next_copy)
            && let Ok(snapshot) = Snapshot::take(&self.directory, &self.name)
            && self.snapshots.try_send(snapshot).is_ok()
        {
            self.next_copy = Instant::now() + COPY_INTERVAL;
        }
    }

    /// Waits for the last copy. The stage is removed only if that worked.
    pub fn close(self) -> Result<PathBuf, String> {
        let Self { directory, common, name, wanted, snapshots, copier, .. } = self;
        let offered = Snapshot::take(&directory, &name).map(|last| drop(snapshots.send(last)));
        drop(snapshots);
        let copied = copier.recv().ok().flatten().unwrap_or(Err(ErrorKind::Interrupted.into()));
        let run = offered.and(copied).map_err(|error| {
            let [wanted, common] = [wanted, &common].map(|path| crate::quote(path.as_os_str()));
            format!(
                "cannot copy to {wanted}: {error}. To fetch the rest, run on this host `laggard repair --staging {common} {wanted}`"
            )
        })?;
        remove(&directory);
        Ok(run)
    }
}

/// Returns the outcome of the last copy.
fn copy_all(
    config: &Config,
    is_first: bool,
    common: &Path,
    queue: Receiver<Snapshot>,
) -> Option<io::Result<PathBuf>> {
    let (mut run, mut mirror) = (None, Mirror::default());
    let copy = |snapshot| {
        let run: &PathBuf = match &mut run {
            Some(claimed) => claimed,
            unclaimed => unclaimed.insert(home::claim_run(config, is_first)?),
        };
        if config.settings.mode == Some(Mode::Triggered) {
            crate::flight::relay(run, common);
        }
        let copied = mirror.copy(snapshot, run);
        crate::usage::note_copies();
        copied.map(|()| run.clone())
    };
    queue.into_iter().map(copy).last()
}
