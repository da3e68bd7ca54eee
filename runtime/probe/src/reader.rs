//! The collector's end of a thread's ring: slots in, records out.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed};

use laggard_record::{
    Communication, Estimate, Kind, Leaf, PlainRow, PlainSlices, Record, Skipped, Span, Stretch,
    TaskId, TeamId, Thread, TimelineId, Transfer,
};

use crate::call_runs::CallRuns;
use crate::clock::Clock;
use crate::decoder::{Decoder, LEAVES};
use crate::frames::{DEEPEST, Frame, Stack};
use crate::joins::Joins;
use crate::plain::wire::{Expander, Header};
use crate::ring::{Consumer, Drain};
use crate::thinning::Taken;
use crate::thread::Lease;
use crate::wire::{Tag, Wide, has_tag, is_narrow};

mod leftovers;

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
    /// Takes consecutive rows of a thread's MPI calls. The spans of the calls follow.
    fn calls(&mut self, timeline: TimelineId, rows: &[PlainRow]) {
        rows.iter().for_each(|row| self.record(Record::Call(row.row(timeline), row.cpu)));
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
    /// Whether a [`Zipper`](crate::Zipper) may call [`plain`](Self::plain), and calls may come in runs.
    fn takes_plain(&self) -> bool {
        false
    }
    /// Takes whole slices. Their causes are for it to fill in.
    fn plain(&mut self, batch: &mut PlainSlices) {
        batch.records().into_iter().for_each(|record| self.record(record));
    }
    /// Takes what stands for the records that a budget left out.
    fn estimate(&mut self, _estimate: Estimate) {}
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
    pub(crate) expander: Expander,
    /// The plain stretch at which the last drain stopped.
    pub(crate) next_plain: Option<Header>,
    /// What has been delivered of the thread's tallies, and when.
    taken: (Taken, u64),
    calls: CallRuns,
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
            expander: Expander::default(),
            next_plain: None,
            taken: (Taken::default(), thread.start_ns),
            calls: CallRuns::default(),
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

    /// The number of slots of its ring that have been read.
    pub fn slots_read(&self) -> u64 {
        self.consumer.taken() as u64
    }

    /// Delivers the counts of what the thread has skipped since the last call.
    pub fn take_skipped(&mut self, now_ns: u64, sink: &mut impl Sink) {
        let timeline = self.thread.timeline;
        let period_ns = now_ns.saturating_sub(std::mem::replace(&mut self.taken.1, now_ns));
        self.stack.tallies.take(&mut self.taken.0, |context, count, items| {
            sink.estimate(Estimate::Skipped(Skipped {
                timeline,
                context,
                count,
                items,
                period_ns,
            }));
        });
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
        self.deliver(BATCH, false, clock, joins, sink)
    }

    /// The same, but it stops at a plain stretch.
    #[inline]
    pub(crate) fn drain_to_plain(
        &mut self,
        clock: &Clock,
        joins: &mut Joins,
        sink: &mut impl Sink,
    ) -> bool {
        self.next_plain.is_some() || self.deliver(BATCH, true, clock, joins, sink)
    }

    /// Delivers that stretch as ordinary records.
    pub(crate) fn expand_next(&mut self, clock: &Clock, joins: &mut Joins, sink: &mut impl Sink) {
        self.deliver(1, false, clock, joins, sink);
    }

    /// What is in the ring.
    #[inline(always)]
    pub(crate) fn slots(&mut self) -> Drain<'_> {
        self.consumer.drain()
    }

    /// Frees so many slots, which have been read and end with this stretch.
    pub(crate) fn pass_over(&mut self, slots: usize, last: &Stretch) {
        self.consumer.drain().discard(slots);
        (self.last_ns, self.last_cpu, self.next_plain) = (last.arrival_ns, last.cpu, None);
    }

    #[inline(never)]
    fn deliver(
        &mut self,
        most: usize,
        stops_at_plain: bool,
        clock: &Clock,
        joins: &mut Joins,
        sink: &mut impl Sink,
    ) -> bool {
        let decoder = Decoder { timeline: self.thread.timeline, clock };
        let mut slots = self.consumer.drain();
        let mut done = 0;
        self.next_plain = None;
        while done < most {
            done += 1;
            if stops_at_plain && slots.peek(0).is_some_and(|head| has_tag(head, Tag::Stretch)) {
                self.next_plain = Header::peek(&slots, 0);
                self.last_ns = self.next_plain.map_or(self.last_ns, |it| clock.ns(it.arrived()));
                return true;
            }
            let Some(head) = slots.next() else { return false };
            if is_narrow(head) {
                let leaves = decoder.leaves(head, &mut slots, &mut self.leaves);
                let last = leaves[leaves.len() - 1];
                (self.last_ns, self.last_cpu) = (last.start_ns + last.duration_ns, last.cpu);
                sink.leaves(&self.last_span, leaves);
                done += leaves.len() * FULL_RUN / LEAVES;
                continue;
            }
            if Expander::is_compact(head) {
                self.expander.expand(head, &mut slots, |wide| {
                    let span = decoder.span(wide);
                    decoder.deliver_construct(span, wide, joins, sink);
                    (self.last_ns, self.last_cpu) = (span.end_ns(), span.cpu);
                });
                continue;
            }
            let (Some(second), Some(third)) = (slots.next(), slots.next()) else { return false };
            let wide = Wide::decode([head, second, third]);
            (self.last_ns, self.last_cpu) = match wide.tag {
                Tag::PlainRow | Tag::WholeCall => {
                    let rows =
                        self.calls.deliver(&decoder, &wide, &mut slots, &self.last_span, sink);
                    done += rows.len() * FULL_RUN / LEAVES;
                    let call = &rows[rows.len() - 1];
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
}
