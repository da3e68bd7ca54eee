//! Life in someone else's process: start, fork, signals and exit, Laggard's own threads, where it
//! writes, and how it speaks.

pub mod bell;
pub mod control;
pub mod crew;
pub mod fork;
mod helper;
pub mod home;
mod keeper;
pub mod loader;
mod membership;
pub mod say;
pub mod session;
mod sigterm;
pub mod silence;
mod staging;
pub mod system;
pub mod threads;
pub mod voice;
