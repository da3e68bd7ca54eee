//! The calling thread's perf counters, and samples of its call stack and of those counters.
//!
//! A count that could not be taken is unknown, never zero, and every refusal comes with its reason.

mod descriptor;
mod event;
mod groups;
mod sampler;
mod switches;
mod ticker;

pub use descriptor::make_room;
pub use event::{Event, names};
pub use groups::{Count, Groups};
pub use sampler::{SAMPLE_PERIOD_NS, Sampler};
pub use ticker::{SLOW_PERIOD_NS, Tick, Ticker};
