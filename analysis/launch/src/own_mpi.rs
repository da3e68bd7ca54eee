//! Starts MPI in this command, when it is one of a launcher's ranks.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use laggard_analysts::Analyst;
use laggard_analysts::mpi::Mpi;
use laggard_config::job;

const OPEN_MPI: [&str; 2] = ["libmpi.so.40", "libmpi.so.80"];
/// MPICH's and Intel's, Debian's, and Cray's.
const MPICH: [&str; 3] = ["libmpi.so.12", "libmpich.so.12", "libmpi_cray.so.12"];
/// Those of IBM's and the rest, whichever ABI they have.
const OTHERS: [&str; 2] = ["libmpi_ibm.so.3", "libmpi.so"];

/// `None` if this command has no peers. Without a `library`, the launcher's own is looked for.
pub fn join(library: Option<&OsStr>) -> Result<Option<Analyst>> {
    if !job::has_peers() {
        return Ok(None);
    }
    let remedy = "name the MPI library with --mpi, or run without a launcher";
    let mpi = match library {
        Some(library) => Mpi::load(library).context("cannot load MPI")?,
        None => candidates()
            .find_map(|it| Mpi::load(&it).ok())
            .with_context(|| format!("no MPI was found; {remedy}"))?,
    };
    let analyst = mpi.start()?;
    let (size, found) = (
        job::size().map_or(analyst.count().max(job::rank() as usize + 1), |size| size as usize),
        analyst.count(),
    );
    ensure!(
        found == size,
        "the launcher started {size} ranks, but this MPI sees {found}, so it is not the launcher's; {remedy}"
    );
    Ok(Some(analyst))
}

/// Each name beside the launcher's daemon, and then wherever the loader looks.
fn candidates() -> impl Iterator<Item = OsString> {
    // A launcher that speaks only PMI has MPICH or its kin behind it.
    let is_set = |variable| std::env::var_os(variable).is_some();
    let is_mpich = !is_set("OMPI_COMM_WORLD_RANK")
        && ["PMI_RANK", "PMI_PORT", "PALS_RANKID"].into_iter().any(is_set);
    let families: [&[&str]; 3] =
        if is_mpich { [&MPICH, &OTHERS, &OPEN_MPI] } else { [&OPEN_MPI, &OTHERS, &MPICH] };
    let daemon = laggard_config::launcher::daemon();
    let beside = daemon.and_then(|program| Some(program.parent()?.parent()?.join("lib")));
    families.into_iter().flat_map(move |names| {
        let directories = beside.clone().into_iter().chain([PathBuf::new()]);
        directories
            .flat_map(move |directory| names.iter().map(move |name| directory.join(name).into()))
    })
}
