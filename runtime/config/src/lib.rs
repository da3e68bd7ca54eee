//! What the library and the `laggard` command must agree on: the settings, which job a process
//! belongs to and where that writes, how variables reach other hosts, and the words for a failure.
//!
//! Nothing here starts a thread or records anything.

pub mod environ;
pub mod forward;
pub mod job;
pub mod kernels;
pub mod settings;
pub mod sigpipe;
pub mod silence;
pub mod staged;

use std::ffi::OsStr;

/// A word as it would be typed to a shell.
pub fn quote(word: &OsStr) -> String {
    laggard_secrets::quote(&word.to_string_lossy())
}

pub use laggard_launcher as launcher;
