//! Closing the files that a group shares, where a kill kept its last process from that.

use std::fs::{self, File};

use super::{Result, at, refuse_link};
use crate::read::folder::Folder;
use crate::read::shared::Inside;
use crate::shared::listing::{Entry, append_footer};
use crate::shared::part::{Draft, Kind};
use crate::shared::{GROUP_END, group_of};
use crate::write::Purpose;
use crate::{Run, tables};

/// Lets other Arrow readers have the tables that are replaced whole, as they can those of any killed process. No
/// process of the run may be running.
pub fn close_summaries(run: &Run) -> Result<()> {
    for (table, ..) in tables::all()
        .into_iter()
        .filter(|(table, ..)| !Purpose::GROWING.contains(&Purpose::of(table)))
    {
        let folder = run.folder(table);
        for group in groups(&folder)? {
            if !folder.shared(&group).seems_closed()? {
                close(&folder, &group, false)?;
            }
        }
    }
    Ok(())
}

pub(super) fn groups(folder: &Folder) -> Result<Vec<String>> {
    Ok(folder.files()?.into_iter().filter(|name| name.ends_with(GROUP_END)).collect())
}

/// What was done to a file.
#[derive(PartialEq)]
pub(super) enum Change {
    None,
    Closed,
    Removed,
}

/// Gives a group's file a footer, if each of its processes has one. After a repair, what they have is all that is due,
/// and those without rows are left out.
pub(super) fn close(folder: &Folder, group: &str, is_repair: bool) -> Result<Change> {
    let (shared, mut entries, mut schema) = (folder.shared(group), Vec::new(), None);
    if shared.is_rewritten()? {
        return Ok(Change::None);
    }
    for name in shared.members()? {
        let Some(Inside { file, state, is_short }) = shared.open(&name)? else { continue };
        match file.schema(&folder.schema)? {
            None if is_repair => {}
            Some((its, _)) if file.has_footer() && (is_repair || !is_short) => {
                let footer = file.footer()?;
                entries.push(Entry {
                    name,
                    state,
                    blocks: file.pieces.and_then(|it| it.blocks_in(&footer)),
                });
                schema = Some(its);
            }
            _ => return Ok(Change::None),
        }
    }
    refuse_link(&shared.path)?;
    match schema {
        Some(_) if shared.lists(&entries)? => Ok(Change::None),
        Some(schema) => {
            let append = |file| append_footer(&file, &schema, entries);
            File::options()
                .append(true)
                .open(&shared.path)
                .and_then(append)
                .map_err(at(&shared.path))?;
            Ok(Change::Closed)
        }
        None if is_repair => {
            fs::remove_file(&shared.path).map(|()| Change::Removed).map_err(at(&shared.path))
        }
        None => Ok(Change::None),
    }
}

/// Gives a process's own file another ending from an offset on.
pub(super) fn end_at(folder: &Folder, process: &str, offset: u64, ending: &[u8]) -> Result<()> {
    let shared = folder.shared(group_of(process).unwrap_or(process));
    let Some(Inside { file, state, .. }) = shared.open(process)? else { return Ok(()) };
    let append = |out: File| match state.version {
        0 => Draft { kind: Kind::Piece, name: process, number: offset, contents: ending }
            .append(&out, 0),
        _ => {
            let contents = [&file.read(0, offset)?[..], ending].concat();
            Draft {
                kind: Kind::Version,
                name: process,
                number: state.version + 1,
                contents: &contents,
            }
            .append(&out, 0)
        }
    };
    File::options()
        .append(true)
        .open(&shared.path)
        .and_then(append)
        .map(drop)
        .map_err(at(&shared.path))
}
