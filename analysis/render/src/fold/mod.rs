//! Folded samples.

mod plots;
mod text;

pub use plots::section;
pub use text::{csv, render};
