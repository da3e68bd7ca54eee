//! Brings a rank its part from wherever that is, as the XOR of pieces of files.
//!
//! A rank's own file, or another host's copy of it, is one piece. A rebuilt part has several in each chunk.

use std::fs::File;
use std::io::{self, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::Result;

use crate::parity::{in_slice, xor};
use crate::part::SLICE;
use crate::ranks::Ranks;

/// Bytes of a file that a rank has found whole, and has open.
#[derive(Clone, Debug)]
pub struct Piece {
    pub holder: usize,
    /// Its place among that rank's files.
    pub file: usize,
    pub bytes: Range<u64>,
}

/// The XOR of pieces, none of which is longer.
#[derive(Clone, Debug)]
pub struct Chunk {
    pub length: u64,
    pub pieces: Vec<Piece>,
}

/// Each slice of some chunks, by its offset.
fn slices(chunks: &[Chunk]) -> impl Iterator<Item = (&Chunk, u64)> {
    chunks
        .iter()
        .flat_map(|chunk| (0..chunk.length).step_by(SLICE).map(move |offset| (chunk, offset)))
}

impl Piece {
    /// What cannot be read any more is left as it is, for the part's checksum to find.
    fn read(&self, files: &[File], offset: u64, room: &mut [u8]) {
        let _ = files[self.file].read_exact_at(room, self.bytes.start + offset);
    }
}

/// Sends another rank the pieces of its part that this one holds.
pub fn give(ranks: &Ranks, files: &[File], to: usize, chunks: &[Chunk]) -> Result<()> {
    let mut room = vec![0; SLICE];
    for (chunk, offset) in slices(chunks) {
        for piece in chunk.pieces.iter().filter(|it| it.holder == ranks.own) {
            let room = &mut room[..in_slice(&piece.bytes, offset)];
            piece.read(files, offset, room);
            ranks.exchange(Some((to, room)), None)?;
        }
    }
    Ok(())
}

/// Has `read` read this rank's part. All of it is taken, whatever that does, so that no holder is left waiting.
pub fn take<T>(
    ranks: &Ranks,
    files: &[File],
    chunks: &[Chunk],
    read: impl FnOnce(&mut dyn Read) -> T,
) -> Result<T> {
    let mut room = vec![0; SLICE];
    let assemble = |(chunk, offset): (&Chunk, u64)| {
        let mut sum = vec![0; in_slice(&(0..chunk.length), offset)];
        for piece in &chunk.pieces {
            let room = &mut room[..in_slice(&piece.bytes, offset)];
            match piece.holder == ranks.own {
                true => piece.read(files, offset, room),
                false => {
                    ranks.exchange(None, Some((piece.holder, room))).map_err(io::Error::other)?
                }
            }
            xor(&mut sum, room);
        }
        Ok(sum)
    };
    let mut part = Joined { slices: slices(chunks).map(assemble), current: Default::default() };
    let outcome = read(&mut part);
    io::copy(&mut part, &mut io::sink())?;
    Ok(outcome)
}

struct Joined<I> {
    slices: I,
    current: io::Cursor<Vec<u8>>,
}

impl<I: Iterator<Item = io::Result<Vec<u8>>>> Read for Joined<I> {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = io::Cursor::new(self.slices.next().transpose()?.unwrap_or_default());
        }
        self.current.read(room)
    }
}
