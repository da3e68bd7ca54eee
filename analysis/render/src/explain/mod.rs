//! The drivers of run time.

mod page;
mod text;

pub use page::section;
pub use text::render;
