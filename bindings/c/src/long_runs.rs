//! The functions of `laggard.h` for long runs. Their comments are copied there.
#![allow(clippy::missing_safety_doc, reason = "the crate's conventions are the one contract")]

use std::ffi::{c_char, c_int};

use laggard_collector::checkpoints::{self, Marked};

use crate::api::bytes;

/// With LAGGARD=triggered, keeps the events before and after this moment, with the reason, in all
/// of the job's processes on this host.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn laggard_trigger(reason: *const c_char) {
    if laggard_probe::is_enabled() {
        // SAFETY: the crate's convention for strings.
        laggard_collector::trigger(unsafe { bytes(reason) });
    }
}

/// Marks that this process stops for a checkpoint. Levels count from 1, the cheapest.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_checkpoint_begin(level: c_int) {
    checkpoints::begin(Marked::Checkpoint, level);
}

/// Marks, on the same thread, that it goes on. `bytes` is its part of the checkpoint, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_checkpoint_end(level: c_int, bytes: u64) {
    checkpoints::end(Marked::Checkpoint, level, bytes);
}

/// For a level that is written in the background: marks, on any thread, that its last checkpoint
/// can now be used.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_checkpoint_durable(level: c_int) {
    checkpoints::durable(level);
}

/// Marks that this process begins to restart from a checkpoint of that level.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_restart_begin(level: c_int) {
    checkpoints::begin(Marked::Restart, level);
}

/// Marks, on the same thread, that it has restarted. `bytes` is what it read, or 0.
#[unsafe(no_mangle)]
pub extern "C" fn laggard_restart_end(level: c_int, bytes: u64) {
    checkpoints::end(Marked::Restart, level, bytes);
}
