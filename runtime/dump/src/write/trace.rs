//! The stream of records, split into a table for each kind.

use laggard_record::{
    Access, Activity, Arrival, Attribute, Gap, Leaf, Object, PlainSlices, Record, Span, TaskEvent,
};

use super::spans::Spans;
use super::{Appender, Flushed, ProcessWriter};
use crate::Sequenced;
use crate::tables::{
    ACCESSES, ARRIVALS, ATTRIBUTES, COLLECTOR, GAPS, IO_OPERATIONS, IoOperation, OBJECTS, OPEN,
    TASK_EVENTS,
};

macro_rules! trace {
    ($($field:ident: $variant:ident($row:ty) in $table:ident,)*) => {
        /// Writes records so that they can be replayed in the same order.
        pub struct Trace {
            sequence: u64,
            spans: Spans,
            files: Appender<IoOperation>,
            $($field: Appender<Sequenced<$row>>,)*
        }

        impl Default for Trace {
            fn default() -> Self {
                Self { sequence: 0, spans: Spans::new(), files: Appender::new(IO_OPERATIONS), $($field: Appender::new($table),)* }
            }
        }

        impl Trace {
            /// Adds the next record.
            pub fn record(&mut self, record: Record, writer: &mut ProcessWriter) {
                let sequence = self.sequence;
                self.sequence += u64::from(!matches!(record, Record::Call(..) | Record::Io(_)));
                match record {
                    // Calls have a table of their own, in every mode.
                    Record::Call(..) => {}
                    // No operator reads these, so a replay does not need their order.
                    Record::Io(row) => self.files.push(row, writer),
                    Record::Span(span) => self.spans.push(span, writer),
                    $(Record::$variant(row) => self.$field.push(Sequenced { sequence, row }, writer),)*
                }
            }

            /// Flushes every table, as [`Appender::flush`] does.
            pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
                self.spans.flush(writer, close).and(self.files.flush(writer, close))$(.and(self.$field.flush(writer, close)))*
            }

            /// The bytes encoded so far.
            pub fn bytes(&self) -> u64 {
                self.spans.len() + self.files.len() $(+ self.$field.len())*
            }
        }
    };
}

trace! {
    open: Open(Span) in OPEN,
    arrivals: Arrival(Arrival) in ARRIVALS,
    gaps: Gap(Gap) in GAPS,
    attributes: Attribute(Attribute) in ATTRIBUTES,
    collector: Activity(Activity) in COLLECTOR,
    objects: Object(Object) in OBJECTS,
    accesses: Access(Access) in ACCESSES,
    tasks: Task(TaskEvent) in TASK_EVENTS,
}

impl Trace {
    /// The same as [`record`](Self::record), for the commonest case.
    #[inline(always)]
    pub fn span(&mut self, span: &Span, writer: &mut ProcessWriter) {
        self.sequence += 1;
        self.spans.push(*span, writer);
    }

    /// Adds the records that a batch stands for. A thread at a time, so that more columns stay constant.
    pub fn plain(&mut self, batch: &PlainSlices, writer: &mut ProcessWriter) {
        for thread in 0..batch.timelines.len() {
            for (slice, stretches) in batch.iter() {
                let (shares, barrier, parallel) = batch.spans(slice, thread, &stretches[thread]);
                shares.for_each(|share| self.span(&share, writer));
                let row = batch.arrival(slice, thread, &stretches[thread]);
                self.arrivals.push(Sequenced { sequence: self.sequence, row }, writer);
                self.sequence += 1;
                self.span(&barrier, writer);
                parallel.inspect(|parallel| self.span(parallel, writer));
            }
        }
    }

    /// Adds consecutive spans, each of which is `leaf.span(like)`.
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf], writer: &mut ProcessWriter) {
        self.sequence += leaves.len() as u64;
        self.spans.extend(like, leaves, writer);
    }
}
