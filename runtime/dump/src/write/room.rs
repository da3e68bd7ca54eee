//! Keeps the growing tables from taking the last of a disk, which the application may need.

use std::io::{self, ErrorKind};
use std::path::Path;

/// What is left free: a twentieth of the file system, within these bounds.
const LEAST_LEFT: u64 = 256 << 10;
const MOST_LEFT: u64 = 256 << 20;
/// The most that is written between two looks, each of which may be a request to a server.
const LONGEST_STRIDE: u64 = 16 << 20;

#[derive(Default)]
pub(super) struct Room {
    allowance: u64,
}

impl Room {
    /// Fails if `bytes` more in `directory` would leave too little.
    pub fn take(&mut self, bytes: u64, directory: &Path) -> io::Result<()> {
        if bytes > self.allowance {
            let spare = spare(directory).unwrap_or(u64::MAX);
            if bytes > spare {
                self.allowance = 0;
                return Err(io::Error::new(ErrorKind::StorageFull, "the disk is nearly full"));
            }
            // Other processes are using the same space.
            self.allowance = bytes + ((spare - bytes) / 16).min(LONGEST_STRIDE);
        }
        self.allowance -= bytes;
        Ok(())
    }
}

/// `None` if the file system does not say.
fn spare(directory: &Path) -> Option<u64> {
    let found = rustix::fs::statvfs(directory).ok().filter(|found| found.f_blocks > 0)?;
    let bytes = |blocks: u64| blocks.saturating_mul(found.f_frsize);
    let left = (bytes(found.f_blocks) / 20).clamp(LEAST_LEFT, MOST_LEFT);
    Some(bytes(found.f_bavail).saturating_sub(left))
}
