//! One process, writing to its group's files. It keeps no descriptor open.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use super::holding::Pieces;
use super::listing::{Entry, State};
use super::part::{Draft, Kind, Part, walk};
use super::roll::Roll;
use super::{group_of, is_shared};
use crate::layout::{END_OF_STREAM, table_path};
use crate::tables::PROCESSES;
use crate::write::create_with;

/// The most that a part takes beside its contents.
const PART_BYTES: u64 = 192;

/// What it has in one table's file.
#[derive(Default)]
struct Written {
    entry: Entry,
    pieces: Pieces,
    /// Versions take turns in two parts, so that a kill leaves one whole. The first has the last version.
    versions: [Option<Part>; 2],
    /// That of all the parts that versions have had.
    room: u64,
}

/// A process in a group.
pub struct Member {
    run: PathBuf,
    group: String,
    name: String,
    tables: BTreeMap<String, Written>,
}

impl Member {
    /// Shows the process in the run. `None` if its name is in no group, or that is full: it then writes its own files.
    pub fn join(run: &Path, name: &str) -> io::Result<Option<Self>> {
        let Some(group) = group_of(name) else { return Ok(None) };
        fs::create_dir_all(run.join(PROCESSES.name))?;
        let roll = Roll::open(run, group)?;
        let mut member = Self {
            run: run.into(),
            group: group.into(),
            name: name.into(),
            tables: BTreeMap::new(),
        };
        if roll.members.contains_key(name) {
            member.recall()?;
        } else if roll.is_full() {
            return Ok(None);
        }
        roll.add(Kind::Joined, name, &[]).map(|()| Some(member))
    }

    /// Finds what it wrote before it was killed, for one who goes on in its name.
    fn recall(&mut self) -> io::Result<()> {
        for (table, ..) in crate::tables::all() {
            let Ok(file) = File::open(self.path(table)) else { continue };
            let (mut pieces, mut versions) = (Pieces::default(), Vec::new());
            walk(&file, 0, file.metadata()?.len(), |name, part| match part.kind {
                _ if name != self.name => {}
                Kind::Piece => pieces.add(part),
                _ => versions.push(part),
            })?;
            let (mut state, mut head) = (pieces.state(), [0; 8]);
            for part in versions {
                state.version =
                    state.version.max(part.read(&file)?.map_or(0, |(now, _)| now.number));
            }
            // A footer is a piece of its own, and may be that of a repair.
            if let Some(last) = pieces.last() {
                pieces.read(&file, last.offset, &mut head)?;
                state.len = if head == END_OF_STREAM { last.offset } else { state.len };
            }
            if state != State::default() {
                let entry = Entry { state, ..Entry::default() };
                self.tables.insert(table.into(), Written { entry, pieces, ..Written::default() });
            }
        }
        Ok(())
    }

    /// The name of its group.
    pub fn group(&self) -> &str {
        &self.group
    }

    /// Itself, unless each process has its own file of a table.
    pub(crate) fn for_table(&mut self, table: &str) -> Option<&mut Self> {
        is_shared(table).then_some(self)
    }

    pub(crate) fn path(&self, table: &str) -> PathBuf {
        table_path(&self.run, table, &self.group)
    }

    fn open(&self, table: &str) -> io::Result<File> {
        create_with(&self.path(table), File::options().append(true).create(true))
    }

    /// The length of its file of a table that grows.
    pub(crate) fn len(&self, table: &str) -> u64 {
        self.tables.get(table).filter(|it| it.pieces.count() > 0).map_or(0, |it| it.entry.state.len)
    }

    /// What such a file takes beside that, with one more piece.
    pub(crate) fn overhead(&self, table: &str) -> u64 {
        PART_BYTES * (2 + self.tables.get(table).map_or(0, |it| it.pieces.count() as u64))
    }

    /// Writes whole messages at an offset of its file, or else all of its footer.
    pub(crate) fn extend(&mut self, table: &str, offset: u64, contents: &[u8]) -> io::Result<()> {
        let part = Draft { kind: Kind::Piece, name: &self.name, number: offset, contents }
            .append(&self.open(table)?, 0)?;
        let Written { entry, pieces, .. } = self.tables.entry(table.into()).or_default();
        pieces.add(part);
        (entry.state, entry.blocks) = (pieces.state(), pieces.blocks(contents));
        Ok(())
    }

    /// Replaces its file. `may_take` is asked before it needs more of the disk, with how much. Returns what all its
    /// versions take.
    pub(crate) fn replace(
        &mut self,
        table: &str,
        contents: &[u8],
        may_take: impl FnOnce(u64) -> io::Result<()>,
    ) -> io::Result<u64> {
        let (known, len) = (self.tables.get(table), contents.len() as u64);
        let ([last, spare], version) =
            known.map_or(([None; 2], 0), |it| (it.versions, it.entry.state.version));
        let draft = Draft { kind: Kind::Version, name: &self.name, number: version + 1, contents };
        let (part, more) = match spare.filter(|spare| spare.room >= len) {
            Some(spare) => {
                (draft.overwrite(&File::options().write(true).open(self.path(table))?, spare)?, 0)
            }
            None => {
                // Most tables are written once, or hardly grow.
                let room =
                    if spare.is_some() { len * 3 / 2 } else { len + last.map_or(0, |_| len / 8) };
                may_take(room + PART_BYTES)?;
                (draft.append(&self.open(table)?, room)?, room + PART_BYTES)
            }
        };

        let written = self.tables.entry(table.into()).or_default();
        (written.versions, written.room) = ([Some(part), last], written.room + more);
        (written.entry.state, written.entry.blocks) =
            (State { version: part.number, len }, Pieces::of(part).blocks(contents));
        Ok(written.room)
    }

    /// Says that it will write no more.
    pub fn leave(self) -> io::Result<()> {
        let mut contents = Vec::new();
        self.tables
            .into_iter()
            .for_each(|(name, written)| Entry { name, ..written.entry }.encode(&mut contents));
        Roll::open(&self.run, &self.group)?.add(Kind::Left, &self.name, &contents)
    }

    /// The same. If it is the last of its group, it also closes their files, and returns true.
    pub fn leave_and_close(self, job: &str) -> io::Result<bool> {
        let (run, group) = (self.run.clone(), self.group.clone());
        self.leave()?;
        super::close_if_last(&run, &group, job)
    }
}
