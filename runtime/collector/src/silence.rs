//! Why a program went unrecorded, as far as a process can tell from the inside.

use std::path::Path;

use laggard_probe::registry;

/// Why a program that is built with ThreadSanitizer is left alone.
pub const SANITIZED: &str = "is built with ThreadSanitizer, which would report false races in \
                             Laggard, so it runs unrecorded; build it without -fsanitize=thread";
/// The usual reason for recording nothing, and the remedy.
pub const IDLE: &str = "ran no OpenMP construct, no MPI call and no annotated region; build it \
                        with -fopenmp, or add LAGGARD_BEGIN and LAGGARD_END";
/// The same with `liblaggard_io`.
pub const NO_FILES: &str = "opened, read and wrote no file, and ran no OpenMP construct, MPI call \
                            or annotated region. I/O by mmap, aio, io_uring or raw system calls, \
                            as in Go, is not seen";
/// The same while exploring.
pub const UNEXPLORED: &str = "ran no loop that declares policies, so there was nothing to explore; \
                              use laggard_policy_declare, or laggard::forall with laggard::choose";

/// How their files' names start.
pub const OPENMP_RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// Whether the user has turned OpenMP's tools interface off.
pub fn tools_are_disabled() -> bool {
    std::env::var("OMP_TOOL").is_ok_and(|value| value.trim().eq_ignore_ascii_case("disabled"))
}

pub(crate) fn is_sanitized() -> bool {
    crate::loader::symbol(c"__tsan_init").is_some()
}

/// Why this process has recorded nothing, and what to do.
pub(crate) fn explain(run: &Path) -> String {
    let nearest = run.ancestors().find(|path| path.exists()).unwrap_or(run);
    if !nearest.is_dir() || rustix::fs::access(nearest, rustix::fs::Access::WRITE_OK).is_err() {
        return format!("{} cannot be written", run.display());
    }
    let has_mpi = crate::loader::symbol(c"PMPI_Init").is_some();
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
