//! A table's directory.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::ReadError;
use super::file::{LastSchema, TableFile, stem};
use super::packed::Packed;
use super::shared::Shared;
use super::source::Source;
use crate::layout::PACKED;
use crate::shared::{GROUP_END, group_of};

pub(crate) struct Folder {
    pub path: PathBuf,
    pub schema: LastSchema,
    packed: OnceLock<Arc<Packed>>,
    /// Set once the directory is known to have had no packed file.
    was_plain: OnceLock<()>,
    /// A run lacks most tables, and a file server would be asked for each process's file in vain.
    pub is_missing: bool,
    /// By group.
    shared: Mutex<FxHashMap<Box<str>, Arc<Shared>>>,
}

/// A directory's entries, in order. One that is missing has none.
pub(crate) fn list(directory: &Path) -> Result<Vec<PathBuf>, ReadError> {
    let entries = fs::read_dir(directory)
        .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect::<Result<Vec<_>, _>>());
    match entries {
        Ok(mut paths) => {
            paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
            Ok(paths)
        }
        Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Vec::new()),
        Err(cause) => Err(ReadError::Io { path: directory.to_owned(), cause }),
    }
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        let (schema, packed, was_plain, shared) = Default::default();
        let is_missing = path.metadata().is_err_and(|cause| cause.kind() == ErrorKind::NotFound);
        Self { path, schema, packed, was_plain, is_missing, shared }
    }

    pub fn file(&self, process: &str) -> PathBuf {
        self.path.join(format!("{process}.arrow"))
    }

    /// The packed file, whose index is read once.
    pub fn packed(&self) -> Result<Option<&Arc<Packed>>, ReadError> {
        if self.packed.get().is_none() && !self.is_missing {
            match Packed::open(self.file(PACKED))? {
                Some(packed) => _ = self.packed.set(Arc::new(packed)),
                None => _ = self.was_plain.set(()),
            }
        }
        Ok(self.packed.get())
    }

    fn in_packed(&self, process: &str) -> Result<Option<Source>, ReadError> {
        let find = |it: &Arc<Packed>| Some(Source::Packed(it.clone(), *it.index.get(process)?));
        Ok(self.packed()?.and_then(find))
    }

    /// The file of a group.
    pub fn shared(&self, group: &str) -> Arc<Shared> {
        let new = || {
            let table = self.path.file_name().unwrap_or_default().to_string_lossy();
            Arc::new(Shared::new(
                self.file(group),
                self.path.parent().unwrap_or(&self.path),
                &table,
                group,
            ))
        };
        let mut known = self.shared.lock();
        known
            .get(group)
            .cloned()
            .unwrap_or_else(|| known.entry(group.into()).or_insert_with(new).clone())
    }

    /// The names of the files that are not packed: of processes, and of groups.
    pub fn files(&self) -> Result<Vec<String>, ReadError> {
        let paths = list(&self.path)?;
        let names = paths.iter().filter_map(|path| stem(path)).filter(|name| *name != PACKED);
        Ok(names.map(str::to_owned).collect())
    }

    /// The processes in some of those.
    pub fn processes_in(&self, files: &[String]) -> Result<Vec<String>, ReadError> {
        let mut names = Vec::new();
        for file in files {
            match file.ends_with(GROUP_END) {
                true => names.extend(
                    self.shared(file)
                        .members()?
                        .into_iter()
                        .filter(|it| group_of(it) == Some(file)),
                ),
                false => names.push(file.clone()),
            }
        }
        Ok(names)
    }

    /// The processes whose rows are not packed.
    pub fn own(&self) -> Result<Vec<String>, ReadError> {
        self.processes_in(&self.files()?)
    }

    /// A process's file, unless that is packed.
    pub fn open(&self, process: &str) -> Result<Option<TableFile>, ReadError> {
        match group_of(process).map(|group| self.shared(group).open(process)).transpose()?.flatten()
        {
            Some(inside) if inside.is_short => Ok(Some(inside.file.cut_short())),
            Some(inside) => Ok(Some(inside.file)),
            None => TableFile::open(self.file(process)),
        }
    }

    /// The file that holds a process's rows, or would, unless those are packed.
    pub fn holder(&self, process: &str) -> PathBuf {
        let own = self.file(process);
        group_of(process).filter(|_| !own.exists()).map_or(own, |group| self.file(group))
    }

    /// All that have rows here, sorted.
    pub fn processes(&self) -> Result<Vec<String>, ReadError> {
        self.share_of_processes(0, 1)
    }

    /// Those for one of so many readers.
    pub fn share_of_processes(
        &self,
        number: usize,
        count: usize,
    ) -> Result<Vec<String>, ReadError> {
        let share = |len: usize| len * number / count..len * (number + 1) / count;
        let files = self.files()?;
        let mut names = self.processes_in(&files[share(files.len())])?;
        if let Some(packed) = self.packed()? {
            let own = share(packed.index.len());
            names.extend(
                packed.index.keys().skip(own.start).take(own.len()).map(|name| name.to_string()),
            );
        }
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    pub fn has(&self, process: &str) -> bool {
        if self.is_missing {
            return false;
        }
        // Reading a damaged table says what is wrong with it.
        let is_packed = || !matches!(self.in_packed(process), Ok(None));
        let is_shared = || {
            group_of(process).is_some_and(|it| !matches!(self.shared(it).has(process), Ok(false)))
        };
        (self.packed.get().is_some() && is_packed())
            || is_shared()
            || self.file(process).exists()
            || is_packed()
    }

    pub fn source(&self, process: &str) -> Result<Source, ReadError> {
        if self.is_missing {
            return Ok(Source::Absent);
        }
        let may_be_packed = self.packed.get().is_some() || self.was_plain.get().is_none();
        if may_be_packed && let Some(source) = self.in_packed(process)? {
            return Ok(source);
        }
        match self.open(process)? {
            Some(file) => {
                let start = file.schema(&self.schema)?;
                Ok(Source::Own(Box::new(file), start))
            }
            // It may have been packed meanwhile.
            None => Ok(self.in_packed(process)?.unwrap_or(Source::Absent)),
        }
    }

    /// Whether a process has a file that was not closed.
    pub fn lacks_footer(&self, process: &str) -> Result<bool, ReadError> {
        if self.packed.get().is_some_and(|packed| packed.index.contains_key(process)) {
            return Ok(false);
        }
        Ok(self.open(process)?.is_some_and(|file| !file.has_footer()))
    }
}
