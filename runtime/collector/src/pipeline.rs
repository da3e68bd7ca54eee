//! Where drained records go: through the operators and, while tracing, into the event tables.

use std::io;
use std::slice::from_ref;

use laggard_dump::tables::{BARRIERS, ORIGINS, PROFILE, SLICES};
use laggard_dump::{Appender, Flushed, ProcessWriter, Purpose, Trace};
use laggard_probe::Sink;
use laggard_record::{
    Communication, Context, ContextId, Frontier, Leaf, Record, SliceMember, Span, TaskEvent,
    TimelineId,
};
use laggard_stream::{Analysis, WorstSlices};

use crate::communications::Communications;
use crate::memory::Memory;
use crate::tasks::{self, Tasks};
use crate::tools::Feed;
use crate::watcher::Watcher;

/// Analyses one process's records, and writes them and their summaries.
pub struct Pipeline<Describe> {
    /// The process's files.
    pub writer: ProcessWriter,
    /// Its MPI calls.
    pub communications: Communications,
    /// Whether the process has had only one thread, so that its calls are in order already.
    pub is_alone: bool,
    /// What the kernel does with its threads.
    pub watcher: Watcher,
    /// Only with `LAGGARD_MEMORY`.
    pub(crate) memory: Option<Box<Memory>>,
    /// Only in triggered mode. Records reach this and the next through a [`Tap`](crate::tap::Tap).
    pub(crate) flight: Option<Box<crate::flight::Flight>>,
    /// Only with a sensor.
    pub(crate) energy: Option<Box<crate::energy::Energy>>,
    pub(crate) feed: Feed,
    pub(crate) analysis: Analysis,
    describe: Describe,
    defined: u32,
    records: u64,
    /// Whether anything has happened since the summaries were written.
    changed: bool,
    is_tracing: bool,
    trace_limit: u64,
    trace: Trace,
    slices: Appender<SliceMember>,
    tasks: Tasks,
    /// Of the slices that are not in the trace.
    worst: WorstSlices,
}

impl<Describe: Fn(ContextId) -> Option<Context>> Pipeline<Describe> {
    /// `describe` gives each context when a record first needs it. A `trace_limit` of 0 bytes keeps
    /// only summaries.
    pub fn new(writer: ProcessWriter, describe: Describe, trace_limit: u64) -> Self {
        Self {
            writer,
            communications: Communications::default(),
            is_alone: false,
            watcher: Watcher::default(),
            memory: None,
            flight: None,
            energy: None,
            feed: Feed::default(),
            analysis: Analysis::default(),
            describe,
            defined: 0,
            records: 0,
            changed: true,
            is_tracing: trace_limit > 0,
            trace_limit,
            trace: Trace::default(),
            slices: Appender::new(SLICES),
            tasks: Tasks::new(),
            worst: WorstSlices::default(),
        }
    }

    /// The number of records so far.
    pub fn records(&self) -> u64 {
        self.records
    }

    /// Whether records are still being written.
    pub fn is_tracing(&self) -> bool {
        self.is_tracing
    }

    #[inline(always)]
    fn need(&mut self, context: ContextId) {
        if context.0 >= self.defined {
            self.define_up_to(context);
        }
    }

    #[cold]
    fn define_up_to(&mut self, last: ContextId) {
        while self.defined <= last.0
            && let Some(context) = (self.describe)(ContextId(self.defined))
        {
            self.analysis.define(&context);
            self.flight.iter_mut().for_each(|flight| flight.define(&context));
            self.energy.iter_mut().for_each(|energy| energy.define(&context));
            self.defined += 1;
        }
    }

    /// Frees what is kept about a thread that has ended.
    pub fn retire(&mut self, timeline: TimelineId, time_ns: u64) {
        self.analysis.retire(timeline, time_ns);
        self.flight.iter_mut().for_each(|it| it.retire(timeline, time_ns, &mut self.writer));
    }

    /// Solves the slices that `frontier` closes, and ends the trace if it has reached its limit.
    pub fn advance(&mut self, frontier: Frontier) {
        self.analysis.keep_tasks(self.is_tracing);
        self.analysis.advance(frontier, |slice| {
            self.changed = true;
            self.memory.iter_mut().for_each(|memory| memory.locality.slice(slice));
            self.feed.take(slice, &self.writer);
            self.flight.iter_mut().for_each(|flight| flight.slice(slice, &mut self.writer));
            match self.is_tracing {
                true => slice.iter().for_each(|member| self.slices.push(*member, &mut self.writer)),
                false => self.worst.offer(slice),
            }
        });
        self.flight.iter_mut().for_each(|flight| flight.advance(&mut self.writer));
        self.changed |= self.analysis.take_task_news();
        self.tasks.take(&mut self.analysis, &mut self.writer);
        let calls = if self.is_alone { Frontier::END } else { frontier };
        self.release_calls(calls);
        let samples = self.memory.as_ref().map_or(0, |memory| memory.samples.len());
        self.is_tracing &= !self.writer.has_ended(Purpose::Trace);
        self.is_tracing &= self.trace.bytes() + self.tasks.bytes() + self.slices.len() + samples
            < self.trace_limit
            || frontier == Frontier::END;
    }

    fn release_calls(&mut self, frontier: Frontier) {
        let causes = |timeline, from_ns, to_ns| self.watcher.between(timeline, from_ns, to_ns);
        self.analysis.release_calls(frontier, causes, |row| {
            self.feed.take(from_ref(row), &self.writer);
            self.communications.push(row, &mut self.writer);
        });
    }

    /// Writes the records so far. With `close`, also the footers.
    pub fn flush_trace(&mut self, close: bool) -> Flushed {
        let mut calls = self.communications.flush(&mut self.writer, close);
        if close && self.writer.has_ended(Purpose::Trace) {
            // The worst slices are a summary, and have room where the others had none.
            calls = calls.and(self.slices.flush(&mut self.writer, false));
            self.slices.purpose = Purpose::Summary;
        }
        if close && !self.slices.is_empty() {
            let worst = std::mem::take(&mut self.worst);
            worst.members().for_each(|member| self.slices.push(member, &mut self.writer));
        }
        if let Some(flight) = &mut self.flight {
            calls = calls.and(flight.flush(&self.worst, &mut self.writer, close));
        }
        if let Some(memory) = &mut self.memory {
            calls = calls.and(memory.samples.flush(&mut self.writer, close));
        }
        calls
            .and(self.trace.flush(&mut self.writer, close))
            .and(self.tasks.flush(&mut self.writer, close))
            .and(self.slices.flush(&mut self.writer, close))
    }

    /// Replaces the summaries, after [`flush_trace`](Self::flush_trace), if they have changed.
    pub fn write_summaries(&mut self) -> io::Result<()> {
        if let Some(memory) = &self.memory {
            memory.write_summaries(&mut self.writer)?;
        }
        if !self.changed {
            return Ok(());
        }
        self.writer.replace(&PROFILE, self.analysis.profile())?;
        let has_barriers = self.analysis.barriers().next().is_some();
        if tasks::write_summaries(&self.analysis, &mut self.writer)? || has_barriers {
            self.writer.replace(&ORIGINS, self.analysis.origins())?;
        }
        if has_barriers {
            self.writer.replace(&BARRIERS, self.analysis.barriers())?;
            let is_kept = self.flight.as_ref().is_some_and(|flight| flight.has_slices());
            if self.slices.is_empty() && !self.is_tracing && !is_kept {
                self.writer.replace(&SLICES, self.worst.members())?;
            }
        }
        self.changed = false;
        Ok(())
    }
}

impl<Describe: Fn(ContextId) -> Option<Context>> Sink for Pipeline<Describe> {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        self.need(span.context);
        self.records += 1;
        self.changed = true;
        self.analysis.span(span);
        self.feed.take(from_ref(span), &self.writer);
        self.memory.iter_mut().for_each(|memory| memory.locality.span(span));
        if self.is_tracing {
            self.trace.span(span, &mut self.writer);
        }
    }

    #[inline(never)]
    fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        self.need(leaves.iter().map(|leaf| leaf.context).max().unwrap_or_default());
        self.records += leaves.len() as u64;
        self.changed = true;
        self.analysis.leaves(like, leaves);
        if self.feed.wants::<Span>() {
            self.feed.gather(leaves.iter().map(|leaf| leaf.span(like)), &self.writer);
        }
        if let Some(memory) = &mut self.memory {
            leaves.iter().for_each(|leaf| memory.locality.span(&leaf.span(like)));
        }
        if self.is_tracing {
            self.trace.leaves(like, leaves, &mut self.writer);
        }
    }

    #[inline(always)]
    fn call(&mut self, row: Communication, span: &Span) {
        self.need(row.context);
        self.records += 1;
        if self.is_alone && self.analysis.pass_call(&row, span) {
            self.communications.push(&row, &mut self.writer);
            self.feed.take(from_ref(&row), &self.writer);
            self.feed.take(from_ref(span), &self.writer);
            (self.records, self.changed) = (self.records + 1, true);
            self.memory.iter_mut().for_each(|memory| memory.locality.span(span));
            if self.is_tracing {
                self.trace.span(span, &mut self.writer);
            }
            return;
        }
        self.analysis.record(&Record::Call(row, span.cpu));
        self.span(span);
        if self.is_alone {
            self.release_calls(Frontier::END);
        }
    }

    #[inline(always)]
    fn record(&mut self, mut record: Record) {
        if let Record::Span(span) = &record {
            return self.span(span);
        }
        self.digest(&mut record);
        if self.is_tracing {
            self.trace.record(record, &mut self.writer);
        }
    }
}

impl<Describe: Fn(ContextId) -> Option<Context>> Pipeline<Describe> {
    /// Completes and analyses any record but a span.
    #[inline(always)]
    pub(crate) fn digest(&mut self, record: &mut Record) {
        match record {
            Record::Open(span) => self.need(span.context),
            Record::Arrival(arrival) => {
                self.need(arrival.context);
                let end_ns = arrival.start_ns + arrival.duration_ns;
                arrival.add_causes(self.watcher.between(
                    arrival.timeline,
                    arrival.start_ns,
                    end_ns,
                ));
            }
            Record::Task(event) => {
                self.need(event.context);
                let last_ns = self.analysis.last_task_ns(event.timeline).unwrap_or(event.time_ns);
                if event.time_ns >= last_ns + TaskEvent::LONG_NS {
                    event.add_causes(self.watcher.between(event.timeline, last_ns, event.time_ns));
                }
            }
            Record::Call(row, _) => self.need(row.context),
            // Not counted: the call's span is.
            Record::Io(_) => return,
            Record::Attribute(attribute) => self.feed.take(from_ref(attribute), &self.writer),
            Record::Gap(gap) => self.feed.take(from_ref(gap), &self.writer),
            Record::Object(_) | Record::Access(_) => {
                self.memory.iter_mut().for_each(|memory| memory.locality.record(record))
            }
            _ => {}
        }
        self.records += 1;
        self.analysis.record(record);
    }
}
