//! How much locked memory rings may take.
//!
//! The kernel charges a ring to its user, and holds that user's io_uring buffers, zero-copy sends and
//! registered network memory to `ulimit -l` by the same account. So all of a job's rings on a host
//! keep to a third of that limit.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const PART_OF_LIMIT: usize = 3;
/// The fewest rings that a process is expected to need.
const FEWEST_RINGS: usize = 4;

static PROCESSES: AtomicUsize = AtomicUsize::new(1);
static THREADS: AtomicUsize = AtomicUsize::new(1);
static TAKEN: AtomicUsize = AtomicUsize::new(0);

/// Says how many of the job's processes share this host, and how many threads each may well have.
pub fn share_locked_memory(processes: usize, threads: usize) {
    PROCESSES.store(processes.max(1), Relaxed);
    THREADS.store(threads, Relaxed);
}

/// One ring's part, with its page of control words.
pub(crate) struct Grant {
    /// Of its records: a power of two.
    pub bytes: usize,
    page: usize,
}

impl Grant {
    /// At most `wanted` bytes, and at least a page.
    pub fn take(wanted: usize, page: usize) -> Option<Self> {
        let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
        // SAFETY: `limit` is valid for writing.
        unsafe { libc::getrlimit(libc::RLIMIT_MEMLOCK, &mut limit) };
        let budget = limit.rlim_cur as usize / PART_OF_LIMIT / PROCESSES.load(Relaxed);
        let mut bytes = 0;
        let add = |taken: usize| {
            bytes = size_for(wanted, budget.saturating_sub(taken), THREADS.load(Relaxed), page)?;
            Some(taken + page + bytes)
        };
        TAKEN.fetch_update(Relaxed, Relaxed, add).ok().map(|_| Self { bytes, page })
    }
}

impl Drop for Grant {
    fn drop(&mut self) {
        TAKEN.fetch_sub(self.page + self.bytes, Relaxed);
    }
}

/// Each ring takes only a part of what is left, so that later threads get smaller ones, and not none.
fn size_for(wanted: usize, left: usize, threads: usize, page: usize) -> Option<usize> {
    let part = (left / threads.max(FEWEST_RINGS)).saturating_sub(page).min(wanted).max(page);
    Some(1 << part.ilog2()).filter(|bytes| page + bytes <= left)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_thread_of_a_large_node_gets_a_ring_within_the_usual_limit() {
        let (mut left, mut sizes) = ((8 << 20) / PART_OF_LIMIT, Vec::new());
        while let Some(bytes) = size_for(128 << 10, left, 128, 4096) {
            left -= 4096 + bytes;
            sizes.push(bytes);
        }
        assert!(sizes.len() > 256 && sizes[0] == 16 << 10, "{sizes:?}");
        assert_eq!(size_for(128 << 10, usize::MAX, 128, 4096), Some(128 << 10));
    }
}
