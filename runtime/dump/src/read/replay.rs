//! A traced process's records, in the order in which its operators saw them.

use std::iter::Peekable;

use laggard_record::{Record, Span};

use super::{ReadError, Rows, Run};
use crate::tables::{
    ACCESSES, ARRIVALS, ATTRIBUTES, COLLECTOR, GAPS, OBJECTS, OPEN, SPANS, TASK_EVENTS,
};
use crate::{Row, Sequenced, Table};

type Placed = Peekable<Box<dyn Iterator<Item = Result<(u64, Record), ReadError>>>>;

/// An iterator that merges the event tables back into one stream.
pub struct Replay {
    spans: Rows<Span>,
    others: Vec<Placed>,
    sequence: u64,
}

impl Replay {
    /// Opens the event tables of one process.
    pub fn open(run: &Run, process: &str) -> Result<Self, ReadError> {
        fn placed<R: Row>(
            run: &Run,
            process: &str,
            table: Table<Sequenced<R>>,
            wrap: fn(R) -> Record,
        ) -> Result<Placed, ReadError> {
            let rows = run.rows(&table, process)?;
            let rows: Box<dyn Iterator<Item = _>> = Box::new(
                rows.map(move |row| row.map(|Sequenced { sequence, row }| (sequence, wrap(row)))),
            );
            Ok(rows.peekable())
        }
        let others = vec![
            placed(run, process, OPEN, Record::Open)?,
            placed(run, process, ARRIVALS, Record::Arrival)?,
            placed(run, process, GAPS, Record::Gap)?,
            placed(run, process, ATTRIBUTES, Record::Attribute)?,
            placed(run, process, COLLECTOR, Record::Activity)?,
            placed(run, process, OBJECTS, Record::Object)?,
            placed(run, process, ACCESSES, Record::Access)?,
            placed(run, process, TASK_EVENTS, Record::Task)?,
        ];
        Ok(Self { spans: run.rows(&SPANS, process)?, others, sequence: 0 })
    }
}

impl Iterator for Replay {
    type Item = Result<Record, ReadError>;

    /// In a killed run the tables end at different places, and the stream ends with the spans.
    fn next(&mut self) -> Option<Self::Item> {
        let sequence = self.sequence;
        self.sequence += 1;
        let is_due =
            |next: &Result<(u64, Record), _>| next.as_ref().map_or(true, |(at, _)| *at <= sequence);
        match self.others.iter_mut().find_map(|table| table.next_if(is_due)) {
            Some(next) => Some(next.map(|(_, record)| record)),
            None => Some(self.spans.next()?.map(Record::Span)),
        }
    }
}
