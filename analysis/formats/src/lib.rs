//! Readers and writers of other tools' traces.

mod event;
pub mod otf2;
mod spool;

pub use event::{Event, Outline, Pattern};
