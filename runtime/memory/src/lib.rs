//! Samples the addresses that a process's threads use, and finds the objects that may hold them.
//!
//! Each thread opens its own [`Sampler`]. The collector gives them to a [`Reader`], which turns the
//! kernel's records into samples for [`laggard_locality`].

mod code;
mod decode;
mod faults;
mod hardware;
mod heap;
mod pages;
mod reader;
mod sampler;
mod statics;

pub use reader::Reader;
pub use sampler::{PERIOD_NS, Sampler, check};
