//! Rows of whole numbers that wait their turn, in a tenth of their size, so that thousands of ranks
//! can each hold a whole batch. Of each column only the bytes that vary are kept.

use std::marker::PhantomData;
use std::path::PathBuf;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;

use super::ReadError;
use super::cells::Cells;
use super::rows::impossible;
use super::source::Source;
use crate::Row;
use crate::cell::Value;

/// A value is read as a whole word, of which the rest is masked.
const WORD: usize = 8;

#[derive(Clone, Copy, Default)]
struct Column {
    /// Where its values begin, and the bytes of each.
    start: usize,
    width: usize,
    mask: u64,
    /// The bits that all its values have.
    common: u64,
    /// If so, 0 is null, and a value is kept as one more than it is.
    has_nulls: bool,
}

/// An iterator over some of a process's rows. The default has none.
pub struct Narrow<R> {
    path: PathBuf,
    columns: Vec<Column>,
    bytes: Vec<u8>,
    rows: std::ops::Range<usize>,
    row: PhantomData<fn() -> R>,
}

impl<R> Default for Narrow<R> {
    fn default() -> Self {
        let (path, columns, bytes) = Default::default();
        Self { path, columns, bytes, rows: 0..0, row: PhantomData }
    }
}

impl<R: Row> Narrow<R> {
    pub(crate) fn new(source: &Source, batch: &RecordBatch) -> Result<Self, ReadError> {
        let (path, rows) = (source.path().to_owned(), 0..batch.num_rows());
        let (mut narrow, mut words) = (Self { path, rows, ..Self::default() }, Vec::new());
        for column in R::columns() {
            words.clear();
            let nulls = match Cells::of(&column, batch) {
                Cells::Absent => {
                    narrow.columns.push(Column { has_nulls: true, ..Column::default() });
                    continue;
                }
                Cells::Int64(array) => {
                    words.extend(array.values().iter().map(|&value| value as u64));
                    array.nulls()
                }
                Cells::Int32(array) => {
                    words.extend(array.values().iter().map(|&value| u64::from(value as u32)));
                    array.nulls()
                }
                Cells::Bool(array) => {
                    words.extend(array.values().iter().map(u64::from));
                    array.nulls()
                }
                _ => return Err(impossible(&narrow.path, column.name)),
            };
            narrow.add_column(&mut words, nulls.filter(|nulls| nulls.null_count() > 0));
        }
        narrow.bytes.extend([0; WORD]);
        narrow.bytes.shrink_to_fit();
        Ok(narrow)
    }

    /// Whether all have been taken.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    fn add_column(&mut self, words: &mut [u64], nulls: Option<&NullBuffer>) {
        if let Some(nulls) = nulls {
            for (words, bits) in words.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded())
            {
                for (at, word) in words.iter_mut().enumerate() {
                    *word = word.saturating_add(1) * (bits >> at & 1);
                }
            }
        }
        let first = words.first().copied().unwrap_or(0);
        let varying = words.iter().fold(0, |varying, word| varying | word ^ first);
        let start = self.bytes.len();
        let mask = match varying {
            0 => 0,
            1..=0xff => self.add_words::<1>(words),
            0x100..=0xffff => self.add_words::<2>(words),
            0x1_0000..=0xffff_ffff => self.add_words::<4>(words),
            _ => self.add_words::<8>(words),
        };
        let (width, has_nulls) = (mask.count_ones() as usize / 8, nulls.is_some());
        self.columns.push(Column { start, width, mask, common: first & !mask, has_nulls });
    }

    /// Keeps the low bytes of each, and returns their mask.
    fn add_words<const WIDTH: usize>(&mut self, words: &[u64]) -> u64 {
        let start = self.bytes.len();
        self.bytes.resize(start + WIDTH * words.len(), 0);
        for (bytes, word) in self.bytes[start..].chunks_exact_mut(WIDTH).zip(words) {
            bytes.copy_from_slice(&word.to_le_bytes()[..WIDTH]);
        }
        u64::MAX >> (8 * (WORD - WIDTH))
    }
}

impl<R: Row> Iterator for Narrow<R> {
    type Item = Result<R, ReadError>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        let at = self.rows.next()?;
        let mut values = self.columns.iter().map_while(|column| {
            let bytes = self.bytes.get(column.start + at * column.width..)?.first_chunk()?;
            Some(
                match (u64::from_le_bytes(*bytes) & column.mask | column.common, column.has_nulls) {
                    (0, true) => Value::Null,
                    (word, has_nulls) => Value::Bits(word - u64::from(has_nulls)),
                },
            )
        });
        Some(R::read(&mut values).map_err(|column| impossible(&self.path, column)))
    }
}
