//! The table of MPI calls, gathered by columns: a plain row never becomes a whole one.

use laggard_record::{Communication, PlainRow, TimelineId};

use super::body::NULL;
use super::{Appender, Body, Flushed, ProcessWriter};
use crate::cell::Shape;
use crate::tables::COMMUNICATIONS;

/// A reader holds a batch of every rank at once.
const BATCH_ROWS: usize = 1024;

/// Appends to `communications`.
pub struct CallTable {
    appender: Appender<Communication>,
    batch: Batch,
}

/// The columns that most rows have something in.
#[derive(Default)]
struct Batch {
    timeline: Vec<u64>,
    thread: Vec<u64>,
    context: Vec<u64>,
    start_ns: Vec<u64>,
    duration_ns: Vec<u64>,
    operation: Vec<u64>,
    communicator: Vec<u64>,
    peer: Vec<u64>,
    tag: Vec<u64>,
    bytes: Vec<u64>,
    size: Vec<u64>,
    request: Vec<u64>,
    around: Vec<u64>,
    /// The rows that have something in another, and their places.
    unusual: Vec<(usize, Communication)>,
    scratch: Vec<u64>,
}

impl Batch {
    fn len(&self) -> usize {
        self.timeline.len()
    }

    /// Each column takes a loop of its own, which works out nothing of a row but that field.
    #[inline(always)]
    fn extend(&mut self, rows: impl Iterator<Item = Communication> + Clone) {
        let or_null = |value: Option<u64>| value.unwrap_or(NULL);
        self.timeline.extend(rows.clone().map(|row| u64::from(row.timeline.0)));
        self.thread.extend(rows.clone().map(|row| u64::from(row.thread)));
        self.context.extend(rows.clone().map(|row| u64::from(row.context.0)));
        self.start_ns.extend(rows.clone().map(|row| row.start_ns));
        self.duration_ns.extend(rows.clone().map(|row| row.duration_ns));
        self.operation.extend(rows.clone().map(|row| row.operation as u64));
        self.communicator.extend(rows.clone().map(|row| or_null(row.communicator)));
        self.peer.extend(rows.clone().map(|row| or_null(row.peer.map(|rank| rank.0.into()))));
        self.tag.extend(rows.clone().map(|row| or_null(row.tag)));
        self.bytes.extend(rows.clone().map(|row| or_null(row.bytes)));
        self.size.extend(rows.clone().map(|row| or_null(row.size)));
        self.request.extend(rows.clone().map(|row| or_null(row.request)));
        self.around.extend(rows.map(|row| or_null(row.around.map(|it| it.0.into()))));
    }

    fn push(&mut self, row: &Communication) {
        let numbers = [row.lost, row.polls, row.inside_ns, row.outer_thread];
        if numbers != [None; 4] || row.follows_region || row.workshare.is_some() {
            self.unusual.push((self.len(), *row));
        }
        self.extend([*row].into_iter());
    }

    /// In the order of the table's columns.
    fn write(&mut self, body: &mut Body) {
        let rows = self.len();
        body.numbers(Shape::Int32, &self.timeline);
        body.numbers(Shape::Int32, &self.thread);
        for column in [&self.context, &self.start_ns, &self.duration_ns, &self.operation] {
            body.numbers(Shape::Int64, column);
        }
        let Self { communicator, peer, tag, bytes, size, request, .. } = self;
        for column in [communicator, peer, tag, bytes, size, request] {
            body.numbers_or_nulls(column);
        }
        self.write_unusual(body, |row| row.lost);
        self.write_unusual(body, |row| row.polls);
        self.write_unusual(body, |row| row.inside_ns);
        body.numbers_or_nulls(&mut self.around);
        body.flags(self.unusual.iter().filter(|(_, row)| row.follows_region).map(|it| it.0), rows);
        self.write_unusual(body, |row| row.workshare.map(|it| it.0.into()));
        self.write_unusual(body, |row| row.outer_thread);
        self.write_unusual(body, |row| row.between_ns);
    }

    fn write_unusual(&mut self, body: &mut Body, field: fn(&Communication) -> Option<u64>) {
        let rows = self.len();
        if self.unusual.iter().all(|(_, row)| field(row).is_none()) {
            return body.repeat(&None::<u64>, rows);
        }
        self.scratch.clear();
        self.scratch.resize(rows, NULL);
        self.unusual.iter().for_each(|(at, row)| self.scratch[*at] = field(row).unwrap_or(NULL));
        body.numbers_or_nulls(&mut self.scratch);
    }

    fn clear(&mut self) {
        let Self { timeline, thread, context, start_ns, duration_ns, operation, .. } = self;
        let first = [timeline, thread, context, start_ns, duration_ns, operation];
        first.into_iter().for_each(Vec::clear);
        let Self { communicator, peer, tag, bytes, size, request, around, .. } = self;
        [communicator, peer, tag, bytes, size, request, around].into_iter().for_each(Vec::clear);
        self.unusual.clear();
    }
}

impl Default for CallTable {
    fn default() -> Self {
        Self { appender: Appender::new(COMMUNICATIONS), batch: Batch::default() }
    }
}

impl CallTable {
    /// Adds a row.
    pub fn push(&mut self, row: &Communication, writer: &mut ProcessWriter) {
        self.batch.push(row);
        if self.batch.len() == BATCH_ROWS {
            self.end_batch(writer);
        }
    }

    /// Adds rows up to the end of a batch, and returns how many that was.
    pub fn push_plain(
        &mut self,
        timeline: TimelineId,
        rows: &[PlainRow],
        writer: &mut ProcessWriter,
    ) -> usize {
        let count = rows.len().min(BATCH_ROWS - self.batch.len());
        self.batch.extend(rows[..count].iter().map(|row| row.row(timeline)));
        if self.batch.len() == BATCH_ROWS {
            self.end_batch(writer);
        }
        count
    }

    #[inline(never)]
    fn end_batch(&mut self, writer: &mut ProcessWriter) {
        if self.batch.len() > 0 {
            self.appender.push_batch(self.batch.len(), writer, |body| self.batch.write(body));
            self.batch.clear();
        }
    }

    /// As [`Appender::flush`].
    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.end_batch(writer);
        self.appender.flush(writer, close)
    }

    /// Whether rows have been lost since the previous flush.
    pub fn has_failed(&self) -> bool {
        self.appender.has_failed()
    }

    /// The bytes encoded so far.
    pub fn bytes(&self) -> u64 {
        self.appender.len()
    }
}
