//! Why a program went unrecorded, in the words that the library and the launcher share.

use std::path::Path;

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

/// Whether the user has turned OpenMP's tools interface off.
pub fn tools_are_disabled() -> bool {
    std::env::var("OMP_TOOL").is_ok_and(|value| value.trim().eq_ignore_ascii_case("disabled"))
}

/// What to say on giving up on a run's file system.
pub fn explain_stall(run: &Path) -> String {
    format!(
        "{} may be incomplete, since its file system does not answer; LAGGARD_PATIENCE sets how long to wait",
        run.display()
    )
}
