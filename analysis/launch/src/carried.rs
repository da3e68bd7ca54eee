//! The libraries inside a command from `cargo install`, which are unpacked when first needed.

use std::fs::{self, DirBuilder};
use std::io::{self, ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use rustix::fs::{StatVfsMountFlags, statvfs};

include!(concat!(env!("OUT_DIR"), "/carried.rs"));

/// The directory that now holds them, unless the command carries none.
pub fn directory() -> Option<Result<PathBuf>> {
    LIBRARIES.first()?;
    let named = |variable| std::env::var_os(variable).map(PathBuf::from);
    let absolute = |variable| named(variable).filter(|path| path.is_absolute());
    // The cache comes first, since a job's other hosts must find the same path.
    let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
    let user = rustix::process::geteuid().as_raw();
    let temporary = std::env::temp_dir().join(format!("laggard-{user}"));
    let mut refusals = Vec::new();
    for place in cache.map(|cache| cache.join("laggard")).into_iter().chain([temporary]) {
        match unpack(&place, user) {
            Ok(directory) => return Some(Ok(directory)),
            Err(error) => refusals.push(format!("{}: {error}", place.display())),
        }
    }
    Some(Err(anyhow!(
        "cannot unpack Laggard's libraries ({}); set XDG_CACHE_HOME to a directory of your own",
        refusals.join("; ")
    )))
}

fn unpack(place: &Path, user: u32) -> io::Result<PathBuf> {
    let mut builder = DirBuilder::new();
    builder.recursive(true).mode(0o700).create(place)?;
    // What is here will run as this user.
    let is_own = |found: fs::Metadata| found.uid() == user;
    let found = place.metadata()?;
    if found.mode() & 0o022 != 0 || !is_own(found) || !is_own(place.symlink_metadata()?) {
        return Err(io::Error::other("others may write there"));
    }
    if statvfs(place)?.f_flag.contains(StatVfsMountFlags::NOEXEC) {
        return Err(io::Error::other("its file system is mounted noexec"));
    }
    let directory = place.canonicalize()?.join(format!("{}-{DIGEST}", env!("CARGO_PKG_VERSION")));
    builder.create(&directory)?;
    LIBRARIES.iter().try_for_each(|(name, bytes)| place_file(&directory, name, bytes))?;
    Ok(directory)
}

/// Every rank of a job may do this at once.
fn place_file(directory: &Path, name: &str, bytes: &[u8]) -> io::Result<()> {
    let path = directory.join(name);
    let found = fs::read(&path);
    if found.as_deref().is_ok_and(|found| found == bytes) {
        return Ok(());
    }
    let mut draft = tempfile::NamedTempFile::new_in(directory)?;
    draft.write_all(bytes)?;
    draft.as_file().sync_all()?;
    // On NFS, replacing a sound file would take it from another host that has it mapped.
    let is_missing = found.is_err_and(|error| error.kind() == ErrorKind::NotFound);
    match if is_missing { draft.persist_noclobber(&path) } else { draft.persist(&path) } {
        Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error),
        _ => Ok(()),
    }
}
