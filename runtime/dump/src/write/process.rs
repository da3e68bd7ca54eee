//! One process's files in a run.
//!
//! Small tables are replaced whole, so they are valid after any kill. No descriptor is kept open,
//! since the application's table may be the only one.

use std::collections::HashMap;
use std::fs::{self, File, OpenOptions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::{Path, PathBuf};

use arrow_schema::Schema;

use super::messages::{self, Extent};
use super::room::Room;
use super::{Account, Body, Purpose};
use crate::layout::{FORMAT_VERSION, JOB_KEY, VERSION_KEY, process_id, table_path};
use crate::shared::Member;
use crate::{Column, Row, Table};

/// Rows in a batch of a replaced table, which may have long rows.
const SNAPSHOT_ROWS: usize = 512;

/// Writes one process's part of each table.
pub struct ProcessWriter {
    run: PathBuf,
    job: String,
    name: String,
    /// `None` if the rows are of many processes, and begin with the common columns themselves.
    rank: Option<u32>,
    body: Body,
    room: Room,
    /// Set if it writes to files that it shares.
    pub member: Option<Member>,
    /// Its part of the job's share of the disk, if that is bounded.
    pub account: Option<Account>,
    /// What the whole job's MPI calls can count on in the run, if that is bounded.
    pub room_for_calls: Option<u64>,
    /// Those whose tables get no more rows, for want of that share.
    ended: Vec<Purpose>,
}

impl ProcessWriter {
    /// A writer for the process whose files are called `name`. It touches nothing yet.
    pub fn new(run: PathBuf, job: String, name: String, rank: u32) -> Self {
        let (body, room, member, account, room_for_calls, ended) = Default::default();
        Self {
            run,
            job,
            name,
            rank: Some(rank),
            body,
            room,
            member,
            account,
            room_for_calls,
            ended,
        }
    }

    #[cfg(feature = "read")]
    pub(crate) fn of_many(run: PathBuf, job: String, name: String) -> Self {
        Self { rank: None, ..Self::new(run, job, name, 0) }
    }

    /// The name of its files.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Sets the directory of a writer that has written nothing yet.
    pub fn move_to(&mut self, run: PathBuf) {
        self.run = run;
    }

    /// Sets the rank of the rows that are written from now on.
    pub fn set_rank(&mut self, rank: u32) {
        self.rank = Some(rank);
    }

    /// Replaces a table. A reader sees the old rows or the new ones, whatever happens.
    pub fn replace<R: Row>(
        &mut self,
        table: &Table<R>,
        rows: impl IntoIterator<Item = R>,
    ) -> io::Result<()> {
        let mut len = 0;
        if self.member_for(table.name).is_none() {
            replace_file(&self.path(table.name), |draft| {
                let file = BufWriter::with_capacity(64 << 10, draft);
                self.write_whole(table, file, rows.into_iter(), true).map(|written| len = written)
            })?;
        } else {
            let bytes = self.whole(table, rows)?;
            let Self { member: Some(member), account, .. } = self else { return Ok(()) };
            len = member.replace(table.name, &bytes, |more| {
                account.iter_mut().try_for_each(|it| it.fit_draft(table.name, more))
            })?;
        }
        self.account.iter_mut().for_each(|account| account.resize(table.name, len));
        Ok(())
    }

    /// The bytes of a file with these rows.
    pub(crate) fn whole<R: Row>(
        &mut self,
        table: &Table<R>,
        rows: impl IntoIterator<Item = R>,
    ) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.write_whole(table, &mut bytes, rows.into_iter(), false).map(|_| bytes)
    }

    /// Set if it shares its file of a table.
    pub(super) fn member_for(&mut self, table: &str) -> Option<&mut Member> {
        self.member.as_mut()?.for_table(table)
    }

    /// Whether tables of this purpose have ended early, because the job's share of the disk ran short.
    pub fn has_ended(&self, purpose: Purpose) -> bool {
        self.ended.contains(&purpose)
    }

    /// Ends them.
    pub fn end(&mut self, purpose: Purpose) {
        if !self.has_ended(purpose) {
            self.ended.push(purpose);
        }
    }

    /// Whether a growing table's file may have `len` bytes. After a refusal, it never may.
    pub(super) fn may_grow(&mut self, table: &str, purpose: Purpose, len: u64) -> io::Result<bool> {
        let len = len + self.member_for(table).map_or(0, |member| member.overhead(table));
        if !self.has_ended(purpose)
            && let Some(account) = &mut self.account
            && !account.grow(table, purpose, len)?
        {
            self.end(purpose);
        }
        Ok(!self.has_ended(purpose))
    }

    /// Fails if `bytes` more of a growing table would all but fill the disk.
    pub(super) fn take_room(&mut self, bytes: usize) -> io::Result<()> {
        self.room.take(bytes as u64, &self.run)
    }

    /// Returns the most that the file's length can be. A draft takes room on the disk as it grows.
    fn write_whole<R: Row>(
        &mut self,
        table: &Table<R>,
        mut file: impl Write,
        mut rows: impl Iterator<Item = R>,
        is_draft: bool,
    ) -> io::Result<u64> {
        let schema = self.schema::<R>();
        let (mut bytes, mut batches) = (Vec::new(), Vec::new());
        messages::header(&mut bytes, &schema);
        let header_len = bytes.len() as u64;
        let mut offset = 0;
        loop {
            offset += bytes.len() as u64;
            let len = offset + messages::footer_bound(header_len, batches.len());
            self.account
                .iter_mut()
                .filter(|_| is_draft)
                .try_for_each(|account| account.fit_draft(table.name, len))?;
            file.write_all(&bytes)?;
            bytes.clear();
            let batch: Vec<R> = rows.by_ref().take(SNAPSHOT_ROWS).collect();
            if batch.is_empty() {
                messages::footer(&mut file, &schema, header_len, &batches)?;
                return file.flush().map(|()| len);
            }
            let write = |body: &mut Body| R::write(batch.iter(), body);
            batches.push(self.encode_columns(&mut bytes, offset, batch.len(), write));
        }
    }

    pub(super) fn path(&self, table: &str) -> PathBuf {
        table_path(&self.run, table, &self.name)
    }

    pub(crate) fn schema<R: Row>(&self) -> Schema {
        schema_of(&R::columns(), self.rank.is_some(), &self.job)
    }

    /// Rows with the columns that they would have in a file.
    pub fn batch<R: Row>(&self, rows: &[R]) -> super::Batch {
        super::Batch::new(self.schema::<R>(), process_id(&self.name), self.rank.unwrap_or(0), rows)
    }

    /// Appends a batch that will lie at `offset`. `write` adds the table's own columns.
    pub(crate) fn encode_columns(
        &mut self,
        out: &mut Vec<u8>,
        offset: u64,
        rows: usize,
        write: impl FnOnce(&mut Body),
    ) -> Extent {
        self.body.clear();
        if let Some(rank) = &self.rank {
            self.body.repeat(&process_id(&self.name), rows);
            self.body.repeat(rank, rows);
        }
        write(&mut self.body);
        messages::batch(out, &self.body, rows, offset)
    }
}

/// With `adds_common`, the columns that every table begins with come before these.
pub(crate) fn schema_of(columns: &[Column], adds_common: bool, job: &str) -> Schema {
    let common = Column::COMMON.iter().filter(|_| adds_common);
    let fields: Vec<_> = common.chain(columns).map(Column::field).collect();
    let notes = [(VERSION_KEY, FORMAT_VERSION.to_string()), (JOB_KEY, job.to_owned())];
    let notes: HashMap<String, String> = notes.map(|(key, value)| (key.to_owned(), value)).into();
    Schema::new_with_metadata(fields, notes)
}

/// Has `write` fill a draft, which then takes the file's place.
pub(crate) fn replace_file(
    path: &Path,
    write: impl FnOnce(File) -> io::Result<()>,
) -> io::Result<()> {
    // Arrow readers skip names that begin with a dot.
    let name = path.file_stem().unwrap_or_default().to_string_lossy();
    let draft = path.with_file_name(format!(".{name}.{}", std::process::id()));
    let written = create(&draft).and_then(write);
    written.and_then(|()| fs::rename(&draft, path)).inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Creates a table's file, and its directory if this is the first.
pub(super) fn create(path: &Path) -> io::Result<File> {
    create_with(path, File::options().write(true).create(true).truncate(true))
}

/// The same, as the options say.
pub(crate) fn create_with(path: &Path, options: &OpenOptions) -> io::Result<File> {
    match (options.open(path), path.parent()) {
        (Err(error), Some(directory)) if error.kind() == ErrorKind::NotFound => {
            match fs::create_dir(directory) {
                Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
                _ => options.open(path),
            }
        }
        (result, _) => result,
    }
}
