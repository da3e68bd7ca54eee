//! Reading a run.

mod cells;
pub(crate) mod commands;
mod error;
pub(crate) mod file;
pub(crate) mod folder;
mod narrow;
pub(crate) mod packed;
mod replay;
mod rows;
mod run;
pub(crate) mod shared;
pub(crate) mod source;
mod stores;
mod tail;
mod tasks;

pub use error::ReadError;
pub use narrow::Narrow;
pub use replay::Replay;
pub use rows::Rows;
pub use run::Run;
pub use source::Place;
pub use tasks::Tasks;
