//! Life on the stand-in for GCC's libgomp: keeping libgomp's habits, and the way back to it.
//!
//! `laggard run` puts the stand-in on the library path, but cannot see the programs that a script
//! will start. So each one decides for itself.

use std::ffi::{CStr, OsStr};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;

use crate::say::say;
use crate::{environ, job, loader, silence, system};

/// The stand-in's one symbol of its own: the missing entry points' names, separated by spaces.
pub const MISSING_SYMBOL: &CStr = c"laggard_missing_entry_points";
/// The name under which programs look for GCC's OpenMP runtime.
pub const LIBGOMP: &str = "libgomp.so.1";
/// The name of the directory that holds the stand-in.
pub const DIRECTORY: &str = "laggard-openmp";
/// Entry points to which gfortran passes references, and of which libomp expects values.
pub const MISREAD: [&str; 4] = [
    "omp_get_place_num_procs_",
    "omp_get_place_proc_ids_",
    "omp_pause_resource_",
    "omp_pause_resource_all_",
];
/// Up to here libomp follows the stack limit, on every architecture, as libgomp always does.
const SAME_STACK_BYTES: usize = 16 << 20;

/// The variables lent to libomp. Set only where it is standing in.
static LENT: OnceLock<Vec<&str>> = OnceLock::new();

/// The warning for a program that needs `entry_point`.
pub fn explain_missing(entry_point: &str) -> String {
    let fault = if MISREAD.contains(&entry_point) { "defines differently" } else { "lacks" };
    format!(
        "OpenMP is not recorded: the program needs {entry_point}, which LLVM's libomp {fault}, so \
         it runs unchanged on GCC's libgomp. Do without that, or build it with an LLVM compiler"
    )
}

/// Who uses which runtime in this process.
#[derive(Default)]
struct Users {
    stand_in: Option<PathBuf>,
    has_gcc_code: bool,
    has_llvm_code: bool,
    /// The first of the given entry points that GCC-built code names.
    need: Option<String>,
}

fn users(entry_points: &[&str]) -> Users {
    let mut users = Users::default();
    loader::for_each(|module| {
        if module.path.parent().is_some_and(|directory| directory.ends_with(DIRECTORY)) {
            users.stand_in = Some(module.path.to_owned());
        }
    });
    // String tables can take megabytes, so they are read only where the answer matters.
    let Some(stand_in) = users.stand_in.clone() else { return users };
    loader::for_each(|module| {
        if module.path == stand_in {
            return;
        }
        if module.mentions(LIBGOMP) {
            users.has_gcc_code = true;
            let mut short =
                module.names().filter(|name| name.len() < 64 && !name.starts_with(b"_Z"));
            let need = short.find_map(|name| entry_points.iter().find(|it| it.as_bytes() == name));
            users.need = users.need.take().or(need.map(|&name| name.into()));
        } else if module.mentions("__kmpc_fork_call") && !module.mentions("GOMP_parallel") {
            users.has_llvm_code = true;
        }
    });
    users
}

/// Returns only if the program can go on as it is, and otherwise starts it again on libgomp. Call
/// it from the library's constructor.
pub fn leave_if_unfit() {
    // Only a preloaded library can be sure that the program has not begun.
    let is_preloaded = std::env::var("LD_PRELOAD").is_ok_and(|list| list.contains("liblaggard"));
    if !is_preloaded || system::is_privileged() {
        return;
    }
    let _errno = laggard_probe::KeepErrno::default();
    let Some(missing) = loader::symbol(MISSING_SYMBOL) else { return };
    // SAFETY: the stand-in defines the symbol as a C string, and was loaded for good.
    let missing = unsafe { CStr::from_ptr(missing.cast()) }.to_string_lossy();
    let Users { stand_in, need, .. } =
        users(&missing.split_whitespace().chain(MISREAD).collect::<Vec<_>>());
    // With no recording there is nothing to gain from libomp.
    let is_off = crate::settings::Settings::parse(std::env::vars_os()).mode.is_none();
    if need.is_none() && !is_off && !silence::is_sanitized() && !silence::tools_are_disabled() {
        return;
    }
    let directory = stand_in.as_ref().and_then(|path| path.parent());
    let (Some(directory), Ok(program)) = (directory, std::env::current_exe()) else { return };
    let mut arguments = std::env::args_os();
    let mut again = Command::new(program);
    again.arg0(arguments.next().unwrap_or_default()).args(arguments);
    system::pass_sigpipe(&mut again, system::ignores_sigpipe());
    let mut was_listed = false;
    for variable in ["LD_LIBRARY_PATH", "LD_PRELOAD"] {
        let list = std::env::var_os(variable).unwrap_or_default();
        let (ours, kept): (Vec<_>, Vec<_>) =
            std::env::split_paths(&list).partition(|path| path.starts_with(directory));
        was_listed |= !ours.is_empty();
        again.env(variable, std::env::join_paths(kept).unwrap_or_default());
    }
    // Otherwise starting again would change nothing, for ever.
    if was_listed {
        if let Some(entry_point) = need.filter(|_| job::rank() == 0 && !is_off) {
            say(&explain_missing(&entry_point));
        }
        say(&format!("cannot start the program again: {}", again.exec()));
    }
}

/// If libomp is standing in, gives it libgomp's defaults. Call this just before it reads the
/// environment, and [`take_defaults_back`] after, so that no other program inherits them.
pub fn lend_defaults() {
    let _errno = laggard_probe::KeepErrno::default();
    let users = users(&[]);
    if !users.has_gcc_code {
        return;
    }
    let is_unset = |name: &str| std::env::var_os(name).is_none();
    let stack_bytes = system::default_stack_bytes();
    let stack = format!("{}K", stack_bytes.div_ceil(1024));
    let needs_stack =
        stack_bytes > SAME_STACK_BYTES && is_unset("GOMP_STACKSIZE") && is_unset("KMP_STACKSIZE");
    let defaults = [
        ("OMP_STACKSIZE", &*stack, needs_stack),
        ("OMP_SCHEDULE", "dynamic,1", !users.has_llvm_code),
        // libomp remarks on deprecated calls, which the program's output never had.
        ("KMP_WARNINGS", "0", !users.has_llvm_code),
    ];
    let lent: Vec<(&str, &OsStr)> = (defaults.into_iter())
        .filter(|(name, _, is_wanted)| *is_wanted && is_unset(name))
        .map(|(name, value, _)| (name, value.as_ref()))
        .collect();
    environ::set(&lent);
    let names = defaults.map(|(name, ..)| name).into_iter();
    let _ = LENT.set(names.filter(|name| lent.iter().any(|(it, _)| it == name)).collect());
}

/// Undoes [`lend_defaults`] in the environment.
pub fn take_defaults_back() {
    if let Some(lent) = LENT.get() {
        environ::remove(lent);
    }
}

/// Whether libomp has started in libgomp's place.
pub(crate) fn is_serving() -> bool {
    LENT.get().is_some()
}
