//! Counts in words, and what keeps a user's text from steering what shows it.

#![forbid(unsafe_code)]

mod counts;
mod grid;
mod text;

pub use counts::{plural, rank_list};
pub use grid::{Grid, beside};
pub use text::{WIDTH, csv_field, printable, printable_json, shorten, tail, wrap};
