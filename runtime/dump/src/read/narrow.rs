//! Rows of whole numbers that wait their turn, in a tenth of their size, so that thousands of ranks
//! can each hold a whole batch. Of each column only the bytes that vary are kept. A row's are side by side, since
//! a rank has left the cache by the time that its next rows are wanted.

use std::ops::Range;
use std::path::PathBuf;

use arrow_array::{Array, RecordBatch};
use arrow_buffer::NullBuffer;

use super::ReadError;
use super::cells::Cells;
use super::rows::impossible;
use super::source::Source;
use crate::cell::Value;
use crate::row::ByColumn;

/// A value is read as a whole word, of which the rest is masked.
const WORD: usize = 8;

#[derive(Clone, Copy)]
struct Column {
    /// Its place among those of a row.
    place: u8,
    /// Where its bytes are among a row's, and how many they are.
    start: u16,
    width: u8,
    /// The bits that all its values have.
    common: u64,
    /// If so, 0 is null, and a value is kept as one more than it is.
    has_nulls: bool,
}

/// Some of a process's rows. The default has none.
pub struct Narrow<R> {
    path: PathBuf,
    /// The first row, and the columns in which others differ from it.
    first: Option<R>,
    columns: Vec<Column>,
    /// So many for each row, and then a word.
    bytes: Vec<u8>,
    row_bytes: usize,
    /// Those that have not been taken.
    rows: Range<usize>,
}

impl<R> Default for Narrow<R> {
    fn default() -> Self {
        let (path, columns, bytes) = Default::default();
        Self { path, first: None, columns, bytes, row_bytes: 0, rows: 0..0 }
    }
}

impl<R: ByColumn + Clone> Narrow<R> {
    /// The batch must have a row.
    pub(crate) fn new(source: &Source, batch: &RecordBatch) -> Result<Self, ReadError> {
        let (path, rows) = (source.path().to_owned(), 0..batch.num_rows());
        let (mut columns, mut varying, mut start) = (Vec::new(), Vec::new(), 0);
        for (place, column) in (0..).zip(R::columns()) {
            let (words, has_nulls) =
                words(&Cells::of(&column, batch)).ok_or_else(|| impossible(&path, column.name))?;
            let width = width(&words);
            columns.push(Column {
                place,
                start,
                width,
                common: words[0] & !mask(width),
                has_nulls,
            });
            varying.extend((width > 0).then_some(words));
            start += u16::from(width);
        }

        let row_bytes = usize::from(start);
        let mut bytes = vec![0; rows.len() * row_bytes + WORD];
        for (column, words) in columns.iter().filter(|it| it.width > 0).zip(varying) {
            column.store(&words, bytes.chunks_exact_mut(row_bytes));
        }
        let first = R::read(&mut columns.iter().map(|column| column.value(&bytes)));
        let first = Some(first.map_err(|column| impossible(&path, column))?);
        columns.retain(|column| column.width > 0);
        Ok(Self { path, first, columns, bytes, row_bytes, rows })
    }

    /// Whether all have been taken.
    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Moves the next rows, so many at most, to the end of `out`; or none, if one of them is impossible.
    #[inline]
    pub fn take(&mut self, most: usize, out: &mut Vec<R>) -> Result<(), ReadError> {
        let Some(first) = &self.first else { return Ok(()) };
        let (bytes, row_bytes) = (&self.bytes[self.rows.start * self.row_bytes..], self.row_bytes);
        let (count, before) = (self.rows.len().min(most), out.len());
        self.rows.start += count;
        out.resize(before + count, first.clone());
        let fill = |&column: &Column| {
            let values = (0..count).map(|row| column.value(&bytes[row * row_bytes..]));
            R::fill(&mut out[before..], column.place.into(), values)
        };
        self.columns.iter().try_for_each(fill).map_err(|column| {
            out.truncate(before);
            impossible(&self.path, column)
        })
    }
}

/// A column's values as they are kept, and whether it has nulls. One word stands for all of an absent column.
/// `None` if they are not whole numbers.
fn words(cells: &Cells) -> Option<(Vec<u64>, bool)> {
    let (mut words, nulls): (Vec<u64>, Option<&NullBuffer>) = match cells {
        Cells::Absent => return Some((vec![0], true)),
        Cells::Int64(it) => (it.values().iter().map(|&value| value as u64).collect(), it.nulls()),
        Cells::Int32(it) => {
            (it.values().iter().map(|&value| u64::from(value as u32)).collect(), it.nulls())
        }
        Cells::Bool(it) => (it.values().iter().map(u64::from).collect(), it.nulls()),
        _ => return None,
    };
    let Some(nulls) = nulls.filter(|nulls| nulls.null_count() > 0) else {
        return Some((words, false));
    };
    for (words, bits) in words.chunks_mut(64).zip(nulls.inner().bit_chunks().iter_padded()) {
        for (at, word) in words.iter_mut().enumerate() {
            *word = word.saturating_add(1) * (bits >> at & 1);
        }
    }
    Some((words, true))
}

/// How many low bytes hold all that differs between some words.
fn width(words: &[u64]) -> u8 {
    match words.iter().fold(0, |varying, word| varying | word ^ words[0]) {
        0 => 0,
        1..=0xff => 1,
        0x100..=0xffff => 2,
        0x1_0000..=0xffff_ffff => 4,
        _ => 8,
    }
}

/// That of so many low bytes.
#[inline(always)]
fn mask(width: u8) -> u64 {
    u64::MAX.checked_shr(u64::BITS - 8 * u32::from(width)).unwrap_or(0)
}

impl Column {
    fn store<'a>(&self, words: &[u64], rows: impl Iterator<Item = &'a mut [u8]>) {
        match self.width {
            1 => self.store_low::<1>(words, rows),
            2 => self.store_low::<2>(words, rows),
            4 => self.store_low::<4>(words, rows),
            _ => self.store_low::<8>(words, rows),
        }
    }

    fn store_low<'a, const WIDTH: usize>(
        &self,
        words: &[u64],
        rows: impl Iterator<Item = &'a mut [u8]>,
    ) {
        for (row, word) in rows.zip(words) {
            row[self.start.into()..][..WIDTH].copy_from_slice(&word.to_le_bytes()[..WIDTH]);
        }
    }

    /// That in the row which some bytes begin with.
    #[inline(always)]
    fn value(&self, row: &[u8]) -> Value<'static> {
        let word = row[self.start.into()..].first_chunk().map_or(0, |it| u64::from_le_bytes(*it));
        match word & mask(self.width) | self.common {
            0 if self.has_nulls => Value::Null,
            word => Value::Bits(word - u64::from(self.has_nulls)),
        }
    }
}
