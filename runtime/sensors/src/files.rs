//! The small text files of procfs and sysfs.

use std::ffi::OsStr;
use std::fs;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rustix::fs::{Dir, Mode, OFlags};

pub fn text(path: impl AsRef<Path>) -> Option<String> {
    // Their sizes mean nothing, and `take` keeps `std` from asking.
    let mut bytes = Vec::with_capacity(4096);
    fs::File::open(path).ok()?.take(u64::MAX).read_to_end(&mut bytes).ok()?;
    // A thread's name, which some of them hold, may be any bytes.
    Some(String::from_utf8_lossy(&bytes).trim().to_owned())
}

pub fn number(path: impl AsRef<Path>) -> Option<u64> {
    text(path)?.parse().ok()
}

/// The word after `key` and any colon, on the first line that has it.
pub fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
    text.lines().find_map(|line| {
        let mut words = line.split([' ', '\t', ':']).filter(|word| !word.is_empty());
        words.find(|word| *word == key).and_then(|_| words.next())
    })
}

/// A field that is given in KiB, in bytes.
pub fn kib_field(text: &str, key: &str) -> Option<u64> {
    field(text, key)?.parse::<u64>().ok()?.checked_mul(1024)
}

/// What a directory holds, in order of name. `fs::read_dir` would call `malloc`.
pub fn entries(directory: impl AsRef<Path>) -> Vec<PathBuf> {
    let directory = directory.as_ref();
    let opened = rustix::fs::open(directory, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty());
    let entries = opened.and_then(Dir::new).into_iter().flatten().map_while(Result::ok);
    let named = entries.filter(|entry| ![c".", c".."].contains(&entry.file_name()));
    let mut paths: Vec<PathBuf> = named
        .map(|entry| directory.join(OsStr::from_bytes(entry.file_name().to_bytes())))
        .collect();
    paths.sort();
    paths
}
