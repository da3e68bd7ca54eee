//! The tables of a rank's MPI calls.

use std::io;
use std::time::SystemTime;

use laggard_dump::tables::{CALL_GAPS, PENDING};
use laggard_dump::{CallTable, Flushed, ProcessWriter, Purpose};
use laggard_record::{Communication, Operation, PENDING_NS, PlainRow, TimelineId, WORLD};

use super::call_windows::{CallWindows, Room};

/// A guess, until some have been encoded.
const ROW_BYTES: u64 = 32;

/// Writes `communications`: all calls while they fit, and then windows of them. If rows cannot be written it ends
/// for good, since after a hole that is not counted, later messages would be paired with the wrong partners.
pub struct Communications {
    /// The bytes after which no more rows are written.
    pub limit: u64,
    table: CallTable,
    rows: u64,
    /// When the first call began.
    start_ns: Option<u64>,
    windows: Option<Box<CallWindows>>,
    /// The end of the last gap that is in the run.
    gaps_written_ns: u64,
    ranks: Option<u32>,
    is_cut: bool,
    had_pending: bool,
}

impl Default for Communications {
    fn default() -> Self {
        let (table, rows, start_ns, windows, gaps_written_ns, ranks, is_cut, had_pending) =
            Default::default();
        Self {
            limit: u64::MAX,
            table,
            rows,
            start_ns,
            windows,
            gaps_written_ns,
            ranks,
            is_cut,
            had_pending,
        }
    }
}

/// The time of day, less the clock of the rows.
fn day_offset_ns() -> u64 {
    let day_ns = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
    day_ns.wrapping_sub(laggard_probe::monotonic_ns())
}

impl Communications {
    /// The size of the job, once MPI has started.
    pub fn ranks(&self) -> Option<u32> {
        self.ranks
    }

    /// Whether rows are no longer written, because of the limit or an error.
    pub fn is_cut(&self) -> bool {
        self.is_cut
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, row: &Communication, writer: &mut ProcessWriter) {
        if let Communication {
            operation: Operation::Join,
            communicator: Some(WORLD),
            peer: Some(rank),
            size,
            ..
        } = *row
        {
            // MPI knows better than the launcher's variables.
            writer.set_rank(rank.0);
            self.ranks = size.map(|size| size as u32);
            self.start_ns.get_or_insert(row.start_ns);
            self.fit_limit(writer);
        }
        if self.keeps_all() {
            self.table.push(row, writer);
            self.rows += 1;
        } else {
            self.push_to_window(row, writer);
        }
    }

    pub(crate) fn push_plain(
        &mut self,
        timeline: TimelineId,
        mut rows: &[PlainRow],
        writer: &mut ProcessWriter,
    ) {
        while !rows.is_empty() && self.keeps_all() {
            let count = self.table.push_plain(timeline, rows, writer);
            (self.rows, rows) = (self.rows + count as u64, &rows[count..]);
        }
        rows.iter().for_each(|row| self.push_to_window(&row.row(timeline), writer));
    }

    /// A stage learns of the run's room only after its first copy.
    pub(crate) fn fit_limit(&mut self, writer: &ProcessWriter) {
        if let Some((bytes, ranks @ 1..)) = writer.room_for_calls.zip(self.ranks) {
            self.limit = self.limit.min(bytes / u64::from(ranks));
        }
    }

    fn keeps_all(&mut self) -> bool {
        self.is_cut |= self.table.bytes() >= self.limit || self.table.has_failed();
        !self.is_cut && self.windows.is_none() && self.table.bytes() < self.limit / 2
    }

    #[inline(never)]
    fn push_to_window(&mut self, row: &Communication, writer: &mut ProcessWriter) {
        let Self { limit, table, rows, start_ns, windows, is_cut, .. } = self;
        *is_cut |= table.bytes() >= *limit || table.has_failed();
        if *is_cut {
            return;
        }
        let bytes_a_row = table.bytes().checked_div(*rows).unwrap_or(ROW_BYTES);
        let room = Room { left_bytes: *limit - table.bytes(), bytes_a_row };
        let start = || Box::new(CallWindows::new(start_ns.unwrap_or(row.start_ns), day_offset_ns));
        windows.get_or_insert_with(start).push(row, room, |row| {
            table.push(row, writer);
            *rows += 1;
        });
    }

    pub(crate) fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        if let Some(windows) = self.windows.as_mut().filter(|_| !self.is_cut)
            && (close || windows.is_silent(laggard_probe::monotonic_ns()))
        {
            windows.catch_up(|row| {
                self.table.push(row, writer);
                self.rows += 1;
            });
        }
        // A reader must know of a gap before it meets the rows beyond it.
        let error = self.write_gaps(writer).err();
        let flushed = self.table.flush(writer, close);
        self.is_cut |= flushed.unwritten > 0 || error.is_some() || writer.has_ended(Purpose::Calls);
        Flushed { error: flushed.error.or(error), ..flushed }
    }

    fn write_gaps(&mut self, writer: &mut ProcessWriter) -> io::Result<()> {
        let gaps = self.windows.as_ref().map_or(&[][..], |windows| &windows.gaps);
        if let Some(last) = gaps.last().filter(|last| last.end_ns > self.gaps_written_ns) {
            writer.replace(&CALL_GAPS, gaps.iter().cloned())?;
            self.gaps_written_ns = last.end_ns;
        }
        Ok(())
    }

    pub(crate) fn write_pending(
        &mut self,
        calls: &[Communication],
        writer: &mut ProcessWriter,
    ) -> io::Result<()> {
        let lasting = calls.iter().copied().filter(|call| call.duration_ns >= PENDING_NS);
        let has_pending = lasting.clone().next().is_some();
        if has_pending || self.had_pending {
            writer.replace(&PENDING, lasting)?;
            self.had_pending = has_pending;
        }
        Ok(())
    }
}
