//! Perf events, the rings that the kernel writes their records to, and why it refuses them.
//!
//! A [`Ring`]'s mapping keeps its [`Event`] alive, so no descriptor stays open, and any thread may
//! drain it. A forked child inherits neither.

mod budget;
mod event;
mod filter;
mod owner;
mod refusal;
mod ring;

pub use budget::share_locked_memory;
pub use event::{Attributes, Event, attributes};
pub use filter::check_filter;
pub use owner::Wiped;
pub use perf_event_open_sys::bindings as abi;
pub use refusal::Refusal;
pub use ring::{Drained, Record, Ring};
