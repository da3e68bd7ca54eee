//! `liblaggard`: the C interface, and the entry points by which the library starts and stops.
//!
//! Conventions, for every function:
//! - It does nothing unless `LAGGARD` is set, may be called from any thread, and keeps `errno`.
//! - A string is null or terminated, and may be freed on return. Null reads as `(null)`.
//! - No panic leaves it.
//!
//! `laggard.h` and `laggard/tool.h` are generated from `api.rs` and `tool.rs` by `make header`.

mod api;
mod calls;
mod fortran;
mod languages;
mod life;
mod tool;

// Its entry points are exported as they are.
use laggard_kernels as _;
