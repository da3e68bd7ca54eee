//! One Arrow file, which is not trusted.
//!
//! An Arrow file contains a stream. Reading that, not the footer, serves killed runs too. Every
//! length is checked against the file and a limit before anything is allocated for it.

use std::collections::HashMap;
use std::fs::{File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use arrow_buffer::Buffer;
use arrow_ipc::{Block, Message};
use arrow_schema::{ArrowError, SchemaRef};
use parking_lot::Mutex;
use rustix::fs::{Mode, OFlags};

use super::{ReadError, tail};
use crate::layout::{
    CONTINUATION, END_OF_STREAM, FIRST_MESSAGE, FORMAT_VERSION, MAGIC, VERSION_KEY,
};
use crate::seal;
use crate::shared::holding::Pieces;

/// The most for a schema or a batch's description; and for a batch, before or after decompression.
pub(super) const MOST_MESSAGE_BYTES: u64 = 1 << 20;
const MOST_BATCH_BYTES: u64 = 256 << 20;
const MOST_BATCH_ROWS: u64 = 1 << 20;
const MOST_FOOTER_BYTES: u64 = 256 << 20;
/// Most of a run's files are smaller. They are read with one call, and not a dozen.
const SMALL_BYTES: u64 = 32 << 10;
const MISMATCH: &str = "a checksum does not match";

/// The schema last seen in a table, with its bytes. A table's files mostly have the same.
#[derive(Default)]
pub(crate) struct LastSchema(Mutex<Option<(Buffer, SchemaRef)>>);

pub(crate) struct TableFile {
    pub path: PathBuf,
    pub(super) file: File,
    pub metadata: Metadata,
    len: u64,
    /// Where its bytes are, if it is one process's among others in that file.
    pub pieces: Option<Arc<Pieces>>,
    /// If its batches have the rows of several processes, the one that is wanted.
    pub only: Option<u64>,
    /// All of it, if it is small.
    bytes: Option<Buffer>,
    /// Where the mark that ends the stream is, if a footer follows it.
    stream_end: Option<u64>,
    /// Whether it has checksums, which an earlier release or another writer does not add.
    pub is_sealed: bool,
}

/// A batch, and where it lies in its file.
#[derive(Clone)]
pub(crate) struct Batch {
    pub rows: RecordBatch,
    pub block: Block,
    /// Its size once decompressed.
    pub bytes: u64,
}

impl Batch {
    pub fn end(&self) -> u64 {
        (self.block.offset() + i64::from(self.block.metaDataLength()) + self.block.bodyLength())
            as u64
    }
}

/// Why there is no message at an offset.
enum Stop {
    Io(io::Error),
    /// `needs` is how far the message claims to reach.
    Bad {
        why: String,
        needs: u64,
    },
}

fn bad(why: impl ToString, needs: u64) -> Stop {
    Stop::Bad { why: why.to_string(), needs }
}

pub(crate) type Opened = (File, Metadata);

/// `None` if there is no such file.
pub(crate) fn open(path: &Path) -> Result<Option<Opened>, ReadError> {
    // Opening a FIFO would otherwise wait for a writer.
    let flags = OFlags::RDONLY | OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let opened = rustix::fs::open(path, flags, Mode::empty()).map_err(io::Error::from);
    match opened.map(File::from).and_then(|file| Ok((file.metadata()?, file))) {
        Ok((metadata, file)) if metadata.is_file() => Ok(Some((file, metadata))),
        Ok(_) => Err(ReadError::damaged(path, "it is not a regular file")),
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(ReadError::Io { path: path.to_owned(), cause }),
    }
}

impl TableFile {
    /// `None` if there is no such file.
    pub fn open(path: PathBuf) -> Result<Option<Self>, ReadError> {
        let Some((file, metadata)) = open(&path)? else { return Ok(None) };
        let len = metadata.len();
        Self {
            path,
            file,
            metadata,
            len,
            pieces: None,
            only: None,
            bytes: None,
            stream_end: None,
            is_sealed: false,
        }
        .examine()
        .map(Some)
    }

    /// One process's file inside a shared one, with its bytes if those have been read.
    pub fn inside(
        path: PathBuf,
        (file, metadata): Opened,
        pieces: Arc<Pieces>,
        bytes: Option<Buffer>,
    ) -> Result<Self, ReadError> {
        let len = pieces.state().len;
        Self {
            path,
            file,
            metadata,
            len,
            pieces: Some(pieces),
            only: None,
            bytes,
            stream_end: None,
            is_sealed: false,
        }
        .examine()
    }

    /// For one whose last part is gone.
    pub fn cut_short(self) -> Self {
        Self { stream_end: None, ..self }
    }

    fn examine(mut self) -> Result<Self, ReadError> {
        if self.bytes.is_none() && self.len <= SMALL_BYTES {
            self.bytes = Some(self.read(0, SMALL_BYTES).map_err(|cause| self.refused(cause))?);
        }
        self.stream_end = self.find_stream_end().map_err(|cause| self.refused(cause))?;
        let head = self.read(FIRST_MESSAGE + 8, seal::HEAD_BYTES as u64);
        self.is_sealed = seal::body_len(&head.map_err(|cause| self.refused(cause))?).is_some();
        Ok(self)
    }

    fn find_stream_end(&self) -> io::Result<Option<u64>> {
        let Some(at) = self.len().checked_sub(10) else { return Ok(None) };
        let last = self.read(at, 10)?;
        let Some((length, _)) = last.split_first_chunk().filter(|(_, magic)| magic == MAGIC) else {
            return Ok(None);
        };
        let Some(end) = at.checked_sub(u64::from(u32::from_le_bytes(*length)) + 8) else {
            return Ok(None);
        };
        Ok((*self.read(end, 8)? == END_OF_STREAM).then_some(end))
    }

    /// As of when it was opened.
    pub fn len(&self) -> u64 {
        self.len
    }

    pub fn has_footer(&self) -> bool {
        self.stream_end.is_some()
    }

    /// Whether the batches end at an offset, with a footer after them.
    pub fn ends_at(&self, offset: u64) -> bool {
        self.stream_end == Some(offset)
    }

    pub fn footer(&self) -> Result<Buffer, ReadError> {
        let start = self.stream_end.ok_or_else(|| self.damaged("it is cut short"))? + 8;
        let footer = match self.len() - 10 - start {
            len if len > MOST_FOOTER_BYTES => Err(self.damaged("its footer is impossibly long")),
            len => self.read(start, len).map_err(|cause| self.refused(cause)),
        }?;
        match seal::holds_for_description(&footer, start, self.is_sealed) {
            true => Ok(footer),
            false => Err(self.damaged(format!("in its footer, {MISMATCH}"))),
        }
    }

    /// Fewer bytes than asked for where the file ends. A writer shortens it after a failed write.
    pub fn read(&self, offset: u64, len: u64) -> io::Result<Buffer> {
        let len = len.min(self.len().saturating_sub(offset)) as usize;
        if let Some(all) = &self.bytes {
            let start = all.len().min(offset as usize);
            return Ok(all.slice_with_length(start, len.min(all.len() - start)));
        }
        let mut bytes = vec![0; len];
        if let Some(pieces) = &self.pieces {
            return pieces.read(&self.file, offset, &mut bytes).map(|()| Buffer::from_vec(bytes));
        }
        let mut filled = 0;
        while filled < bytes.len() {
            match self.file.read_at(&mut bytes[filled..], offset + filled as u64) {
                Ok(0) => bytes.truncate(filled),
                Ok(count) => filled += count,
                Err(cause) if cause.kind() == ErrorKind::Interrupted => {}
                Err(cause) => return Err(cause),
            }
        }
        Ok(Buffer::from_vec(bytes))
    }

    pub fn damaged(&self, why: impl ToString) -> ReadError {
        ReadError::damaged(&self.path, why)
    }

    fn refused(&self, cause: io::Error) -> ReadError {
        ReadError::Io { path: self.path.clone(), cause }
    }

    /// The schema, and where the first batch starts. `None` if the file ends before that.
    pub fn schema(&self, last: &LastSchema) -> Result<Option<(SchemaRef, u64)>, ReadError> {
        let head = self.read(0, FIRST_MESSAGE).map_err(|cause| self.refused(cause))?;
        let agreeing = head.iter().zip(MAGIC).take_while(|(found, due)| found == due).count();
        if agreeing < MAGIC.len() {
            return match self.is_tail(0, agreeing as u64 + 1)? {
                true => Ok(None),
                false => Err(self.damaged("it is not an Arrow file")),
            };
        }
        let decode = || {
            let bytes = self.description(FIRST_MESSAGE)?;
            let end = FIRST_MESSAGE + 8 + bytes.len() as u64;
            let mut last = last.0.lock();
            if let Some((_, schema)) = last.as_ref().filter(|(known, _)| *known == bytes) {
                return Ok((schema.clone(), end));
            }
            let found = parse(&bytes, end)?.header_as_schema();
            let found = found.ok_or_else(|| bad("it has no schema", end))?;
            let schema = Arc::new(guard(end, || arrow_ipc::convert::try_fb_to_schema(found))?);
            if version(&schema).is_none() {
                return Err(bad("it has no Laggard format version", end));
            }
            *last = Some((bytes, schema.clone()));
            Ok((schema, end))
        };
        let Some((schema, end)) = self.judge(FIRST_MESSAGE, decode())? else { return Ok(None) };
        match version(&schema) {
            Some(version) if version > FORMAT_VERSION => {
                Err(ReadError::Newer { path: self.path.clone(), version })
            }
            // Zeros can pass for the end of a schema.
            _ if !self.has_footer() && self.is_tail(end, end)? => Ok(None),
            _ => Ok(Some((schema, end))),
        }
    }

    /// The batch at `offset`. `None` after the last whole one.
    pub fn batch(&self, schema: &SchemaRef, offset: u64) -> Result<Option<Batch>, ReadError> {
        if offset == self.stream_end.unwrap_or(self.len()) {
            return Ok(None);
        }
        self.judge(offset, self.decode(schema, offset))
    }

    /// A message that cannot be read is no error where a kill or a crash explains it.
    fn judge<T>(&self, offset: u64, found: Result<T, Stop>) -> Result<Option<T>, ReadError> {
        match found {
            Ok(found) => Ok(Some(found)),
            Err(Stop::Io(cause)) => Err(self.refused(cause)),
            Err(Stop::Bad { needs, .. }) if self.is_tail(offset, needs)? => Ok(None),
            Err(Stop::Bad { why, .. }) if offset == FIRST_MESSAGE => Err(self.damaged(why)),
            Err(Stop::Bad { why, .. }) => {
                let place = self.pieces.as_ref().and_then(|it| it.place(offset)).unwrap_or(offset);
                Err(self.damaged(format!("at byte {place}, {why}")))
            }
        }
    }

    fn is_tail(&self, offset: u64, needs: u64) -> Result<bool, ReadError> {
        match self.has_footer() {
            true => Ok(false),
            false => tail::is_unfinished(self, offset, needs).map_err(|cause| self.refused(cause)),
        }
    }

    fn part(&self, offset: u64, len: u64) -> Result<Buffer, Stop> {
        let needs = offset.saturating_add(len);
        let is_inside = needs <= self.stream_end.unwrap_or(self.len());
        let bytes = self.read(offset, if is_inside { len } else { 0 }).map_err(Stop::Io)?;
        if bytes.len() as u64 == len { Ok(bytes) } else { Err(bad("a length is too great", needs)) }
    }

    /// The part of a message before its body.
    fn description(&self, offset: u64) -> Result<Buffer, Stop> {
        let prefix = self.part(offset, 8)?;
        let len = u64::from(u32::from_le_bytes([prefix[4], prefix[5], prefix[6], prefix[7]]));
        let bytes = match len {
            _ if prefix[..4] != CONTINUATION => Err(bad("no Arrow message begins", offset + 4)),
            // What follows is part of a footer.
            0 => Err(bad("the batches end early", u64::MAX)),
            _ if len > MOST_MESSAGE_BYTES => Err(bad("a length is too great", offset + 8)),
            _ => self.part(offset + 8, len),
        }?;
        match seal::holds_for_description(&bytes, offset + 8, self.is_sealed) {
            true => Ok(bytes),
            false => Err(bad(MISMATCH, offset + 8 + len)),
        }
    }

    fn decode(&self, schema: &SchemaRef, offset: u64) -> Result<Batch, Stop> {
        let description = self.description(offset)?;
        let start = offset + 8 + description.len() as u64;
        let message = parse(&description, start)?;
        let header = message.header_as_record_batch();
        let header = header.ok_or_else(|| bad("a message is not a batch of rows", start))?;
        let too_large = |needs| bad("a batch claims more than 2^20 rows or 256 MiB", needs);
        let (len, rows) = (message.bodyLength() as u64, header.length() as u64);
        let mut nodes = header.nodes().into_iter().flatten();
        if len > MOST_BATCH_BYTES
            || rows > MOST_BATCH_ROWS
            || nodes.any(|node| node.length() as u64 > MOST_BATCH_BYTES)
        {
            return Err(too_large(start));
        }
        let body = self.part(start, len)?;
        // Only zeros follow the last byte but two of the last buffer, which ends a zstd frame.
        let ends = header.buffers().into_iter().flatten().filter(|it| it.length() > 0);
        let last = ends.map(|it| it.offset().saturating_add(it.length()) as u64).max();
        let end = start + last.unwrap_or(0).min(len).saturating_sub(2);
        if !seal::holds_for_body(&description, &body) {
            return Err(bad(MISMATCH, end));
        }
        let bytes = plain_bytes(&header, &body);
        if bytes > MOST_BATCH_BYTES {
            return Err(too_large(end));
        }
        // Zeros can pass for a batch without rows.
        if rows == 0 && !self.has_footer() {
            return Err(bad("a batch has no rows", end));
        }
        let (schema, none, version) = (schema.clone(), HashMap::new(), message.version());
        let read =
            || arrow_ipc::reader::read_record_batch(&body, header, schema, &none, None, &version);
        let block = Block::new(offset as i64, (start - offset) as i32, len as i64);
        Ok(Batch { rows: guard(end, read)?, block, bytes })
    }
}

fn version(schema: &SchemaRef) -> Option<u32> {
    schema.metadata().get(VERSION_KEY)?.parse().ok()
}

fn parse(bytes: &[u8], needs: u64) -> Result<Message<'_>, Stop> {
    // A flatbuffer's parts may overlap, and so unfold to far more than its length.
    let limit = 4 * MOST_MESSAGE_BYTES as usize;
    let options = flatbuffers::VerifierOptions { max_apparent_size: limit, ..Default::default() };
    arrow_ipc::root_as_message_with_opts(&options, bytes)
        .map_err(|_| bad("an Arrow message is malformed", needs))
}

/// What a body's buffers say that they decompress to.
fn plain_bytes(header: &arrow_ipc::RecordBatch, body: &[u8]) -> u64 {
    let size = |buffer: &arrow_ipc::Buffer| {
        let is_compressed = header.compression().is_some() && buffer.length() >= 8;
        let prefix = body.get(buffer.offset() as usize..).and_then(<[u8]>::first_chunk);
        match prefix.filter(|_| is_compressed).map(|prefix| i64::from_le_bytes(*prefix)) {
            None | Some(-1) => buffer.length() as u64,
            Some(declared) => declared as u64,
        }
    };
    header.buffers().into_iter().flatten().map(size).fold(0, u64::saturating_add)
}

/// Runs Arrow's decoder, which panics on some corrupt input.
fn guard<T>(needs: u64, decode: impl FnOnce() -> Result<T, ArrowError>) -> Result<T, Stop> {
    match catch_unwind(AssertUnwindSafe(decode)) {
        Ok(decoded) => decoded.map_err(|error| {
            let detail: String = error.to_string().chars().take(120).collect();
            bad(format!("its data cannot be decoded ({detail})"), needs)
        }),
        Err(_) => Err(bad("its Arrow structure is inconsistent", needs)),
    }
}

/// The name of a table's file without its ending, unless it is hidden or something else.
pub(crate) fn stem(path: &Path) -> Option<&str> {
    let name = path.file_name()?.to_str()?.strip_suffix(".arrow")?;
    Some(name).filter(|name| !name.is_empty() && !name.starts_with('.'))
}
