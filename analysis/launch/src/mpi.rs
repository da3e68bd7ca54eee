//! Which MPI a program has, as far as its files tell.

use std::path::Path;

use laggard_symbols::Linkage;
use object::{Object, ObjectSymbol, ReadCache};

use crate::program::Program;

/// `None` if it loads no MPI at start-up. Otherwise what it has, or why that cannot be recorded.
pub fn examine(program: &Program) -> Option<Result<String, String>> {
    if holds_mpi(&program.path) {
        return Some(Err(format!(
            "MPI is linked statically into {}, so its calls cannot be intercepted; link it with a shared MPI",
            program.path.display()
        )));
    }
    let libraries = || {
        let paths = program.libraries.iter().filter(|(name, _)| !name.starts_with("liblaggard"));
        paths.filter_map(|(_, path)| Some((path, Linkage::read(path).ok()?)))
    };
    let defining = |name| libraries().find(|(_, linkage)| linkage.defines(name));
    let Some((path, linkage)) =
        ["PMPI_Comm_group", "PMPI_Init", "MPI_Init"].into_iter().find_map(defining)
    else {
        let calls_mpi = program.linkage.imports.iter().any(|name| is_init(name));
        return calls_mpi.then(|| {
            Err("it calls MPI, but its MPI library is not found; set LD_LIBRARY_PATH".into())
        });
    };
    // The same marks as liblaggard_mpi.so goes by.
    let is_standard =
        path.file_name().is_some_and(|it| it.to_string_lossy().starts_with("libmpi_abi"));
    let is_split = program.libraries.iter().any(|(name, _)| name.starts_with("libopen_mpi"));
    let abi = match () {
        _ if is_standard => linkage.defines("PMPI_Abi_get_version").then_some("the standard ABI"),
        _ if is_split || linkage.defines("ompi_mpi_comm_world") => Some("Open MPI's ABI"),
        _ => linkage.defines("MPIR_Dup_fn").then_some("MPICH's ABI"),
    };
    let path = path.display();
    Some(abi.map(|abi| format!("it uses {path}, which has {abi}")).ok_or_else(|| format!(
        "{path} has neither Open MPI's ABI nor MPICH's, nor the standard one, so MPI runs unrecorded; build with an MPI that has one"
    )))
}

fn is_init(name: &str) -> bool {
    ["MPI_Init", "MPI_Init_thread", "mpi_init_", "mpi_init_thread_"].contains(&name)
}

/// Whether an executable has MPI's own code in it. A stripped one does not tell.
fn holds_mpi(path: &Path) -> bool {
    let Ok(cache) = std::fs::File::open(path).map(ReadCache::new) else { return false };
    object::File::parse(&cache).is_ok_and(|file| {
        let mut symbols = file.symbols().chain(file.dynamic_symbols());
        symbols.any(|symbol| {
            symbol.is_definition() && matches!(symbol.name(), Ok("PMPI_Init" | "PMPI_Init_thread"))
        })
    })
}
