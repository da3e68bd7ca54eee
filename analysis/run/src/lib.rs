//! A recorded run, as every analysis needs it.
//!
//! [`Run`] reads the tables. On top of that, [`resolve`] finds the source of each address, [`labels`]
//! and [`survey`] name each context alike in all processes, and [`ranks`] gives each MPI job's calls
//! on one clock.

#![forbid(unsafe_code)]

pub mod draft;
pub mod exits;
pub mod imported;
mod kernels;
pub mod labels;
pub mod liveness;
pub mod load;
pub mod losses;
pub mod monitor;
pub mod ranks;
pub mod resolve;
pub mod runs;
pub mod source;
pub mod survey;
pub mod times;

pub use laggard_dump::Run;
