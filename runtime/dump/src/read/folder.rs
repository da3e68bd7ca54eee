//! A table's directory.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use super::ReadError;
use super::file::{LastSchema, TableFile, stem};
use super::packed::Packed;
use super::source::Source;
use crate::layout::PACKED;

pub(crate) struct Folder {
    pub path: PathBuf,
    pub schema: LastSchema,
    packed: OnceLock<Arc<Packed>>,
    /// Set once the directory is known to have had no packed file.
    was_plain: OnceLock<()>,
    /// A run lacks most tables, and a file server would be asked for each process's file in vain.
    pub is_missing: bool,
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
        let (schema, packed, was_plain) = Default::default();
        let is_missing = path.metadata().is_err_and(|cause| cause.kind() == ErrorKind::NotFound);
        Self { path, schema, packed, was_plain, is_missing }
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

    /// The processes that have files of their own.
    pub fn own(&self) -> Result<Vec<String>, ReadError> {
        let paths = list(&self.path)?;
        let names = paths.iter().filter_map(|path| stem(path)).filter(|name| *name != PACKED);
        Ok(names.map(str::to_owned).collect())
    }

    /// All that have rows here, sorted.
    pub fn processes(&self) -> Result<Vec<String>, ReadError> {
        let mut names = self.own()?;
        let packed = self.packed()?.into_iter().flat_map(|packed| packed.index.keys());
        names.extend(packed.map(|name| name.to_string()));
        names.sort_unstable();
        names.dedup();
        Ok(names)
    }

    /// Those for one of so many readers.
    pub fn share_of_processes(
        &self,
        number: usize,
        count: usize,
    ) -> Result<Vec<String>, ReadError> {
        let all = self.processes()?;
        Ok(all.chunks(all.len().div_ceil(count).max(1)).nth(number).unwrap_or_default().to_vec())
    }

    pub fn has(&self, process: &str) -> bool {
        if self.is_missing {
            return false;
        }
        // Reading a damaged table says what is wrong with it.
        let is_packed = || !matches!(self.in_packed(process), Ok(None));
        (self.packed.get().is_some() && is_packed()) || self.file(process).exists() || is_packed()
    }

    pub fn source(&self, process: &str) -> Result<Source, ReadError> {
        if self.is_missing {
            return Ok(Source::Absent);
        }
        let may_be_packed = self.packed.get().is_some() || self.was_plain.get().is_none();
        if may_be_packed && let Some(source) = self.in_packed(process)? {
            return Ok(source);
        }
        match TableFile::open(self.file(process))? {
            Some(file) => {
                let start = file.schema(&self.schema)?;
                Ok(Source::Own(Box::new(file), start))
            }
            // It may have been packed meanwhile.
            None => Ok(self.in_packed(process)?.unwrap_or(Source::Absent)),
        }
    }

    /// Whether a process has a file of its own that was not closed.
    pub fn lacks_footer(&self, process: &str) -> Result<bool, ReadError> {
        if self.packed.get().is_some_and(|packed| packed.index.contains_key(process)) {
            return Ok(false);
        }
        Ok(TableFile::open(self.file(process))?.is_some_and(|file| !file.has_footer()))
    }
}
