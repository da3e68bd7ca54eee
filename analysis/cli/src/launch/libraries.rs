//! Finding shared libraries.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use laggard_symbols::Linkage;

/// The `liblaggard.so` that this command carries, or that was built or installed with it.
pub fn liblaggard() -> Result<PathBuf> {
    if let Some(directory) = super::carried::directory() {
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

/// Where libraries usually are, the user's own choices first.
fn directories() -> Vec<PathBuf> {
    let listed = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let conda = std::env::var_os("CONDA_PREFIX").map(|prefix| Path::new(&prefix).join("lib"));
    let multiarch = format!("/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let system = [&multiarch, "/usr/lib64", "/usr/lib", "/usr/local/lib"].map(PathBuf::from);
    let mut llvm: Vec<PathBuf> = (std::fs::read_dir("/usr/lib").into_iter().flatten().flatten())
        .filter(|entry| entry.file_name().to_string_lossy().starts_with("llvm"))
        .map(|entry| entry.path().join("lib"))
        .collect();
    llvm.sort_by(|a, b| b.cmp(a));
    let own = std::env::current_exe().ok().and_then(|it| Some(it.parent()?.join("../libexec")));
    std::env::split_paths(&listed).chain(conda).chain(own).chain(system).chain(llvm).collect()
}

/// The first library with one of these names that `accept` likes, looking in `near` last.
pub fn find(
    names: &[&str],
    near: Option<&Path>,
    accept: impl Fn(&Linkage) -> bool,
) -> Option<(PathBuf, Linkage)> {
    let directories = directories().into_iter().chain(near.map(Path::to_owned));
    let mut candidates =
        directories.flat_map(|directory| names.iter().map(move |name| directory.join(name)));
    candidates.find_map(|path| {
        Some((path.canonicalize().ok()?, Linkage::read(&path).ok().filter(&accept)?))
    })
}
