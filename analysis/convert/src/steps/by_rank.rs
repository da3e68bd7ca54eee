//! Puts text that comes in time order into rank order, in bounded memory.

use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::FileExt;

/// The text that all ranks together keep in memory, unless they are very many.
const MEMORY_BYTES: usize = 4 << 20;
const NO_BLOCK: u64 = u64::MAX;

/// A rank's earlier text is in blocks of the file, each of which ends with where the one before
/// it is.
pub struct ByRank {
    /// For each rank: where its last block is, and the text after that.
    ranks: Vec<(u64, Vec<u8>)>,
    block: usize,
    file: Option<File>,
    file_len: u64,
}

impl ByRank {
    pub fn new(ranks: u32) -> Self {
        let block = (MEMORY_BYTES / ranks.max(1) as usize).clamp(2048, 64 << 10);
        Self { ranks: vec![(NO_BLOCK, Vec::new()); ranks as usize], block, file: None, file_len: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.file.is_none() && self.ranks.iter().all(|(_, text)| text.is_empty())
    }

    #[inline]
    pub fn append(&mut self, rank: u32, write: impl FnOnce(&mut Vec<u8>)) -> io::Result<()> {
        let (last, text) = &mut self.ranks[rank as usize];
        if text.capacity() == 0 {
            text.reserve_exact(self.block + 256);
        }
        write(text);
        while text.len() >= self.block {
            let file = match &mut self.file {
                Some(file) => file,
                none => none.insert(tempfile::tempfile()?),
            };
            text.splice(self.block..self.block, last.to_le_bytes());
            file.write_all(&text[..self.block + 8])?;
            text.drain(..self.block + 8);
            *last = self.file_len;
            self.file_len += self.block as u64 + 8;
        }
        Ok(())
    }

    pub fn write_to(&self, out: &mut impl Write) -> io::Result<()> {
        let mut block = vec![0; self.block];
        for (last, latest) in &self.ranks {
            let (mut offsets, mut link) = (Vec::new(), last.to_le_bytes());
            if let Some(file) = &self.file {
                while link != NO_BLOCK.to_le_bytes() {
                    let offset = u64::from_le_bytes(link);
                    offsets.push(offset);
                    file.read_exact_at(&mut link, offset + self.block as u64)?;
                }
                for &offset in offsets.iter().rev() {
                    file.read_exact_at(&mut block, offset)?;
                    out.write_all(&block)?;
                }
            }
            out.write_all(latest)?;
        }
        out.flush()
    }
}
