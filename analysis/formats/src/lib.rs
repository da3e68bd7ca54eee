//! Readers and writers of other tools' traces.

mod event;
pub mod otf2;
mod outline;
mod spool;

pub use event::{Event, Membership, Pattern};
pub use outline::{Outline, Process, Region, Site, Skipped};
