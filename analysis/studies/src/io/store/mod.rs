//! A store of jobs: `TABLE/date=DAY/part-BATCH.parquet`, with days in UTC.
//!
//! A batch counts once `sources/part-BATCH.parquet` is there, which is written last. Readers pass
//! over the parts of any other batch, and the next writer removes them.

mod checksum;
mod part;
mod peers;
pub mod rows;
pub mod tables;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use laggard_secrets::presentable;
use rustix::fs::{FlockOperation, flock};
use rustix::io::Errno;
use serde::Deserialize;
use serde_json::json;

use part::{Row, Table};
pub use peers::Peer;
use tables::{DATED, JOBS, SOURCES};

/// Says that this is a store, and lists its columns.
const MARKER: &str = "laggard.store";
const LOCK: &str = ".lock";
const VERSION: u64 = 1;

/// What readers need of the file [`MARKER`].
#[derive(Deserialize)]
struct Marker {
    version: u64,
}

/// The jobs that `laggard io ingest` has added to a directory.
pub struct Store {
    path: PathBuf,
    batches: BTreeSet<u64>,
}

/// The only one that changes a store.
pub struct Writer {
    pub store: Store,
    _lock: File,
}

#[derive(Default)]
pub struct Batch {
    pub sources: Vec<Row>,
    /// By date, in the order of [`DATED`].
    dated: BTreeMap<String, [Vec<Row>; 3]>,
}

/// What is in a directory, in order. One that is missing has nothing.
fn entries(directory: &Path) -> Result<BTreeSet<PathBuf>> {
    let list = || directory.read_dir()?.map(|it| Ok(it?.path())).collect::<std::io::Result<_>>();
    match list() {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Ok(BTreeSet::new())
        }
        other => other.with_context(|| format!("cannot list {}", directory.display())),
    }
}

fn batch_of(part: &Path) -> Option<u64> {
    part.file_name()?.to_str()?.strip_prefix("part-")?.strip_suffix(".parquet")?.parse().ok()
}

impl Store {
    /// Fails for another directory, or an unknown format.
    pub fn open(path: &Path) -> Result<Self> {
        let marker =
            || anyhow::Ok(serde_json::from_slice::<Marker>(&fs::read(path.join(MARKER))?)?);
        let marker = marker().with_context(|| {
            format!("{} is not a store of `laggard io ingest`: {MARKER}", path.display())
        })?;
        let Marker { version } = marker;
        ensure!(version == VERSION, "{} has format {version}, not {VERSION}", path.display());
        let batches =
            entries(&path.join(SOURCES.name))?.iter().filter_map(|it| batch_of(it)).collect();
        Ok(Self { path: path.into(), batches })
    }

    /// Everything in a table's directories.
    fn files(&self, table: &Table) -> Result<Vec<PathBuf>> {
        let mut files = Vec::new();
        for entry in entries(&self.path.join(table.name))? {
            files.extend(if entry.is_dir() { entries(&entry)? } else { [entry].into() });
        }
        Ok(files)
    }

    /// A table's files, in order of date.
    pub(super) fn parts(&self, table: &Table) -> Result<Vec<PathBuf>> {
        let counts = |part: &PathBuf| batch_of(part).is_some_and(|it| self.batches.contains(&it));
        Ok(self.files(table)?.into_iter().filter(counts).collect())
    }
}

impl Batch {
    pub fn add(&mut self, date: String, rows: [Vec<Row>; 3]) {
        self.dated
            .entry(date)
            .or_default()
            .iter_mut()
            .zip(rows)
            .for_each(|(all, it)| all.extend(it));
    }
}

/// Another writer has the store.
#[derive(Debug, thiserror::Error)]
#[error("another `laggard io ingest` is adding to it")]
pub struct Busy;

/// Whether a directory holds at most what a first writer makes before the store.
pub fn is_unused(path: &Path) -> Result<bool> {
    Ok(entries(path)?.iter().all(|it| it.ends_with(LOCK) || part::is_draft(it)))
}

impl Writer {
    /// Creates the store if need be, and removes what an interrupted writer left.
    pub fn open(path: &Path) -> Result<Self> {
        fs::create_dir_all(path)?;
        let (marker, lock) = (path.join(MARKER), path.join(LOCK));
        ensure!(is_unused(path)? || marker.exists(), "it is neither a store nor empty");
        let lock = File::options().create(true).append(true).open(lock)?;
        match flock(&lock, FlockOperation::NonBlockingLockExclusive) {
            Err(Errno::WOULDBLOCK) => bail!(Busy),
            // Lustre may be mounted without locks.
            Ok(()) | Err(Errno::NOSYS | Errno::NOLCK | Errno::OPNOTSUPP) => {}
            Err(error) => return Err(error).context("cannot lock it"),
        }
        if !marker.exists() {
            let tables: serde_json::Map<_, _> =
                DATED.iter().map(|it| (it.name.into(), it.describe())).collect();
            let text = json!({ "version": VERSION, "tables": tables });
            part::replace(&marker, |mut file| Ok(writeln!(file, "{text:#}")?))?;
        }
        let store = Store::open(path)?;
        for table in DATED.into_iter().chain([&SOURCES]) {
            for file in store.files(table)? {
                let is_orphan = batch_of(&file).is_some_and(|it| !store.batches.contains(&it));
                if is_orphan || part::is_draft(&file) {
                    fs::remove_file(file)?;
                }
            }
        }
        // An earlier release, which wrote no checksums, also stored secrets.
        for part in store.parts(&JOBS)?.iter().filter(|part| !part::has_checksum(part)) {
            let at = JOBS.at("command");
            let mask = |job: &mut Row| job[at] = job[at].as_str().map(presentable).into();
            if let Err(error) = JOBS.update(part, mask) {
                laggard_progress::remark(&format!("{error:#}; its command lines may hold secrets"));
            }
        }
        Ok(Self { store, _lock: lock })
    }

    pub fn commit(&mut self, batch: Batch) -> Result<()> {
        if batch.sources.is_empty() {
            return Ok(());
        }
        let number = self.store.batches.last().map_or(1, |last| last + 1);
        let (name, root) = (format!("part-{number:06}.parquet"), &self.store.path);
        for (date, tables) in &batch.dated {
            for (table, rows) in DATED.iter().zip(tables).filter(|(_, rows)| !rows.is_empty()) {
                table
                    .write(&root.join(table.name).join(format!("date={date}")).join(&name), rows)?;
            }
        }
        SOURCES.write(&root.join(SOURCES.name).join(name), &batch.sources)?;
        self.store.batches.insert(number);
        Ok(())
    }
}
