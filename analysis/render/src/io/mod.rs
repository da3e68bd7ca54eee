//! A job's I/O.

pub(crate) mod page;
mod totals;
mod words;

pub use page::sections;
pub use totals::summary;
pub use words::diagnosis;
