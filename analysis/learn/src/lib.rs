//! Trees and forests, with no I/O. The same input always gives the same result.
//!
//! [`policies`] learns which policy is fastest for a loop, and [`drivers`] which facts about a run
//! predict its time. Both grow the one kind of tree, which fits several numbers at once.
#![forbid(unsafe_code)]

pub mod drivers;
pub mod policies;
pub mod statistics;
mod tree;

/// The parts into which data are divided, of which each is held out in turn.
const FOLDS: usize = 5;
