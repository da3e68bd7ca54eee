//! Reports and the outcomes of studies, as text for a terminal and as web pages.
//!
//! Each module's `render` gives text, and its `section` a part of a [`page`]. Nothing here prints.

#![forbid(unsafe_code)]

pub mod bursts;
pub mod checkpoint;
pub mod compare;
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
