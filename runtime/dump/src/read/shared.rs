//! A file that a group of processes share, as far as it has been walked.

use std::collections::HashSet;
use std::fs::File;
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_buffer::Buffer;
use parking_lot::Mutex;
use rustc_hash::FxHashMap;

use super::ReadError;
use super::file::{LastSchema, Opened, TableFile, open};
use super::source::{self, Place, Source};
use crate::layout::{CONTINUATION, MAGIC, process_id};
use crate::shared::holding::Pieces;
use crate::shared::listing::{Entry, State};
use crate::shared::part::{Kind, Part, walk};
use crate::shared::roll::{self, Roll};

/// How often a process's versions are read while it writes over them.
const ATTEMPTS: usize = 4;

#[derive(Clone, Default)]
struct Holding {
    pieces: Option<Arc<Pieces>>,
    versions: Vec<Part>,
    /// What it is known to have had, once it has left.
    due: Option<State>,
}

#[derive(Default)]
struct Index {
    /// The inode and length of the file that it describes.
    identity: Option<(u64, u64)>,
    walked: u64,
    members: FxHashMap<Box<str>, Holding>,
    /// The processes that a sound footer at the end of the file lists.
    listed: Option<usize>,
    /// Whether another library has written it again, as a plain Arrow file.
    is_rewritten: bool,
}

/// It holds no file open.
pub(crate) struct Shared {
    pub path: PathBuf,
    table: String,
    roll: PathBuf,
    index: Mutex<Index>,
}

/// A process's file, and how far that has come.
pub(crate) struct Inside {
    pub file: TableFile,
    pub state: State,
    /// Whether it is known to have come further.
    pub is_short: bool,
}

impl Shared {
    pub fn new(path: PathBuf, run: &Path, table: &str, group: &str) -> Self {
        Self { path, table: table.into(), roll: roll::path(run, group), index: Mutex::default() }
    }

    fn refused(&self, cause: io::Error) -> ReadError {
        ReadError::Io { path: self.path.clone(), cause }
    }

    /// Opens the file, and looks at the index once that is up to date.
    fn look<T>(&self, look: impl FnOnce(&Index) -> T) -> Result<Option<(T, Opened)>, ReadError> {
        let Some((file, metadata)) = open(&self.path)? else { return Ok(None) };
        let (mut index, inode) = (self.index.lock(), metadata.ino());
        let is_known = index.identity == Some((inode, metadata.len()));
        if !is_known && is_plain(&file) {
            *index = Index { identity: Some((inode, metadata.len())), ..self.index_of_plain()? };
        } else if !is_known {
            // Another thread may have seen it longer.
            let len = || file.metadata().map(|now| now.len()).map_err(|cause| self.refused(cause));
            let is_longer = |len| matches!(index.identity, Some((known, known_len)) if known == inode && known_len <= len);
            let is_new = !is_longer(len()?);
            // A footer says what the roll does. But a file may be cut just where a process's own file
            // in it has the same mark.
            let seems_closed = is_new && ends_closed(&file, metadata.len());
            for needs_roll in [is_new && !seems_closed, true] {
                if is_new {
                    // The roll is read first, so that the file has all that it speaks of.
                    *index = if needs_roll { self.index_of_roll()? } else { Index::default() };
                }
                let len = len()?;
                index.walk(&file, len).map_err(|cause| self.refused(cause))?;
                index.identity = Some((inode, len));
                if !seems_closed || index.listed.is_some() {
                    break;
                }
            }
        }
        Ok(Some((look(&index), (file, metadata))))
    }

    /// What the processes that have left are known to have written.
    fn index_of_roll(&self) -> Result<Index, ReadError> {
        let tables = open(&self.roll)?.map(|(it, _)| Roll::read(it)?.tables()).transpose();
        let own = tables.map_err(|it| self.refused(it))?.and_then(|mut it| it.remove(&self.table));
        let mut index = Index::default();
        index.expect(own.into_iter().flatten());
        Ok(index)
    }

    /// The rows of such a file have only the ids of their processes. The roll has the names.
    fn index_of_plain(&self) -> Result<Index, ReadError> {
        let (mut ids, mut index) =
            (HashSet::new(), Index { is_rewritten: true, ..Index::default() });
        let Some(file) = TableFile::open(self.path.clone())? else { return Ok(index) };
        let start = file.schema(&LastSchema::default())?;
        let (source, mut place) = (Source::Own(Box::new(file), start), Place::default());
        while let Some((rows, _)) = source.next(&mut place, usize::MAX)? {
            ids.extend(source::processes(&rows));
        }
        let roll = open(&self.roll)?
            .map(|(it, _)| Roll::read(it))
            .transpose()
            .map_err(|it| self.refused(it))?;
        let names = roll.into_iter().flat_map(|it| it.members.into_keys());
        names
            .filter(|name| ids.remove(&Some(process_id(name))))
            .for_each(|name| _ = index.holding(&name));
        match ids.is_empty() {
            true => Ok(index),
            false => Err(ReadError::damaged(
                &self.path,
                format!("it has rows of a process that {} does not name", self.roll.display()),
            )),
        }
    }

    /// Whether another library has written it again.
    pub fn is_rewritten(&self) -> Result<bool, ReadError> {
        Ok(self.look(|index| index.is_rewritten)?.is_some_and(|(is, _)| is))
    }

    /// Sorted.
    pub fn members(&self) -> Result<Vec<String>, ReadError> {
        let names =
            self.look(|index| index.members.keys().map(|name| name.to_string()).collect())?;
        let mut names: Vec<String> = names.map(|(names, _)| names).unwrap_or_default();
        names.sort_unstable();
        Ok(names)
    }

    pub fn has(&self, process: &str) -> Result<bool, ReadError> {
        Ok(self.look(|index| index.members.contains_key(process))?.is_some_and(|(has, _)| has))
    }

    /// Whether it ends with a footer that lists just these, as they are now.
    pub fn lists(&self, processes: &[Entry]) -> Result<bool, ReadError> {
        let lists = |index: &Index| {
            let is_listed = |it: &Entry| {
                index.members.get(&*it.name).is_some_and(|own| own.due == Some(it.state))
            };
            index.listed == Some(processes.len()) && processes.iter().all(is_listed)
        };
        Ok(self.look(lists)?.is_some_and(|(lists, _)| lists))
    }

    /// Whether it seems to end with a footer. That takes no walk.
    pub fn seems_closed(&self) -> Result<bool, ReadError> {
        Ok(open(&self.path)?.is_some_and(|(file, metadata)| ends_closed(&file, metadata.len())))
    }

    /// `None` if the process has nothing in it.
    pub fn open(&self, process: &str) -> Result<Option<Inside>, ReadError> {
        let find = |index: &Index| Some((index.members.get(process)?.clone(), index.is_rewritten));
        let Some((Some((holding, is_rewritten)), opened)) = self.look(find)? else {
            return Ok(None);
        };
        if is_rewritten {
            let Some(mut file) = TableFile::open(self.path.clone())? else { return Ok(None) };
            file.only = Some(process_id(process));
            return Ok(Some(Inside { file, state: State::default(), is_short: false }));
        }
        let (pieces, bytes, state) = match &holding.pieces {
            Some(pieces) => (pieces.clone(), None, pieces.state()),
            None => match holding.last_version(&opened.0).map_err(|cause| self.refused(cause))? {
                Some((part, bytes)) => (
                    Arc::new(Pieces::of(part)),
                    Some(bytes),
                    State { version: part.number, len: part.len },
                ),
                None => Default::default(),
            },
        };
        let file = TableFile::inside(self.path.clone(), opened, pieces, bytes)?;
        Ok(Some(Inside { file, state, is_short: holding.due > Some(state) }))
    }
}

fn is_plain(file: &File) -> bool {
    let mut first = [0; 12];
    file.read_exact_at(&mut first, 0).is_ok()
        && first.starts_with(MAGIC)
        && first.ends_with(&CONTINUATION)
}

fn ends_closed(file: &File, len: u64) -> bool {
    let mut last = [0; MAGIC.len()];
    file.read_exact_at(&mut last, len.saturating_sub(MAGIC.len() as u64)).is_ok() && last == *MAGIC
}

impl Index {
    fn holding(&mut self, name: &str) -> &mut Holding {
        self.members.entry(name.into()).or_default()
    }

    fn walk(&mut self, file: &File, len: u64) -> io::Result<()> {
        let mut footer = None;
        self.walked = walk(file, self.walked, len, |name, part| match part.kind {
            Kind::Piece => {
                Arc::make_mut(self.holding(name).pieces.get_or_insert_default()).add(part)
            }
            Kind::Version => self.holding(name).versions.push(part),
            Kind::Footer => footer = Some(part),
            _ => {}
        })?;
        self.listed = None;
        if let Some((part, contents)) = footer.map(|part| part.read(file)).transpose()?.flatten() {
            self.members.values_mut().for_each(|holding| holding.due = None);
            self.members.retain(|_, it| it.pieces.is_some() || !it.versions.is_empty());
            self.listed =
                Some(self.expect(Entry::decode_all(&contents))).filter(|_| part.end() == len);
        }
        Ok(())
    }

    /// Returns how many they are.
    fn expect(&mut self, processes: impl Iterator<Item = Entry>) -> usize {
        let processes = processes.filter(|it| !it.name.contains(['/', '\n']));
        processes.map(|it| self.holding(&it.name).due = Some(it.state)).count()
    }
}

impl Holding {
    fn last_version(&self, file: &File) -> io::Result<Option<(Part, Buffer)>> {
        let highest = self.versions.iter().max_by_key(|part| part.number);
        // One that has left writes no more.
        if let Some(part) =
            highest.filter(|it| self.due.is_some_and(|due| due.version == it.number))
            && let Some(read) = part.read(file)?
        {
            return Ok(Some(read));
        }
        let mut last: Option<(Part, Buffer)> = None;
        for _ in 0..ATTEMPTS {
            let mut is_torn = false;
            for part in &self.versions {
                let read = part.read(file)?;
                is_torn |= read.is_none();
                last = last.into_iter().chain(read).max_by_key(|(now, _)| now.number);
            }
            if !is_torn {
                break;
            }
        }
        Ok(last)
    }
}
