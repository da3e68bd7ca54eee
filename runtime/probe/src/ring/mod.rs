//! The bounded queue between one thread and the collector.

mod memory;
mod queue;

pub(crate) use memory::Slots;
pub(crate) use queue::{Consumer, Drain, Producer, Slot, ring};
