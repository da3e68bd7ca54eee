//! Runs to other tools' formats and back, and the table of logical steps of either.

#![forbid(unsafe_code)]

pub mod export;
pub mod import;
pub mod steps;
pub mod trace;
