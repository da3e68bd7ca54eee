//! Folded samples.

mod plots;
mod words;

pub use plots::section;
pub use words::{csv, render};
