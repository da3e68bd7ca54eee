//! Rows that a command stores for processes that share their files.
//!
//! Commands may run at once on several hosts, where appending is not safe. So a group's rows are gathered, and its
//! file is then replaced whole.

use std::collections::BTreeMap;
use std::io;

use super::folder::Folder;
use crate::shared::holding::Pieces;
use crate::shared::listing::{Entry, State, append_footer};
use crate::shared::part::{Draft, Kind};
use crate::write::replace_file;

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
                self.files.entry(process).or_insert(file.read(0, file.len())?);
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
