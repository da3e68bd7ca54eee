//! What one process has in a shared file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use arrow_ipc::Block;

use super::listing::State;
use super::part::Part;
use crate::layout::MAGIC;

/// Some bytes of a process's own file, and where they are in the shared one.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Piece {
    pub offset: u64,
    pub place: u64,
    pub len: u64,
}

/// In order of offset. Only damage leaves a gap between two.
#[derive(Clone, Debug, Default)]
pub(crate) struct Pieces(Vec<Piece>);

impl Pieces {
    /// For a file that is all in one part.
    pub fn of(version: Part) -> Self {
        Self(vec![Piece { offset: 0, place: version.contents, len: version.len }])
    }

    pub fn add(&mut self, part: Part) {
        let offset = part.number;
        // What comes before it is in the file too.
        if offset < part.contents {
            self.0.truncate(self.0.partition_point(|it| it.offset < offset));
            self.0
                .last_mut()
                .into_iter()
                .for_each(|last| last.len = last.len.min(offset - last.offset));
            self.0.push(Piece { offset, place: part.contents, len: part.len });
        }
    }

    pub fn last(&self) -> Option<Piece> {
        self.0.last().copied()
    }

    /// The length of the process's file.
    pub fn state(&self) -> State {
        State { version: 0, len: self.last().map_or(0, |last| last.offset + last.len) }
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// Those that reach beyond an offset.
    fn from(&self, offset: u64) -> &[Piece] {
        &self.0[self.0.partition_point(|it| it.offset + it.len <= offset)..]
    }

    /// Where a byte of the process's file is. For one in a gap, where the next is.
    pub fn place(&self, offset: u64) -> Option<u64> {
        self.from(offset).first().map(|it| it.place + offset.saturating_sub(it.offset))
    }

    /// Reads over `bytes`, and leaves them as they are in a gap.
    pub fn read(&self, file: &File, offset: u64, bytes: &mut [u8]) -> io::Result<()> {
        let end = offset + bytes.len() as u64;
        self.from(offset).iter().take_while(|it| it.offset < end).try_for_each(|piece| {
            let (from, to) = (piece.offset.max(offset), end.min(piece.offset + piece.len));
            file.read_exact_at(
                &mut bytes[(from - offset) as usize..(to - offset) as usize],
                piece.place + from - piece.offset,
            )
        })
    }

    /// Where the batches are that a footer lists, if some bytes end with one. No batch spans two pieces.
    pub fn blocks(&self, ending: &[u8]) -> Option<Vec<Block>> {
        let (rest, len) = ending.strip_suffix(MAGIC)?.split_last_chunk()?;
        self.blocks_in(&rest[rest.len().checked_sub(u32::from_le_bytes(*len) as usize)?..])
    }

    /// The same, given the footer alone.
    pub fn blocks_in(&self, footer: &[u8]) -> Option<Vec<Block>> {
        let moved = |it: &Block| {
            Some(Block::new(
                self.place(it.offset() as u64)? as i64,
                it.metaDataLength(),
                it.bodyLength(),
            ))
        };
        arrow_ipc::root_as_footer(footer).ok()?.recordBatches()?.iter().map(moved).collect()
    }
}
