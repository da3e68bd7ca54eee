//! Trials of policies, and the models learnt from them.

pub(crate) mod page;
mod text;

pub use page::sections;
pub use text::render;
