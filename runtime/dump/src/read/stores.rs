//! Rows that a command stores in a run.
//!
//! Commands may run at once on several hosts, where appending is not safe. So the rows of a group that shares its files
//! are gathered, and its file is then replaced whole.

use std::collections::BTreeMap;
use std::io;

use super::Run;
use super::folder::Folder;
use super::source::Source;
use crate::shared::holding::Pieces;
use crate::shared::listing::{Entry, State, append_footer};
use crate::shared::part::{Draft, Kind};
use crate::shared::{group_of, is_shared};
use crate::write::replace_file;
use crate::{ProcessWriter, Row, Table};

/// Those for one group's file of one table.
pub(super) struct Gathered {
    pub group: String,
    pub schema: arrow_schema::Schema,
    /// Each process's own file.
    pub files: BTreeMap<String, Vec<u8>>,
}

impl Gathered {
    pub fn write(mut self, folder: &Folder) -> io::Result<()> {
        let shared = folder.shared(&self.group);
        if shared.is_rewritten().map_err(io::Error::other)? {
            return Err(io::Error::other(format!(
                "another program has rewritten {}",
                shared.path.display()
            )));
        }
        for process in shared.members().map_err(io::Error::other)? {
            let inside = shared.open(&process).map_err(io::Error::other)?;
            if let Some(file) =
                inside.filter(|it| !it.is_short).map(|it| it.file).filter(|it| it.has_footer())
            {
                self.files.entry(process).or_insert(file.read(0, file.len())?.to_vec());
            }
        }
        replace_file(&shared.path, |draft| {
            let mut entries = Vec::new();
            for (name, contents) in self.files {
                let part =
                    Draft { kind: Kind::Version, name: &name, number: 1, contents: &contents }
                        .append(&draft, 0)?;

                entries.push(Entry {
                    name,
                    state: State { version: 1, len: part.len },
                    blocks: Pieces::of(part).blocks(&contents),
                });
            }
            append_footer(&draft, &self.schema, entries)
        })
    }
}

impl Run {
    /// Replaces a process's rows of a table. Rows that have been packed stay as they are. Those for a shared file are
    /// written with the rest of their group's, by [`flush`](Self::flush) at the latest.
    pub fn store<R: Row>(
        &self,
        table: &Table<R>,
        process: &str,
        rows: impl IntoIterator<Item = R>,
    ) -> io::Result<()> {
        if self.share.1 > 1 {
            return Err(io::Error::other("several are reading it"));
        }
        let folder = self.folder(table.name);
        let is_packed = matches!(folder.source(process), Ok(Source::Packed(..)));
        if is_packed || folder.path != self.path().join(table.name) {
            return Err(io::Error::other(format!("its table {} is packed", table.name)));
        }
        let job = self.job().map_err(io::Error::other)?;
        let rank = self.rank(process).map_err(io::Error::other)?;
        let mut writer = ProcessWriter::new(self.path().to_owned(), job, process.to_owned(), rank);
        let Some(group) = group_of(process).filter(|_| is_shared(table.name)) else {
            self.folders.lock().retain(|name, it| name != table.name || !it.is_missing);
            return writer.replace(table, rows);
        };
        let (file, mut gathered) = (writer.whole(table, rows)?, self.gathered.lock());
        let (own, other): (Vec<_>, Vec<_>) =
            gathered.remove(table.name).into_iter().partition(|it| it.group == group);
        let new = || Gathered {
            group: group.into(),
            schema: writer.schema::<R>(),
            files: BTreeMap::new(),
        };
        gathered
            .entry(table.name)
            .or_insert(own.into_iter().next().unwrap_or_else(new))
            .files
            .insert(process.into(), file);
        other.into_iter().try_for_each(|other| self.write(table.name, other))
    }

    /// Writes all that has been stored.
    pub fn flush(&self) -> io::Result<()> {
        std::mem::take(&mut *self.gathered.lock())
            .into_iter()
            .try_for_each(|(table, it)| self.write(table, it))
    }

    fn write(&self, table: &str, gathered: Gathered) -> io::Result<()> {
        gathered.write(&self.folder(table))?;
        self.folders.lock().retain(|name, it| name != table || !it.is_missing);
        Ok(())
    }
}

impl Drop for Run {
    fn drop(&mut self) {
        let _ = self.flush();
    }
}
