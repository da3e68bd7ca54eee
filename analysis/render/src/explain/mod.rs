//! The drivers of run time.

mod page;
mod words;

pub use page::section;
pub use words::render;
