//! What has been done to one file through one interface. Times are in ticks.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use laggard_record::{IoAction, IoCall};

/// The reads of a file, or its writes.
#[derive(Default)]
pub struct Flow {
    /// Calls of up to 1 KiB, of up to 1 MiB but more than that, and larger ones.
    pub by_size: [AtomicU64; 3],
    /// Their sum.
    pub bytes: AtomicU64,
    /// Their time.
    pub time: AtomicU64,
    /// When the first began, or 0.
    pub first: AtomicU64,
    /// When the last ended, or 0.
    pub last: AtomicU64,
    /// Those that did not begin where the previous one ended, nor the previous one through the same
    /// opening. The first is one of them.
    pub jumps: AtomicU64,
    /// Those that were collective.
    pub collective: AtomicU64,
    /// Where the previous one ended, plus 1.
    reached: AtomicU64,
}

/// All calls.
#[derive(Default)]
pub struct Totals {
    /// The reads.
    pub reads: Flow,
    /// The writes. Their times include syncs.
    pub writes: Flow,
    /// Calls other than reads and writes, by [`IoAction`].
    pub calls: [AtomicU64; IoAction::ALL.len()],
    /// The time of those, but for syncs.
    pub metadata: AtomicU64,
}

impl Flow {
    #[inline(always)]
    fn add(&self, call: &IoCall, end: u64, offset: Option<u64>, bytes: u64, continues: bool) {
        self.by_size[usize::from(bytes > 1 << 10) + usize::from(bytes > 1 << 20)]
            .fetch_add(1, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
        self.time.fetch_add(end - call.start, Relaxed);
        self.last.store(end, Relaxed);
        let reached = self.reached.load(Relaxed);
        if reached == 0 {
            self.first.store(call.start, Relaxed);
        }
        // With no offset, it appends or uses a stream, which goes on from where it was.
        let begins = offset.map_or(reached.max(1), |offset| offset + 1);
        // Read-ahead follows each opening of a file by itself.
        if begins != reached && (!continues || reached == 0) {
            self.jumps.fetch_add(1, Relaxed);
        }
        self.reached.store(begins.wrapping_add(bytes), Relaxed);
        if call.is_collective {
            self.collective.fetch_add(1, Relaxed);
        }
    }

    /// Undoes the last byte, if there is one.
    pub(crate) fn take_back(&self) {
        if self.bytes.fetch_update(Relaxed, Relaxed, |bytes| bytes.checked_sub(1)).is_ok() {
            self.reached.store(self.reached.load(Relaxed).max(2) - 1, Relaxed);
        }
    }

    fn words(&self) -> impl Iterator<Item = &AtomicU64> {
        let Self { by_size, bytes, time, first, last, jumps, collective, reached } = self;
        by_size.iter().chain([bytes, time, first, last, jumps, collective, reached])
    }
}

impl Totals {
    #[inline(always)]
    pub(crate) fn add(
        &self,
        call: &IoCall,
        end: u64,
        offset: Option<u64>,
        bytes: u64,
        continues: bool,
    ) {
        let time = match call.action {
            IoAction::Read => return self.reads.add(call, end, offset, bytes, continues),
            IoAction::Write => return self.writes.add(call, end, offset, bytes, continues),
            IoAction::Sync if self.writes.last.load(Relaxed) != 0 => {
                self.writes.last.store(end, Relaxed);
                &self.writes.time
            }
            _ => &self.metadata,
        };
        time.fetch_add(end - call.start, Relaxed);
        self.calls[call.action as usize].fetch_add(1, Relaxed);
    }

    /// The time of all calls.
    #[inline(always)]
    pub fn time(&self) -> u64 {
        self.reads.time.load(Relaxed) + self.writes.time.load(Relaxed) + self.metadata.load(Relaxed)
    }

    /// Only what is not 0 is written, so that a forked child copies no more pages than it must.
    pub(crate) fn reset(&self) {
        let flows = self.reads.words().chain(self.writes.words());
        let words = flows.chain(&self.calls).chain([&self.metadata]);
        words.filter(|word| word.load(Relaxed) != 0).for_each(|word| word.store(0, Relaxed));
    }
}
