//! Tells the end of a file that was never closed from damage inside it.
//!
//! A kill leaves part of a message. A host's crash may leave zeros in place of the last writes.
//! Neither leaves a whole message that is wrong, or a good one after a bad one.

use std::io;

use rustix::fs::SeekFrom;
use rustix::io::Errno;

use super::file::{MOST_MESSAGE_BYTES, TableFile};
use crate::layout::CONTINUATION;

const WINDOW: u64 = 16 << 10;
/// Data can look like the start of a message, but not this often in one batch.
const MOST_LOOKALIKES: usize = 256;

/// Whether the message at `offset`, which reaches to `needs`, is the last and was not written whole.
pub(super) fn is_unfinished(file: &TableFile, offset: u64, needs: u64) -> io::Result<bool> {
    let (mut at, mut lookalikes) = (offset, 0);
    while at < file.len() {
        let window = file.read(at, WINDOW)?;
        let written = window.iter().rposition(|&byte| byte != 0);
        if written.is_some_and(|last| at + last as u64 + 1 >= needs) {
            return Ok(false);
        }
        for (start, prefix) in (at..).step_by(8).zip(window.as_chunks::<8>().0) {
            let len = u64::from(u32::from_le_bytes([prefix[4], prefix[5], prefix[6], prefix[7]]));
            let is_plausible = (64..=MOST_MESSAGE_BYTES).contains(&len) && len % 8 == 0;
            if start > offset && prefix[..4] == CONTINUATION && is_plausible {
                lookalikes += 1;
                let bytes = file.read(start + 8, len)?;
                let message = arrow_ipc::root_as_message(&bytes).ok();
                let is_batch = message.and_then(|it| it.header_as_record_batch()).is_some();
                if is_batch || lookalikes > MOST_LOOKALIKES {
                    return Ok(false);
                }
            }
        }
        // A hole may be of any length.
        at = match rustix::fs::seek(&file.file, SeekFrom::Data(at + WINDOW)) {
            _ if file.pieces.is_some() => at + WINDOW,
            Ok(data) => data,
            Err(Errno::NXIO) => break,
            Err(_) => at + WINDOW,
        };
    }
    Ok(true)
}
