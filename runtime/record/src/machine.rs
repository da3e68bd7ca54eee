//! Where a process ran, and what it was made of.

use crate::TimelineId;

/// A CPU's place in the machine, in the system's own numbering.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cpu {
    /// The CPU.
    pub cpu: u32,
    /// Its core within the package.
    pub core: Option<u32>,
    /// Its package.
    pub package: Option<u32>,
    /// Its NUMA node.
    pub node: Option<u32>,
}

/// An executable or shared library in a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Module {
    /// Its number, in order of discovery.
    pub module: u32,
    /// The file it was loaded from.
    pub path: String,
    /// Its GNU build id, in hexadecimal.
    pub build_id: Option<String>,
    /// What the loader added to the file's addresses.
    pub bias: u64,
}

/// An operating-system thread that recorded something.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its id in the other tables.
    pub timeline: TimelineId,
    /// The kernel's id for it.
    pub tid: u32,
    /// When it was first seen.
    pub start_ns: u64,
}

/// Whether a library, given by its path, is an OpenMP runtime, MPI with its transports, or Laggard. None
/// of their code or threads is the program's.
pub fn is_runtime(path: &str) -> bool {
    const OTHERS: [&str; 11] = [
        "libmpi",
        "libopen-pal",
        "libopen-rte",
        "mca_",
        "libpmix",
        "libucp",
        "libucs",
        "libuct",
        "libfabric",
        "libpsm2",
        "liblaggard",
    ];
    is_openmp(path) || is_named(path, &OTHERS)
}

/// How the names of OpenMP's runtimes begin.
pub const OPENMP_RUNTIMES: [&str; 3] = ["libgomp", "libomp", "libiomp"];

/// Whether a library, given by its path, is one of those.
pub fn is_openmp(path: &str) -> bool {
    is_named(path, &OPENMP_RUNTIMES)
}

fn is_named(path: &str, starts: &[&str]) -> bool {
    let name = path.rsplit('/').next().unwrap_or_default();
    starts.iter().any(|start| name.starts_with(start))
}
