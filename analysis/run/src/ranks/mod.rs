//! A run's MPI ranks, as streams of calls on one clock.

mod actions;
mod calls;
mod clocks;
mod deadline;
mod world;

use laggard_dump::Run;
use laggard_dump::tables::NAMES;

pub use actions::{Actions, Functions, action};
pub use calls::Calls;
pub use clocks::Clocks;
pub use deadline::Deadline;
pub use world::{Rank, World};

/// Whether a call without a name is damage. Otherwise the rank's calls end there, for now.
pub fn has_all_names(run: &Run, rank: &Rank) -> bool {
    run.has_finished(&rank.process) && !run.is_cut(&NAMES, &rank.process).unwrap_or(false)
}
