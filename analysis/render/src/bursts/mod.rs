//! Clusters of bursts.

pub(crate) mod plots;
mod rows;
pub(crate) mod words;

pub use plots::section;
pub use rows::write_csv;
pub use words::render;
