//! What can be learnt about a command before it runs.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use laggard_config::silence::SANITIZED;
use laggard_record::OPENMP_RUNTIMES;
use laggard_symbols::Linkage;

/// Arguments examined for the program behind a wrapper such as `env`, `taskset` or `mpirun`.
const MAX_ARGUMENTS: usize = 32;

/// The file that a command names.
pub fn find(name: &OsStr) -> Result<PathBuf> {
    if let Ok(path) = which::which(name) {
        return Ok(path);
    }
    let path = Path::new(name);
    let why = match (name.as_encoded_bytes().contains(&b'/'), path.metadata()) {
        (true, Err(_)) => "there is no such file".into(),
        (true, Ok(found)) if found.is_dir() => "it is a directory".into(),
        (true, Ok(_)) => "it is not executable".into(),
        (false, Ok(found)) if found.is_file() => {
            format!("it was not found on PATH; did you mean ./{}?", path.display())
        }
        (false, _) => "it was not found on PATH".into(),
    };
    bail!("cannot run {}: {why}", path.display())
}

/// An ELF executable, and the libraries that it will load at start-up.
pub struct Program {
    pub path: PathBuf,
    pub linkage: Linkage,
    /// Each library's name, and the file that the loader picks.
    pub libraries: Vec<(String, PathBuf)>,
}

impl Program {
    /// `None` for a script, or anything else that is not 64-bit ELF.
    pub fn inspect(path: &Path) -> Option<Self> {
        let path = path.canonicalize().ok()?;
        let linkage = Linkage::read(&path).ok()?;
        let libraries =
            linkage.interpreter.as_ref().and_then(|_| list_libraries(&path)).unwrap_or_default();
        Some(Self { path, linkage, libraries })
    }

    /// The command's own program, and any among its arguments.
    pub fn all_in(first: &Path, arguments: &[OsString]) -> Vec<Self> {
        let named =
            arguments.iter().take(MAX_ARGUMENTS).filter_map(|argument| which::which(argument).ok());
        [first.to_owned()]
            .into_iter()
            .chain(named)
            .filter_map(|path| Self::inspect(&path))
            .collect()
    }

    /// The file that it loads for a library whose name starts with `prefix`.
    pub fn library(&self, prefix: &str) -> Option<&Path> {
        self.libraries
            .iter()
            .find(|(name, _)| name.starts_with(prefix))
            .map(|(_, path)| path.as_path())
    }

    /// The OpenMP runtime that it loads.
    pub fn openmp_runtime(&self) -> Option<&Path> {
        OPENMP_RUNTIMES.iter().find_map(|prefix| self.library(prefix))
    }

    /// Whether it is built with ThreadSanitizer, whose runtime GCC links to and Clang links in.
    pub fn is_sanitized(&self) -> bool {
        self.library("libtsan").or(self.library("libclang_rt.tsan")).is_some()
            || self.linkage.defines("__tsan_init")
    }

    /// Why nothing at all can be recorded in it, and what to do.
    pub fn obstacle(&self) -> Option<String> {
        const SET_ID: u32 = 0o6000;
        let name = self.path.display();
        if self.linkage.interpreter.is_none() {
            return Some(format!(
                "{name} is linked statically, so nothing can be loaded into it; link it dynamically, or with liblaggard.a"
            ));
        }
        if self.is_sanitized() {
            return Some(format!("{name} {SANITIZED}"));
        }
        let is_set_id =
            self.path.metadata().is_ok_and(|found| found.permissions().mode() & SET_ID != 0);
        is_set_id.then(|| format!("{name} is setuid or setgid, so the loader may ignore Laggard; run a copy without that bit"))
    }
}

/// Asks our own loader, never the one that the file names: an argument may be mere data.
fn list_libraries(program: &Path) -> Option<Vec<(String, PathBuf)>> {
    static LOADER: std::sync::OnceLock<Option<String>> = std::sync::OnceLock::new();
    let loader =
        LOADER.get_or_init(|| Linkage::read(Path::new("/proc/self/exe")).ok()?.interpreter);
    let mut command = Command::new(loader.as_ref()?);
    // Unlike `--list`, this goes on past a library that is missing.
    command.arg(program).env("LD_TRACE_LOADED_OBJECTS", "1").stdin(Stdio::null());
    let listing = String::from_utf8_lossy(&command.output().ok()?.stdout).into_owned();
    let parse = |line: &str| {
        let (line, _) = line.trim().rsplit_once(" (0x")?;
        // A library that is needed by its path has no arrow.
        let (name, path) =
            line.split_once(" => ").or(line.rsplit_once('/').map(|(_, name)| (name, line)))?;
        Some((name.to_owned(), path.into()))
    };
    Some(listing.lines().filter_map(parse).collect())
}
