//! Follows descriptors to files, and sums what is done to each.
//!
//! The sums are atomics that the calling thread adds to, so they are exact even when rings are full
//! or a signal handler interrupts another call. Each call is also a record, for lateness and the trace.

mod calls;
mod descriptors;
mod directory;
mod files;
mod life;
mod paths;
mod positions;
mod stripes;
mod totals;
mod tuning;

pub use calls::{begin, end, end_by_path, end_open, open_mpi, position, unread};
pub use descriptors::{duplicate, forget};
pub use directory::{distrust_directory, forget_directory};
pub use files::{File, all, hold};
pub use life::{is_on, may_finish, note_collector, note_sharing, reset_in_child, start};
pub use positions::{check, end_checked};
pub use stripes::Stripes;
pub use totals::{Flow, Totals};
pub use tuning::{Tuning, note_hints, note_read_ahead};
