//! One process's batches of a table, wherever they are kept.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{BooleanArray, RecordBatch};
use arrow_schema::SchemaRef;

use super::cells::Cells;
use super::file::TableFile;
use super::packed::{Entry, Packed};
use super::{ReadError, commands};
use crate::Column;
use crate::cell::Value;

/// How far a table has been read. It holds no file open, so there can be one for every rank.
#[derive(Clone, Copy, Debug, Default)]
pub struct Place {
    /// Where the next batch starts, or 0 for the first.
    offset: u64,
    /// The rows of that batch that have been read, or are another process's.
    skip: usize,
    /// The process's rows that have been read.
    rows: u64,
    is_packed: bool,
    /// Whether no more will ever come, so that the file need not be opened to learn it.
    pub(super) is_last: bool,
}

pub(crate) enum Source {
    Absent,
    /// The schema and the first batch's offset are there unless the file ends before them.
    Own(Box<TableFile>, Option<(SchemaRef, u64)>),
    Packed(Arc<Packed>, Entry),
}

/// The `process` column of some rows.
pub(super) fn processes(rows: &RecordBatch) -> impl Iterator<Item = Option<u64>> {
    let cells = Cells::of(&Column::COMMON[0], rows);
    (0..rows.num_rows())
        .map(move |at| if let Some(Value::Bits(id)) = cells.get(at) { Some(id) } else { None })
}

impl Source {
    pub fn path(&self) -> &Path {
        match self {
            Self::Absent => Path::new(""),
            Self::Own(file, _) => &file.path,
            Self::Packed(packed, _) => &packed.path,
        }
    }

    pub fn schema(&self) -> Option<&SchemaRef> {
        match self {
            Self::Absent => None,
            Self::Own(_, start) => start.as_ref().map(|(schema, _)| schema),
            Self::Packed(packed, _) => Some(&packed.schema),
        }
    }

    pub fn lacks_footer(&self) -> bool {
        matches!(self, Self::Own(file, _) if !file.has_footer())
    }

    /// Whether all its rows have been read, and a sound footer follows them.
    pub fn ends_at(&self, place: &Place) -> bool {
        matches!(self, Self::Own(file, _) if file.ends_at(place.offset) && file.footer().is_ok())
    }

    fn wanted(&self, rows: RecordBatch) -> Result<RecordBatch, ReadError> {
        let Self::Own(file, _) = self else { return Ok(rows) };
        let Some(only) = file.only else { return Ok(rows) };
        let is_wanted = BooleanArray::from_iter(processes(&rows).map(|it| Some(it == Some(only))));
        arrow_select::filter::filter_record_batch(&rows, &is_wanted)
            .map_err(|why| file.damaged(why))
    }

    /// About `most` rows from `place`, which is moved past them, and the bytes that they take.
    pub fn next(
        &self,
        place: &mut Place,
        most: usize,
    ) -> Result<Option<(RecordBatch, u64)>, ReadError> {
        let is_packed = matches!(self, Self::Packed(..));
        if place.offset > 0 && place.is_packed != is_packed && !matches!(self, Self::Absent) {
            return Err(ReadError::Changed { path: self.path().to_owned() });
        }
        loop {
            let (batch, skip, left) = match self {
                Self::Absent | Self::Own(_, None) => return Ok(None),
                Self::Own(file, Some((schema, first))) => {
                    let Some(batch) = file.batch(schema, place.offset.max(*first))? else {
                        // Nothing here needs the footer, but other readers rely on it.
                        return file.has_footer().then(|| file.footer()).transpose().map(|_| None);
                    };
                    (batch, place.skip, u64::MAX)
                }
                Self::Packed(_, entry) if place.rows >= entry.rows => return Ok(None),
                Self::Packed(packed, entry) => {
                    let skip = if place.offset == 0 { entry.skip } else { place.skip };
                    (packed.batch(place.offset.max(entry.offset))?, skip, entry.rows - place.rows)
                }
            };
            let len = batch.rows.num_rows();
            let Some(unread) = len.checked_sub(skip) else {
                return Err(ReadError::damaged(self.path(), "a batch has fewer rows than it had"));
            };
            // No batch is decoded more than 16 times for one process.
            let count = (unread.min(most.max(len.div_ceil(16))) as u64).min(left) as usize;
            let (offset, next) = match count == unread {
                true => (batch.end(), 0),
                false => (batch.block.offset() as u64, skip + count),
            };
            *place = Place {
                offset,
                skip: next,
                rows: place.rows + count as u64,
                is_packed,
                is_last: false,
            };
            let rows =
                self.wanted(if count == len { batch.rows } else { batch.rows.slice(skip, count) })?;
            if rows.num_rows() > 0 {
                let bytes = batch.bytes * rows.num_rows() as u64 / len as u64;
                return Ok(Some((commands::masked(self.path(), &rows).unwrap_or(rows), bytes)));
            }
        }
    }
}
