//! Joins address samples to code, data and NUMA nodes, in bounded memory. No clock, threads or I/O.
//!
//! A [`Sample`] comes from the kernel, and knows nothing of regions. It waits until the span around
//! it arrives, or is seen to be still open, and then until every object that could hold its address
//! has been announced. [`Locality::settle`] then counts it.
#![forbid(unsafe_code)]

mod objects;
mod operator;
mod placing;
mod sample;
mod sharing;
mod slices;
mod tallies;

pub use objects::{Block, Change, ObjectKind};
pub use operator::Locality;
pub use sample::{Code, Level, Sample, Source};

/// The equal parts into which an object is divided.
pub const PARTS: usize = 64;
