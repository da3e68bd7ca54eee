//! Keeping to a budget. `docs/method/budget.md` gives the rules.
//!
//! Each thread keeps account of what its records cost ([`Budget`]). While that is too much, each site
//! that runs often records one execution in some power of two ([`Pace`]), and counts the others
//! ([`Tallies`]). Those read no clock, so a long one is noticed by the collector's [`beat`].
//!
//! The thread decides, and not the collector, which may not get a CPU until the ring is full.

pub(crate) mod beat;
mod budget;
mod pace;
mod sampling;
mod tallies;

pub(crate) use budget::Budget;
pub use budget::set_collector_cost;
pub(crate) use pace::Pace;
pub(crate) use sampling::Sampling;
pub(crate) use tallies::{Taken, Tallies};
