//! Keeping [derived tables](crate::tables::DERIVED), and knowing whether they still hold.
//!
//! One small file vouches for them all, by a stamp of the files that they were made from and of
//! their own. So a run that has grown, a table that was edited or removed, and two analyses that wrote
//! at once all come to the same: the tables are stale, and are made again.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use crate::read::folder::{Folder, list};
use crate::tables::{self, DERIVED};
use crate::write::BATCH_ROWS;
use crate::{Appender, Narrow, Place, ProcessWriter, ReadError, Row, Rows, Run, Table, table_path};

/// Stands for a process in the names of their files.
const ANALYST: &str = "analysis";
/// The file that vouches: a line with the stamp, and then the jobs' totals. It is no table, so that
/// copies of a run have the same tables.
const VOUCHER: &str = ".analysis";
const MOST_VOUCHER_BYTES: u64 = 1 << 30;
/// Raised when the same run gives other tables, so that older ones are made again.
const RULES: u32 = 6;
/// What the analysis across ranks reads.
const INPUTS: [&str; 6] = {
    use tables::*;
    [PROCESSES.name, NAMES.name, COMMUNICATIONS.name, PENDING.name, CPUS.name, CUTS.name]
};

/// The state of a run's files. Take it before reading them.
#[derive(Clone, Copy)]
pub struct Stamp(pub u64);

impl Stamp {
    /// It reads no file. If several readers share a run, its stamp is the wrapping sum of theirs.
    pub fn of(run: &Run) -> Self {
        let processes = run.processes().iter().map(|it| hash((it, run.has_finished(it))));
        let files = INPUTS.into_iter().flat_map(|table| files_in(run, table));
        Self(processes.chain(files).fold(0, u64::wrapping_add))
    }

    /// The same, with what was derived in a directory.
    fn with_tables(self, directory: &Path, totals: &str) -> String {
        let files = DERIVED.map(|table| state(fs::metadata(table_path(directory, table, ANALYST))));
        format!("{:016x}", hash((env!("CARGO_PKG_VERSION"), RULES, self.0, files, totals)))
    }
}

fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

fn state(metadata: io::Result<fs::Metadata>) -> Option<(u64, i64, i64)> {
    metadata.ok().map(|it| (it.len(), it.mtime(), it.mtime_nsec()))
}

/// A hash of each of a reader's share of a table's files. Hidden ones are no part of it.
fn files_in(run: &Run, table: &str) -> impl Iterator<Item = u64> {
    let (entries, (number, count)) =
        (fs::read_dir(&run.folder(table).path).into_iter().flatten().flatten(), run.share);
    entries.filter_map(move |entry| {
        let name = entry.file_name();
        let is_own =
            !name.as_encoded_bytes().starts_with(b".") && hash(&name) as usize % count == number;
        let metadata = || {
            entry
                .metadata()
                .and_then(|it| if it.is_symlink() { fs::metadata(entry.path()) } else { Ok(it) })
        };
        is_own.then(|| hash((table, &name, state(metadata()))))
    })
}

/// Tables that hold for a run as it is.
#[derive(Clone, Debug)]
pub struct Derived {
    directory: PathBuf,
}

impl Derived {
    /// Those in a directory, which is usually the run's own, and their totals. `None` if they are
    /// missing or stale.
    pub fn open(directory: &Path, stamp: Stamp) -> Option<(Self, String)> {
        let path = directory.join(VOUCHER);
        fs::metadata(&path).ok().filter(|it| it.is_file() && it.len() <= MOST_VOUCHER_BYTES)?;
        let text = fs::read_to_string(path).ok()?;
        let (stored, totals) = text.split_once('\n')?;
        let holds = stored == stamp.with_tables(directory, totals);
        holds.then(|| (Self { directory: directory.to_owned() }, totals.to_owned()))
    }

    /// The rows of a table of whole numbers, more quickly.
    pub fn each<R: Row>(&self, table: &Table<R>, mut take: impl FnMut(R)) -> Result<(), ReadError> {
        let (source, mut place) =
            (Folder::new(self.directory.join(table.name)).source(ANALYST)?, Place::default());
        while let Some((batch, _)) = source.next(&mut place, usize::MAX)? {
            Narrow::new(&source, &batch)?.try_for_each(|row| row.map(&mut take))?;
        }
        Ok(())
    }

    /// The rows of all processes.
    pub fn rows<R: Row>(&self, table: &Table<R>) -> Result<Rows<R>, ReadError> {
        Folder::new(self.directory.join(table.name)).source(ANALYST).map(Rows::new)
    }
}

/// Tables that are being derived. Until they are [published](Self::publish), nothing has changed.
pub struct Drafts {
    directory: PathBuf,
    job: String,
    /// A hidden directory in that, so that no reader's pattern finds what a kill leaves there.
    hidden: PathBuf,
}

/// One of those.
pub struct Draft<R> {
    table: Table<R>,
    rows: Appender<R>,
    writer: ProcessWriter,
}

impl Drafts {
    /// Fails at once if the directory cannot be written.
    pub fn begin(run: &Run, directory: &Path) -> io::Result<Self> {
        // A run may come from anyone, and must not steer a change to somewhere else.
        if let Some(table) = DERIVED.into_iter().find(|table| directory.join(table).is_symlink()) {
            return Err(io::Error::other(format!("its {table} is a symbolic link")));
        }
        remove_drafts(directory)?;
        let hidden = directory.join(format!("{VOUCHER}.{}", std::process::id()));
        fs::create_dir(&hidden)?;
        Ok(Self { directory: directory.to_owned(), job: run.job().unwrap_or_default(), hidden })
    }

    /// Begins a table.
    pub fn table<R: Row>(&self, table: Table<R>) -> Draft<R> {
        let rows = Appender::new(Table::new(table.name, table.description));
        let writer = ProcessWriter::of_many(self.hidden.clone(), self.job.clone(), ANALYST.into());
        Draft { table, rows, writer }
    }

    /// Puts the finished drafts in place of all older tables. `totals` are kept with them.
    pub fn publish(self, stamp: Stamp, totals: &str) -> io::Result<Derived> {
        // This fails if another analysis has begun, and removed the drafts.
        let mut voucher = fs::File::create(self.hidden.join(VOUCHER))?;
        for table in DERIVED {
            let [draft, path] =
                [&self.hidden, &self.directory].map(|it| table_path(it, table, ANALYST));
            if draft.exists() {
                fs::create_dir_all(self.directory.join(table))?;
                fs::rename(draft, path)?;
            } else {
                remove_table(&self.directory, table)?;
            }
        }
        voucher.write_all(
            format!("{}\n{totals}", stamp.with_tables(&self.directory, totals)).as_bytes(),
        )?;
        fs::rename(self.hidden.join(VOUCHER), self.directory.join(VOUCHER))?;
        Ok(Derived { directory: self.directory.clone() })
    }
}

impl Drop for Drafts {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.hidden);
    }
}

impl<R: Row> Draft<R> {
    /// Adds rows that have been [encoded](encode), perhaps by another process.
    pub fn extend(&mut self, encoded: &[u8]) {
        self.rows.push_encoded(encoded, &mut self.writer);
    }

    /// Fails if any could not be written.
    pub fn finish(mut self) -> io::Result<()> {
        match self.rows.flush(&mut self.writer, true).error {
            Some(error) => Err(error),
            None if self.rows.is_empty() => self.writer.replace(&self.table, []),
            None => Ok(()),
        }
    }
}

/// Rows for a [`Draft`].
pub fn encode<R: Row>(rows: impl IntoIterator<Item = R>) -> Vec<u8> {
    let (mut rows, mut bytes) = (rows.into_iter(), Vec::new());
    let mut writer = ProcessWriter::of_many(PathBuf::new(), String::new(), String::new());
    loop {
        let batch: Vec<R> = rows.by_ref().take(BATCH_ROWS).collect();
        if batch.is_empty() {
            return bytes;
        }
        writer.encode_columns(&mut bytes, 0, batch.len(), |body| R::write(batch.iter(), body));
    }
}

fn remove_if_there(path: &Path) -> io::Result<()> {
    fs::remove_file(path)
        .or_else(|it| if it.kind() == ErrorKind::NotFound { Ok(()) } else { Err(it) })
}

/// Those of an analysis that was killed. One that is still going then stores nothing.
fn remove_drafts(directory: &Path) -> io::Result<()> {
    let is_draft = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.strip_prefix(VOUCHER)
            .and_then(|it| it.strip_prefix('.'))
            .is_some_and(|pid| pid.parse::<u32>().is_ok())
    };
    list(directory).unwrap_or_default().into_iter().filter(is_draft).try_for_each(|path| {
        // It is renamed first, so that the other cannot publish a part of it.
        let spent = path.with_extension("0");
        fs::rename(&path, &spent)
            .and_then(|()| fs::remove_dir_all(spent))
            .or_else(|it| if path.exists() { Err(it) } else { Ok(()) })
    })
}

fn remove_table(directory: &Path, table: &str) -> io::Result<()> {
    remove_if_there(&table_path(directory, table, ANALYST))?;
    let _ = fs::remove_dir(directory.join(table));
    Ok(())
}

/// Removes a run's own.
pub(crate) fn remove(run: &Path) -> io::Result<()> {
    remove_drafts(run)?;
    let mut tables = DERIVED.into_iter().filter(|table| !run.join(table).is_symlink());
    tables.try_for_each(|table| remove_table(run, table))?;
    remove_if_there(&run.join(VOUCHER))
}
