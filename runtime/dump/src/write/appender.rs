//! A table that grows.

use std::fs::{File, OpenOptions};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;

use super::messages::{self, Extent};
use super::process::{ProcessWriter, create};
use super::{Body, Purpose};
use crate::{Row, Table};

/// A batch of spans this long stays in the second-level cache while it is encoded.
pub(crate) const BATCH_ROWS: usize = 4096;
const WRITE_BYTES: usize = 256 << 10;
/// What is kept for another try while writes fail.
const HELD_BYTES: usize = 512 << 10;

/// Appends rows to one process's file of a table. The file appears with its first row.
///
/// No descriptor is kept between writes. After a failed write the file still ends at a whole batch,
/// and later writes go on from there. A short failure loses nothing.
pub struct Appender<R> {
    table: Table<R>,
    /// Decides how soon it ends when the job's share of the disk runs short.
    pub purpose: Purpose,
    batch_rows: usize,
    rows: Vec<R>,
    /// Encoded, but not yet written.
    bytes: Vec<u8>,
    /// Their length at which to write.
    write_at: usize,
    buffered_rows: u64,
    batches: Vec<Extent>,
    written_batches: usize,
    header_len: u64,
    written_len: u64,
    unwritten: u64,
    error: Option<io::Error>,
}

impl<R: Row> Appender<R> {
    /// An appender with no rows yet.
    pub fn new(table: Table<R>) -> Self {
        Self::with_batches_of(BATCH_ROWS, table)
    }

    /// The same, with shorter batches, for a table that is read from many processes at once.
    pub fn with_batches_of(batch_rows: usize, table: Table<R>) -> Self {
        let (rows, bytes, batches) = Default::default();
        Self {
            purpose: Purpose::of(table.name),
            table,
            batch_rows,
            rows,
            bytes,
            batches,
            write_at: WRITE_BYTES,
            buffered_rows: 0,
            written_batches: 0,
            header_len: 0,
            written_len: 0,
            unwritten: 0,
            error: None,
        }
    }

    /// Adds a row.
    #[inline(always)]
    pub fn push(&mut self, row: R, writer: &mut ProcessWriter) {
        self.rows.push(row);
        if self.rows.len() == self.batch_rows {
            self.end_batch(writer);
        }
    }

    #[inline(never)]
    fn end_batch(&mut self, writer: &mut ProcessWriter) {
        if self.rows.is_empty() {
            return;
        }
        let mut rows = std::mem::take(&mut self.rows);
        self.add_batch(rows.len(), writer, |body| R::write(rows.iter(), body));
        rows.clear();
        self.rows = rows;
    }

    /// Adds `rows` rows as one batch, whose columns `write` gives.
    pub(super) fn push_batch(
        &mut self,
        rows: usize,
        writer: &mut ProcessWriter,
        write: impl FnOnce(&mut Body),
    ) {
        self.end_batch(writer);
        self.add_batch(rows, writer, write);
    }

    /// Adds batches that were encoded for another place. Their rows are not counted if they are lost.
    #[cfg(feature = "read")]
    pub(crate) fn push_encoded(&mut self, mut batches: &[u8], writer: &mut ProcessWriter) {
        while let Some((batch, rest)) = messages::split(batches) {
            self.add_encoded(0, writer, |_, out, offset| messages::moved(out, batch, offset));
            batches = rest;
        }
    }

    fn add_batch(
        &mut self,
        rows: usize,
        writer: &mut ProcessWriter,
        write: impl FnOnce(&mut Body),
    ) {
        self.add_encoded(rows, writer, |writer, out, offset| {
            writer.encode_columns(out, offset, rows, write)
        });
    }

    /// `encode` appends a batch that will lie at an offset.
    fn add_encoded(
        &mut self,
        rows: usize,
        writer: &mut ProcessWriter,
        encode: impl FnOnce(&mut ProcessWriter, &mut Vec<u8>, u64) -> Extent,
    ) {
        if writer.has_ended(self.purpose) {
            return;
        }
        if self.is_empty() {
            messages::header(&mut self.bytes, &writer.schema::<R>());
            self.header_len = self.bytes.len() as u64;
        }
        let offset = self.len();
        self.batches.push(encode(writer, &mut self.bytes, offset));
        self.buffered_rows += rows as u64;
        if self.bytes.len() >= self.write_at {
            self.write(writer, false);
        }
    }

    fn open(&self, writer: &ProcessWriter) -> io::Result<File> {
        let path = writer.path(self.table.name);
        if self.written_len == 0 {
            create(&path)
        } else {
            OpenOptions::new().write(true).open(path)
        }
    }

    fn write(&mut self, writer: &mut ProcessWriter, is_last: bool) {
        let closed_len = self.len() + messages::footer_bound(self.header_len, self.batches.len());
        let may_grow = writer.may_grow(self.table.name, self.purpose, closed_len);
        // As at a limit on its size, the table ends here, and its later rows are not losses.
        if matches!(may_grow, Ok(false)) {
            self.batches.truncate(self.written_batches);
            (self.bytes, self.buffered_rows) = Default::default();
            return;
        }
        let written = may_grow.and_then(|_| writer.take_room(self.bytes.len())).and_then(|()| {
            if let Some(member) = writer.member_for(self.table.name) {
                return member.extend(self.table.name, self.written_len, &self.bytes);
            }
            let file = self.open(writer)?;
            let written = file.write_all_at(&self.bytes, self.written_len);
            written.inspect_err(|_| drop(file.set_len(self.written_len)))
        });
        match written {
            Ok(()) => {
                self.written_len += self.bytes.len() as u64;
                self.written_batches = self.batches.len();
            }
            Err(error) => {
                if self.written_len == 0 {
                    let _ = std::fs::remove_file(writer.path(self.table.name));
                }
                self.error.get_or_insert(error);
                if self.bytes.len() < HELD_BYTES && !is_last {
                    return self.write_at = self.bytes.len() + WRITE_BYTES;
                }
                self.batches.truncate(self.written_batches);
                self.unwritten += self.buffered_rows;
            }
        }
        self.bytes.clear();
        (self.buffered_rows, self.write_at) = (0, WRITE_BYTES);
    }

    /// Writes every row so far. With `close`, also the footer, after which nothing may be added.
    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.end_batch(writer);
        if !self.bytes.is_empty() {
            self.write(writer, close);
        }
        let mut whole = true;
        if close
            && self.written_len > 0
            && let Err(error) = self.write_footer(writer)
        {
            self.error.get_or_insert(error);
            whole = false;
        }
        Flushed { unwritten: std::mem::take(&mut self.unwritten), whole, error: self.error.take() }
    }

    fn write_footer(&self, writer: &mut ProcessWriter) -> io::Result<()> {
        let schema = writer.schema::<R>();
        if let Some(member) = writer.member_for(self.table.name) {
            let mut footer = Vec::new();
            messages::footer(&mut footer, &schema, self.header_len, &self.batches)?;
            return member.extend(self.table.name, self.written_len, &footer);
        }
        let mut file = BufWriter::new(self.open(writer)?);
        file.seek(SeekFrom::Start(self.written_len))?;
        messages::footer(&mut file, &schema, self.header_len, &self.batches)?;
        file.flush()
    }

    /// Whether rows have been lost since the previous flush.
    pub fn has_failed(&self) -> bool {
        self.unwritten > 0
    }

    /// The bytes encoded so far.
    pub fn len(&self) -> u64 {
        self.written_len + self.bytes.len() as u64
    }

    /// Whether no row has been encoded.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

/// What has gone wrong since the previous flush.
#[must_use]
pub struct Flushed {
    /// The rows that could not be written.
    pub unwritten: u64,
    /// False if a file was left without its footer.
    pub whole: bool,
    /// The first error.
    pub error: Option<io::Error>,
}

impl Flushed {
    /// The outcome of two flushes together.
    pub fn and(self, other: Self) -> Self {
        let (unwritten, whole) = (self.unwritten + other.unwritten, self.whole && other.whole);
        Self { unwritten, whole, error: self.error.or(other.error) }
    }
}
