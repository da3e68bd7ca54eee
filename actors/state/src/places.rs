//! Where a checkpoint's files are, and what their names say.
//!
//! ```text
//! LOCAL/NAME/ID.RANK.new          written, and perhaps not by all ranks
//! LOCAL/NAME/ID.RANK.data         the same file, once all have theirs on their disks
//! LOCAL/NAME/ID.SET-PLACE.parity
//! LOCAL/NAME/.spare.RANK           a file that no checkpoint needs, to be written over; or `.spare.SET-PLACE`
//! SHARED/NAME/ID/RANK.data        the directory is made when the checkpoint counts, and filled later
//! ```

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use rustix::fs::{FlockOperation, flock};
use serde::{Deserialize, Serialize};

/// How long the processes of a killed job may take to let go of their lock.
const PATIENCE: Duration = Duration::from_secs(10);

const SPARE: &str = ".spare.";

/// A checkpoint. Its number is above all that its job could see, and its job's mark tells it from one on a
/// host that was away.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Id {
    pub number: u64,
    pub mark: u64,
}

impl std::fmt::Display for Id {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{:06}-{:016x}", self.number, self.mark)
    }
}

impl Id {
    /// `None` unless the name is one of ours.
    fn of(path: &Path) -> Option<Self> {
        let text = path.file_name()?.to_str()?.split('.').next()?;
        let (number, mark) = text.split_once('-')?;
        let id = Self { number: number.parse().ok()?, mark: u64::from_str_radix(mark, 16).ok()? };
        (id.to_string() == text && id.number < u64::MAX / 2).then_some(id)
    }
}

#[derive(Clone)]
pub struct Places {
    pub local: PathBuf,
    pub shared: Option<PathBuf>,
}

/// In order. A directory that is missing has none.
fn entries(directory: &Path) -> Result<Vec<PathBuf>> {
    let list = || directory.read_dir()?.map(|it| Ok(it?.path())).collect::<io::Result<Vec<_>>>();
    let mut paths = match list() {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        other => other.with_context(|| format!("cannot read {}", directory.display()))?,
    };
    paths.sort();
    Ok(paths)
}

fn is_data(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "data")
}

/// Makes the changes to a directory's names durable.
pub fn sync(directory: &Path) -> io::Result<()> {
    File::open(directory)?.sync_all()
}

/// Makes a directory that outlasts a crash.
pub fn create(directory: &Path) -> Result<()> {
    let missing = directory.ancestors().take_while(|it| !it.exists()).count();
    let create = || {
        fs::create_dir_all(directory)?;
        directory.ancestors().skip(1).take(missing).try_for_each(sync)
    };
    create().with_context(|| format!("cannot make {}", directory.display()))
}

impl Places {
    pub fn fresh(&self, id: Id, rank: usize) -> PathBuf {
        self.local.join(format!("{id}.{rank}.new"))
    }

    pub fn data(&self, id: Id, rank: usize) -> PathBuf {
        self.local.join(format!("{id}.{rank}.data"))
    }

    pub fn parity(&self, id: Id, set: usize, place: usize) -> PathBuf {
        self.local.join(format!("{id}.{set}-{place}.parity"))
    }

    pub fn copies(&self, id: Id) -> Option<PathBuf> {
        Some(self.shared.as_ref()?.join(id.to_string()))
    }

    pub fn copy(&self, id: Id, rank: usize) -> Option<PathBuf> {
        Some(self.copies(id)?.join(format!("{rank}.data")))
    }

    /// Keeps another job on this host out, for as long as the file is open. Some file systems have no locks.
    pub fn lock(&self, host: u32) -> Result<File> {
        let (path, start) = (self.local.join(format!(".lock-{host:08x}")), Instant::now());
        let file =
            File::create(&path).with_context(|| format!("cannot write {}", path.display()))?;
        while flock(&file, FlockOperation::NonBlockingLockExclusive)
            == Err(rustix::io::Errno::WOULDBLOCK)
        {
            if start.elapsed() > PATIENCE {
                bail!("another job is using {}", self.local.display());
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        Ok(file)
    }

    /// The local files, with their checkpoints. The two directories may be one.
    fn local_files(&self) -> Result<impl Iterator<Item = (Id, PathBuf)>> {
        let files = entries(&self.local)?.into_iter().filter(|it| it.extension().is_some());
        Ok(files.filter_map(|path| Some((Id::of(&path)?, path))))
    }

    pub fn files_of(&self, id: Id) -> Result<Vec<PathBuf>> {
        Ok(self.local_files()?.filter(|it| it.0 == id).map(|it| it.1).collect())
    }

    /// Each local checkpoint, and whether it is known here to have counted.
    pub fn local_ids(&self) -> Result<BTreeMap<Id, bool>> {
        let mut ids = BTreeMap::new();
        self.local_files()?.for_each(|(id, path)| *ids.entry(id).or_default() |= is_data(&path));
        Ok(ids)
    }

    /// In order. All of these have counted.
    pub fn shared_ids(&self) -> Result<Vec<Id>> {
        let paths = self.shared.as_deref().map(entries).transpose()?.unwrap_or_default();
        let mut ids: Vec<_> = paths
            .iter()
            .filter(|it| it.extension().is_none())
            .filter_map(|it| Id::of(it))
            .collect();
        ids.sort();
        Ok(ids)
    }

    /// What cannot be removed now is tried again after the next checkpoint.
    pub fn remove_local(&self, is_unwanted: impl Fn(Id) -> bool) {
        let files = self.local_files().into_iter().flatten();
        files.filter(|it| is_unwanted(it.0)).for_each(|(_, path)| drop(fs::remove_file(path)));
    }

    /// Where a part or a parity goes that is no longer needed.
    fn spare(&self, path: &Path) -> Option<PathBuf> {
        let whose = path.file_name()?.to_str()?.split('.').nth(1)?;
        Some(self.local.join(format!("{SPARE}{whose}")))
    }

    /// As [`remove_local`](Self::remove_local), but keeps files to write over. That saves finding pages and blocks for
    /// the next checkpoint, which can take longer than filling them. Nothing may be reading these.
    pub fn retire_local(&self, is_unwanted: impl Fn(Id) -> bool) {
        for (_, path) in self.local_files().into_iter().flatten().filter(|it| is_unwanted(it.0)) {
            if self.spare(&path).is_none_or(|spare| fs::rename(&path, spare).is_err()) {
                let _ = fs::remove_file(path);
            }
        }
    }

    /// Frees a path for a new part or parity, and moves a spare file there if there is one.
    pub fn prepare(&self, path: &Path) {
        let _ = fs::remove_file(path);
        // Another link to it is somebody's backup.
        let is_ours = |spare: &PathBuf| {
            spare.symlink_metadata().is_ok_and(|it| it.is_file() && it.nlink() == 1)
        };
        self.spare(path).filter(is_ours).map(|spare| fs::rename(spare, path));
    }

    pub fn remove_spares(&self) {
        let is_spare = |path: &PathBuf| {
            path.file_name().is_some_and(|it| it.as_encoded_bytes().starts_with(SPARE.as_bytes()))
        };
        entries(&self.local)
            .into_iter()
            .flatten()
            .filter(is_spare)
            .for_each(|path| drop(fs::remove_file(path)));
    }

    /// Keeps the copy that is under way, and the two newest that have every rank's part, of which that may be one.
    pub fn remove_shared(&self, under_way: Id, ranks: usize) {
        let mut whole = 0;
        for id in
            self.shared_ids().unwrap_or_default().into_iter().rev().filter(|it| *it <= under_way)
        {
            let Some(directory) = self.copies(id) else { continue };
            let Ok(parts) = entries(&directory) else { continue };
            if whole < 2 && parts.iter().filter(|it| is_data(it)).count() >= ranks {
                whole += 1;
            } else if id != under_way {
                let _ = fs::remove_dir_all(directory);
            }
        }
    }
}
