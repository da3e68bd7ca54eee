//! What `liblaggard_tune` has done to a file.

use std::ffi::c_int;
use std::sync::atomic::{AtomicI64, AtomicU64, Ordering::Relaxed};

use laggard_probe::Lock;

use crate::{descriptors, files, life};

/// A file's, through any interface.
#[derive(Default)]
pub struct Tuning {
    /// The reads during which the kernel was asked to read ahead.
    pub reads: AtomicU64,
    /// How much less those took than the ones before them.
    pub saved_ns: AtomicI64,
    /// The hints that were added, and the bandwidth of such files without them.
    pub hints: Lock<Option<(String, f64)>>,
}

/// Adds some reads.
pub fn note_read_ahead(descriptor: c_int, reads: u64, saved_ns: i64) {
    let found = life::is_recording().then(|| descriptors::find(descriptor, false)).flatten();
    if let Some(file) = found.and_then(|(file, _)| files::get(file)) {
        file.tuning.reads.fetch_add(reads, Relaxed);
        file.tuning.saved_ns.fetch_add(saved_ns, Relaxed);
    }
}

/// Notes the hints that an opening was given.
pub fn note_hints(path: &[u8], hints: &str, untuned_bandwidth: f64) {
    if let Some(file) =
        life::is_recording().then(|| files::get(files::number(path, true))).flatten()
    {
        // No thread may hold the hints across a fork.
        let _table = files::hold();
        *file.tuning.hints.lock() = Some((hints.into(), untuned_bandwidth));
    }
}
