//! The variables by which Kokkos, RAJA and NVTX find Laggard. Each takes one tool, so a user's own stays.

use std::ffi::OsString;
use std::path::Path;
use std::process::Command;

use laggard_config::kernels::{VARIABLES, is_ours};
use object::{Object, ObjectSection, ReadCache};

use crate::program::Program;

const KOKKOS: &str = VARIABLES[0];
/// A Kokkos that knows both warns if this one is set.
const OLD_KOKKOS: &str = VARIABLES[1];
const RAJA: &str = VARIABLES[2];
const NVTX: &str = VARIABLES[3];
const LIBRARY: &str = "liblaggard.so";

pub struct Plan {
    variables: Vec<&'static str>,
    pub warnings: Vec<String>,
}

impl Plan {
    pub fn make(programs: &[Program], command: &[OsString]) -> Self {
        let mut plan = Self { variables: Vec::new(), warnings: Vec::new() };
        let has_flag =
            command.iter().any(|word| word.as_encoded_bytes().starts_with(b"--kokkos-tools-lib"));
        let flag = has_flag.then_some("the command line");
        match [KOKKOS, OLD_KOKKOS].into_iter().find(|name| is_taken(name)).or(flag) {
            Some(holder) => plan.warnings.push(format!(
                "{holder} names a Kokkos tool, so Laggard does not see kernels; Kokkos loads only one"
            )),
            None => {
                plan.variables.push(KOKKOS);
                // Where both are set they must agree.
                if std::env::var_os(OLD_KOKKOS).is_some() || programs.iter().any(has_old_kokkos) {
                    plan.variables.push(OLD_KOKKOS);
                }
            }
        }
        match std::env::var_os(RAJA).filter(|_| is_taken(RAJA)) {
            Some(directory) if Path::new(&directory).join(LIBRARY).exists() => {}
            Some(_) => plan.warnings.push(format!(
                "{RAJA} names another plugin, so Laggard sees RAJA's loops only if the program includes \
                 laggard/raja.hpp; to load both, name a directory with links to it and to {LIBRARY}"
            )),
            None => plan.variables.push(RAJA),
        }
        match is_taken(NVTX) {
            true => plan.warnings.push(format!(
                "{NVTX} names another tool, so Laggard does not see NVTX's ranges; NVTX loads only one"
            )),
            false => plan.variables.push(NVTX),
        }
        plan
    }

    pub fn apply(&self, command: &mut Command, library: &Path) {
        command.envs(self.variables.iter().map(|name| (name, library)));
    }
}

/// Another installation's library would start beside the preloaded one, so that is replaced.
fn is_taken(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && !is_ours(&value))
}

/// Whether a program has a Kokkos that knows only the old variable.
fn has_old_kokkos(program: &Program) -> bool {
    let is_old = |path: &Path| {
        let cache = ReadCache::new(std::fs::File::open(path).ok()?);
        let text = object::File::parse(&cache).ok()?.section_by_name(".rodata")?.data().ok()?;
        let has = |name: &str| memchr::memmem::find(text, name.as_bytes()).is_some();
        Some(has(OLD_KOKKOS) && !has(KOKKOS))
    };
    let libraries = program.libraries.iter().filter(|(name, _)| name.contains("kokkoscore"));
    libraries.map(|(_, path)| path).chain([&program.path]).any(|path| is_old(path) == Some(true))
}
