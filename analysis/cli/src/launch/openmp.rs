//! Whether LLVM's libomp can stand in for GCC's libgomp, which has no tools interface.

use std::collections::HashSet;
use std::os::unix::process::ExitStatusExt;
use std::path::{Path, PathBuf};
use std::process::ExitStatus;

use anyhow::{Context, Result, ensure};
use laggard_collector::stand_in::{LIBGOMP, MISREAD, explain_missing};
use laggard_symbols::{Linkage, Symbol};

use super::libraries;
use super::program::Program;

pub const INSTALL_LIBOMP: &str = "install LLVM's libomp (Debian and Ubuntu: apt install libomp-dev; \
                                  RHEL: dnf install libomp; conda: llvm-openmp), or name one with --libomp";

/// What to do about libgomp.
pub enum Plan {
    /// Nothing will load it, or it is libomp already.
    Nothing,
    Substitute(Substitute),
    /// The program must stay on libgomp, for this reason.
    Cannot(String),
}

pub struct Substitute {
    pub libomp: PathBuf,
    /// Every version that libgomp defines.
    pub versions: Vec<String>,
    /// libgomp's symbols that libomp lacks, each with whether new programs link to that version.
    pub missing: Vec<(Symbol, bool)>,
    /// Whether the library path is not enough, and the stand-in must be preloaded.
    pub is_pinned: bool,
    /// Whether the program that uses it was seen, and not hidden behind a script or `dlopen`.
    pub is_checked: bool,
}

fn has_tools_interface(library: &Linkage) -> bool {
    library.defines("ompt_start_tool") && library.defines("GOMP_parallel")
}

/// The libomp that the user named, or the first that can be found.
pub fn find_libomp(
    named: Option<&Path>,
    near: Option<&Path>,
) -> Result<Option<(PathBuf, Linkage)>> {
    let Some(named) = named else {
        return Ok(libraries::find(
            &["libomp.so.5", "libomp.so", "libiomp5.so"],
            near,
            has_tools_interface,
        ));
    };
    let linkage =
        Linkage::read(named).with_context(|| format!("cannot use {}", named.display()))?;
    ensure!(
        has_tools_interface(&linkage),
        "{} is not an OpenMP runtime with a tools interface",
        named.display()
    );
    Ok(Some((named.canonicalize()?, linkage)))
}

impl Plan {
    pub fn make(programs: &[Program], named: Option<&Path>) -> Result<Self> {
        let user = programs.iter().find(|program| program.library(LIBGOMP).is_some());
        let path = user.and_then(|program| program.library(LIBGOMP));
        let libomp = find_libomp(named, path.and_then(Path::parent))?;
        let libgomp = match path {
            Some(path) => Linkage::read(path).ok(),
            None => libraries::find(&[LIBGOMP], None, |_| true).map(|(_, linkage)| linkage),
        };
        let Some(libgomp) = libgomp.filter(|linkage| !has_tools_interface(linkage)) else {
            return Ok(Self::Nothing);
        };
        let Some((libomp, offered)) = libomp else {
            let reason = format!(
                "OpenMP is not recorded: GCC's libgomp has no tools interface; {INSTALL_LIBOMP}"
            );
            return Ok(user.map_or(Self::Nothing, |_| Self::Cannot(reason)));
        };
        let offered: HashSet<&Symbol> = offered.exports.iter().map(|(symbol, _)| symbol).collect();
        if let Some(needed) = user.and_then(|program| first_need(program, &offered)) {
            return Ok(Self::Cannot(explain_missing(&needed)));
        }
        let mut versions: Vec<String> =
            libgomp.exports.iter().map(|(symbol, _)| symbol.version.clone()).collect();
        versions.sort();
        versions.dedup();
        versions.retain(|version| !version.is_empty());
        let is_missing = |(symbol, _): &(Symbol, bool)| {
            !offered.contains(symbol) && !versions.contains(&symbol.name)
        };
        let missing = libgomp.exports.into_iter().filter(is_missing).collect();
        let is_pinned = user.is_some_and(|program| program.pins(LIBGOMP));
        Ok(Self::Substitute(Substitute {
            libomp,
            versions,
            missing,
            is_pinned,
            is_checked: user.is_some(),
        }))
    }

    pub fn warning(&self) -> Option<String> {
        if let Self::Cannot(reason) = self { Some(reason.clone()) } else { None }
    }

    /// A library that is opened later cannot be checked, and faults if it calls what libomp lacks.
    pub fn suspicion(&self, status: ExitStatus) -> Option<String> {
        let is_unchecked = matches!(self, Self::Substitute(Substitute { is_checked: false, .. }));
        (is_unchecked && status.signal() == Some(libc::SIGSEGV)).then(|| {
            "the program crashed; if it opens GCC-built OpenMP libraries as it runs, try --keep-libgomp".into()
        })
    }
}

/// Something that the program or one of its libraries needs from libgomp, and libomp cannot give.
fn first_need(program: &Program, offered: &HashSet<&Symbol>) -> Option<String> {
    let lacking = |linkage: &Linkage| {
        let mut needs =
            linkage.imports.iter().filter(|(_, library)| library.as_deref() == Some(LIBGOMP));
        needs
            .find(|(symbol, _)| !offered.contains(symbol) || MISREAD.contains(&&*symbol.name))
            .map(|(symbol, _)| symbol.name.clone())
    };
    lacking(&program.linkage).or_else(|| {
        program.libraries.iter().find_map(|(_, path)| lacking(&Linkage::read(path).ok()?))
    })
}
