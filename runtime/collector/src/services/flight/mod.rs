//! `LAGGARD=triggered`: events wait in a flight recorder, and those around an anomaly are written.

mod board;
mod kept;
mod node;
mod reasons;
mod triggers;

use std::path::Path;
use std::time::Duration;

use laggard_config::settings::Settings;
use laggard_dump::tables::{ANOMALIES, Anomaly, NODE_STATES, NodeState, Process, WINDOWS, Window};
use laggard_dump::{Appender, Flushed, ProcessWriter};
use laggard_record::{Context, Kind, Leaf, Record, SliceMember, Span, TimelineId};
use laggard_stream::WorstSlices;
use laggard_triggers::{Bucket, Event, Period, Recorder, Watch};

use super::service::rest_until;
use super::{Pass, Service, Wants, flushed};
use crate::services;
pub(crate) use board::relay;
pub use board::request;
use kept::Kept;
pub(crate) use triggers::Asked;
pub use triggers::trigger;

/// The anomalies that a process may list at once, and then in each hour.
const LISTED: f64 = 2000.0;

pub(crate) struct Flight {
    settings: &'static Settings,
    watch: Watch,
    recorder: Recorder,
    kept: Kept,
    /// By context.
    is_call: Vec<bool>,
    host: Option<triggers::Host>,
    anomalies: Appender<Anomaly>,
    windows: Appender<Window>,
    states: Appender<NodeState>,
    listed: Bucket,
    /// All anomalies, and those that got no window.
    counts: [u64; 2],
    /// The time up to which the rings have been drained.
    drained_ns: u64,
}

fn period_of(slice: &[SliceMember]) -> Period {
    let end = |it: &SliceMember| it.start_ns.saturating_add(it.work_ns);
    let first_ns = slice.iter().map(|it| it.start_ns).min().unwrap_or(0);
    (first_ns, slice.iter().map(end).max().unwrap_or(0))
}

impl Flight {
    pub fn new(settings: &'static Settings) -> Box<Self> {
        Box::new(Self {
            settings,
            watch: Watch::new(&settings.triggers),
            recorder: Recorder::new(&settings.triggers),
            kept: Kept::new(),
            is_call: Vec::new(),
            host: None,
            anomalies: Appender::new(ANOMALIES),
            windows: Appender::new(WINDOWS),
            states: Appender::new(NODE_STATES),
            listed: Bucket::new(LISTED, LISTED),
            counts: [0; 2],
            drained_ns: 0,
        })
    }

    #[inline(always)]
    fn hold(&mut self, event: Event, period: Period, writer: &mut ProcessWriter) {
        self.recorder.take(event, period, &mut |it| self.kept.put(it, writer));
    }

    #[inline]
    fn span(&mut self, span: &Span, writer: &mut ProcessWriter) {
        self.watch.span(span);
        self.recorder.span(span, &mut |it| self.kept.put(it, writer));
    }

    /// Takes any record but a span. Those that only a replay needs are not held.
    fn record(&mut self, record: &Record, writer: &mut ProcessWriter) {
        let (start_ns, duration_ns) = match record {
            Record::Call(row, _) => {
                return row
                    .peer
                    .into_iter()
                    .for_each(|peer| self.watch.partner(row.timeline, peer));
            }
            Record::Attribute(it) => {
                return self.recorder.attribute(it.clone(), &mut |it| self.kept.put(it, writer));
            }
            Record::Arrival(it) => {
                let period = (it.start_ns, it.start_ns + it.duration_ns);
                return self.hold(Event::Arrival(*it), period, writer);
            }
            Record::Gap(it) => (it.start_ns, it.duration_ns),
            Record::Io(it) => (it.start_ns, it.duration_ns),
            Record::Access(it) => (it.time_ns, 0),
            _ => return,
        };
        self.hold(
            Event::Other(Box::new(record.clone())),
            (start_ns, start_ns + duration_ns),
            writer,
        );
    }
}

impl Service for Flight {
    fn join_host(&mut self, common: &Path, name: &str, _: &mut ProcessWriter) {
        self.meet_others(common, name);
    }

    fn wants(&self) -> Wants {
        Wants { spans: true, records: true, slices: true, ..Wants::default() }
    }

    fn define(&mut self, context: &Context) {
        self.watch.define(context);
        self.is_call.push(context.kind == Kind::Mpi);
    }

    fn events(&mut self, events: &[services::Event], writer: &mut ProcessWriter) {
        for event in events {
            match event {
                services::Event::Span(span) | services::Event::Join(span, _) => {
                    self.span(span, writer)
                }
                services::Event::Record(record) => self.record(record, writer),
                _ => {}
            }
        }
    }

    fn leaves(&mut self, like: &Span, leaves: &[Leaf], writer: &mut ProcessWriter) {
        self.watch.leaves(like, leaves);
        for leaves in leaves.chunks(1024) {
            self.recorder.leaves(like, leaves, &mut |it| self.kept.put(it, writer));
        }
    }

    fn slice(&mut self, slice: &[SliceMember], writer: &mut ProcessWriter) {
        let period = period_of(slice);
        self.watch.slice(slice, period);
        slice.iter().for_each(|member| self.hold(Event::Slice(*member), period, writer));
    }

    fn retire(&mut self, timeline: TimelineId, now_ns: u64, writer: &mut ProcessWriter) {
        self.watch.retire(timeline);
        self.recorder.retire(timeline, now_ns, &mut |it| self.kept.put(it, writer));
    }

    fn end_turn(&mut self, writer: &mut ProcessWriter) {
        self.raise_findings(writer);
    }

    fn end_pass(&mut self, pass: &mut Pass) {
        self.pass(pass.control, pass.plan.until_ns, pass.plan.is_last, pass.writer);
    }

    /// With `close`, adds the worst slices that no window has, and the footers.
    fn flush(&mut self, worst: &WorstSlices, writer: &mut ProcessWriter, close: bool) -> Flushed {
        let windows = self.recorder.flush(self.drained_ns, &mut |it| self.kept.put(it, writer));
        for (start_ns, end_ns) in windows {
            self.windows.push(Window { start_ns, duration_ns: end_ns - start_ns }, writer);
        }
        let mut kept = self.kept.flush(writer, false);
        if close {
            let lacks = |slice: &&[SliceMember]| !self.recorder.has(period_of(slice));
            let members = worst.slices().filter(lacks).flatten();
            members.for_each(|member| self.kept.slices.push(*member, writer));
            kept = kept.and(self.kept.flush(writer, true));
        }
        kept.and(self.anomalies.flush(writer, close))
            .and(self.windows.flush(writer, close))
            .and(self.states.flush(writer, close))
    }

    fn write_summaries(
        &mut self,
        process: &mut Process,
        _: &mut ProcessWriter,
        _: bool,
    ) -> Flushed {
        [process.anomalies, process.unkept_anomalies] = self.counts.map(Some);
        process.kept_spans = Some(self.kept.spans);
        flushed(Ok(()))
    }

    fn longest_rest(&self) -> Option<Duration> {
        self.due_ns().map(rest_until)
    }

    fn writes_slices(&self) -> bool {
        !self.kept.slices.is_empty()
    }
}
