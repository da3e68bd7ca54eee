//! Triggers, and the marks around checkpoints and restarts.

use std::ffi::c_int;

use crate::api::{api, with_c_string};

/// With `LAGGARD=triggered`, keeps the events before and after this moment, with the reason, in all
/// of the job's processes on this host.
pub fn trigger(reason: &str) {
    if let Some(api) = api() {
        // SAFETY: the reason is terminated.
        with_c_string(reason, |reason| unsafe { (api.trigger)(reason) });
    }
}

/// Marks that this process stops for a checkpoint. Levels count from 1, the cheapest.
pub fn checkpoint_begin(level: u8) {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.checkpoint_begin)(c_int::from(level)) }
    }
}

/// Marks, on the same thread, that it goes on. `bytes` is its part of the checkpoint, or 0.
pub fn checkpoint_end(level: u8, bytes: u64) {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.checkpoint_end)(c_int::from(level), bytes) }
    }
}

/// For a level that is written in the background: marks, on any thread, that its last checkpoint
/// can now be used.
pub fn checkpoint_durable(level: u8) {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.checkpoint_durable)(c_int::from(level)) }
    }
}

/// Marks that this process begins to restart from a checkpoint of that level.
pub fn restart_begin(level: u8) {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.restart_begin)(c_int::from(level)) }
    }
}

/// Marks, on the same thread, that it has restarted. `bytes` is what it read, or 0.
pub fn restart_end(level: u8, bytes: u64) {
    if let Some(api) = api() {
        // SAFETY: no preconditions.
        unsafe { (api.restart_end)(c_int::from(level), bytes) }
    }
}
