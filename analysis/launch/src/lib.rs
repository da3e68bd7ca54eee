//! Starting a program under Laggard, and finding out beforehand what would get in the way.
//!
//! A [`Plan`] turns a [`Request`] into a command. [`child`] runs that as if nothing stood between it
//! and its caller, and [`gather`] lets one rank of a job report for all.

mod carried;
pub mod child;
pub mod counters;
pub mod doctor;
mod environment;
pub mod gather;
mod kernels;
mod libraries;
mod mpi;
pub mod own_mpi;
mod plan;
mod program;
mod silence;
mod witness;

pub use plan::{Plan, Request};
