//! The tables of a rank's MPI calls.

use std::io;

use laggard_dump::tables::PENDING;
use laggard_dump::{CallTable, Flushed, ProcessWriter, Purpose};
use laggard_record::{Communication, Operation, PlainRow, TimelineId, WORLD};

/// A call is shown as pending from this age.
const LASTING_NS: u64 = 100_000_000;

/// Writes `communications` as an unbroken prefix: after a hole, later messages would be paired with
/// the wrong partners.
pub struct Communications {
    /// The bytes after which no more rows are written.
    pub limit: u64,
    table: CallTable,
    ranks: Option<u32>,
    is_cut: bool,
    had_pending: bool,
}

impl Default for Communications {
    fn default() -> Self {
        let table = CallTable::default();
        Self { limit: u64::MAX, table, ranks: None, is_cut: false, had_pending: false }
    }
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
        }
        if self.goes_on() {
            self.table.push(row, writer);
        }
    }

    pub(crate) fn push_plain(
        &mut self,
        timeline: TimelineId,
        mut rows: &[PlainRow],
        writer: &mut ProcessWriter,
    ) {
        while !rows.is_empty() && self.goes_on() {
            rows = &rows[self.table.push_plain(timeline, rows, writer)..];
        }
    }

    fn goes_on(&mut self) -> bool {
        self.is_cut |= self.table.bytes() >= self.limit || self.table.has_failed();
        !self.is_cut
    }

    pub(crate) fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        let flushed = self.table.flush(writer, close);
        self.is_cut |= flushed.unwritten > 0 || writer.has_ended(Purpose::Calls);
        flushed
    }

    pub(crate) fn write_pending(
        &mut self,
        calls: &[Communication],
        writer: &mut ProcessWriter,
    ) -> io::Result<()> {
        let lasting = calls.iter().copied().filter(|call| call.duration_ns >= LASTING_NS);
        let has_pending = lasting.clone().next().is_some();
        if has_pending || self.had_pending {
            writer.replace(&PENDING, lasting)?;
            self.had_pending = has_pending;
        }
        Ok(())
    }
}
