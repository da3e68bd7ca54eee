//! Merges each table's files into one, a table at a time.

use std::collections::BTreeSet;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

use super::merge::{Merger, common_schema};
use super::repair::{note_cuts, remove_sign_offs};
use super::{Result, UpkeepError, at, is_known, swap, tables_of};
use crate::layout::{PACKED, RANKS};
use crate::read::commands;
use crate::read::file::stem;
use crate::read::folder::{Folder, list};
use crate::read::packed::Packed;
use crate::tables::{COMMUNICATIONS, CUTS, DERIVED, PROCESSES};
use crate::{Place, ReadError, Run};

/// A directory that has this bit hands its group down.
const SET_GROUP: u32 = 0o2000;

/// Told, after each batch, the table, and how many of how many processes are done. Returns whether
/// to go on.
pub type Progress<'a> = &'a mut dyn FnMut(&str, usize, usize) -> bool;

/// What packing did.
#[derive(Debug, Default)]
pub struct Packing {
    /// The number of the tables' files before, and their bytes.
    pub before: (u64, u64),
    /// The same, after.
    pub after: (u64, u64),
    /// Why each table that this release does not know, and cannot pack, was kept as it is.
    pub kept: Vec<UpkeepError>,
}

/// Packs a run in place. No process of it may be running.
pub fn pack(run: &Run, progress: Progress) -> Result<Packing> {
    let (path, tables) = (run.path(), tables_of(run)?);
    tables.iter().try_for_each(|table| swap::settle(path, table))?;
    let run = Run::open(path)?;
    let mut packing = Packing { before: size(&run, &tables)?, ..Packing::default() };
    note_cuts(&run, &tables, &BTreeSet::new(), path)?;
    for table in tables.iter().filter(|table| *table != CUTS.name) {
        let (folder, draft) = (Folder::new(path.join(table)), swap::draft(path, table));
        let paths = list(&folder.path)?;
        let is_packed =
            folder.files()?.is_empty() && !paths.iter().any(|path| swap::is_litter(path));
        if is_packed && !has_secrets(&folder, table)? {
            continue;
        }
        let permissions = fs::metadata(&folder.path).map_err(at(&folder.path))?.permissions();
        fs::create_dir(&draft).map_err(at(&draft))?;
        // Whoever could not enter the old directory cannot enter the new.
        let _ = fs::set_permissions(&draft, permissions);
        match merge(&folder, table, &draft, progress) {
            Ok(true) => swap::publish(path, table)?,
            Ok(false) => {
                swap::settle(path, table)?;
                let mut spent = paths.iter().filter(|it| stem(it).is_some() || swap::is_litter(it));
                spent.try_for_each(|path| fs::remove_file(path).map_err(at(path)))?;
                let _ = fs::remove_dir(&folder.path);
            }
            Err(error) => {
                swap::settle(path, table)?;
                packing.keep(table, error)?;
            }
        }
    }
    // They would be stale, since the files that they were made from are gone.
    if size(&run, &tables)? != packing.before {
        crate::derived::remove(path).map_err(at(path))?;
    }
    remove_sign_offs(path);
    let _ = fs::remove_dir_all(path.join(RANKS));
    packing.finish(path)
}

/// Whether a packed table has command lines that a reader would mask.
fn has_secrets(folder: &Folder, table: &str) -> Result<bool> {
    let Some(packed) = folder.packed()?.filter(|_| table == PROCESSES.name) else {
        return Ok(false);
    };
    let offsets: BTreeSet<u64> =
        packed.index.values().filter(|it| it.rows > 0).map(|it| it.offset).collect();
    for offset in offsets {
        if commands::masked(&packed.path, &packed.batch(offset)?.rows).is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Makes a packed copy of a run in the empty directory `to`, and leaves the run as it is.
pub fn pack_into(run: &Run, to: &Path, progress: Progress) -> Result<Packing> {
    let tables = tables_of(run)?;
    let mut packing = Packing { before: size(run, &tables)?, ..Packing::default() };
    // Whoever cannot read the run cannot read its copy.
    let mode = fs::metadata(to).map_err(at(to))?.mode() & (mode_like(run.path())? | SET_GROUP);
    let _ = fs::set_permissions(to, fs::Permissions::from_mode(mode));
    note_cuts(run, &tables, &BTreeSet::new(), to)?;
    let is_hidden =
        |path: &Path| path.file_name().is_some_and(|it| it.as_encoded_bytes()[0] == b'.');
    let is_table = |path: &Path| {
        tables.iter().map(String::as_str).chain(DERIVED).any(|table| path.ends_with(table))
    };
    copy(run.path(), to, &|path| !is_hidden(path) && !is_table(path))?;
    for table in tables.iter().filter(|table| *table != CUTS.name) {
        let (folder, place) = (Folder::new(run.folder(table).path.clone()), to.join(table));
        create_like(&folder.path, &place)?;
        let error = merge(&folder, table, &place, progress).err();
        let is_kept = error.is_some();
        if let Some(error) = error {
            packing.keep(table, error)?;
            let _ = fs::remove_file(Folder::new(place.clone()).file(PACKED));
        }
        copy(&folder.path, &place, &|path| !is_hidden(path) && (is_kept || stem(path).is_none()))?;
        let _ = fs::remove_dir(&place);
    }
    packing.finish(to)
}

impl Packing {
    fn keep(&mut self, table: &str, error: UpkeepError) -> Result<()> {
        match error {
            UpkeepError::Read(ReadError::Damaged { .. }) if !is_known(table) => {
                self.kept.push(error);
                Ok(())
            }
            error => Err(error),
        }
    }

    fn finish(self, path: &Path) -> Result<Self> {
        let run = Run::open(path)?;
        Ok(Self { after: size(&run, &tables_of(&run)?)?, ..self })
    }
}

/// Writes a table's packed file in the directory `to`, unless it has not even a schema.
fn merge(folder: &Folder, table: &str, to: &Path, progress: Progress) -> Result<bool> {
    let packed = folder.packed()?;
    for process in folder.own()? {
        if let Some(packed) = packed.filter(|packed| packed.index.contains_key(&*process)) {
            return Err(twice(folder, packed, &process));
        } else if process.contains('\n') {
            return Err(ReadError::damaged(&folder.file(&process), "its name has a newline").into());
        }
    }
    let processes = folder.processes()?;
    let Some(schema) = common_schema(folder, &processes)? else { return Ok(false) };
    // A reader holds a part of every rank's calls at once, about two million rows in all.
    let most_rows = match table == COMMUNICATIONS.name {
        true => (2_000_000 / processes.len()).max(1024),
        false => usize::MAX,
    };
    let path = Folder::new(to.to_owned()).file(PACKED);
    let mut merger = Merger::create(&path, schema, most_rows).map_err(at(&path))?;
    for (done, process) in processes.iter().enumerate() {
        let (source, mut place) = (folder.source(process)?, Place::default());
        while let Some((batch, bytes)) = source.next(&mut place, usize::MAX)? {
            merger.push(&batch, bytes).map_err(at(&path))?;
            if !progress(table, done, processes.len()) {
                return Err(UpkeepError::Interrupted);
            }
        }
        merger.end_process(process).map_err(at(&path))?;
    }
    merger.finish().map_err(at(&path))?;
    Ok(true)
}

/// The error for a process that has rows in two files of a table.
pub(super) fn twice(folder: &Folder, packed: &Packed, process: &str) -> UpkeepError {
    let why = format!("{} has this process too; remove one of them", packed.path.display());
    ReadError::damaged(&folder.holder(process), why).into()
}

/// Copies what is not Laggard's: a user's own files and directories. Links stay links.
fn copy(from: &Path, to: &Path, is_wanted: &dyn Fn(&Path) -> bool) -> Result<()> {
    // The copy may be inside the run.
    let own = to.canonicalize().map_err(at(to))?;
    let mut pending: Vec<_> = list(from)?.into_iter().filter(|path| is_wanted(path)).collect();
    while let Some(path) = pending.pop() {
        let target = to.join(path.strip_prefix(from).unwrap_or(&path));
        let refused = |cause| ReadError::Io { path: path.clone(), cause };
        let kind = path.symlink_metadata().map_err(refused)?.file_type();
        if kind.is_symlink() {
            let link = fs::read_link(&path).map_err(refused)?;
            std::os::unix::fs::symlink(link, &target).map_err(at(&target))?;
        } else if kind.is_file() {
            let mut source = fs::File::open(&path).map_err(refused)?;
            let copy = |mut out| io::copy(&mut source, &mut out);
            let mut options = fs::File::options();
            options.write(true).create_new(true).mode(mode_like(&path)?);
            options.open(&target).and_then(copy).map_err(at(&target))?;
        } else if kind.is_dir() && path.canonicalize().map_err(refused)? != own {
            create_like(&path, &target)?;
            pending.extend(list(&path)?);
        }
    }
    Ok(())
}

/// For a copy, before the umask: open to those who can read the original, and a program if that is one.
fn mode_like(original: &Path) -> Result<u32> {
    let mode = fs::metadata(original).map_err(at(original))?.mode();
    let own = if mode & 0o100 == 0 { 0o6 } else { 0o7 };
    let if_readable = |shift: u32| if mode >> shift & 0o4 == 0 { 0 } else { own << shift };
    Ok(own << 6 | if_readable(3) | if_readable(0))
}

fn create_like(original: &Path, directory: &Path) -> Result<()> {
    fs::DirBuilder::new().mode(mode_like(original)?).create(directory).map_err(at(directory))
}

fn size(run: &Run, tables: &[String]) -> Result<(u64, u64)> {
    let mut total = (0, 0u64);
    for table in tables {
        for path in list(&run.folder(table).path)?.iter().filter(|path| stem(path).is_some()) {
            total = (total.0 + 1, total.1.saturating_add(path.metadata().map_or(0, |it| it.len())));
        }
    }
    Ok(total)
}
