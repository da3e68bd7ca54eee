//! The start of one of our own growing files, for a copy that has no room for all of it.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

use super::messages;
use crate::layout::{BLOCK_BYTES, FIRST_MESSAGE, MAGIC};
use crate::seal;

/// A file's schema and first batches.
#[derive(Clone, Copy, Default)]
pub(super) struct Prefix {
    /// 0 before the schema.
    pub len: u64,
    header_len: u64,
    pub batches: usize,
}

impl Prefix {
    /// One that ends with a message, for going on from there. It knows nothing of those before.
    pub fn up_to(len: u64) -> Self {
        Self { len, ..Self::default() }
    }

    /// With the next message of a file of `len` bytes. `None` where they end.
    pub fn extended(self, file: &File, len: u64) -> io::Result<Option<Self>> {
        let (offset, mut head) = (self.len.max(FIRST_MESSAGE), [0; 8 + seal::HEAD_BYTES]);
        if offset + head.len() as u64 > len {
            return Ok(None);
        }
        file.read_exact_at(&mut head, offset)?;
        let end = messages::extent(&head).map(|extent| offset + extent.len());
        Ok(end.map(|len| match self.len {
            0 => Self { len, header_len: len, batches: 0 },
            _ => Self { len, batches: self.batches + 1, ..self },
        }))
    }

    /// The most that it takes with a footer.
    pub fn closed_len(self) -> u64 {
        self.len + messages::footer_bound(self.header_len, self.batches)
    }

    /// Its footer, if `file`, of `len` bytes, has one by now.
    pub fn ending(self, file: &File, len: u64) -> io::Result<Option<Vec<u8>>> {
        let mut last = [0; 10];
        file.read_exact_at(&mut last, len - 10)?;
        let footer_len = u32::from_le_bytes([last[0], last[1], last[2], last[3]]);
        let start = len.checked_sub(10 + u64::from(footer_len)).filter(|_| last.ends_with(MAGIC));
        let Some(start) = start else { return Ok(None) };
        let mut fixed = vec![0; footer_len as usize];
        file.read_exact_at(&mut fixed, start)?;
        let footer = arrow_ipc::root_as_footer(&fixed).ok();
        let listed = footer.and_then(|it| it.recordBatches()).map_or(0, |it| it.len());
        let blocks = fixed.split_off(fixed.len() - listed * BLOCK_BYTES);
        let kept = blocks.as_chunks::<BLOCK_BYTES>().0.iter().copied().take(self.batches);
        let mut ending = Vec::new();
        messages::list_batches(&mut ending, fixed, kept, self.len)?;
        Ok(Some(ending))
    }
}
