//! Finding Laggard's shared libraries.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The `liblaggard.so` that this command carries, or that was built or installed with it.
pub fn liblaggard() -> Result<PathBuf> {
    if let Some(directory) = crate::carried::directory() {
        return Ok(directory?.join("liblaggard.so"));
    }
    let command = std::env::current_exe()?;
    let directory = command.parent().unwrap_or(Path::new("/"));
    let mut candidates = ["../lib", "../lib64", "."]
        .into_iter()
        .map(|lib| directory.join(lib).join("liblaggard.so"));
    candidates.find_map(|path| path.canonicalize().ok()).with_context(|| {
        format!(
            "liblaggard.so is neither in {0} nor in {0}/../lib; install both with `make install`",
            directory.display()
        )
    })
}

/// What to say when [`liblaggard_mpi`] finds nothing.
pub const NO_MPI_LIBRARY: &str = "liblaggard_mpi.so is not beside liblaggard.so, so MPI is not recorded; install both with `make install`";

/// The MPI wrappers that belong to a `liblaggard.so`.
pub fn liblaggard_mpi(liblaggard: &Path) -> Option<PathBuf> {
    Some(liblaggard.with_file_name("liblaggard_mpi.so")).filter(|path| path.is_file())
}
