//! A job's share of a file system, from which its processes take space without waiting for one another.
//!
//! Two hidden files count units of space by their lengths: those taken, and those given back. An
//! append is atomic and tells the writer where it ended, so it serves as a fetch-and-add.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use crate::layout::SHARE_PREFIX;

/// A share has at most this many units, which keeps the files short.
const MOST_UNITS: u64 = 1 << 22;
/// What no process counts: so many directories, and so many blocks of files for the whole job.
const DIRECTORIES: u64 = 32;
const COMMON_BLOCKS: u64 = 8;

pub(super) struct Share {
    directory: PathBuf,
    /// The bytes that processes may take.
    pub bytes: u64,
    /// What the smallest file takes.
    pub block: u64,
    unit: u64,
}

impl Share {
    /// The share that is kept in `directory`. The first to ask makes it `fraction` of what is free.
    /// `None` if the file system does not say what that is.
    pub fn open(directory: &Path, fraction: f64) -> io::Result<Option<Self>> {
        let Some(found) = rustix::fs::statvfs(directory).ok().filter(|it| it.f_blocks > 0) else {
            return Ok(None);
        };
        let free = found.f_bavail.saturating_mul(found.f_frsize);
        let mut file = open_to_append(&path(directory, "size"))?;
        let mut first = [0; 8];
        if file.read_exact_at(&mut first, 0).is_err() {
            file.write_all(&((free as f64 * fraction) as u64).to_le_bytes())?;
            file.read_exact_at(&mut first, 0)?;
        }
        let (whole, block) = (u64::from_le_bytes(first), found.f_frsize.clamp(4 << 10, 64 << 10));
        let directory_bytes = (fs::metadata(directory)?.blocks() * 512).min(block);
        // A sixteenth is left for what the commands add once the job has ended.
        let common = whole / 16 + DIRECTORIES * directory_bytes + COMMON_BLOCKS * block;
        let (bytes, unit) = (whole.saturating_sub(common), (whole / MOST_UNITS).max(4 << 10));
        Ok(Some(Self { directory: directory.to_owned(), bytes, block, unit }))
    }

    /// Takes at least `bytes`, unless the job would then have more than `ceiling`. Returns how many.
    pub fn take(&self, bytes: u64, ceiling: u64) -> io::Result<Option<u64>> {
        let units = bytes.div_ceil(self.unit);
        let fits = |taken: u64| {
            io::Result::Ok(taken.saturating_sub(self.count("returned")?) <= ceiling / self.unit)
        };
        if !fits(self.count("taken")? + units)? {
            return Ok(None);
        }
        // Another process may have come in between.
        if !fits(self.add("taken", units)?)? {
            return self.add("returned", units).map(|_| None);
        }
        Ok(Some(units * self.unit))
    }

    pub fn give_back(&self, bytes: u64) {
        let _ = self.add("returned", bytes / self.unit);
    }

    /// Opening the file, unlike `stat`, makes a network file system's client ask its server.
    fn count(&self, name: &str) -> io::Result<u64> {
        match File::open(path(&self.directory, name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(0),
            file => Ok(file?.metadata()?.len()),
        }
    }

    /// Returns the count just after.
    fn add(&self, name: &str, units: u64) -> io::Result<u64> {
        let mut file = open_to_append(&path(&self.directory, name))?;
        file.write_all(&vec![0; units as usize])?;
        file.stream_position()
    }
}

pub(super) fn path(directory: &Path, name: &str) -> PathBuf {
    directory.join(format!("{SHARE_PREFIX}{name}"))
}

fn open_to_append(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rivals_take_no_more_than_there_is_and_get_what_is_given_back() {
        const UNIT: u64 = 4 << 10;
        let directory = tempfile::tempdir().unwrap();
        let open = |fraction| Share::open(directory.path(), fraction).unwrap().unwrap();
        let (share, ceiling) = (open(1e-4), 1000 * UNIT);
        let take_all = || {
            let own = open(1.0);
            assert_eq!(own.bytes, share.bytes, "the first decides");
            std::iter::from_fn(|| own.take(3 * UNIT, ceiling).unwrap()).sum::<u64>()
        };
        let taken: u64 = std::thread::scope(|scope| {
            let rivals: Vec<_> = (0..8).map(|_| scope.spawn(take_all)).collect();
            rivals.into_iter().map(|rival| rival.join().unwrap()).sum()
        });
        assert_eq!(taken + take_all(), 999 * UNIT);
        share.give_back(6 * UNIT);
        assert_eq!(take_all(), 6 * UNIT);
    }
}
