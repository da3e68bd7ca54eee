//! Writing Arrow files.
//!
//! `arrow-ipc` describes the messages, but the bodies are built here: its zstd searches for
//! matches, which costs several times more than recording the events did. See `frames`.

mod account;
mod appender;
mod batch;
mod body;
mod calls;
mod ending;
mod frames;
pub(crate) mod messages;
mod mirror;
mod prefix;
mod process;
mod room;
mod share;
mod spans;
mod trace;

pub use account::{Account, DiskRules, Purpose};
#[cfg(feature = "read")]
pub(crate) use appender::BATCH_ROWS;
pub use appender::{Appender, Flushed};
pub use batch::Batch;
pub use body::Body;
pub use calls::CallTable;
pub(crate) use ending::Ending;
pub use mirror::{Mirror, Snapshot};
pub use process::ProcessWriter;
#[cfg(feature = "read")]
pub(crate) use process::replace_file;
pub(crate) use process::{create_with, schema_of};
pub use trace::Trace;
