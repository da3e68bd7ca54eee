//! A table whose processes share one file, with an index in its footer.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use arrow_schema::SchemaRef;
use parking_lot::Mutex;

use super::ReadError;
use super::file::{Batch, LastSchema, TableFile};
use crate::layout::INDEX_KEY;

/// Where a process's rows are. They are adjacent.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Entry {
    /// The batch in which they start.
    pub offset: u64,
    /// The rows of other processes before them in that batch.
    pub skip: usize,
    pub rows: u64,
}

/// Adds a line to the text of an index.
pub(crate) fn write_entry(index: &mut String, process: &str, Entry { offset, skip, rows }: Entry) {
    let _ = writeln!(index, "{offset} {skip} {rows} {process}");
}

fn parse_entry(line: &str) -> Option<(Box<str>, Entry)> {
    let mut words = line.splitn(4, ' ');
    let mut number = || words.next()?.parse::<u64>().ok();
    let entry = Entry { offset: number()?, skip: number()?.try_into().ok()?, rows: number()? };
    // Files are named after processes.
    let is_name = |name: &&str| !name.is_empty() && !name.starts_with('.') && !name.contains('/');
    Some((words.next().filter(is_name)?.into(), entry))
}

/// It holds no file open.
pub(crate) struct Packed {
    pub path: PathBuf,
    pub schema: SchemaRef,
    pub index: BTreeMap<Box<str>, Entry>,
    /// The inode and length of the file that the index describes.
    identity: (u64, u64),
    /// Neighbouring processes share a batch, and are mostly read in turn.
    last: Mutex<Option<Batch>>,
}

impl Packed {
    /// `None` if there is no such file.
    pub fn open(path: PathBuf) -> Result<Option<Self>, ReadError> {
        let Some(file) = TableFile::open(path)? else { return Ok(None) };
        let schema = file.schema(&LastSchema::default())?;
        let footer = file.footer()?;
        let (schema, _) = schema.ok_or_else(|| file.damaged("it is cut short"))?;
        let pairs = arrow_ipc::root_as_footer(&footer).ok().and_then(|it| it.custom_metadata());
        let text = pairs.into_iter().flatten().find(|pair| pair.key() == Some(INDEX_KEY));
        let text = text.and_then(|pair| pair.value());
        let text = text.ok_or_else(|| file.damaged("its footer has no index of processes"))?;
        let (mut index, mut last) = (BTreeMap::new(), None);
        for line in text.split_terminator('\n') {
            // Otherwise any number of processes could claim the same rows.
            let follows = |(_, entry): &(_, Entry)| {
                last.is_none_or(|last: Entry| match entry.offset == last.offset {
                    true => entry.skip as u64 >= last.rows.saturating_add(last.skip as u64),
                    false => entry.offset > last.offset,
                })
            };
            match parse_entry(line).filter(follows) {
                Some((name, entry)) if !index.contains_key(&name) => {
                    index.insert(name, entry);
                    last = Some(entry);
                }
                _ => return Err(file.damaged("its index of processes is malformed")),
            }
        }
        let identity = (file.metadata.ino(), file.len());
        Ok(Some(Self { path: file.path, schema, index, identity, last: Mutex::default() }))
    }

    pub fn batch(&self, offset: u64) -> Result<Batch, ReadError> {
        let mut last = self.last.lock();
        if let Some(batch) = last.as_ref().filter(|batch| batch.block.offset() as u64 == offset) {
            return Ok(batch.clone());
        }
        let file = TableFile::open(self.path.clone())?
            .filter(|file| (file.metadata.ino(), file.len()) == self.identity)
            .ok_or_else(|| ReadError::Changed { path: self.path.clone() })?;
        let batch = file.batch(&self.schema, offset)?;
        let batch = batch.ok_or_else(|| file.damaged("it has fewer rows than its index says"))?;
        *last = Some(batch.clone()).filter(|batch| batch.bytes <= 4 << 20);
        Ok(batch)
    }
}
