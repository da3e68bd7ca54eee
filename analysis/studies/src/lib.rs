//! The questions that go beyond one run's report. Each module takes runs or files and its options,
//! and gives an outcome that serialises as its command's JSON. Nothing here prints.
//!
//! The methods themselves are in crates that read no files: `laggard-bursts`, `laggard-learn`,
//! `laggard-checkpoint` and, but for its readers, `laggard-io`.

#![forbid(unsafe_code)]

pub mod bursts;
pub mod checkpoint;
pub mod compare;
pub mod explain;
pub mod fold;
pub mod io;
pub mod policy;
pub mod samples;
mod sheet;
pub mod track;

pub use sheet::{Decimal, Words, key};
