//! Gives each file that was never closed its footer, in place.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, OpenOptions};
use std::os::unix::fs::FileExt;
use std::path::Path;

use arrow_ipc::Block;
use arrow_ipc::convert::try_fb_to_schema;
use arrow_schema::Schema;

use super::shared::{self, Change};
use super::{Result, UpkeepError, at, refuse_link, swap, sync, tables_of};
use crate::layout::{self, REPAIRER};
use crate::read::folder::{Folder, list};
use crate::read::source::Source;
use crate::shared::{RESERVE_END, group_of};
use crate::tables::{CUTS, Cut, PROCESSES};
use crate::write::Ending;
use crate::{Place, ProcessWriter, ReadError, Run, table_path};

/// What a repair did.
#[derive(Debug, Default)]
pub struct Repairs {
    /// The files that were given a footer.
    pub closed: u64,
    /// Those that were removed: drafts, and files that ended before their first row.
    pub removed: u64,
    /// Why each of the files that were left as they are cannot be repaired.
    pub failures: Vec<UpkeepError>,
}

/// Repairs the files of all processes but those that are `running`.
pub fn repair(run: &Run, running: &BTreeSet<String>) -> Result<Repairs> {
    let tables = tables_of(run)?;
    for table in &tables {
        swap::settle(run.path(), table)?;
    }
    let run = Run::open(run.path())?;
    // The evidence of a loss is stored before any of it is removed.
    note_cuts(&run, &tables, running, run.path())?;
    let mut repairs = Repairs::default();
    for table in &tables {
        let folder = run.folder(table);
        for process in folder.own()?.iter().filter(|process| !running.contains(*process)) {
            if let Err(failure) = close(&folder, process, &mut repairs) {
                repairs.failures.push(failure);
            }
        }
        let is_at_rest = |group: &String| running.iter().all(|it| group_of(it) != Some(group));
        for group in shared::groups(&folder)?.into_iter().filter(is_at_rest) {
            match shared::close(&folder, &group, true) {
                Ok(Change::None) => {}
                Ok(Change::Closed) => repairs.closed += 1,
                Ok(Change::Removed) => repairs.removed += 1,
                Err(failure) => repairs.failures.push(failure),
            }
        }
        repairs.failures.extend(check_packed(&folder).err().map(UpkeepError::from));
        repairs.removed += tidy(&folder.path, table, running)?;
    }
    if running.is_empty() {
        remove_sign_offs(run.path());
    }
    Ok(repairs)
}

/// Writes the table of cuts in the directory `to`, if there are more than the run's own has.
pub(super) fn note_cuts(
    run: &Run,
    tables: &[String],
    running: &BTreeSet<String>,
    to: &Path,
) -> Result<()> {
    let mut cuts: BTreeMap<_, _> = run.repaired.clone();
    let mut note = |table: &str, process: &String| {
        if !running.contains(process) {
            cuts.entry(table.into()).or_default().insert(process.clone());
        }
    };
    run.lost().iter().for_each(|process| note(PROCESSES.name, process));
    for table in tables {
        let folder = run.folder(table);
        let is_cut = |process: &&String| folder.lacks_footer(process).unwrap_or(false);
        folder.own()?.iter().filter(is_cut).for_each(|process| note(table, process));
    }
    if cuts.is_empty() || (cuts == run.repaired && to == run.path()) {
        return Ok(());
    }
    let rows = cuts.into_iter().flat_map(|(table, files)| {
        files.into_iter().map(move |file| Cut { table: table.clone(), file })
    });
    let path = table_path(to, CUTS.name, REPAIRER);
    let mut writer = ProcessWriter::new(to.into(), run.job()?, REPAIRER.into(), 0);
    writer.replace(&CUTS, rows).map_err(at(&path))?;
    path.ancestors().take(3).filter(|path| path.exists()).try_for_each(sync)
}

fn close(folder: &Folder, process: &str, repairs: &mut Repairs) -> Result<()> {
    let (file, start) = match folder.source(process)? {
        Source::Own(file, start) => (file, start),
        Source::Packed(packed, _) => return Err(super::pack::twice(folder, &packed, process)),
        Source::Absent => return Ok(()),
    };
    let Some((schema, mut end)) = start else {
        if file.pieces.is_some() {
            return Ok(());
        }
        repairs.removed += 1;
        return fs::remove_file(&file.path).map_err(at(&file.path));
    };
    let mut blocks = Vec::new();
    while let Some(batch) = file.batch(&schema, end)? {
        end = batch.end();
        blocks.push(batch.block);
    }
    if file.footer().is_ok_and(|footer| describes(&footer, &schema, &blocks)) {
        return Ok(());
    }
    refuse_link(&file.path)?;
    // Until its last byte is written, a footer is to readers a batch that was cut short.
    let ending =
        Ending { schema: &schema, blocks: &blocks, index: None, is_sealed: file.is_sealed }.at(end);
    if file.pieces.is_some() {
        return shared::end_at(folder, process, end, &ending);
    }
    let write = |out: fs::File| out.set_len(end).and_then(|()| out.write_all_at(&ending, end));
    OpenOptions::new().write(true).open(&file.path).and_then(write).map_err(at(&file.path))?;
    repairs.closed += 1;
    Ok(())
}

fn describes(footer: &[u8], schema: &Schema, blocks: &[Block]) -> bool {
    arrow_ipc::root_as_footer(footer).is_ok_and(|footer| {
        let listed = footer.recordBatches().into_iter().flatten();
        listed.eq(blocks)
            && footer.schema().is_some_and(|it| try_fb_to_schema(it).is_ok_and(|it| it == *schema))
    })
}

fn check_packed(folder: &Folder) -> Result<(), ReadError> {
    let Some(packed) = folder.packed()? else { return Ok(()) };
    for entry in packed.index.values() {
        let (source, mut place) = (Source::Packed(packed.clone(), *entry), Place::default());
        while source.next(&mut place, usize::MAX)?.is_some() {}
    }
    Ok(())
}

/// Removes a table's drafts and returns their number, and frees what ended processes had reserved.
fn tidy(directory: &Path, table: &str, running: &BTreeSet<String>) -> Result<u64> {
    let mut removed = 0;
    for path in list(directory)? {
        let Some(found) = path.symlink_metadata().ok().filter(|it| it.is_file()) else { continue };
        let has_ended = |process: &str| !running.contains(process);
        let is_reserve = table == PROCESSES.name && found.len() > 0;
        if layout::drafted(&path).is_some_and(has_ended) {
            fs::remove_file(&path).map_err(at(&path))?;
            removed += 1;
        } else if is_reserve && layout::reserved(&path).as_deref().is_some_and(has_ended) {
            fs::File::create(&path).map_err(at(&path))?;
        } else if running.is_empty()
            && ["@metrics", "@state", RESERVE_END]
                .iter()
                .any(|end| path.to_string_lossy().ends_with(end))
        {
            fs::remove_file(&path).map_err(at(&path))?;
        }
    }
    Ok(removed)
}

/// Those of ranks whose `laggard run` ended, while that of rank 0 was killed.
pub(super) fn remove_sign_offs(run: &Path) {
    let _ = fs::remove_dir_all(run.join(layout::ENDED));
}
