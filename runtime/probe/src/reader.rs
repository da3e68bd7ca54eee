//! The collector's end of a thread's ring: slots in, records out.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use laggard_record::{
    Communication, Gap, GapKind, Kind, Leaf, Record, Span, TaskId, TeamId, Thread, Transfer,
};

use crate::clock::{Clock, ticks};
use crate::cpu::NO_CPU;
use crate::decoder::{Decoder, LEAVES};
use crate::frames::{DEEPEST, Frame, Stack};
use crate::joins::Joins;
use crate::ring::Consumer;
use crate::thread::{Lease, warn_not_ended};
use crate::wire::{Tag, Wide, is_narrow};

/// The work of one drain, in wide records or runs of narrow ones.
const BATCH: usize = 256;
/// A run of narrow records counts for this many wide ones when it is full.
const FULL_RUN: usize = 32;

/// Where records go.
pub trait Sink {
    /// Takes a [`Record::Span`].
    fn span(&mut self, span: &Span);
    /// Takes any other record.
    fn record(&mut self, record: Record);
    /// Takes the one row of an MPI call, and then the call's span.
    fn call(&mut self, row: Communication, span: &Span) {
        self.record(Record::Call(row, span.cpu));
        self.span(span);
    }
    /// Takes a parallel region's span on the thread that forked it, and the size of its team.
    #[inline(always)]
    fn join(&mut self, span: &Span, _size: u64) {
        self.span(span);
    }
    /// Takes consecutive spans, each of which is `leaf.span(like)`.
    fn leaves(&mut self, like: &Span, leaves: &[Leaf]) {
        leaves.iter().for_each(|leaf| self.span(&leaf.span(like)));
    }
}

impl Sink for Vec<Record> {
    fn span(&mut self, span: &Span) {
        self.push(Record::Span(*span));
    }

    fn record(&mut self, record: Record) {
        self.push(record);
    }
}

/// Reads one thread's records.
pub struct Reader {
    thread: Thread,
    consumer: Consumer,
    stack: Arc<Stack>,
    /// What narrow records leave out.
    last_span: Span,
    /// The losses that gap records have told of.
    marked: u64,
    /// When the last record was made.
    last_ns: u64,
    last_cpu: Option<u16>,
    leaves: Box<[Leaf; LEAVES]>,
    _lease: Lease,
}

impl Reader {
    pub(crate) fn new(
        thread: Thread,
        consumer: Consumer,
        stack: Arc<Stack>,
        _lease: Lease,
    ) -> Self {
        Self {
            thread,
            consumer,
            stack,
            last_span: Span::default(),
            marked: 0,
            last_ns: thread.start_ns,
            last_cpu: None,
            leaves: crate::boxed_array(Leaf::default()),
            _lease,
        }
    }

    /// The thread.
    pub fn thread(&self) -> Thread {
        self.thread
    }

    /// The number of records that the thread has lost.
    pub fn dropped(&self) -> u64 {
        self.stack.dropped.load(Relaxed)
    }

    /// Whether the thread has ended. If so, nothing more will enter its ring.
    pub fn is_retired(&self) -> bool {
        self.stack.retired.load(Acquire)
    }

    /// When the last record that was delivered was made. Those still in the ring are no earlier.
    pub fn last_ns(&self) -> u64 {
        self.last_ns
    }

    /// The CPU of the last record since the previous call, if there was one.
    pub fn take_cpu(&mut self) -> Option<u16> {
        self.last_cpu.take()
    }

    /// The MPI call that the thread is in, up to now. The thread may be moving on, so the answer is
    /// only to be trusted for a call that has lasted.
    pub fn pending_call(&self, clock: &Clock) -> Option<Communication> {
        let top = self.stack.top();
        let (start_ns, context) = (clock.ns(top.start()), top.context());
        let [first, second] = self.stack.purpose.each_ref().map(|word| word.load(Relaxed));
        let (timeline, duration_ns) =
            (self.thread.timeline, clock.now_ns().saturating_sub(start_ns));
        let purpose = Transfer([first, second, 0]).row();
        (top.label().kind() == Kind::Mpi).then_some(Communication {
            timeline,
            thread: timeline.0,
            context,
            start_ns,
            duration_ns,
            ..purpose
        })
    }

    /// Outermost first.
    fn open_frames(&self) -> impl Iterator<Item = &Frame> {
        let all = (1..=self.stack.depth().min(DEEPEST)).map(|depth| self.stack.frame(depth));
        all.filter(|frame| !frame.is_disowned())
    }

    /// Adds what the thread is in, innermost first and with no duration. It may be moving on, so
    /// each is only to be trusted for times that are well past.
    pub fn open_spans(&self, clock: &Clock, spans: &mut Vec<Span>) {
        let (timeline, first) = (self.thread.timeline, spans.len());
        let mut span = Span { timeline, thread: timeline.0, ..Span::default() };
        for frame in self.open_frames() {
            let (label, value) = (frame.label(), frame.value());
            match label.kind() {
                Kind::Parallel => {
                    (span.thread, span.team, span.task) = (label.detail(), TeamId::new(value), None)
                }
                Kind::Task => span.task = TaskId::new(value),
                _ => {}
            }
            spans.push(Span {
                context: frame.context(),
                start_ns: clock.ns(frame.start()),
                ..span
            });
        }
        spans[first..].reverse();
    }

    /// Delivers a batch of records, and returns whether there may be more.
    #[inline]
    pub fn drain(&mut self, clock: &Clock, joins: &mut Joins, sink: &mut impl Sink) -> bool {
        let decoder = Decoder { timeline: self.thread.timeline, clock };
        let mut slots = self.consumer.drain();
        let mut done = 0;
        while done < BATCH {
            done += 1;
            let Some(head) = slots.next() else { return false };
            if is_narrow(head) {
                let leaves = decoder.leaves(head, &mut slots, &mut self.leaves);
                let last = leaves[leaves.len() - 1];
                (self.last_ns, self.last_cpu) = (last.start_ns + last.duration_ns, last.cpu);
                sink.leaves(&self.last_span, leaves);
                done += leaves.len() * FULL_RUN / LEAVES;
                continue;
            }
            let (Some(second), Some(third)) = (slots.next(), slots.next()) else { return false };
            let wide = Wide::decode([head, second, third]);
            (self.last_ns, self.last_cpu) = match wide.tag {
                Tag::WholeCall => {
                    let call = decoder.whole_call(&wide, &self.last_span, sink);
                    (call.start_ns + call.duration_ns, call.cpu)
                }
                Tag::Task => {
                    let event = decoder.task_event(&wide);
                    sink.record(Record::Task(event));
                    (event.time_ns, event.cpu)
                }
                Tag::Span | Tag::Loop | Tag::Join | Tag::UntilJoin | Tag::Arrival => {
                    let span = decoder.span(&wide);
                    if wide.tag == Tag::Span {
                        self.last_span = span;
                    }
                    decoder.deliver_construct(span, &wide, joins, sink);
                    (span.end_ns(), span.cpu)
                }
                tag => {
                    self.marked += if tag == Tag::Gap { wide.first } else { 0 };
                    let cpu = decoder.deliver_other([head, second, third], sink);
                    (clock.ns(wide.end), cpu)
                }
            };
        }
        true
    }

    /// After the last drain, marks any final losses and ends whatever the thread left open.
    pub fn finish(&mut self, clock: &Clock, joins: &mut Joins, sink: &mut impl Sink) {
        let decoder = Decoder { timeline: self.thread.timeline, clock };
        let now = ticks();
        let here =
            Wide { thread: self.thread.timeline.0, cpu: NO_CPU, end: now, ..Wide::default() };
        if let lost @ 1.. = self.dropped().saturating_sub(self.marked) {
            sink.record(Record::Gap(Gap {
                timeline: self.thread.timeline,
                thread: here.thread,
                team: None,
                kind: GapKind::Detail,
                start_ns: self.last_ns,
                duration_ns: clock.ns(now).saturating_sub(self.last_ns),
                lost,
            }));
        }

        let mut open = Vec::new();
        let mut place = here;
        for frame in self.open_frames() {
            let label = frame.label();
            match label.kind() {
                Kind::Parallel => {
                    place = Wide { thread: label.detail(), team: frame.value(), ..here }
                }
                Kind::Task => place.second = frame.value(),
                _ => {}
            }
            let (context, start, first) = (frame.context(), frame.start().min(now), frame.nested());
            open.push((label, Wide { context, start, first, ..place }));
        }
        // An idle worker is still in the barrier that ended its last team.
        if let [.., (outer, parallel), (inner, barrier)] = open[..]
            && (outer.kind(), inner.kind()) == (Kind::Parallel, Kind::Barrier)
            && parallel.thread != 0
        {
            let (tag, end) = (Tag::UntilJoin, barrier.start);
            for wide in
                [Wide { tag, end, second: 0, ..barrier }, Wide { tag, end, second: 1, ..parallel }]
            {
                decoder.deliver_construct(decoder.span(&wide), &wide, joins, sink);
            }
            open.truncate(open.len() - 2);
        }
        let mut inner = 0;
        for (label, wide) in open.into_iter().rev() {
            if label.kind() == Kind::Region {
                warn_not_ended(label);
            }
            sink.span(&decoder.span(&Wide { first: wide.first.saturating_add(inner), ..wide }));
            inner = now - wide.start;
        }
    }
}
