//! Lists of how far processes' files had come: in the roll as one leaves, and before a shared file's footer.
//!
//! They let a reader tell that a part is gone, where it would otherwise take an older version for the last.

use std::fs::File;
use std::io;

use arrow_ipc::Block;
use arrow_schema::Schema;

use super::part::{Draft, Kind, word};
use crate::layout::{BLOCK_BYTES, MAGIC};
use crate::write::Ending;

/// In place of the number of blocks, for a file without a footer.
const UNCLOSED: u64 = u64::MAX;

/// A later one is greater.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct State {
    /// 0 for a file that grows.
    pub version: u64,
    pub len: u64,
}

/// One process's file of one table, named by whichever of those the list does not imply.
#[derive(Clone, Default)]
pub(crate) struct Entry {
    pub name: String,
    pub state: State,
    /// Its batches in the shared file, once it has a footer.
    pub blocks: Option<Vec<Block>>,
}

impl Entry {
    /// Four numbers, the name and the blocks.
    pub fn encode(&self, out: &mut Vec<u8>) {
        let count = self.blocks.as_ref().map_or(UNCLOSED, |blocks| blocks.len() as u64);
        out.extend(
            [self.name.len() as u64, self.state.version, self.state.len, count]
                .map(u64::to_le_bytes)
                .as_flattened(),
        );
        out.extend(self.name.as_bytes());
        out.resize(out.len().next_multiple_of(8), 0);
        self.blocks.iter().flatten().for_each(|block| out.extend(block.0));
    }

    /// They end with the bytes, or at an empty name.
    pub fn decode_all(mut bytes: &[u8]) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let (name_len, count) = (
                word(bytes, 0).filter(|len| (1..1 << 16).contains(len))? as usize,
                word(bytes, 24)?,
            );
            let state = State { version: word(bytes, 8)?, len: word(bytes, 16)? };
            let (name, rest) = bytes[32..].split_at_checked(name_len.next_multiple_of(8))?;
            let listed =
                if count == UNCLOSED { 0 } else { (count as usize).checked_mul(BLOCK_BYTES)? };
            let (blocks, rest) = rest.split_at_checked(listed)?;
            let blocks = (count != UNCLOSED)
                .then(|| blocks.as_chunks().0.iter().copied().map(Block).collect());
            bytes = rest;
            Some(Self { name: String::from_utf8(name[..name_len].into()).ok()?, state, blocks })
        })
    }
}

/// Gives a shared file, which is open to append, the footer of these processes. Does nothing unless each has its own.
pub(crate) fn append_footer(
    file: &File,
    schema: &Schema,
    mut processes: Vec<Entry>,
) -> io::Result<()> {
    processes.sort_by(|a, b| a.name.cmp(&b.name));
    let (mut contents, mut blocks) = (Vec::new(), Vec::new());
    for mut process in processes {
        let Some(own) = process.blocks.take() else { return Ok(()) };
        blocks.extend(own);
        process.encode(&mut contents);
    }
    contents.extend([0; 8]);
    // The ending is a mark of 8 bytes, the footer, its length and the magic. Padding the footer aligns the end.
    let start = contents.len() + 8;
    contents.extend(Ending { schema, blocks: &blocks, index: None, is_sealed: false }.at(0));
    contents.truncate(contents.len() - 4 - MAGIC.len());
    contents.resize((contents.len() + 2).next_multiple_of(8) - 2, 0);
    contents.extend(((contents.len() - start) as u32).to_le_bytes().iter().chain(MAGIC));
    Draft { kind: Kind::Footer, name: "", number: 0, contents: &contents }.append(file, 0).map(drop)
}
