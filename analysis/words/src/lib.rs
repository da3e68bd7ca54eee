//! How Laggard writes amounts, and how it keeps a user's text from steering what shows it.

#![forbid(unsafe_code)]

mod amounts;
mod text;

pub use amounts::{bytes, duration, in_full, number, percent, plural, rank_list};
pub use text::{WIDTH, csv_field, printable, printable_json, shorten, tail, wrap};
