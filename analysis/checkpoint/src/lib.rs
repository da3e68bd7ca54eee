//! How often to checkpoint, after Moody et al. (SC10) and Sato et al. (SC12, CCGrid14).
//!
//! A [`Model`] is a list of [`Level`]s, cheapest first. It gives the efficiency of a [`Schedule`],
//! and finds the best one. [`Storage`] derives the levels from a machine's tiers. Times are in
//! seconds, rates per second and sizes in bytes; failures are independent, and their rates constant.
#![forbid(unsafe_code)]

mod chain;
mod model;
mod passage;
mod search;
pub mod single;
mod storage;

pub use model::{Invalid, Level, MOST_COUNT, MOST_LEVELS, Model, Schedule};
pub use storage::{Scheme, Storage, Tier};
