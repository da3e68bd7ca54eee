//! Why a command recorded nothing, as far as can be told from the outside.

use std::ffi::OsString;
use std::path::Path;

use laggard_config::silence::{IDLE, NO_FILES, UNEXPLORED, tools_are_disabled};
use laggard_dump::Run;
use laggard_dump::tables::PROCESSES;

use crate::program::Program;
use crate::{Request, libraries, mpi};

/// The likeliest reason, and what to do. `programs` are those on the command line, and `failure` is how
/// the command failed, if it did.
pub fn explain(
    request: &Request,
    programs: &[Program],
    path: &Path,
    run: &Path,
    failure: Option<String>,
) -> String {
    let mpi = programs.iter().find_map(|program| Some((program, mpi::examine(program)?)));
    let openmp = programs.iter().find(|program| program.openmp_runtime().is_some());
    let unseen = |program: &Program, what| {
        format!(
            "{} uses {what}, but none of that was recorded; check that this input reaches it, and that nothing on the way clears LAGGARD or LD_PRELOAD",
            program.path.display()
        )
    };
    // A process makes this directory before it writes anything.
    let has_no_row = || Run::open(run).is_ok_and(|it| it.processes().is_empty());
    if (run.join(PROCESSES.name).exists() && has_no_row()) || tempfile::tempfile_in(run).is_err() {
        format!(
            "the program could not write to {}; check its space, quota and file size limit. If it has left a process running, use `laggard report` later",
            run.display()
        )
    } else if let Some(refusal) = programs.iter().find_map(Program::obstacle) {
        refusal
    } else if clears_environment(&request.command) {
        "`env -i` clears the variables that load Laggard; put it before `laggard run`".into()
    } else if let Some(how) = failure {
        format!(
            "the command {how} before it came to anything that Laggard records; its own messages may say why"
        )
    } else if request.explore {
        format!("{} {UNEXPLORED}", path.display())
    } else if let Some((program, verdict)) = mpi {
        let wrappers = libraries::liblaggard().ok().and_then(|it| libraries::liblaggard_mpi(&it));
        match (verdict, wrappers) {
            (Err(gap), _) => gap,
            (_, None) => libraries::NO_MPI_LIBRARY.into(),
            _ => unseen(program, "MPI"),
        }
    } else if tools_are_disabled() {
        "OMP_TOOL is disabled; unset it".into()
    } else if let Some(program) = openmp {
        unseen(program, "OpenMP")
    } else if request.io {
        format!("{} {NO_FILES}", path.display())
    } else {
        format!(
            "{} {IDLE}. For its files, use --io. If it starts another program, try `laggard doctor` on that",
            path.display()
        )
    }
}

fn clears_environment(command: &[OsString]) -> bool {
    command.windows(2).any(|pair| {
        Path::new(&pair[0]).ends_with("env")
            && ["-", "-i", "--ignore-environment"].iter().any(|flag| pair[1] == *flag)
    })
}
