//! Times, sizes and shares. Every variable, option and file reads them by [`parse`], so a spelling has
//! one meaning everywhere.

#![forbid(unsafe_code)]

pub mod parse;
mod show;

pub use show::{bytes, duration, in_full, long_time, number, percent};

/// In seconds.
const DAY: f64 = 86400.0;
const YEAR: f64 = 365.25 * DAY;
