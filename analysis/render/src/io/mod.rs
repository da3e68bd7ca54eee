//! A job's I/O.

pub(crate) mod page;
mod text;
mod totals;

pub use page::sections;
pub use text::diagnosis;
pub use totals::summary;
