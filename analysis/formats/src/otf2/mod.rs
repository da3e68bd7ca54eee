//! OTF2 traces, as Score-P and EZTrace write them, read and written through the system's OTF2 library.
//!
//! That library trusts its input, and holds a descriptor and megabytes for each open thread. So a
//! helper process [`decode`]s one thread after another into a temporary file, which [`Trace`] reads.
//! The helper's standard error has a line for each part that it begins, and then any complaint.

mod decoder;
mod definitions;
mod events;
mod files;
mod groups;
mod library;
mod records;
mod regions;
mod trace;
mod writer;

pub use decoder::decode;
pub use files::anchor_near;
pub use records::{Communicator, Message, Record};
pub use trace::Trace;
pub use writer::{Clock, Writer};

/// Starts the helper's line for a part of the archive.
const BEGINS: &str = "laggard begins ";
/// Starts the helper's line for why it gave up.
const FAILS: &str = "laggard fails ";

/// Why a trace cannot be read or written. The caller adds its path.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// It is missing, damaged or unsupported, or the library is missing.
    #[error("{0}")]
    Unreadable(String),
    /// The library failed to write it, or is missing.
    #[error("{0}")]
    Unwritable(String),
    /// The helper could not be run.
    #[error("the process that reads it cannot be started: {0}")]
    Helper(std::io::Error),
    /// The temporary file failed.
    #[error("a temporary file failed, and TMPDIR says where those go: {0}")]
    Temporary(std::io::Error),
}
