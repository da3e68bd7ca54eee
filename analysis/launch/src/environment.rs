//! The loader's variables for a program, and the temporary files that they name.

use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use laggard_config::forward::{ASAN_OPTION, is_plain, joined};
use tempfile::TempDir;

use crate::libraries;

/// Sets the loader's variables. The result holds the files that they name, if any had to be made.
///
/// `shared` is a directory that other hosts can see, if the command may start ranks on them.
pub fn load_libraries(
    command: &mut Command,
    library: &Path,
    shared: Option<&Path>,
    extras: Vec<PathBuf>,
) -> Result<Option<TempDir>> {
    let mut preloads: Vec<PathBuf> =
        [library.to_owned()].into_iter().chain(libraries::liblaggard_mpi(library)).collect();
    preloads.extend(extras);
    let files = (!is_plain(library)).then(|| make_directory(shared)).transpose()?;
    // The loader splits its lists at colons and spaces, and has no escape for them.
    if let Some(files) = &files {
        for path in &mut preloads {
            let link = files.path().join(path.file_name().unwrap_or_default());
            std::os::unix::fs::symlink(std::mem::replace(path, link.clone()), link)?;
        }
    }
    let mut prepend = |variable: &str, entry: &Path| {
        command.env(variable, joined(Some(entry.into()), std::env::var_os(variable)));
    };
    // For a script that sets LD_PRELOAD itself.
    prepend("OMP_TOOL_LIBRARIES", &preloads[0]);
    prepend("ASAN_OPTIONS", ASAN_OPTION.as_ref());
    let ours = std::env::join_paths(preloads)?;
    // Ahead of another MPI tool, calls are seen at the program's sites, and still passed on to it.
    command.env("LD_PRELOAD", joined(Some(ours), std::env::var_os("LD_PRELOAD")));
    Ok(files)
}

fn make_directory(shared: Option<&Path>) -> Result<TempDir> {
    let home = shared.and(std::env::var_os("HOME")).map(PathBuf::from);
    let places = shared.map(Path::to_owned).into_iter().chain(home);
    (places.chain([std::env::temp_dir(), "/tmp".into()]))
        .filter(|path| path.is_absolute() && is_plain(path))
        .find_map(|path| TempDir::with_prefix_in(".laggard-", path).ok())
        .context("cannot create a temporary directory; set TMPDIR to a writable one")
}
