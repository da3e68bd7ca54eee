//! Laggard's life in a process: settings, start, fork and exit, and the collector thread.
//!
//! [`start`] only reads the environment. The thread and the files appear with the first record, so
//! a process that records nothing, such as a shell around the real program, leaves nothing.

mod absences;
mod bell;
pub mod checkpoints;
mod communications;
mod control;
mod crew;
mod duty;
mod energy;
mod environ;
mod files;
mod flight;
mod fork;
pub mod forward;
mod helper;
mod home;
mod identity;
pub mod job;
mod keeper;
pub mod kernels;
mod launcher;
pub mod loader;
pub mod machine;
mod membership;
mod memory;
mod output;
mod pipeline;
mod placement;
mod policies;
mod say;
mod session;
pub mod settings;
mod sigterm;
pub mod silence;
pub mod staged;
mod staging;
mod system;
mod tap;
mod tasks;
mod threads;
pub mod tools;
mod usage;
mod voice;
pub mod watcher;
mod worker;

pub use crew::pause;
pub use flight::{request, trigger};
pub use identity::quote;
pub use keeper::explain_stall;
pub use pipeline::Pipeline;
pub use policies::is_exploring;
pub use session::{
    finish, finish_abruptly, flush, is_measured_process, keep_all_at_sigterm, resume_after_exec,
    start,
};
pub use system::{ignores_sigpipe, pass_sigpipe};
pub use threads::within;
