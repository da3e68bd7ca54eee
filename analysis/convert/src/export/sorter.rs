//! Sorts more records than fit in memory, through an unnamed file.

use std::cmp::Reverse;
use std::collections::binary_heap::{BinaryHeap, PeekMut};
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// What is sorted at once; and what all the sorted pieces together read ahead.
const HELD_BYTES: usize = 8 << 20;

/// Records of `N` words, in the order of their first words.
pub struct Sorter<const N: usize> {
    directory: PathBuf,
    most_held: usize,
    held: Vec<[u64; N]>,
    file: Option<File>,
    /// The bytes of each sorted piece.
    pieces: Vec<Range<u64>>,
}

impl<const N: usize> Sorter<N> {
    pub fn new(directory: &Path) -> Self {
        Self::holding(HELD_BYTES, directory)
    }

    /// One that sorts so many bytes at once.
    pub fn holding(bytes: usize, directory: &Path) -> Self {
        let (held, file, pieces) = Default::default();
        Self { directory: directory.into(), most_held: bytes / (8 * N), held, file, pieces }
    }

    pub fn push(&mut self, record: [u64; N]) -> io::Result<()> {
        self.held.push(record);
        if self.held.len() == self.most_held { self.spill() } else { Ok(()) }
    }

    fn spill(&mut self) -> io::Result<()> {
        self.held.sort_unstable();
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(tempfile::tempfile_in(&self.directory)?),
        };
        let start = self.pieces.last().map_or(0, |piece| piece.end);
        self.pieces.push(start..start + (self.held.len() * 8 * N) as u64);
        let mut out = BufWriter::with_capacity(1 << 16, file);
        for record in self.held.drain(..) {
            out.write_all(record.map(u64::to_ne_bytes).as_flattened())?;
        }
        out.flush()
    }

    pub fn finish(mut self) -> io::Result<Sorted<N>> {
        let count = (self.pieces.len() * self.most_held + self.held.len()) as u64;
        let mut pieces = Vec::new();
        if self.file.is_some() {
            self.spill()?;
            pieces
                .extend(self.pieces.into_iter().map(|unread| Piece { unread, ahead: Vec::new() }));
        } else {
            self.held.sort_unstable_by(|a, b| b.cmp(a));
            pieces.push(Piece { unread: 0..0, ahead: self.held });
        }
        let block = (self.most_held / pieces.len()).clamp(16, 4096);
        let mut sorted =
            Sorted { count, file: self.file, block, pieces, firsts: BinaryHeap::new() };
        for (number, piece) in sorted.pieces.iter_mut().enumerate() {
            let first = piece.next(sorted.file.as_ref(), block)?;
            sorted.firsts.extend(first.map(|record| Reverse((record, number))));
        }
        Ok(sorted)
    }
}

struct Piece<const N: usize> {
    unread: Range<u64>,
    /// The next is last.
    ahead: Vec<[u64; N]>,
}

impl<const N: usize> Piece<N> {
    /// Reads `block` records at once.
    fn next(&mut self, file: Option<&File>, block: usize) -> io::Result<Option<[u64; N]>> {
        let Self { unread, ahead } = self;
        if let Some(file) = file.filter(|_| ahead.is_empty()) {
            let len = (unread.end - unread.start).min((block * 8 * N) as u64);
            let mut bytes = vec![0; len as usize];
            file.read_exact_at(&mut bytes, unread.start)?;
            unread.start += len;
            let records = bytes.as_chunks::<8>().0.as_chunks::<N>().0;
            ahead.extend(records.iter().rev().map(|record| record.map(u64::from_ne_bytes)));
        }
        Ok(ahead.pop())
    }
}

pub struct Sorted<const N: usize> {
    count: u64,
    file: Option<File>,
    /// The records that are read at once.
    block: usize,
    pieces: Vec<Piece<N>>,
    firsts: BinaryHeap<Reverse<([u64; N], usize)>>,
}

impl<const N: usize> Sorted<N> {
    /// How many there were at first.
    pub fn count(&self) -> u64 {
        self.count
    }

    pub fn peek(&self) -> Option<&[u64; N]> {
        self.firsts.peek().map(|Reverse((record, _))| record)
    }

    pub fn pop(&mut self) -> io::Result<Option<[u64; N]>> {
        let Some(mut least) = self.firsts.peek_mut() else { return Ok(None) };
        let Reverse((record, piece)) = *least;
        // Records come nearly in order, so the next is mostly from the same piece, and stays on top.
        match self.pieces[piece].next(self.file.as_ref(), self.block)? {
            Some(next) => *least = Reverse((next, piece)),
            None => _ = PeekMut::pop(least),
        }
        Ok(Some(record))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_pieces_gives_one_order() {
        for count in [0, 1, 99, 100, 101, 200, 5003] {
            let scatter = |at: u64| [at.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58, at % 7];
            let mut records: Vec<_> = (0..count).map(scatter).collect();
            let mut sorter = Sorter { most_held: 100, ..Sorter::new(&std::env::temp_dir()) };
            records.iter().for_each(|&record| sorter.push(record).unwrap());
            let mut sorted = sorter.finish().unwrap();
            records.sort_unstable();
            assert_eq!(sorted.count(), count);
            assert_eq!(std::iter::from_fn(|| sorted.pop().unwrap()).collect::<Vec<_>>(), records);
        }
    }
}
