//! Trials of policies, and the models learnt from them.

pub(crate) mod page;
mod words;

pub use page::sections;
pub use words::render;
