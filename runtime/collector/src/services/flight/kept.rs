//! The tables that take what the flight recorder hands over.

use laggard_dump::tables::SLICES;
use laggard_dump::{Appender, Flushed, ProcessWriter, Trace};
use laggard_record::{Record, SliceMember};
use laggard_triggers::Event;

pub(super) struct Kept {
    trace: Trace,
    pub slices: Appender<SliceMember>,
    pub spans: u64,
}

impl Kept {
    pub fn new() -> Self {
        Self { trace: Trace::default(), slices: Appender::new(SLICES), spans: 0 }
    }

    #[inline(never)]
    pub fn put(&mut self, event: Event, writer: &mut ProcessWriter) {
        let record = match event {
            Event::Slice(member) => return self.slices.push(member, writer),
            Event::Span(span) => {
                self.spans += 1;
                Record::Span(span)
            }
            Event::Arrival(arrival) => Record::Arrival(arrival),
            Event::Attribute(attribute) => Record::Attribute(attribute),
            Event::Other(record) => *record,
        };
        self.trace.record(record, writer);
    }

    pub fn bytes(&self) -> u64 {
        self.trace.bytes() + self.slices.len()
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.trace.flush(writer, close).and(self.slices.flush(writer, close))
    }
}
