//! A run directory and the processes in it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use parking_lot::Mutex;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::cells::Cells;
use super::file::open;
use super::folder::{Folder, list};
use super::source::Source;
use super::stores::Gathered;
use super::{Narrow, Place, ReadError, Rows, rows};
use crate::cell::Value;
use crate::layout::{self, JOB_KEY, REPAIRER};
use crate::shared::roll::{self, Roll};
use crate::shared::{GROUP_END, group_of};
use crate::tables::{self, CUTS, PROCESSES, Process};
use crate::{Column, JOB_FILE, Row, Table, table_path};

/// Fewer files are read sooner than another thread is woken.
const FILES_A_THREAD: usize = 16;

/// A run, open for reading. It holds no file open.
pub struct Run {
    path: PathBuf,
    pub(super) folders: Mutex<FxHashMap<String, Arc<Folder>>>,
    processes: Vec<String>,
    /// Those that say that they closed their files, with their rows and ranks.
    finished: FxHashMap<String, (Process, u32)>,
    /// Those that began, but left no row in `processes`.
    lost: BTreeSet<String>,
    /// For each table, the processes whose files had no footer before a repair.
    pub(crate) repaired: BTreeMap<String, BTreeSet<String>>,
    /// The tables and processes that [`read`](Self::read) has found cut short.
    found_cut: Mutex<BTreeSet<(&'static str, String)>>,
    /// Which of how many readers has it. Each has only some of its processes, and stores nothing.
    pub(crate) share: (usize, usize),
    /// By table, what has been stored and is not yet written.
    pub(super) gathered: Mutex<BTreeMap<&'static str, Gathered>>,
}

impl Run {
    /// Lists a run's processes. A run in which nothing was recorded has none.
    pub fn open(path: &Path) -> Result<Self, ReadError> {
        Self::open_share(path, 0, 1)
    }

    /// The same for one of so many readers, which together have each process once.
    pub fn open_share(path: &Path, number: usize, count: usize) -> Result<Self, ReadError> {
        let not_a_run = |why: String| ReadError::NotARun { path: path.to_owned(), why };
        match fs::metadata(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => {
                return Err(not_a_run("it does not exist".into()));
            }
            Err(cause) => return Err(ReadError::Io { path: path.to_owned(), cause }),
            Ok(found) if !found.is_dir() => {
                return Err(not_a_run(format!("it is not a directory{}", suggest(path))));
            }
            Ok(_) => {}
        }
        let (folders, processes, finished, lost, repaired, found_cut, gathered) =
            Default::default();
        let mut run = Self {
            path: path.to_owned(),
            folders,
            processes,
            finished,
            lost,
            repaired,
            found_cut,
            share: (number, count),
            gathered,
        };
        let folder = run.folder(PROCESSES.name);
        // A process reserves its name before it writes its row.
        let paths = list(&folder.path)?;
        run.lost = paths.iter().filter_map(|it| layout::reserved(it)).collect();
        // No share has all that were lost, and none needs them.
        for path in
            paths.iter().filter(|it| count == 1 && it.to_string_lossy().ends_with(GROUP_END))
        {
            let roll = open(path)?.map(|(file, _)| Roll::read(file)).transpose();
            let roll = roll.map_err(|cause| ReadError::Io { path: path.clone(), cause })?;
            run.lost.extend(roll.into_iter().flat_map(|it| it.members.into_keys()));
        }
        let names = folder.share_of_processes(number, count)?;
        if names.is_empty()
            && folder.files()?.is_empty()
            && folder.packed()?.is_none()
            && !path.join(JOB_FILE).is_file()
        {
            return Err(not_a_run(format!(
                "it has no {JOB_FILE} and no processes table{}",
                suggest(path)
            )));
        }
        for cut in run.rows(&CUTS, REPAIRER)?.take(1 << 24) {
            let cut = cut?;
            run.repaired.entry(cut.table).or_default().insert(cut.file);
        }
        run.lost.extend(run.repaired.get(PROCESSES.name).into_iter().flatten().cloned());
        run.with_only(names)
    }

    /// The same run, with these of its processes in place of those that it has.
    pub fn with_only(mut self, mut names: Vec<String>) -> Result<Self, ReadError> {
        names.sort_unstable();
        let folder = self.folder(PROCESSES.name);
        self.finished.retain(|name, _| names.binary_search(name).is_ok());
        self.processes = self.finished.keys().cloned().collect();
        names.retain(|name| !self.finished.contains_key(name));
        let read = |name: &String| {
            let source = folder.source(name)?;
            Ok((
                source.lacks_footer() || self.was_repaired(PROCESSES.name, name),
                identify(&source)?,
            ))
        };
        let rows: Vec<Result<_, ReadError>> =
            names.par_iter().with_min_len(FILES_A_THREAD).map(read).collect();
        for (name, row) in names.into_iter().zip(rows) {
            let (is_cut, found) = row?;
            match found {
                Some(found) => {
                    self.lost.remove(&name);
                    if found.0.complete && !is_cut {
                        self.finished.insert(name.clone(), found);
                    }
                    self.processes.push(name);
                }
                None if is_cut => _ = self.lost.insert(name),
                None => return Err(self.damaged(&PROCESSES, &name, "it has no row")),
            }
        }
        self.processes.sort_unstable();
        Ok(self)
    }

    /// The run's directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The names of its processes' files, sorted.
    pub fn processes(&self) -> &[String] {
        &self.processes
    }

    /// Whether it has been packed.
    pub fn is_packed(&self) -> bool {
        table_path(&self.path, PROCESSES.name, crate::layout::PACKED).exists()
    }

    /// Whether a process's row has been.
    pub fn has_packed(&self, process: &str) -> bool {
        matches!(self.folder(PROCESSES.name).packed(), Ok(Some(packed)) if packed.index.contains_key(process))
    }

    /// The file by which a process first showed itself.
    pub fn reservation(&self, process: &str) -> PathBuf {
        roll::path(&self.path, group_of(process).unwrap_or(process))
    }

    /// Whether a process had closed its files when the run was opened.
    pub fn has_finished(&self, process: &str) -> bool {
        self.finished.contains_key(process)
    }

    /// The processes of which only a name is left. They are not among the others.
    pub fn lost(&self) -> &BTreeSet<String> {
        &self.lost
    }

    pub(crate) fn folder(&self, table: &str) -> Arc<Folder> {
        let mut folders = self.folders.lock();
        if let Some(folder) = folders.get(table) {
            return folder.clone();
        }
        let (usual, aside) = (self.path.join(table), layout::set_aside(&self.path, table));
        let path = if !usual.exists() && aside.exists() { aside } else { usual };
        folders.entry(table.into()).or_insert(Arc::new(Folder::new(path))).clone()
    }

    fn was_repaired(&self, table: &str, process: &str) -> bool {
        self.repaired.get(table).is_some_and(|processes| processes.contains(process))
    }

    /// Whether a process has written a table.
    pub fn has<R>(&self, table: &Table<R>, process: &str) -> bool {
        self.folder(table.name).has(process) || self.was_repaired(table.name, process)
    }

    /// The file that holds a process's rows of a table, or would.
    pub fn file<R>(&self, table: &Table<R>, process: &str) -> PathBuf {
        let folder = self.folder(table.name);
        match folder.packed() {
            Ok(Some(packed)) if packed.index.contains_key(process) => packed.path.clone(),
            _ => folder.holder(process),
        }
    }

    /// The error for rows that cannot be true.
    pub fn damaged<R>(&self, table: &Table<R>, process: &str, why: impl ToString) -> ReadError {
        ReadError::damaged(&self.file(table, process), why)
    }

    /// Streams a process's rows of a table, up to the last whole batch. A missing file has none.
    pub fn rows<R: Row>(&self, table: &Table<R>, process: &str) -> Result<Rows<R>, ReadError> {
        self.folder(table.name).source(process).map(Rows::new)
    }

    /// About `most` more of a process's rows. A table that is still growing may have more later.
    pub fn more<R: Row>(
        &self,
        table: &Table<R>,
        process: &str,
        place: &mut Place,
        most: usize,
    ) -> Result<Vec<R>, ReadError> {
        self.more_as(table.name, process, place, most, rows::convert)
    }

    /// The same in little memory, for a table of whole numbers.
    pub fn more_narrow<R: Row>(
        &self,
        table: &Table<R>,
        process: &str,
        place: &mut Place,
        most: usize,
    ) -> Result<Narrow<R>, ReadError> {
        self.more_as(table.name, process, place, most, Narrow::new)
    }

    fn more_as<T: Default>(
        &self,
        table: &str,
        process: &str,
        place: &mut Place,
        most: usize,
        convert: fn(&Source, &RecordBatch) -> Result<T, ReadError>,
    ) -> Result<T, ReadError> {
        if place.is_last {
            return Ok(T::default());
        }
        let (source, mut next) = (self.folder(table).source(process)?, *place);
        let Some((batch, _)) = source.next(&mut next, most)? else { return Ok(T::default()) };
        next.is_last = source.ends_at(&next) && self.has_finished(process);
        convert(&source, &batch).inspect(|_| *place = next)
    }

    /// All rows of a table that is replaced whole. A kill cannot cut one short, but its host's
    /// crash can; [`cut_files`](Self::cut_files) then names it.
    pub fn read<R: Row>(&self, table: &Table<R>, process: &str) -> Result<Vec<R>, ReadError> {
        let source = self.folder(table.name).source(process)?;
        if source.lacks_footer() && self.has_finished(process) {
            let why = "it is cut short; `laggard repair` keeps what is left";
            return Err(ReadError::damaged(source.path(), why));
        }
        if source.lacks_footer() || self.was_repaired(table.name, process) {
            self.found_cut.lock().insert((table.name, process.to_owned()));
        }
        rows::all(&source)
    }

    /// Whether a process's file lacks its footer, or did before a repair.
    pub fn is_cut<R>(&self, table: &Table<R>, process: &str) -> Result<bool, ReadError> {
        Ok(self.was_repaired(table.name, process)
            || self.folder(table.name).lacks_footer(process)?)
    }

    /// The files whose loss no kill explains, as they were named before any packing: all those of
    /// finished processes that are cut short, and the others that have been found so far.
    pub fn cut_files(&self) -> Result<Vec<PathBuf>, ReadError> {
        let mut cuts = self.found_cut.lock().clone();
        for (table, ..) in tables::all() {
            let folder = self.folder(table);
            let repaired = self.repaired.get(table).into_iter().flatten().cloned();
            // Reading a shared file that was closed finds what it has lost since.
            let is_open = |file: &String| {
                !(file.ends_with(GROUP_END) && folder.shared(file).seems_closed().unwrap_or(false))
            };
            let files: Vec<String> = folder
                .files()?
                .into_iter()
                .filter(|it| table == PROCESSES.name || is_open(it))
                .collect();
            let processes: Vec<String> =
                folder.processes_in(&files)?.into_iter().chain(repaired).collect();
            let is_cut = |process: &String| {
                // A process counts as finished only if its own row was whole.
                Ok(self.has_finished(process) != (table == PROCESSES.name)
                    && (self.was_repaired(table, process) || folder.lacks_footer(process)?))
            };
            let found: Vec<Result<bool, ReadError>> =
                processes.par_iter().with_min_len(FILES_A_THREAD).map(is_cut).collect();
            for (process, is_cut) in processes.into_iter().zip(found) {
                cuts.extend(is_cut?.then_some((table, process)));
            }
        }
        let file = |(table, process): &(&str, String)| {
            table_path(&self.path, table, group_of(process).unwrap_or(process))
        };
        Ok(BTreeSet::from_iter(cuts.iter().map(file)).into_iter().collect())
    }

    /// A process's row and its rank, as of now.
    pub fn process(&self, process: &str) -> Result<(Process, u32), ReadError> {
        if let Some(known) = self.finished.get(process) {
            return Ok(known.clone());
        }
        let found = identify(&self.folder(PROCESSES.name).source(process)?)?;
        found.ok_or_else(|| self.damaged(&PROCESSES, process, "it has no row"))
    }

    /// The rank of a process.
    pub fn rank(&self, process: &str) -> Result<u32, ReadError> {
        self.finished
            .get(process)
            .map_or_else(|| Ok(self.process(process)?.1), |(_, rank)| Ok(*rank))
    }

    /// The identity of the job, as its first process has it.
    pub(crate) fn job(&self) -> Result<String, ReadError> {
        let Some(first) = self.processes.first() else { return Ok(String::new()) };
        let source = self.folder(PROCESSES.name).source(first)?;
        let job = source.schema().and_then(|schema| schema.metadata().get(JOB_KEY));
        Ok(job.cloned().unwrap_or_default())
    }
}

/// A process's row and rank, unless the file has none.
fn identify(source: &Source) -> Result<Option<(Process, u32)>, ReadError> {
    let mut place = Place::default();
    let Some((batch, _)) = source.next(&mut place, 2)? else { return Ok(None) };
    if batch.num_rows() > 1 || source.next(&mut place, 1)?.is_some() {
        return Err(ReadError::damaged(source.path(), "a process has more than one row"));
    }
    let [_, rank] = &Column::COMMON;
    match Cells::of(rank, &batch).get(0) {
        Some(Value::Bits(rank)) if rank <= i32::MAX as u64 => {
            Ok(rows::convert(source, &batch)?.pop().map(|row| (row, rank as u32)))
        }
        _ => Err(ReadError::damaged(source.path(), "its column rank holds an impossible value")),
    }
}

/// Points to a run just above or below a path that is not one.
fn suggest(path: &Path) -> String {
    let above = path.ancestors().skip(1).take(2).map(Path::to_owned);
    let below =
        fs::read_dir(path).into_iter().flatten().flatten().take(1000).map(|entry| entry.path());
    match above.chain(below).find(|near| near.join(JOB_FILE).is_file()) {
        Some(run) if run.as_os_str().is_empty() => "; the current directory is one".into(),
        Some(run) => format!("; did you mean {}?", run.display()),
        None => String::new(),
    }
}
