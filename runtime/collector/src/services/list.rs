//! A process's services, and the events that are on their way to them.
//!
//! Single events are gathered, so that a service is called once for many. Leaves and slices are
//! batches already, and go straight through after whatever was gathered before them. While no
//! service wants a kind of event, each costs the pipeline one branch.

use std::time::Duration;

use laggard_dump::{Batch, Flushed, ProcessWriter};
use laggard_record::{
    Communication, Context, Leaf, PlainRow, Record, SliceMember, Span, TimelineId, Weight,
};

use super::{Event, Pass, Service, Summaries, Wants, flushed};
use crate::host::control::Control;

/// Few enough to be still in the first-level cache when they are read.
const BATCH_EVENTS: usize = 128;

#[derive(Default)]
pub(crate) struct Services {
    all: Vec<Box<dyn Service>>,
    /// The places of those that want anything.
    listeners: Vec<usize>,
    /// What any of them wants.
    wants: Wants,
    gathered: Vec<Event>,
}

impl Services {
    pub fn new(all: Vec<Box<dyn Service>>) -> Self {
        Self { all, ..Self::default() }
    }

    /// Whether some service needs single spans, records or slices. It changes only as a pass begins.
    #[inline(always)]
    pub fn want_events(&self) -> bool {
        !self.listeners.is_empty()
    }

    pub fn begin_pass(&mut self, control: &Control, writer: &mut ProcessWriter) {
        self.each(writer, |service, _| service.begin_pass(control));
        self.listeners.clear();
        self.wants = Wants::default();
        for (place, wants) in self.all.iter().map(|service| service.wants()).enumerate() {
            self.listeners.extend((wants != Wants::default()).then_some(place));
            self.wants.spans |= wants.spans;
            self.wants.records |= wants.records;
            self.wants.slices |= wants.slices;
            self.wants.released |= wants.released;
            self.wants.samples |= wants.samples;
        }
    }

    /// Calls every service, once it has had the events so far.
    pub fn each(
        &mut self,
        writer: &mut ProcessWriter,
        mut call: impl FnMut(&mut dyn Service, &mut ProcessWriter),
    ) {
        self.deliver(writer);
        self.all.iter_mut().for_each(|service| call(service.as_mut(), writer));
    }

    /// The same, for a step of a pass.
    pub fn each_in(&mut self, mut pass: Pass, step: impl Fn(&mut dyn Service, &mut Pass)) {
        self.deliver(pass.writer);
        pass.samples = self.wants.samples.then(Vec::new);
        self.all.iter_mut().for_each(|service| step(service.as_mut(), &mut pass));
        for sample in pass.samples.into_iter().flatten() {
            self.gather(Event::Sample(sample), pass.writer);
        }
    }

    /// The same, for a flush. One service's failure does not keep the others from writing.
    pub fn write_each(
        &mut self,
        writer: &mut ProcessWriter,
        mut write: impl FnMut(&mut dyn Service, &mut ProcessWriter) -> Flushed,
    ) -> Flushed {
        self.deliver(writer);
        let outcomes = self.all.iter_mut().map(|service| write(service.as_mut(), writer));
        outcomes.fold(flushed(Ok(())), Flushed::and)
    }

    /// Lets each service answer from the others' summaries, and from the pipeline's `own`.
    pub fn answer(
        &mut self,
        control: &Control,
        own: impl Fn(&str, &ProcessWriter) -> Option<Batch>,
        writer: &mut ProcessWriter,
        is_last: bool,
    ) {
        self.deliver(writer);
        for place in 0..self.all.len() {
            let (before, rest) = self.all.split_at_mut(place);
            let Some((service, after)) = rest.split_first_mut() else { return };
            let summaries: Summaries = &|table| {
                let mut others = before.iter().chain(after.iter());
                own(table, writer).or_else(|| others.find_map(|it| it.summary(table, writer)))
            };
            service.answer(control, summaries, writer, is_last);
        }
    }

    pub fn define(&mut self, context: &Context) {
        self.all.iter_mut().for_each(|service| service.define(context));
    }

    pub fn longest_rest(&self) -> Duration {
        self.all.iter().filter_map(|service| service.longest_rest()).min().unwrap_or(Duration::MAX)
    }

    pub fn trace_bytes(&self) -> u64 {
        self.all.iter().map(|service| service.trace_bytes()).sum()
    }

    pub fn write_slices(&self) -> bool {
        self.all.iter().any(|service| service.writes_slices())
    }
}

/// The hot path: a test in line, and the rest out of it.
impl Services {
    #[inline(always)]
    pub fn span(&mut self, span: &Span, writer: &mut ProcessWriter) {
        if self.wants.spans {
            self.gather(Event::Span(*span), writer);
        }
    }

    #[inline(always)]
    pub fn join(&mut self, span: &Span, size: u64, writer: &mut ProcessWriter) {
        if self.wants.spans {
            self.gather(Event::Join(*span, size), writer);
        }
    }

    /// Call after [`span`](Self::span), for one that stands for `weight` executions.
    #[inline(always)]
    pub fn others(&mut self, span: &Span, weight: u64, writer: &mut ProcessWriter) {
        if self.wants.spans && weight > 1 {
            self.gather(Event::Others(*span, Weight::others_ns(weight, span.duration_ns)), writer);
        }
    }

    #[inline(always)]
    pub fn record(&mut self, record: &Record, writer: &mut ProcessWriter) {
        if self.wants.records {
            self.gather(Event::Record(record.clone()), writer);
        }
    }

    /// Takes rows of calls that are released as they come.
    #[inline(always)]
    pub fn passed_calls(
        &mut self,
        timeline: TimelineId,
        rows: &[PlainRow],
        writer: &mut ProcessWriter,
    ) {
        if self.want_events() {
            self.gather_calls(timeline, rows, writer);
        }
    }

    #[inline(always)]
    pub fn released(&mut self, row: &Communication, writer: &mut ProcessWriter) {
        if self.wants.released {
            self.gather(Event::Released(*row), writer);
        }
    }

    #[inline(always)]
    pub fn leaves(&mut self, like: &Span, leaves: &[Leaf], writer: &mut ProcessWriter) {
        if self.wants.spans {
            self.tell_listeners(writer, |service, writer| service.leaves(like, leaves, writer));
        }
    }

    #[inline(always)]
    pub fn slice(&mut self, slice: &[SliceMember], writer: &mut ProcessWriter) {
        if self.wants.slices {
            self.tell_listeners(writer, |service, writer| service.slice(slice, writer));
        }
    }

    #[inline(never)]
    fn gather_calls(
        &mut self,
        timeline: TimelineId,
        rows: &[PlainRow],
        writer: &mut ProcessWriter,
    ) {
        for plain in rows {
            let row = plain.row(timeline);
            self.record(&Record::Call(row, plain.cpu), writer);
            self.released(&row, writer);
        }
    }

    #[inline(never)]
    fn gather(&mut self, event: Event, writer: &mut ProcessWriter) {
        self.gathered.push(event);
        if self.gathered.len() >= BATCH_EVENTS {
            self.deliver(writer);
        }
    }

    #[inline(never)]
    fn tell_listeners(
        &mut self,
        writer: &mut ProcessWriter,
        tell: impl Fn(&mut dyn Service, &mut ProcessWriter),
    ) {
        self.deliver(writer);
        self.listeners.iter().for_each(|&place| tell(self.all[place].as_mut(), writer));
    }

    fn deliver(&mut self, writer: &mut ProcessWriter) {
        if self.gathered.is_empty() {
            return;
        }
        // Taken out, so that a batch at which a service panics does not come again in the last pass.
        let mut events = std::mem::take(&mut self.gathered);
        self.listeners.iter().for_each(|&place| self.all[place].events(&events, writer));
        events.clear();
        self.gathered = events;
    }
}
