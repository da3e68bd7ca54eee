//! The checksums of a file's schema, batches and footer.
//!
//! Each of those is described by a flatbuffer, which begins with the offset of its root. A *seal*
//! lies between that offset and the rest, where Arrow's readers pass over it:
//!
//! ```text
//! root offset | "LCRC" | body's length | body's CRC-32 | description's CRC-32 | rest of the flatbuffer
//!           0        4               8              12                     16                       20
//! ```
//!
//! The last CRC covers all of the description but itself, and starts from the description's place
//! in the file, so a batch that has moved fails too. Another writer makes new flatbuffers, so a file
//! that it rewrites has no stale seal, as it would if the checksums were metadata.

use std::ops::Range;

use crc32fast::Hasher;

pub(crate) const SEAL_BYTES: usize = 16;
const MARK: &[u8; 4] = b"LCRC";
const CHECKSUM: Range<usize> = 16..20;
/// The bytes from a description's start to its seal's end.
pub(crate) const HEAD_BYTES: usize = CHECKSUM.end;

fn number(description: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*description.get(at..)?.first_chunk()?))
}

/// Appends a flatbuffer with a seal for `body`, which [`finish`] completes.
pub(crate) fn begin(out: &mut Vec<u8>, flatbuffer: &[u8], body: &[u8]) {
    let root = number(flatbuffer, 0).unwrap_or(0) + SEAL_BYTES as u32;
    let [root, len, checksum] =
        [root, body.len() as u32, crc32fast::hash(body)].map(u32::to_le_bytes);
    out.extend_from_slice([root, *MARK, len, checksum, [0; 4]].as_flattened());
    out.extend_from_slice(&flatbuffer[4..]);
}

/// The checksum so far of a description that lies at `offset` in its file, and may go on.
pub(crate) fn hasher(description: &[u8], offset: u64) -> Hasher {
    let mut hasher = Hasher::new_with_initial(offset as u32);
    hasher.update(&description[..CHECKSUM.start]);
    hasher.update(&description[CHECKSUM.end..]);
    hasher
}

pub(crate) fn finish(description: &mut [u8], hasher: Hasher) {
    description[CHECKSUM].copy_from_slice(&hasher.finalize().to_le_bytes());
}

/// The length of the body that follows a description, if that has a seal.
pub(crate) fn body_len(description: &[u8]) -> Option<u32> {
    description.get(4..HEAD_BYTES).filter(|seal| seal.starts_with(MARK))?;
    number(description, 8)
}

/// All of a file's descriptions have a seal or none has, so damage to one mark turns off no check.
#[cfg(feature = "read")]
pub(crate) fn holds_for_description(description: &[u8], offset: u64, is_sealed: bool) -> bool {
    let holds =
        || number(description, CHECKSUM.start) == Some(hasher(description, offset).finalize());
    body_len(description).is_some() == is_sealed && (!is_sealed || holds())
}

#[cfg(feature = "read")]
pub(crate) fn holds_for_body(description: &[u8], body: &[u8]) -> bool {
    body_len(description).is_none() || number(description, 12) == Some(crc32fast::hash(body))
}
