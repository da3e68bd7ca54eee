//! What a thread does as its ring fills: wake the collector, then drop or wait.
//!
//! The last eighth of the ring is kept for the records that lateness depends on. The very last
//! slots are kept for announcing that even those are being lost.

use std::sync::Arc;
use std::time::{Duration, Instant};

use laggard_record::GapKind;

use crate::clock::ticks;
use crate::frames::Stack;
use crate::ring::{Consumer, Producer, Slot, Slots, ring};
use crate::wakeup;
use crate::wire::{Tag, WIDE_SLOTS, Wide};

/// A thread looks at its ring, and wakes the collector, whenever it has filled one part in this many.
const CREDITS: usize = 8;
/// How long a thread waits for a collector that has stopped, before it drops after all.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Priority {
    Detail,
    Structure,
}

struct OpenGap {
    start: u64,
    lost: u64,
    kind: GapKind,
}

pub(super) struct Outbox {
    producer: Producer,
    stack: Arc<Stack>,
    wait_when_full: bool,
    /// While there is one, the credit is 0, so that every record comes to `make_room`.
    gap: Option<OpenGap>,
}

impl Outbox {
    pub fn new(slots: Slots, stack: Arc<Stack>, wait_when_full: bool) -> (Self, Consumer) {
        let (mut producer, consumer) = ring(slots);
        producer.set_credit(producer.capacity() / CREDITS);
        (Self { producer, stack, wait_when_full, gap: None }, consumer)
    }

    #[inline(always)]
    pub fn try_push<const N: usize>(&mut self, record: [Slot; N]) -> bool {
        self.producer.try_push(record)
    }

    #[inline(always)]
    pub fn try_push_with(&mut self, len: usize, slot_at: impl Fn(usize) -> Slot) -> bool {
        self.producer.try_push_with(len, slot_at)
    }

    /// The number of slots pushed so far.
    #[inline(always)]
    pub fn pushed(&self) -> usize {
        self.producer.pushed()
    }

    /// Whether the collector is half a ring behind.
    pub fn is_filling(&self) -> bool {
        self.producer.free() < self.producer.capacity() / 2
    }

    pub fn touch(&mut self) {
        self.producer.touch();
    }

    /// The runtimes' own fences would otherwise wait for our stores to miss the cache.
    #[inline(always)]
    pub fn prefetch(&self) {
        self.producer.prefetch();
    }

    /// With no credit, the next record comes to `make_room`.
    pub fn look_for_collector(&mut self) {
        if wakeup::is_start_due() {
            self.producer.set_credit(0);
        }
    }

    /// Gets credit for `record`, or counts it as lost and returns false.
    pub fn make_room(&mut self, record: &Wide, priority: Priority) -> bool {
        wakeup::start_if_due();
        let capacity = self.producer.capacity();
        let reserve = if priority == Priority::Detail { capacity / 8 } else { WIDE_SLOTS };
        // The record, and the gap record that may have to precede it.
        let needed = reserve + 2 * WIDE_SLOTS;
        let free = self.producer.free();
        if capacity - free >= capacity / CREDITS - WIDE_SLOTS {
            wakeup::wake_collector();
        }
        if free < needed && !(self.wait_when_full && self.wait_for(needed)) {
            self.lose(record, priority);
            return false;
        }
        if let Some(OpenGap { start, lost, kind }) = self.gap.take() {
            self.push_gap(record, kind, start..ticks(), lost);
        }
        let spare = self.producer.free().saturating_sub(capacity / 8);
        let most = if wakeup::is_start_due() { WIDE_SLOTS } else { capacity / CREDITS };
        self.producer.set_credit(spare.clamp(WIDE_SLOTS, most));
        true
    }

    /// Whether this many wide records fit, with room to spare.
    pub fn has_room_for(&mut self, records: usize) -> bool {
        wakeup::wake_collector();
        self.producer.free() >= self.producer.capacity() / 8 + (records + 2) * WIDE_SLOTS
    }

    fn wait_for(&mut self, needed: usize) -> bool {
        let _no_cancellation = crate::NoCancellation::default();
        let (start, deadline) = (ticks(), Instant::now() + PATIENCE);
        while self.producer.free() < needed {
            if !crate::is_enabled() || Instant::now() > deadline {
                self.wait_when_full = false;
                return false;
            }
            std::thread::sleep(Duration::from_micros(20));
        }
        self.gap.get_or_insert(OpenGap { start, lost: 0, kind: GapKind::Stall });
        true
    }

    pub fn lose(&mut self, record: &Wide, priority: Priority) {
        self.stack.count_drop();
        let gap =
            self.gap.get_or_insert(OpenGap { start: record.end, lost: 0, kind: GapKind::Detail });
        gap.lost += 1;
        if priority == Priority::Structure && gap.kind != GapKind::Structure {
            gap.kind = GapKind::Structure;
            // The thread's next record may be far off, and its slice must not be judged meanwhile.
            self.push_gap(record, GapKind::Structure, record.end..record.end, 0);
        }
        self.producer.set_credit(0);
    }

    fn push_gap(&mut self, next: &Wide, kind: GapKind, time: std::ops::Range<u64>, lost: u64) {
        let gap = Wide {
            tag: Tag::Gap,
            start: time.start,
            end: time.end,
            first: lost,
            second: kind as u64,
            ..*next
        };
        self.producer.set_credit(WIDE_SLOTS);
        self.producer.try_push(gap.encode());
    }
}
