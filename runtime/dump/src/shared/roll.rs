//! A hidden file in which a group's processes say that they have joined it, and where their batches are as they leave.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::listing::{Entry, append_footer};
use super::part::{Draft, Kind, Part, walk};
use crate::layout::table_path;
use crate::tables::{self, PROCESSES};
use crate::write::schema_of;

/// Each closing lists all processes so far. So a group takes no more after this many, or once its roll is this long.
const MOST_CLOSINGS: usize = 32;
const LONGEST: u64 = 4 << 20;

pub(crate) fn path(run: &Path, group: &str) -> PathBuf {
    run.join(PROCESSES.name).join(format!(".{group}"))
}

/// As it was when it was read.
pub(crate) struct Roll {
    file: File,
    len: u64,
    /// Each that has joined, with the part in which it left.
    pub members: BTreeMap<String, Option<Part>>,
    closings: usize,
}

impl Roll {
    pub fn read(file: File) -> io::Result<Self> {
        let (len, mut members, mut closings) = (file.metadata()?.len(), BTreeMap::new(), 0);
        walk(&file, 0, len, |name, part| match part.kind {
            Kind::Joined => _ = members.insert(name.to_owned(), None),
            Kind::Left => _ = members.insert(name.to_owned(), Some(part)),
            _ => closings += 1,
        })?;
        Ok(Self { file, len, members, closings })
    }

    pub(super) fn open(run: &Path, group: &str) -> io::Result<Self> {
        Self::read(File::options().read(true).append(true).create(true).open(path(run, group))?)
    }

    pub(super) fn is_full(&self) -> bool {
        self.closings >= MOST_CLOSINGS || self.len >= LONGEST
    }

    pub(super) fn add(&self, kind: Kind, name: &str, contents: &[u8]) -> io::Result<()> {
        Draft { kind, name, number: 0, contents }.append(&self.file, 0).map(drop)
    }

    /// By table, the processes that have left.
    pub fn tables(&self) -> io::Result<BTreeMap<String, Vec<Entry>>> {
        let mut tables: BTreeMap<String, Vec<Entry>> = BTreeMap::new();
        for (process, left) in &self.members {
            let Some((_, contents)) = left.map(|part| part.read(&self.file)).transpose()?.flatten()
            else {
                continue;
            };
            for Entry { name, state, blocks } in Entry::decode_all(&contents) {
                tables.entry(name).or_default().push(Entry {
                    name: process.clone(),
                    state,
                    blocks,
                });
            }
        }
        Ok(tables)
    }
}

/// Gives a group's files their footers, if all who joined it have left. Returns whether they have.
pub fn close_if_last(run: &Path, group: &str, job: &str) -> io::Result<bool> {
    let mut listed = 0;
    // Another may have come and gone meanwhile, and its footers may be before these.
    loop {
        let roll = Roll::open(run, group)?;
        if roll.members.values().any(Option::is_none) || roll.members.len() == listed {
            return Ok(listed > 0);
        }
        let mut written = roll.tables()?;
        for (table, _, columns) in tables::all() {
            if let Some(processes) = written.remove(table) {
                let file = File::options().append(true).open(table_path(run, table, group))?;
                append_footer(&file, &schema_of(&columns, true, job), processes)?;
            }
        }
        roll.add(Kind::Closed, "", &[])?;
        listed = roll.members.len();
    }
}
