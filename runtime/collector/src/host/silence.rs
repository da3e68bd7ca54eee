//! Why a program went unrecorded, as far as a process can tell from the inside.

use std::path::Path;

use laggard_config::silence::{IDLE, NO_FILES, UNEXPLORED, tools_are_disabled};
use laggard_probe::registry;
use laggard_record::OPENMP_RUNTIMES;

pub(crate) fn is_sanitized() -> bool {
    crate::host::loader::symbol(c"__tsan_init").is_some()
}

/// Why this process has recorded nothing, and what to do.
pub(crate) fn explain(run: &Path) -> String {
    let nearest = run.ancestors().find(|path| path.exists()).unwrap_or(run);
    if !nearest.is_dir() || rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_err() {
        return format!("{} cannot be written", run.display());
    }
    let has_mpi = crate::host::loader::symbol(c"PMPI_Init").is_some();
    let modules = registry::loaded_modules();
    let is_loaded = |name: &str| modules.iter().any(|(it, _)| Path::new(&it.path).ends_with(name));
    match openmp_obstacle() {
        Some(obstacle) => obstacle.into(),
        None if has_mpi && !is_loaded("liblaggard_mpi.so") => {
            "the program uses MPI, but liblaggard_mpi.so is not loaded; preload that, or link it before MPI".into()
        }
        None if crate::is_exploring() => format!("the program {UNEXPLORED}"),
        None if is_loaded("liblaggard_io.so") => format!("the program {NO_FILES}"),
        None => format!("the program {IDLE}"),
    }
}

/// If the program has an OpenMP runtime that the user has ruled out, the reason and the remedy.
pub(crate) fn openmp_obstacle() -> Option<&'static str> {
    (tools_are_disabled() && !crate::is_exploring() && has_library(&OPENMP_RUNTIMES))
        .then_some("OpenMP was not recorded, because OMP_TOOL is disabled; unset it")
}

/// Whether the name of a loaded library starts with one of these.
pub(crate) fn has_library(prefixes: &[&str]) -> bool {
    registry::loaded_modules().iter().any(|(module, _)| {
        let name = module.path.rsplit('/').next().unwrap_or_default();
        prefixes.iter().any(|prefix| name.starts_with(prefix))
    })
}
