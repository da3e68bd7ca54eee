//! Reports and the outcomes of studies, as text for a terminal and as web pages.
//!
//! A study says its outcome once, as the blocks of a document. Its `render` lays those out as text, and its
//! `section` adds plots to them for a [`page`]. Nothing here prints.

#![forbid(unsafe_code)]

pub mod bursts;
pub mod checkpoint;
pub mod compare;
mod document;
pub mod explain;
pub mod fold;
pub mod io;
pub mod page;
pub mod policy;
pub mod report;
pub mod top;
pub mod track;

/// Sums that a damaged file cannot overflow.
fn add(sum: &mut u64, more: u64) {
    *sum = sum.saturating_add(more);
}
