//! One process's rows of a table.

use std::path::Path;

use arrow_array::RecordBatch;

use super::cells::Cells;
use super::source::Source;
use super::{Place, ReadError};
use crate::Row;

/// The rows that are unpacked at once, which take more room than in their batch.
const CHUNK_ROWS: usize = 4096;
/// The most for a table that is held in memory whole.
const MOST_ROWS: usize = 1 << 20;
const MOST_BYTES: u64 = 256 << 20;

/// An iterator over a process's rows, a batch in memory at a time. It ends at its first error.
pub struct Rows<R> {
    source: Source,
    place: Place,
    batch: Option<RecordBatch>,
    chunk: std::vec::IntoIter<R>,
}

impl<R: Row> Rows<R> {
    pub(crate) fn new(source: Source) -> Self {
        Self { source, place: Place::default(), batch: None, chunk: Vec::new().into_iter() }
    }

    fn refill(&mut self) -> Result<bool, ReadError> {
        let batch = match self.batch.take() {
            Some(batch) => batch,
            None => match self.source.next(&mut self.place, usize::MAX)? {
                Some((batch, _)) => batch,
                None => return Ok(false),
            },
        };
        let (len, count) = (batch.num_rows(), batch.num_rows().min(CHUNK_ROWS));
        self.chunk = convert(&self.source, &batch.slice(0, count))?.into_iter();
        self.batch = (count < len).then(|| batch.slice(count, len - count));
        Ok(true)
    }
}

impl<R: Row> Iterator for Rows<R> {
    type Item = Result<R, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(row) = self.chunk.next() {
                return Some(Ok(row));
            }
            match self.refill() {
                Ok(true) => {}
                Ok(false) => return None,
                Err(error) => {
                    self.source = Source::Absent;
                    return Some(Err(error));
                }
            }
        }
    }
}

/// All the rows of a table that is small.
pub(super) fn all<R: Row>(source: &Source) -> Result<Vec<R>, ReadError> {
    let (mut rows, mut place, mut total) = (Vec::new(), Place::default(), 0);
    while let Some((batch, bytes)) = source.next(&mut place, usize::MAX)? {
        total += bytes;
        if total > MOST_BYTES || rows.len() + batch.num_rows() > MOST_ROWS {
            let why = "a process has more than 2^20 rows or 256 MiB in it";
            return Err(ReadError::damaged(source.path(), why));
        }
        rows.append(&mut convert(source, &batch)?);
    }
    Ok(rows)
}

/// Columns are found by name, and one that an older release did not write is null.
pub(super) fn convert<R: Row>(source: &Source, batch: &RecordBatch) -> Result<Vec<R>, ReadError> {
    let columns: Vec<_> = R::columns().iter().map(|column| Cells::of(column, batch)).collect();
    let row = |at| R::read(&mut columns.iter().map_while(|cells| cells.get(at)));
    let rows: Result<Vec<R>, _> = (0..batch.num_rows()).map(row).collect();
    rows.map_err(|column| impossible(source.path(), column))
}

#[cold]
pub(super) fn impossible(path: &Path, column: &str) -> ReadError {
    ReadError::damaged(path, format!("its column {column} is missing or holds an impossible value"))
}
