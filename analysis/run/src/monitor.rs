//! The directory that `laggard monitor` writes.

use std::path::Path;

use laggard_dump::JOB_FILE;
use laggard_dump::tables::METRICS;

/// The identity that all monitors share, so that those of many hosts can share a directory.
pub const JOB: &str = "monitor";

/// A monitor's files, oldest first for each host: the name, the host in it, and when it was begun.
pub fn files(directory: &Path) -> std::io::Result<Vec<(String, String, u64)>> {
    let parse = |entry: std::fs::DirEntry| {
        let name = entry.file_name().to_str()?.strip_suffix(".arrow")?.to_owned();
        let (host, unix_ms) = name.rsplit_once('@')?;
        Some((name.clone(), host.to_owned(), unix_ms.parse().ok()?))
    };
    let mut files: Vec<_> =
        std::fs::read_dir(directory.join(METRICS.name))?.flatten().filter_map(parse).collect();
    files.sort_by_key(|(_, _, unix_ms)| *unix_ms);
    Ok(files)
}

/// Whether a directory is a monitor's.
pub fn owns(directory: &Path) -> bool {
    let path = directory.join(JOB_FILE);
    path.metadata().is_ok_and(|file| file.is_file() && file.len() < 64)
        && std::fs::read_to_string(path).is_ok_and(|owner| owner.trim() == JOB)
}
