//! Copies one process's files to another directory, again and again, as they change.
//!
//! The copy is always what a killed process could have left. What a growing table has had copied is
//! freed at the source, which leaves a hole at its start.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate};

use super::prefix::Prefix;
use super::process::replace_file;
use super::{Account, Purpose};
use crate::layout::table_path;
use crate::tables::{DATA_OBJECTS, MODULES, NAMES, PROCESSES};

/// A file is freed in pieces of this size.
const PIECE_BYTES: u64 = 1 << 20;

/// A process's files as they were at one moment, when it was not writing.
pub struct Snapshot {
    name: String,
    /// In the order in which to copy them.
    tables: Vec<(String, Version)>,
}

struct Version {
    /// Open, so that no other file can have its inode.
    file: File,
    inode: u64,
    len: u64,
}

impl Snapshot {
    /// Opens the files called `name` under `directory`.
    pub fn take(directory: &Path, name: &str) -> io::Result<Self> {
        let mut tables = Vec::new();
        for entry in fs::read_dir(directory)? {
            let Ok(table) = entry?.file_name().into_string() else { continue };
            match File::options().read(true).write(true).open(table_path(directory, &table, name)) {
                Ok(file) => {
                    let found = file.metadata()?;
                    tables.push((table, Version { file, inode: found.ino(), len: found.len() }));
                }
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {}
                Err(error) => return Err(error),
            }
        }
        // What others refer to comes first, and what says that all is there comes last.
        let referred_to = [MODULES.name, NAMES.name, DATA_OBJECTS.name];
        tables
            .sort_by_key(|(table, _)| (table == PROCESSES.name, !referred_to.contains(&&**table)));
        Ok(Self { name: name.into(), tables })
    }
}

/// Remembers what has been copied.
#[derive(Default)]
pub struct Mirror {
    copied: HashMap<String, (Version, Prefix)>,
    /// The process's part of its job's share of the disk that is copied to, if that is bounded.
    pub account: Option<Account>,
    /// Those whose tables are copied no further, for want of that share.
    pub ended: Vec<Purpose>,
    /// The bytes that have been freed at the source, of the tables that a share counts.
    pub freed: u64,
}

impl Mirror {
    /// Brings `run` up to `snapshot`. After a failure, a later call goes on from there.
    pub fn copy(&mut self, snapshot: Snapshot, run: &Path) -> io::Result<()> {
        for (table, mut version) in snapshot.tables {
            let (to, purpose) = (table_path(run, &table, &snapshot.name), Purpose::of(&table));
            let earlier = self.copied.get(&table).filter(|(it, _)| it.inode == version.inode);
            let (known, mut prefix) = earlier.map(|(it, prefix)| (it.len, *prefix)).unzip();
            let (whole_len, prefix) = (version.len, prefix.get_or_insert_default());
            if known == Some(whole_len) {
                continue;
            }
            let is_growing = Purpose::GROWING.contains(&purpose);
            if is_growing && !self.extend(&table, &version, prefix)? {
                if prefix.batches == 0 {
                    continue;
                }
                version.len = prefix.len;
            } else if let Some(account) = self.account.as_mut().filter(|_| !is_growing) {
                account.fit_draft(&table, whole_len)?;
                account.resize(&table, whole_len);
            }
            let freed_before = version.freed();
            match known {
                Some(len) => version.append(&to, len)?,
                None if freed_before > 0 => version.append(&to, freed_before)?,
                None => replace_file(&to, |mut draft| version.write_from(0, &mut draft))?,
            }
            if version.len < whole_len {
                prefix.close(
                    &version.file,
                    whole_len,
                    &mut File::options().write(true).open(&to)?,
                )?;
            }
            if self.account.as_ref().is_some_and(|account| account.counts(purpose)) {
                self.freed += version.freed().saturating_sub(freed_before);
            }
            self.copied.insert(table, (version, *prefix));
        }
        Ok(())
    }

    /// Extends `prefix` over the batches for which there is room. Returns whether that is all.
    fn extend(&mut self, table: &str, version: &Version, prefix: &mut Prefix) -> io::Result<bool> {
        let purpose = Purpose::of(table);
        let Some(account) = self.account.as_mut().filter(|it| it.counts(purpose)) else {
            return Ok(true);
        };
        while let Some(longer) = prefix.extended(&version.file, version.len)? {
            if self.ended.contains(&purpose) {
                return Ok(false);
            } else if !account.grow(table, purpose, longer.closed_len())? {
                self.ended.push(purpose);
                return Ok(false);
            }
            *prefix = longer;
        }
        Ok(true)
    }
}

impl Version {
    /// The length of the hole at its start.
    fn freed(&self) -> u64 {
        match rustix::fs::seek(&self.file, rustix::fs::SeekFrom::Data(0)) {
            Err(rustix::io::Errno::NXIO) => self.len,
            found => found.unwrap_or(0),
        }
    }

    fn write_from(&self, offset: u64, to: &mut File) -> io::Result<()> {
        (&self.file).seek(SeekFrom::Start(offset))?;
        to.seek(SeekFrom::Start(offset))?;
        io::copy(&mut (&self.file).take(self.len.saturating_sub(offset)), to).map(drop)
    }

    /// Extends a copy from byte `known`. What is there already may be the footer of a repair.
    fn append(&self, to: &Path, known: u64) -> io::Result<()> {
        let found = File::options().write(true).open(to);
        let Some(mut copy) =
            found.ok().filter(|it| it.metadata().is_ok_and(|it| it.len() >= known))
        else {
            return match self.freed() {
                0 => replace_file(to, |mut draft| self.write_from(0, &mut draft)),
                _ => Err(io::Error::other(format!("{} is missing or cut short", to.display()))),
            };
        };
        copy.set_len(known)?;
        self.write_from(known, &mut copy)?;
        if self.len / PIECE_BYTES > known / PIECE_BYTES {
            copy.sync_data()?;
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&self.file, punch, 0, self.len / PIECE_BYTES * PIECE_BYTES);
        }
        Ok(())
    }
}
