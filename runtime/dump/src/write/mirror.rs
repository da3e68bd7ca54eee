//! Copies one process's files to another directory, again and again, as they change.
//!
//! The copy is always what a killed process could have left. What a growing table has had copied is
//! freed at the source, which leaves a hole at its start.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

use rustix::fs::{FallocateFlags, fallocate};

use super::prefix::Prefix;
use super::process::replace_file;
use super::{Account, Purpose};
use crate::layout::{MAGIC, table_path};
use crate::shared::Member;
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
    /// The first copy learns whether the process shares its files there.
    has_begun: bool,
    member: Option<Member>,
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
        if !self.has_begun {
            (self.member, self.has_begun) = (Member::join(run, &snapshot.name)?, true);
        }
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
            }
            let ending = if version.len < whole_len {
                prefix.ending(&version.file, whole_len)?
            } else {
                None
            };
            let (freed_before, account) =
                (version.freed(), self.account.as_mut().filter(|_| !is_growing));
            match self.member.as_mut().and_then(|member| member.for_table(&table)) {
                Some(member) => version.share(member, &table, ending, account)?,
                None => {
                    if let Some(account) = account {
                        account.fit_draft(&table, whole_len)?;
                        account.resize(&table, whole_len);
                    }
                    version.copy(&to, known, ending)?;
                }
            }
            if self.account.as_ref().is_some_and(|account| account.counts(purpose)) {
                self.freed += version.freed().saturating_sub(freed_before);
            }
            self.copied.insert(table, (version, *prefix));
        }
        Ok(())
    }

    /// Call after the last copy. It closes the files of the process's group, if it is the last of that.
    pub fn finish(&mut self, job: &str) -> io::Result<()> {
        self.member.take().map_or(Ok(()), |member| member.leave_and_close(job).map(drop))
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

    /// Brings a file of its own up to it, of which so much is `known` to be there, and adds another `ending`.
    fn copy(&self, to: &Path, known: Option<u64>, ending: Option<Vec<u8>>) -> io::Result<()> {
        match known.or(Some(self.freed()).filter(|&freed| freed > 0)) {
            Some(len) => self.append(to, len)?,
            None => replace_file(to, |mut draft| self.write_from(0, &mut draft))?,
        }
        ending
            .map_or(Ok(()), |it| File::options().write(true).open(to)?.write_all_at(&it, self.len))
    }

    /// The same for a shared file. Only a table that is replaced whole comes with an `account`.
    fn share(
        &self,
        member: &mut Member,
        table: &str,
        ending: Option<Vec<u8>>,
        mut account: Option<&mut Account>,
    ) -> io::Result<()> {
        let known = member.len(table);
        if known < self.freed() {
            return Err(io::Error::other(format!(
                "{} is missing or cut short",
                member.path(table).display()
            )));
        }
        let is_closed = self.read(self.len.saturating_sub(MAGIC.len() as u64), self.len)? == MAGIC;
        if is_closed
            && known == 0
            && (self.len <= PIECE_BYTES || !Purpose::GROWING.contains(&Purpose::of(table)))
        {
            let may_take = |more| account.iter_mut().try_for_each(|it| it.fit_draft(table, more));
            let room = member.replace(table, &self.read(0, self.len)?, may_take)?;
            account.into_iter().for_each(|it| it.resize(table, room));
            return Ok(());
        }
        let (mut from, mut prefix) = (known, Prefix::up_to(known));
        while let Some(longer) =
            prefix.extended(&self.file, self.len)?.filter(|it| it.len <= self.len)
        {
            prefix = longer;
            if prefix.len - from >= PIECE_BYTES {
                member.extend(table, from, &self.read(from, prefix.len)?)?;
                from = prefix.len;
            }
        }
        if prefix.len > from {
            member.extend(table, from, &self.read(from, prefix.len)?)?;
        }
        let ending = if is_closed && prefix.len < self.len {
            Some(self.read(prefix.len, self.len)?)
        } else {
            ending
        };
        ending.map_or(Ok(()), |it| member.extend(table, prefix.len, &it))?;
        account.into_iter().for_each(|it| it.resize(table, self.len));
        self.free(known, prefix.len, || File::open(member.path(table))?.sync_data())
    }

    fn read(&self, from: u64, to: u64) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; (to - from) as usize];
        self.file.read_exact_at(&mut bytes, from).map(|()| bytes)
    }

    /// Frees the whole pieces that a copy from `known` up to `len` has completed, once `sync` has made that last.
    fn free(&self, known: u64, len: u64, sync: impl FnOnce() -> io::Result<()>) -> io::Result<()> {
        if len / PIECE_BYTES > known / PIECE_BYTES {
            sync()?;
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            let _ = fallocate(&self.file, punch, 0, len / PIECE_BYTES * PIECE_BYTES);
        }
        Ok(())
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
        self.free(known, self.len, || copy.sync_data())
    }
}
