//! Counts in words, and what keeps a user's text from steering what shows it.

#![forbid(unsafe_code)]

mod counts;
mod text;

pub use counts::{plural, rank_list};
pub use text::{WIDTH, csv_field, printable, printable_json, shorten, tail, wrap};
