//! This crate's own copy of the runtime, behind the signatures of `liblaggard.so`. Every string is
//! terminated.

use std::ffi::c_int;
use std::panic::catch_unwind;
use std::sync::atomic::AtomicU32;

use laggard_collector::checkpoints::{self, Marked};
use laggard_probe::{Value, c_bytes as bytes, with_thread};

use crate::api::Text;

pub(crate) fn start() {
    extern "C" fn finish() {
        let _ = catch_unwind(laggard_gomp::warn_of_unseen);
        let _ = catch_unwind(laggard_collector::finish);
    }

    if catch_unwind(laggard_collector::start).unwrap_or(false) {
        // SAFETY: `finish` may be called at any time.
        unsafe { libc::atexit(finish) };
    }
}

pub(crate) unsafe extern "C" fn begin_literal(cache: &AtomicU32, name: Text) {
    // SAFETY: the module's convention.
    unsafe { laggard_probe::begin_literal(cache, name) }
}

pub(crate) unsafe extern "C" fn end_literal(cache: &AtomicU32, name: Text) {
    // SAFETY: as above.
    unsafe { laggard_probe::end_literal(cache, name) }
}

unsafe fn set(key: Text, value: Value) {
    // SAFETY: as above.
    with_thread(|thread| thread.set(unsafe { bytes(key) }, value));
}

pub(crate) unsafe extern "C" fn set_int(key: Text, value: i64) {
    // SAFETY: as above.
    unsafe { set(key, Value::Int(value)) }
}

pub(crate) unsafe extern "C" fn set_double(key: Text, value: f64) {
    // SAFETY: as above.
    unsafe { set(key, Value::Double(value)) }
}

pub(crate) unsafe extern "C" fn set_string(key: Text, value: Text) {
    // SAFETY: as above.
    unsafe { set(key, Value::Text(bytes(value))) }
}

pub(crate) extern "C" fn flush() {
    let _ = catch_unwind(laggard_collector::flush);
}

pub(crate) extern "C" fn pause() {
    let _ = catch_unwind(|| laggard_collector::set_paused(true));
}

pub(crate) extern "C" fn resume() {
    let _ = catch_unwind(|| laggard_collector::set_paused(false));
}

pub(crate) unsafe extern "C" fn trigger(reason: Text) {
    // SAFETY: the module's convention.
    laggard_collector::trigger(unsafe { bytes(reason) });
}

pub(crate) extern "C" fn checkpoint_begin(level: c_int) {
    checkpoints::begin(Marked::Checkpoint, level);
}

pub(crate) extern "C" fn checkpoint_end(level: c_int, bytes: u64) {
    checkpoints::end(Marked::Checkpoint, level, bytes);
}

pub(crate) extern "C" fn checkpoint_durable(level: c_int) {
    checkpoints::durable(level);
}

pub(crate) extern "C" fn restart_begin(level: c_int) {
    checkpoints::begin(Marked::Restart, level);
}

pub(crate) extern "C" fn restart_end(level: c_int, bytes: u64) {
    checkpoints::end(Marked::Restart, level, bytes);
}
