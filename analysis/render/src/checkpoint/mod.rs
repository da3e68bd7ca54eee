//! Advice on checkpoints.

pub(crate) mod page;
mod text;

pub use page::of_advice as section;
pub use text::render;
