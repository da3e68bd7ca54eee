//! Replaces a table's directory by one that holds its packed file.
//!
//! Other readers take every file that they find, so a packed file must never lie beside those that
//! it was made from. The two directories are exchanged in one step. Where the file system cannot do
//! that, the old one is first set aside, and Laggard's readers find it there.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{Result, at, refuse_link, sync};
use crate::layout::{self, PACKED};
use crate::read::file::stem;
use crate::read::folder::{Folder, list};
use crate::shared::{GROUP_END, RESERVE_END};

/// Where a table's packed file is made.
pub(super) fn draft(run: &Path, table: &str) -> PathBuf {
    run.join(format!(".{table}.packing"))
}

/// Puts the draft in the table's place, and removes the files that it was made from.
pub(super) fn publish(run: &Path, table: &str) -> Result<()> {
    let (place, draft) = (run.join(table), draft(run, table));
    sync(&draft)?;
    if renameat_with(CWD, &draft, CWD, &place, RenameFlags::EXCHANGE).is_err() {
        fs::rename(&place, layout::set_aside(run, table)).map_err(at(&place))?;
        fs::rename(&draft, &place).map_err(at(&place))?;
    }
    sync(run)?;
    settle(run, table)
}

/// Finishes or undoes a replacement, wherever it stopped.
pub(super) fn settle(run: &Path, table: &str) -> Result<()> {
    let (place, aside) = (run.join(table), layout::set_aside(run, table));
    let hidden = [draft(run, table), aside.clone()];
    hidden.iter().chain([&place]).try_for_each(|path| refuse_link(path))?;
    if !place.exists() && aside.exists() {
        fs::rename(&aside, &place).map_err(at(&place))?;
    }
    for directory in hidden.iter().filter(|directory| directory.exists()) {
        let folder = Folder::new(place.clone());
        let packed = folder.packed()?;
        let is_packed =
            |name: &String| packed.is_some_and(|packed| packed.index.contains_key(&**name));
        let (paths, old) = (list(directory)?, Folder::new(directory.clone()));
        let holds_only_packed =
            |file: &str| old.processes_in(&[file.into()]).is_ok_and(|it| it.iter().all(is_packed));
        for path in &paths {
            let is_spent = stem(path).is_some_and(|name| name == PACKED || holds_only_packed(name));
            let back = place.join(path.file_name().unwrap_or_default());
            match is_spent || is_litter(path) {
                true => fs::remove_file(path).map_err(at(path))?,
                // A user's own file, or one that came while the others were being packed.
                false if back.symlink_metadata().is_err() => {
                    fs::rename(path, &back).map_err(at(&back))?
                }
                false => return Err(at(&back)(ErrorKind::AlreadyExists)),
            }
        }
        fs::remove_dir(directory).map_err(at(directory))?;
    }
    Ok(())
}

/// Whether a file served only while the job ran.
pub(super) fn is_litter(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let ends =
        ["@metrics", "@topology", "@state", "@anomalies", ".requests", GROUP_END, RESERVE_END];
    let is_duty = name.starts_with('.') && ends.iter().any(|end| name.ends_with(end));
    let is_count = name.starts_with(layout::SHARE_PREFIX);
    (is_duty || is_count || layout::drafted(path).is_some() || layout::reserved(path).is_some())
        && !path.is_dir()
}
