//! Keeps a rank's MPI calls within a size, however long the job is.
//!
//! Half of the size takes every call. After that, time is cut into slots, each of which begins with a
//! window of calls that are kept. A window may take a fixed part of what is left, so the sum never
//! passes the size, and slots grow with the job's age, so that is used up slowly.
//!
//! Slots are powers of two on the time of day. So all ranks open their windows together, without a word.
//! A window has the whole of the call or the computation in which its slot begins, so no delay that is
//! longer than a slot is missed. Each rank closes its own, and the analysis uses what they have in common. Between windows, ends are
//! counted by channel as lost ones are, which keeps later messages with their partners.

use laggard_dump::tables::CallGap;
use laggard_record::{Communication, Operation, PENDING_NS, TimelineId};
use rustc_hash::FxHashMap;

/// The slots in the time in which a job's age doubles.
const SLOTS: u64 = 16;
/// Hosts' times of day agree to well within this.
const SHORTEST_SLOT_NS: u64 = 1 << 23;
/// A window may take one over this of what is left: an eighth for each doubling.
const PART: u64 = 128;
/// Past this many, the counts are written at once.
const MOST_CHANNELS: usize = 1 << 14;

/// What has been written, as of one row.
#[derive(Clone, Copy)]
pub(super) struct Room {
    pub left_bytes: u64,
    pub bytes_a_row: u64,
}

/// A thread, and what a row of its counts says.
type Channel = (TimelineId, u8, Option<u64>, Option<u32>, Option<u64>);

pub(super) struct CallWindows {
    /// When the job's first call began.
    start_ns: u64,
    /// The time of day, less the rows' clock.
    offset_ns: fn() -> u64,
    slot_ns: u64,
    slot_end_ns: u64,
    /// What the window may still take.
    rows_left: u64,
    /// The thread and times of the last call.
    last_call: (TimelineId, u64, u64),
    /// The rows so far that describe the computation before the next.
    parts: Vec<Communication>,
    /// Between windows, the rows of the last call, which are not counted yet.
    held: Vec<Communication>,
    is_open: bool,
    counts: FxHashMap<Channel, Communication>,
    pub gaps: Vec<CallGap>,
}

impl CallWindows {
    /// The first window begins with the next call.
    pub fn new(start_ns: u64, offset_ns: fn() -> u64) -> Self {
        let (last_call, parts, held, counts, gaps) = Default::default();
        Self {
            start_ns,
            offset_ns,
            slot_ns: 0,
            slot_end_ns: 0,
            rows_left: 0,
            last_call,
            parts,
            held,
            is_open: true,
            counts,
            gaps,
        }
    }

    /// Gives `write` the row if it is kept, and before that any counts that are due.
    pub fn push(&mut self, row: &Communication, room: Room, mut write: impl FnMut(&Communication)) {
        if row.operation.is_part() {
            return self.parts.push(*row);
        }
        let call = (row.timeline, row.start_ns, row.duration_ns);
        if std::mem::replace(&mut self.last_call, call) != call && row.lost.is_none() {
            self.begin_call(row, room, &mut write);
        }
        if self.is_open {
            self.rows_left = self.rows_left.saturating_sub(1 + self.parts.len() as u64);
            self.parts.iter().chain([row]).for_each(write);
        } else {
            self.held.push(*row);
            self.extend_gap(row.start_ns + 1);
        }
        self.parts.clear();
    }

    fn begin_call(
        &mut self,
        row: &Communication,
        room: Room,
        mut write: impl FnMut(&Communication),
    ) {
        let now_ns = row.end_ns();
        if now_ns >= self.slot_end_ns || row.operation == Operation::Finalize {
            let age_ns = now_ns.saturating_sub(self.start_ns).max(1);
            let slot_ns = ((1 << age_ns.ilog2()) / SLOTS).max(SHORTEST_SLOT_NS);
            self.slot_end_ns = now_ns + slot_ns - now_ns.wrapping_add((self.offset_ns)()) % slot_ns;
            self.slot_ns = slot_ns;
            self.rows_left = room.left_bytes / PART / room.bytes_a_row.max(1);
            self.is_open = true;
            return self.catch_up(write);
        }
        if self.is_open && self.rows_left == 0 {
            self.is_open = false;
            self.gaps.push(CallGap { start_ns: row.start_ns, end_ns: row.start_ns + 1 });
        }
        while let Some(held) = self.held.pop() {
            self.count(&held);
        }
        if self.counts.len() >= MOST_CHANNELS {
            self.write_counts(&mut write);
        }
    }

    /// Whether it holds rows back, and has had no call for so long that the rank may hang.
    pub fn is_silent(&self, now_ns: u64) -> bool {
        let (_, start_ns, duration_ns) = self.last_call;
        !self.held.is_empty()
            && now_ns.saturating_sub(start_ns + duration_ns) >= PENDING_NS.max(self.slot_ns / SLOTS)
    }

    /// Writes all that is counted or held. A gap goes on all the same.
    pub fn catch_up(&mut self, mut write: impl FnMut(&Communication)) {
        self.write_counts(&mut write);
        self.held.drain(..).for_each(|row| write(&row));
    }

    fn extend_gap(&mut self, end_ns: u64) {
        if let Some(gap) = self.gaps.last_mut() {
            gap.end_ns = gap.end_ns.max(end_ns);
        }
    }

    fn count(&mut self, row: &Communication) {
        let &Communication { timeline, thread, context, start_ns, operation, .. } = row;
        let blank =
            Communication { timeline, thread, context, start_ns, ..Communication::default() };
        // Any other row still says that the thread's time until its next one was not all computation.
        let end = match operation {
            Operation::Send | Operation::Receive => Communication {
                operation,
                communicator: row.communicator,
                peer: row.peer,
                tag: row.tag,
                ..blank
            },
            _ if operation.is_collective() => Communication {
                operation,
                communicator: row.communicator,
                peer: row.peer,
                size: row.size,
                ..blank
            },
            _ => blank,
        };
        let channel =
            (timeline, end.operation as u8, end.communicator, end.peer.map(|it| it.0), end.tag);
        let sum = self.counts.entry(channel).or_insert(end);
        sum.lost = Some(sum.lost.unwrap_or(0) + row.lost.unwrap_or(1));
        sum.bytes =
            row.bytes.map(|bytes| bytes.saturating_add(sum.bytes.unwrap_or(0))).or(sum.bytes);
    }

    /// They have the gap's last instant, so that they are in order, and are known to be of it.
    fn write_counts(&mut self, mut write: impl FnMut(&Communication)) {
        let start_ns = self.gaps.last().map_or(0, |gap| gap.end_ns - 1);
        self.counts.drain().for_each(|(_, sum)| write(&Communication { start_ns, ..sum }));
    }
}

#[cfg(test)]
mod tests {
    use laggard_record::RankId;

    use super::*;

    const ROW_BYTES: u64 = 30;

    /// What is written of a million sends, one in each `period_ns`, within `limit` bytes.
    fn kept(
        period_ns: u64,
        offset_ns: fn() -> u64,
        limit: u64,
    ) -> (Vec<Communication>, Vec<CallGap>) {
        let (mut windows, mut rows) = (CallWindows::new(0, offset_ns), Vec::new());
        for at in 1..=1_000_000 {
            let (start_ns, peer, bytes) = (at * period_ns, Some(RankId(at as u32 % 2)), Some(8));
            let send = Communication {
                operation: Operation::Send,
                start_ns,
                peer,
                bytes,
                ..Communication::default()
            };
            let left_bytes = limit.saturating_sub(rows.len() as u64 * ROW_BYTES);
            windows.push(&send, Room { left_bytes, bytes_a_row: ROW_BYTES }, |row| rows.push(*row));
        }
        windows.catch_up(|row| rows.push(*row));
        (rows, windows.gaps)
    }

    #[test]
    fn a_long_job_fits_and_every_end_is_kept_or_counted() {
        let (rows, gaps) = kept(100_000_000, || 0, 1 << 20);
        assert!(rows.len() as u64 * ROW_BYTES <= 1 << 20);
        assert_eq!(rows.iter().map(|row| row.lost.unwrap_or(1)).sum::<u64>(), 1_000_000);
        assert_eq!(rows.iter().filter_map(|row| row.bytes).sum::<u64>(), 8_000_000);
        assert!(rows.is_sorted_by_key(|row| row.start_ns));
        let in_last_half = gaps.iter().filter(|gap| gap.start_ns > 50_000_000_000_000);
        assert!(in_last_half.count() >= 15);
    }

    #[test]
    fn ranks_with_other_clocks_and_rates_open_their_windows_together() {
        const AHEAD_NS: u64 = 123_456_789;
        let ((_, one), (_, other)) =
            (kept(10_000, || AHEAD_NS, 1 << 18), kept(7_000, || AHEAD_NS, 1 << 19));
        let late = &other[other.len() - 11..other.len() - 1];
        assert!(late.iter().all(|gap| (gap.end_ns + AHEAD_NS + 7_000) % (1 << 27) <= 7_000));
        assert!(
            late.iter().all(|gap| one.iter().any(|it| it.end_ns.abs_diff(gap.end_ns) < 10_000))
        );
    }
}
