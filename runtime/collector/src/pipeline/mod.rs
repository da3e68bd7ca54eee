//! Where drained records go: through the operators and, while tracing, into the event tables.

mod absences;
mod call_windows;
mod communications;
mod costs;
pub mod identity;
mod output;
mod overhead;
pub mod pauses;
mod placement;
mod plain;
mod spots;
mod tasks;
pub mod usage;
pub mod watcher;
pub mod worker;

use std::io;

use laggard_dump::tables::{BARRIERS, ORIGINS, PROFILE, SLICES};
use laggard_dump::{Appender, Batch, Flushed, ProcessWriter, Purpose, Trace};
use laggard_probe::{Clock, Joins, Reader, Sink, Zipper, keep_beat};
use laggard_record::{
    Context, ContextId, Estimate, Frontier, GapKind, Kind, Leaf, PlainRow, PlainSlices, Record,
    SliceMember, Span, TaskEvent, TaskPart, TimelineId,
};
use laggard_stream::{Analysis, WorstSlices};

use crate::host::control::Control;
use crate::services::Services;
use communications::Communications;
use tasks::Tasks;
use watcher::Watcher;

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
    pub(crate) services: Services,
    pauses: pauses::Pauses,
    /// The time up to which the present pass drains.
    until_ns: u64,
    analysis: Analysis,
    describe: Describe,
    defined: u32,
    records: u64,
    /// The spans that threads only counted.
    skipped: u64,
    tally: overhead::Tally,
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
            services: Services::default(),
            pauses: pauses::Pauses::default(),
            until_ns: 0,
            analysis: Analysis::default(),
            describe,
            defined: 0,
            records: 0,
            skipped: 0,
            tally: overhead::Tally::default(),
            changed: true,
            is_tracing: trace_limit > 0,
            trace_limit,
            trace: Trace::default(),
            slices: Appender::new(SLICES),
            tasks: Tasks::new(),
            worst: WorstSlices::default(),
        }
    }

    /// All threads' waiting for room so far.
    pub fn stalled_ns(&self) -> u64 {
        self.tally.stalled_ns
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
            self.services.define(&context);
            self.defined += 1;
        }
    }

    /// Frees what is kept about a thread that has ended.
    pub fn retire(&mut self, timeline: TimelineId, time_ns: u64) {
        self.analysis.retire(timeline, time_ns);
        self.services.each(&mut self.writer, |it, writer| it.retire(timeline, time_ns, writer));
    }

    /// Takes every record that was made before `until_ns`.
    ///
    /// The rings take turns, and slices are solved between turns. That keeps the unsolved ones few
    /// enough to stay in the cache, however full the rings are.
    pub fn drain(
        &mut self,
        readers: &mut [Reader],
        until_ns: u64,
        clock: &Clock,
        joins: &mut Joins,
        zipper: &mut Zipper,
    ) {
        self.until_ns = until_ns;
        let mut behind: Vec<&mut Reader> = readers.iter_mut().collect();
        loop {
            keep_beat();
            zipper.turn(&mut behind, until_ns, clock, joins, self);
            joins.settle(self);
            let reached_ns = behind.iter().map(|reader| reader.last_ns()).min();
            self.advance(Frontier::of_pass(reached_ns.unwrap_or(until_ns)));
            if behind.is_empty() {
                return joins.expire(until_ns);
            }
        }
    }

    /// Solves the slices that `frontier` closes, and ends the trace if it has reached its limit.
    pub fn advance(&mut self, frontier: Frontier) {
        self.analysis.keep_tasks(self.is_tracing);
        self.analysis.advance(frontier, |slice| {
            self.changed = true;
            self.services.slice(slice, &mut self.writer);
            match self.is_tracing {
                true => slice.iter().for_each(|member| self.slices.push(*member, &mut self.writer)),
                false => self.worst.offer(slice),
            }
        });
        self.services.each(&mut self.writer, |it, writer| it.end_turn(writer));
        self.changed |= self.analysis.take_task_news();
        self.tasks.take(&mut self.analysis, &mut self.writer);
        let calls = if self.is_alone { Frontier::END } else { frontier };
        self.release_calls(calls);
        let others = self.services.trace_bytes();
        self.is_tracing &= !self.writer.has_ended(Purpose::Trace);
        self.is_tracing &= self.trace.bytes() + self.tasks.bytes() + self.slices.len() + others
            < self.trace_limit
            || frontier == Frontier::END;
    }

    fn release_calls(&mut self, frontier: Frontier) {
        let causes = |timeline, from_ns, to_ns| self.watcher.between(timeline, from_ns, to_ns);
        self.analysis.release_calls(frontier, causes, |row| {
            self.services.released(row, &mut self.writer);
            self.communications.push(row, &mut self.writer);
        });
    }

    /// Writes the records so far. With `close`, also the footers.
    pub fn flush_trace(&mut self, close: bool) -> Flushed {
        let mut calls = self
            .pauses
            .flush(&mut self.writer, close)
            .and(self.communications.flush(&mut self.writer, close));
        if close && self.writer.has_ended(Purpose::Trace) {
            // The worst slices are a summary, and have room where the others had none.
            calls = calls.and(self.slices.flush(&mut self.writer, false));
            self.slices.purpose = Purpose::Summary;
        }
        if close && !self.slices.is_empty() {
            let worst = std::mem::take(&mut self.worst);
            worst.members().for_each(|member| self.slices.push(member, &mut self.writer));
        }
        let services = self
            .services
            .write_each(&mut self.writer, |it, writer| it.flush(&self.worst, writer, close));
        calls
            .and(services)
            .and(self.trace.flush(&mut self.writer, close))
            .and(self.tasks.flush(&mut self.writer, close))
            .and(self.slices.flush(&mut self.writer, close))
    }

    /// Replaces the summaries, after [`flush_trace`](Self::flush_trace), if they have changed.
    pub fn write_summaries(&mut self) -> io::Result<()> {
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
            if self.slices.is_empty() && !self.is_tracing && !self.services.write_slices() {
                self.writer.replace(&SLICES, self.worst.members())?;
            }
        }
        self.changed = false;
        Ok(())
    }

    /// Ends a pass, by answering whoever has asked for a summary.
    pub(crate) fn answer(&mut self, control: &Control, is_last: bool) {
        let summary = |table: &str, writer: &ProcessWriter| -> Option<Batch> {
            Some(match table {
                "names" => writer.batch(&Vec::from_iter(output::contexts())),
                "profile" => writer.batch(&Vec::from_iter(self.analysis.profile())),
                "barriers" => writer.batch(&Vec::from_iter(self.analysis.barriers())),
                "origins" => writer.batch(&Vec::from_iter(self.analysis.origins())),
                _ => return None,
            })
        };
        self.services.answer(control, summary, &mut self.writer, is_last);
    }
}

impl<Describe: Fn(ContextId) -> Option<Context>> Sink for Pipeline<Describe> {
    #[inline(always)]
    fn span(&mut self, span: &Span) {
        if !self.pauses.hold_span(span) {
            self.digest_span(span);
            self.services.span(span, &mut self.writer);
        }
    }

    #[inline(always)]
    fn join(&mut self, span: &Span, size: u64) {
        if !self.pauses.hold_span(span) {
            self.digest_span(span);
            self.services.join(span, size, &mut self.writer);
        }
    }

    #[inline(never)]
    fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        let kept: Vec<Leaf>;
        let leaves = match self.pauses.are_near() {
            true => {
                kept = leaves
                    .iter()
                    .copied()
                    .filter(|leaf| !self.pauses.hold_span(&leaf.span(like)))
                    .collect();
                &kept
            }
            false => leaves,
        };
        if leaves.is_empty() {
            return;
        }
        self.need(leaves.iter().map(|leaf| leaf.context).max().unwrap_or_default());
        self.records += leaves.len() as u64;
        self.changed = true;
        self.analysis.leaves(like, leaves);
        self.services.leaves(like, leaves, &mut self.writer);
        if self.is_tracing {
            self.trace.leaves(like, leaves, &mut self.writer);
        }
    }

    fn takes_plain(&self) -> bool {
        !self.services.want_events() && !self.pauses.are_near() && self.analysis.takes_plain()
    }

    fn plain(&mut self, batch: &mut PlainSlices) {
        self.digest_plain(batch);
    }

    #[inline(never)]
    fn estimate(&mut self, mut estimate: Estimate) {
        match &mut estimate {
            Estimate::Sample(span, _) | Estimate::TaskPart(TaskPart { span, .. })
                if self.pauses.hold_span(span) =>
            {
                return;
            }
            Estimate::Sample(span, weight) => {
                self.services.others(span, weight.overall.into(), &mut self.writer)
            }
            Estimate::TaskPart(part) => self.digest_part(part),
            Estimate::Skipped(skipped) => {
                // Events that were only counted have no times.
                let paused_ns = self
                    .pauses
                    .part_of(self.until_ns.saturating_sub(skipped.period_ns)..self.until_ns);
                for count in
                    [&mut skipped.count, &mut skipped.items].into_iter().filter(|_| paused_ns > 0)
                {
                    *count -= (u128::from(*count) * u128::from(paused_ns)
                        / u128::from(skipped.period_ns)) as u64;
                }
                if skipped.count == 0 && skipped.items == 0 {
                    return;
                }
                self.need(skipped.context);
                self.skipped += skipped.count;
            }
        }
        self.changed = true;
        self.analysis.estimate(&estimate);
    }

    #[inline(never)]
    fn calls(&mut self, timeline: TimelineId, mut rows: &[PlainRow]) {
        self.need(rows.iter().map(|row| row.context).max().unwrap_or_default());
        while !rows.is_empty() {
            let count = if self.is_alone { self.analysis.pass_calls(timeline, rows) } else { 0 };
            self.records += count as u64;
            if let Some(samples) = self.watcher.samples(timeline) {
                for row in &rows[..count] {
                    samples.call(row.context, row.start_ns, row.start_ns + row.duration_ns);
                }
            }
            self.communications.push_plain(timeline, &rows[..count], &mut self.writer);
            self.services.passed_calls(timeline, &rows[..count], &mut self.writer);
            let [next, rest @ ..] = &rows[count..] else { return };
            self.record(Record::Call(next.row(timeline), next.cpu));
            if self.is_alone {
                self.release_calls(Frontier::END);
            }
            rows = rest;
        }
    }

    #[inline(always)]
    fn record(&mut self, mut record: Record) {
        if let Record::Span(span) = &record {
            return self.span(span);
        }
        if self.pauses.hold_record(&record) {
            return;
        }
        self.digest(&mut record);
        self.services.record(&record, &mut self.writer);
        if self.is_tracing {
            self.trace.record(record, &mut self.writer);
        }
    }
}

impl<Describe: Fn(ContextId) -> Option<Context>> Pipeline<Describe> {
    #[inline(always)]
    fn digest_span(&mut self, span: &Span) {
        self.need(span.context);
        self.records += 1;
        self.changed = true;
        self.analysis.span(span);
        if span.task.is_some() {
            self.place_in_task(span);
        }
        if self.is_tracing {
            self.trace.span(span, &mut self.writer);
        }
    }

    #[inline(never)]
    fn place_in_task(&mut self, span: &Span) {
        if self.analysis.kind(span.context) == Kind::Task
            && let Some(samples) = self.watcher.samples(span.timeline)
        {
            samples.task(span);
        }
    }

    /// A part of a task, or of a wait for tasks, is a span in the trace. Any other is already in one.
    fn digest_part(&mut self, TaskPart { span, stands_for, causes }: &mut TaskPart) {
        self.need(span.context);
        self.records += 1;
        if *stands_for == 1 {
            *causes = self.watcher.between(span.timeline, span.start_ns, span.end_ns());
        }
        self.place_in_task(span);
        if matches!(self.analysis.kind(span.context), Kind::Task | Kind::Taskwait) {
            self.services.span(span, &mut self.writer);
            self.services.others(span, *stands_for, &mut self.writer);
            if self.is_tracing {
                self.trace.span(span, &mut self.writer);
            }
        }
    }

    /// Completes and analyses any record but a span.
    #[inline(always)]
    fn digest(&mut self, record: &mut Record) {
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
                if let Some(samples) = self.watcher.samples(arrival.timeline) {
                    samples.stretches(1, |_| spots::Stretch::of(arrival));
                }
            }
            Record::Task(event) => {
                self.need(event.context);
                let last_ns = self.analysis.last_task_ns(event.timeline).unwrap_or(event.time_ns);
                if event.time_ns >= last_ns + TaskEvent::LONG_NS {
                    event.add_causes(self.watcher.between(event.timeline, last_ns, event.time_ns));
                }
            }
            Record::Call(row, _) => {
                self.need(row.context);
                self.tally.add_polls(row);
                let is_call = !row.operation.is_part() && row.lost.is_none() && row.polls.is_none();
                if let Some(samples) = self.watcher.samples(row.timeline).filter(|_| is_call) {
                    samples.call(row.context, row.start_ns, row.end_ns());
                }
            }
            Record::Gap(gap) if gap.kind == GapKind::Stall => {
                self.tally.stalled_ns += gap.duration_ns
            }
            // Not counted: the call's span is.
            Record::Io(_) => return,
            _ => {}
        }
        self.records += 1;
        self.analysis.record(record);
    }
}
