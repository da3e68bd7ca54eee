//! Two-level output: the collector writes to node-local storage, and another thread copies that to
//! the run directory. Only the copier ever waits for the shared file system.
//!
//! The copier gets open files and their lengths just after a flush. That is a consistent snapshot, which
//! costs the collector no copying.

use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use laggard_config::settings::Mode;
use laggard_config::staged::{check_private, common_directory, lock, remove};
use laggard_dump::{Account, JOB_FILE, Mirror, ProcessWriter, Purpose, Snapshot};

use crate::host::session::Config;
use crate::host::{home, threads};

/// Short enough for `laggard top` to see that the process lives.
const COPY_INTERVAL: Duration = Duration::from_secs(5);

/// A snapshot to copy, and perhaps a sender to drop once that has been tried.
type Request = (Snapshot, Option<SyncSender<()>>);

/// What the copier has to tell the collector.
#[derive(Default)]
struct News {
    /// Those for which the run has no more room.
    ended: Vec<Purpose>,
    /// The bytes of the stage that are free again.
    freed: u64,
    room_for_calls: Option<u64>,
}

pub(crate) struct Stage {
    pub directory: PathBuf,
    pub common: PathBuf,
    name: String,
    wanted: &'static Path,
    next_copy: Instant,
    snapshots: SyncSender<Request>,
    news: Arc<Mutex<News>>,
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
    ) -> io::Result<(Self, Option<Account>)> {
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
        let account = fs::write(directory.join(JOB_FILE), format!("{}\n", config.job))
            .and_then(|()| Account::open(&common, config.settings.disk, home::RESERVE_BYTES))
            .inspect_err(|_| remove(&directory))?;
        let (snapshots, queue) = sync_channel(1);
        let news = Arc::default();
        let (shared, told) = (common.clone(), Arc::clone(&news));
        let (outcome, copier) = sync_channel(1);
        let copy = move || drop(outcome.send(copy_all(config, is_first, &shared, queue, &told)));
        threads::spawn("laggard-copy", threads::USUAL_STACK_BYTES, copy)?;
        let (name, wanted, next_copy) = (name.to_owned(), &*config.directory, Instant::now());
        Ok((
            Self { directory, common, name, wanted, next_copy, snapshots, news, copier, _lock },
            account,
        ))
    }

    /// Tells the process's writer what the copies so far mean for its space.
    pub fn inform(&self, writer: &mut ProcessWriter) {
        let News { ended, freed, room_for_calls } =
            std::mem::take(&mut *self.news.lock().unwrap_or_else(PoisonError::into_inner));
        ended.into_iter().for_each(|purpose| writer.end(purpose));
        writer.room_for_calls = room_for_calls.or(writer.room_for_calls);
        writer.account.iter_mut().for_each(|account| account.refund(freed));
    }

    /// Returns once a copy of the files as they are now has been tried.
    pub fn await_copy(&self) {
        let (done, awaited) = sync_channel(1);
        if let Ok(snapshot) = Snapshot::take(&self.directory, &self.name)
            && self.snapshots.send((snapshot, Some(done))).is_ok()
        {
            let _ = awaited.recv();
        }
    }

    /// Has the files copied as they are now, if that is due and the copier is free.
    pub fn offer(&mut self, is_urgent: bool) {
        if (is_urgent || Instant::now() >= self.next_copy)
            && let Ok(snapshot) = Snapshot::take(&self.directory, &self.name)
            && self.snapshots.try_send((snapshot, None)).is_ok()
        {
            self.next_copy = Instant::now() + COPY_INTERVAL;
        }
    }

    /// Waits for the last copy. The stage is removed only if that worked.
    pub fn close(self, account: Option<Account>) -> Result<PathBuf, String> {
        let Self { directory, common, name, wanted, snapshots, copier, .. } = self;
        let offered =
            Snapshot::take(&directory, &name).map(|last| drop(snapshots.send((last, None))));
        drop(snapshots);
        let copied = copier.recv().ok().flatten().unwrap_or(Err(ErrorKind::Interrupted.into()));
        let run = offered.and(copied).map_err(|error| {
            let [wanted, common] = [wanted, &common].map(|path| laggard_config::quote(path.as_os_str()));
            format!(
                "cannot copy to {wanted}: {error}. To fetch the rest, run on this host `laggard repair --staging {common} {wanted}`"
            )
        })?;
        account.into_iter().for_each(Account::abandon);
        remove(&directory);
        Ok(run)
    }
}

/// Returns the outcome of the last copy.
fn copy_all(
    config: &Config,
    is_first: bool,
    common: &Path,
    queue: Receiver<Request>,
    news: &Mutex<News>,
) -> Option<io::Result<PathBuf>> {
    let (mut run, mut mirror) = (None, Mirror::default());
    let copy = |(snapshot, _done): Request| {
        let run: &PathBuf = match &mut run {
            Some(claimed) => claimed,
            unclaimed => {
                let claimed = home::claim_run(config, is_first)?;
                mirror.account = Account::join(&claimed, &config.job, config.settings.disk, 0)?;
                unclaimed.insert(claimed)
            }
        };
        if config.settings.mode == Some(Mode::Triggered) {
            crate::services::flight::relay(run, common);
        }
        let copied = mirror.copy(snapshot, run);
        crate::pipeline::usage::note_copies();
        let mut news = news.lock().unwrap_or_else(PoisonError::into_inner);
        news.ended.clone_from(&mirror.ended);
        news.room_for_calls = mirror.account.as_ref().and_then(Account::sure_for_calls);
        news.freed += std::mem::take(&mut mirror.freed);
        copied.map(|()| run.clone())
    };
    let last = queue.into_iter().map(copy).last();
    let last = last.map(|copied| copied.and_then(|run| mirror.finish(&config.job).map(|()| run)));
    mirror.account.into_iter().for_each(Account::close);
    last
}
