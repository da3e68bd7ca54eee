//! Counts in words, and what keeps a user's text from steering what shows it.

#![forbid(unsafe_code)]

mod counts;
mod grid;
mod names;
mod text;
mod width;

pub use counts::{plural, rank_list};
pub use grid::{Grid, beside};
pub use names::abridge;
pub use text::{csv_field, printable, printable_json, shorten, tail, wrap};
pub use width::{USUAL_WIDTH, set_width, width};
