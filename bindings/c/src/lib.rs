//! `liblaggard`: the C interface, and the entry points by which the library starts and stops.
//!
//! Conventions, for every function:
//! - It does nothing unless `LAGGARD` or `LAGGARD_MODEL` is set, may be called from any thread,
//!   and keeps `errno`.
//! - A string is null or terminated, and may be freed on return. Null reads as `(null)`.
//! - No panic leaves it.
//!
//! `make header` generates `laggard.h` from `api.rs`, `adapter.rs`, `policy.rs` and `long_runs.rs`, and
//! `laggard/tool.h` from `tool.rs`.

mod adapter;
mod api;
mod calls;
mod companions;
mod fortran;
mod io;
mod languages;
mod life;
mod long_runs;
mod plain_threads;
mod policy;
mod python;
mod python_lines;
mod tool;
mod watched;

// Its entry points are exported as they are.
use laggard_kernels as _;
