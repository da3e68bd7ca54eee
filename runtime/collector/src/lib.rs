//! Laggard inside a process, in three parts.
//!
//! - `host`: living in someone else's process. Start, fork, signals and exit, and Laggard's threads.
//! - `pipeline`: the collector thread, which drains the rings into the operators and the tables.
//! - `services`: everything else that is recorded, each behind the trait `Service`.
//!
//! [`start`] only reads the environment. The thread and the files appear with the first record, so
//! a process that records nothing, such as a shell around the real program, leaves nothing.

mod host;
mod pipeline;
mod services;

pub use host::crew::pause;
pub use host::loader;
pub use host::session::{
    finish, finish_abruptly, flush, is_measured_process, keep_all_at_sigterm, resume_after_exec,
    start, watch_serial_start,
};
pub use host::threads::within;
pub use pipeline::Pipeline;
pub use pipeline::pauses::set_paused;
pub use services::flight::{request, trigger};
pub use services::policies::is_exploring;
pub use services::{checkpoints, tools};
