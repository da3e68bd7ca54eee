//! Writes the rows of many processes to one file.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchOptions, new_null_array};
use arrow_ipc::writer::{DictionaryTracker, IpcDataGenerator, IpcWriteContext, IpcWriteOptions};
use arrow_ipc::{Block, CompressionType, MetadataVersion};
use arrow_schema::{ArrowError, DataType, Field, Schema, SchemaRef};

use super::Result;
use crate::ReadError;
use crate::read::folder::Folder;
use crate::read::packed::{Entry, write_entry};
use crate::write::{Ending, messages};

const LEVEL: i32 = 3;
/// The most rows and bytes in a batch of one process; and in one that several share, since reading
/// any of them decodes it whole.
const OWN: (usize, u64) = (32 << 10, 8 << 20);
const SHARED: (usize, u64) = (4 << 10, 256 << 10);
const MOST_COLUMNS: usize = 1024;

/// Every column that any of the processes has. `None` if no file reaches to its schema.
pub(super) fn common_schema(folder: &Folder, processes: &[String]) -> Result<Option<SchemaRef>> {
    let mut common: Option<SchemaRef> = None;
    for process in processes {
        let source = folder.source(process)?;
        let Some(schema) = source.schema() else { continue };
        if common.as_ref() != Some(schema) {
            let united = unite(common.as_ref().unwrap_or(schema), schema);
            common = Some(Arc::new(united.map_err(|why| ReadError::damaged(source.path(), why))?));
        }
    }
    Ok(common)
}

fn unite(common: &Schema, other: &Schema) -> Result<Schema, String> {
    if other.fields().len() > MOST_COLUMNS || common.fields().len() > MOST_COLUMNS {
        return Err(format!("its table has more than {MOST_COLUMNS} columns"));
    }
    let mut theirs: HashMap<_, _> = other.fields().iter().map(|it| (it.name(), it)).collect();
    if theirs.len() < other.fields().len() {
        return Err("two of its columns have one name".into());
    }
    if let Some(field) = other.fields().iter().find(|field| !is_plain(field.data_type())) {
        return Err(format!("its column {} has a type that Laggard cannot pack", field.name()));
    }
    let mut fields = Vec::new();
    for field in common.fields() {
        let same = theirs.remove(field.name());
        if same.is_some_and(|same| same.data_type() != field.data_type()) {
            return Err(format!("its column {} has another type in other files", field.name()));
        }
        let is_nullable = field.is_nullable() || same.is_none_or(|same| same.is_nullable());
        fields.push(Field::clone(field).with_nullable(is_nullable));
    }
    let added = other.fields().iter().filter(|field| theirs.contains_key(field.name()));
    fields.extend(added.map(|field| Field::clone(field).with_nullable(true)));
    Ok(Schema::new_with_metadata(fields, common.metadata().clone()))
}

/// Whether a column stands alone in its batch, and takes little room when it is null.
fn is_plain(kind: &DataType) -> bool {
    use DataType::*;
    match kind {
        List(item) | LargeList(item) => !item.data_type().is_nested() && is_plain(item.data_type()),
        Null | Boolean | Utf8 | LargeUtf8 | Binary | LargeBinary => true,
        Time32(_) | Time64(_) => false,
        _ => kind.is_primitive(),
    }
}

/// The batch with nulls for the columns of `schema` that it lacks.
pub(super) fn widen(schema: &SchemaRef, batch: &RecordBatch) -> Result<RecordBatch, ArrowError> {
    let column = |field: &Arc<Field>| match batch.column_by_name(field.name()) {
        Some(column) => column.clone(),
        None => new_null_array(field.data_type(), batch.num_rows()),
    };
    let columns = schema.fields().iter().map(column).collect();
    let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
    RecordBatch::try_new_with_options(schema.clone(), columns, &options)
}

pub(super) struct Merger {
    file: BufWriter<File>,
    options: IpcWriteOptions,
    context: IpcWriteContext,
    blocks: Vec<Block>,
    schema: SchemaRef,
    index: String,
    most_rows: usize,
    /// Where the next batch will be, its parts so far, and their rows and bytes.
    offset: u64,
    parts: Vec<RecordBatch>,
    held: (usize, u64),
    is_shared: bool,
    process: Entry,
}

fn system_error(error: ArrowError) -> io::Error {
    match error {
        ArrowError::IoError(_, cause) => cause,
        other => io::Error::other(other),
    }
}

impl Merger {
    pub fn create(path: &Path, schema: SchemaRef, most_rows: usize) -> io::Result<Self> {
        let mut file = BufWriter::with_capacity(256 << 10, File::create_new(path)?);
        let options = IpcWriteOptions::try_new(8, false, MetadataVersion::V5)
            .and_then(|options| options.try_with_compression(Some(CompressionType::ZSTD)))
            .and_then(|options| options.try_with_compression_level(Some(LEVEL)))
            .map_err(system_error)?;
        let mut header = Vec::new();
        messages::header(&mut header, &schema);
        file.write_all(&header)?;
        let offset = header.len() as u64;
        let (context, blocks, index, parts, held, is_shared) = Default::default();
        let process = Entry { offset, skip: 0, rows: 0 };
        Ok(Self {
            file,
            options,
            context,
            blocks,
            schema,
            index,
            most_rows,
            offset,
            parts,
            held,
            is_shared,
            process,
        })
    }

    /// Adds rows, which take `bytes`, to those of the present process.
    pub fn push(&mut self, batch: &RecordBatch, bytes: u64) -> io::Result<()> {
        let len = batch.num_rows();
        let row_bytes = (bytes / len as u64).max(1);
        let mut done = 0;
        while done < len {
            let (most_rows, most_bytes) = if self.is_shared { SHARED } else { OWN };
            let room = (most_rows.min(self.most_rows) - self.held.0)
                .min(((most_bytes - self.held.1) / row_bytes).max(1) as usize);
            let count = room.min(len - done);
            self.parts.push(widen(&self.schema, &batch.slice(done, count)).map_err(system_error)?);
            self.held = (self.held.0 + count, self.held.1 + count as u64 * row_bytes);
            self.process.rows += count as u64;
            done += count;
            // A part keeps all of the batch that it is from in memory.
            if count == room || self.held.1 >= most_bytes || self.parts.len() >= 1024 {
                self.write()?;
            }
        }
        Ok(())
    }

    /// Gives the rows since the previous call to `process`.
    pub fn end_process(&mut self, process: &str) -> io::Result<()> {
        write_entry(&mut self.index, process, self.process);
        if self.held.0 >= SHARED.0 || self.held.1 >= SHARED.1 {
            self.write()?;
        }
        self.is_shared = self.held.0 > 0;
        self.process = Entry { offset: self.offset, skip: self.held.0, rows: 0 };
        Ok(())
    }

    fn write(&mut self) -> io::Result<()> {
        if !self.parts.is_empty() {
            let batch = arrow_select::concat::concat_batches(&self.schema, &self.parts);
            // No column that can be packed has a dictionary.
            let (encoder, mut none) = (IpcDataGenerator::default(), DictionaryTracker::new(false));
            let encode =
                |batch| encoder.encode(&batch, &mut none, &self.options, &mut self.context);
            let (_, encoded) = batch.and_then(encode).map_err(system_error)?;
            let (mut bytes, body) = (Vec::new(), &encoded.arrow_data);
            let len = messages::frame(&mut bytes, &encoded.ipc_message, body, self.offset);
            self.file.write_all(&bytes)?;
            self.blocks.push(Block::new(self.offset as i64, len as i32, body.len() as i64));
            self.offset += bytes.len() as u64;
        }
        (self.parts, self.held, self.is_shared) = Default::default();
        Ok(())
    }

    /// Returns once the file would survive a crash.
    pub fn finish(mut self) -> io::Result<()> {
        self.write()?;
        let (schema, blocks, index) = (&*self.schema, &self.blocks[..], Some(&*self.index));
        self.file.write_all(&Ending { schema, blocks, index, is_sealed: true }.at(self.offset))?;
        self.file.into_inner()?.sync_all()
    }
}
