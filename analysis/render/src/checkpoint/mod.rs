//! Advice on checkpoints.

pub(crate) mod page;
mod words;

pub use page::of_advice as section;
pub(crate) use words::measured;
pub use words::render;
