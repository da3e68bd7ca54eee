//! The run directory: `RUN/TABLE/PROCESS.arrow`, in Arrow's IPC file format. A host's ranks have [`shared`] files.
//!
//! [`tables`] defines every table and column. A process writes through a [`ProcessWriter`]: it
//! *replaces* small tables whole, so they are always valid, and *appends* to those that grow.
//! With the `read` feature, `Run` reads them back, up to the last whole batch of a killed process.
#![forbid(unsafe_code)]

mod cell;
#[cfg(feature = "read")]
pub mod derived;
mod layout;
#[cfg(feature = "read")]
mod read;
mod row;
mod seal;
pub mod shared;
pub mod tables;
#[cfg(feature = "read")]
pub mod upkeep;
mod write;

pub use arrow_data::ffi::FFI_ArrowArray;
pub use arrow_schema::ffi::FFI_ArrowSchema;
pub use layout::{ENDED, FORMAT_VERSION, JOB_FILE, RANKS, UNRECORDED, process_id, table_path};
#[cfg(feature = "read")]
pub use read::{Narrow, Place, ReadError, Replay, Rows, Run, Tasks};
pub use row::{Column, Row, Sequenced, Table};
pub use write::{
    Account, Appender, Batch, CallTable, DiskRules, Flushed, Mirror, ProcessWriter, Purpose,
    Snapshot, Trace,
};
