//! Clusters that were followed across inputs.

mod plots;
mod words;

pub use plots::section;
pub use words::{csv, render};
