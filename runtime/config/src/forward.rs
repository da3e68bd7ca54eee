//! Carries Laggard's variables to other hosts under Open MPI, which forwards few by itself.
//!
//! Its own ways, `-x` and `mca_base_env_list`, are fatal in combination, so adding to either could
//! break a job. Instead `mpirun` is told to start its daemons behind `env`, with Laggard preloaded
//! and the variables in one word. A daemon unpacks them, and its ranks inherit them just as
//! `mpirun`'s own do.
//!
//! `env` cannot add to the other host's `LD_PRELOAD`, and the words may or may not pass through a
//! shell. So where it can, the loader's own `--preload` puts Laggard into a second `env`, which
//! unpacks the variables, extends that list, and then starts the daemon.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};

use crate::launcher::Program;
use crate::{environ, kernels};

const ENV: &str = "/usr/bin/env";
const PACKED: &str = "_LAGGARD_FORWARDED";
/// `mpirun`'s whole `LD_PRELOAD`, for a daemon that inherits its environment.
const OLD_PRELOAD: &str = "_LAGGARD_PRELOAD";
/// Without it, AddressSanitizer refuses to start behind a preloaded library.
pub const ASAN_OPTION: &str = "verify_asan_link_order=0";
/// Lists of which only Laggard's entries travel, to go before the other host's own.
const LISTS: [&str; 2] = ["OMP_TOOL_LIBRARIES", "ASAN_OPTIONS"];

/// Whether a path means the same in the loader's lists, in Open MPI's options and to a shell.
pub fn is_plain(path: &Path) -> bool {
    let is_safe = |byte: &u8| byte.is_ascii_alphanumeric() || b"/._-+@%".contains(byte);
    path.as_os_str().as_bytes().iter().all(|byte| is_safe(byte) || !byte.is_ascii())
}

/// Two colon-separated lists as one. An empty entry would mean the current directory.
pub fn joined(first: Option<OsString>, second: Option<OsString>) -> OsString {
    let lists: Vec<OsString> =
        first.into_iter().chain(second).filter(|list| !list.is_empty()).collect();
    lists.join(OsStr::new(":"))
}

/// The entries of a list that are Laggard's libraries, or its option.
fn our_entries(variable: &str) -> Vec<PathBuf> {
    let list = std::env::var_os(variable).unwrap_or_default();
    let is_ours = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default();
        name.as_bytes().starts_with(b"liblaggard") || name == ASAN_OPTION
    };
    let is_separator = |byte: &u8| *byte == b':' || (*byte == b' ' && variable == "LD_PRELOAD");
    let entries = list.as_bytes().split(is_separator).map(|entry| OsStr::from_bytes(entry).into());
    entries.filter(is_ours).collect()
}

/// Our preloaded libraries by their full paths: another host has its own directory and search path.
fn preloads() -> Option<Vec<String>> {
    laggard_probe::registry::scan_modules();
    let modules = laggard_probe::registry::modules();
    let full_path = |entry: PathBuf| {
        let mut paths = modules.iter().map(|module| Path::new(&module.path));
        let loaded = paths.find(|path| path.file_name() == entry.file_name());
        let path = std::path::absolute(loaded.unwrap_or(&entry)).ok()?;
        is_plain(&path).then(|| path.into_os_string().into_string().ok())?
    };
    our_entries("LD_PRELOAD").into_iter().map(full_path).collect()
}

/// The system's loader, if it runs this process and has `--preload`, which came with glibc 2.30.
fn system_loader() -> Option<String> {
    // SAFETY: neither has preconditions, and the version is a static string.
    let (base, version) =
        unsafe { (libc::getauxval(libc::AT_BASE), CStr::from_ptr(libc::gnu_get_libc_version())) };
    let version: Vec<u32> =
        version.to_str().ok()?.split('.').map_while(|it| it.parse().ok()).collect();
    let (path, _) = laggard_probe::code_range(base)?;
    (version >= vec![2, 30] && path.starts_with("/lib")).then_some(path)
}

/// In `mpirun`, before it reads its parameters.
pub fn pack(program: Program) {
    let (variable, parameter, daemon) = match program {
        Program::Orterun => ("OMPI_MCA_", "orte_launch_agent", "orted"),
        Program::Prterun => ("PRTE_MCA_", "prte_launch_agent", "prted"),
        _ => return,
    };
    let variable = format!("{variable}{parameter}");
    let Some(preloads) = preloads().filter(|list| !list.is_empty()) else { return };
    let agent = std::env::var(&variable).ok().or_else(|| configured(parameter));
    // A job's rank may run `mpirun` again, and then has our words already.
    let agent = agent.as_deref().unwrap_or(daemon);
    let agent = agent
        .rsplit_once(PACKED)
        .and_then(|(_, rest)| rest.split_once(' '))
        .map_or(agent, |(_, rest)| rest);

    let settings = std::env::vars_os().filter(|(name, value)| {
        name.as_bytes().starts_with(b"LAGGARD")
            || (kernels::VARIABLES.iter().any(|tool| name == tool) && kernels::is_ours(value))
    });
    let lists = LISTS
        .map(|name| (name.into(), std::env::join_paths(our_entries(name)).unwrap_or_default()));
    let old_preload = (OLD_PRELOAD.into(), std::env::var_os("LD_PRELOAD").unwrap_or_default());
    let (loader, preloads) = (system_loader(), preloads.join(":"));
    let new_preload = loader.as_ref().map(|_| ("LD_PRELOAD".into(), preloads.clone().into()));
    let packed: String = (settings.chain(lists).chain([old_preload]).chain(new_preload))
        .filter(|(_, value)| !value.is_empty())
        .flat_map(|(name, value)| [name.into_vec(), vec![0], value.into_vec(), vec![0]].concat())
        .map(|byte| format!("{byte:02x}"))
        .collect();
    let agent = match loader {
        Some(loader) => format!(
            "{ENV} {PACKED}={packed} {loader} --preload {preloads} {ENV} -u {PACKED} {agent}"
        ),
        None => format!("{ENV} LD_PRELOAD={preloads} {PACKED}={packed} {agent}"),
    };
    environ::set(&[(&variable, agent.as_ref())]);
}

/// A parameter's value in Open MPI's files, which the variable that we set would override.
fn configured(parameter: &str) -> Option<String> {
    let home = std::env::var_os("HOME").map(PathBuf::from).unwrap_or_default();
    let installed = std::env::current_exe().ok()?.parent()?.with_file_name("etc");
    let files = [
        home.join(".openmpi/mca-params.conf"),
        home.join(".prte/mca-params.conf"),
        installed.join("openmpi-mca-params.conf"),
        installed.join("prte-mca-params.conf"),
        "/etc/openmpi/openmpi-mca-params.conf".into(),
    ];
    files.iter().filter_map(|path| std::fs::read_to_string(path).ok()).find_map(|text| {
        let mut pairs = text.lines().rev().filter_map(|line| line.split_once('='));
        let (_, value) = pairs.find(|(name, _)| name.trim() == parameter)?;
        Some(value.trim().trim_matches('"').to_owned())
    })
}

/// On another host, in a daemon or on the way to one, before anything reads the settings.
pub fn unpack() {
    let Ok(packed) = std::env::var(PACKED) else { return };
    let byte = |at: usize| u8::from_str_radix(packed.get(at..at + 2)?, 16).ok();
    let bytes: Vec<u8> = (0..).step_by(2).map_while(byte).collect();
    let words: Vec<&OsStr> = bytes.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
    // A resource manager gives the daemon all of `mpirun`'s environment, and `ssh` none of it.
    let has_inherited = std::env::var_os("LAGGARD_JOB").is_some();
    environ::remove(&[PACKED]);
    for pair in words.chunks_exact(2) {
        let (name, value) = (pair[0].to_str().unwrap_or_default(), pair[1]);
        match (name, has_inherited) {
            (OLD_PRELOAD, true) => environ::set(&[("LD_PRELOAD", value)]),
            (OLD_PRELOAD, false) | (_, true) => {}
            _ if kernels::VARIABLES.contains(&name) && std::env::var_os(name).is_some() => {}
            _ if LISTS.contains(&name) || name == "LD_PRELOAD" => {
                environ::set(&[(name, &joined(Some(value.into()), std::env::var_os(name)))]);
            }
            _ => environ::set(&[(name, value)]),
        }
    }
}
