//! `liblaggard_mpi`: records MPI calls, for any MPI with Open MPI's, MPICH's or the standard ABI.
//!
//! It is built without `mpi.h`. Every argument of the functions in `functions.txt` is an integer,
//! a handle or a pointer, so one trampoline passes them all on as machine words, and a letter for
//! each says which of them matter.
//!
//! Fortran is not converted here. Its entry points only note where they were called from, and the
//! MPI's own binding then calls the C function, by its `MPI_` or its `PMPI_` name.
//!
//! The library communicates nothing of its own, and asks MPI about a handle only after the program
//! has used it successfully.

mod abi;
mod aliases;
mod arguments;
mod binding;
mod communicators;
mod constants;
mod dispatch;
mod entries;
mod epochs;
mod files;
mod frame;
mod handles;
mod loader;
mod lock;
mod long_arrays;
mod probe;
mod requests;
mod roles;
mod room;
mod scopes;
mod shifted;
#[cfg_attr(target_arch = "x86_64", path = "trampoline/x86_64.rs")]
#[cfg_attr(target_arch = "aarch64", path = "trampoline/aarch64.rs")]
mod trampoline;
mod tuner;
mod untimed;
