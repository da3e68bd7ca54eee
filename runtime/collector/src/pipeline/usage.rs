//! The CPU time and the I/O of the whole process.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laggard_dump::tables::Process;
use laggard_sensors::{process_traffic, thread_traffic};

/// What the copier of a stage has read and written.
static COPIED: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

/// Call on the copier's thread, after each copy.
pub(crate) fn note_copies() {
    let bytes = thread_traffic().unwrap_or_default();
    COPIED.iter().zip(bytes).for_each(|(sum, bytes)| sum.store(bytes, Relaxed));
}

/// Call on the collector's thread, whose own I/O is left out. The threads' readings of counters
/// cannot be, so with those the bytes are unknown.
pub(crate) fn fill(process: &mut Process, has_counters: bool) {
    process.cpu_ns = Some(crate::host::system::process_cpu_ns());
    process.peak_bytes = crate::host::system::peak_bytes();
    if let Some((own, all)) = thread_traffic().zip(process_traffic()).filter(|_| !has_counters) {
        let theirs = |way: usize| all[way].saturating_sub(own[way] + COPIED[way].load(Relaxed));
        (process.read_bytes, process.written_bytes) = (Some(theirs(0)), Some(theirs(1)));
    }
}
