//! Where each thread's time goes: samples, joined to its stretches, tasks and calls, and summed.
//!
//! The threads do nothing for it. The kernel takes the samples, and the join is by time, here.

mod clock;
mod pace;
mod queue;
mod tally;

use std::io;

use laggard_dump::ProcessWriter;
use laggard_dump::tables::{HOT_SPOTS, HotSpot};
use laggard_record::{ContextId, LONG_SPAN_NS, Span, TimelineId};

use super::pauses::Pauses;
use clock::SampleClock;
pub(crate) use pace::Peers;
use queue::Queue;
pub(crate) use queue::Stretch;
use tally::Modules;
use tally::Tally;

/// The rows that are kept of threads that have ended.
const MOST_ENDED_ROWS: usize = 8192;
/// The table is replaced whole, so a larger one waits for more flushes.
const ROWS_A_FLUSH: usize = 2048;

#[derive(Clone, Copy)]
pub(crate) enum What {
    /// At this instruction.
    Running(u64),
    Faults(u64),
    Kernel,
    Preempted,
}

/// As in a [`HotSpot`].
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Place {
    thread: Option<u32>,
    barrier: Option<ContextId>,
    call: Option<ContextId>,
    is_in_call: bool,
    task: Option<Task>,
}

/// The tasks of one site that are about as long. A late one's samples can thus be told from its peers'.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Task {
    site: ContextId,
    least_ns: u64,
}

#[derive(Clone, Copy)]
pub(crate) struct Sample {
    time_ns: u64,
    what: What,
    /// How many it stands for.
    weight: u32,
    place: Place,
}

impl Sample {
    fn new(time_ns: u64, what: What) -> Self {
        Self { time_ns, what, weight: 1, place: Place::default() }
    }
}

/// One thread's samples, at each stage.
#[derive(Default)]
pub(crate) struct Sampled {
    pub clock: SampleClock,
    queue: Queue,
    tally: Tally,
}

impl Sampled {
    /// Takes so many of the thread's stretches, in order of time.
    #[inline]
    pub fn stretches(&mut self, count: usize, stretch: impl Fn(usize) -> Stretch) {
        // Stretches are only thinned if they are far more than would count as many.
        const THINNED: u64 = 1000;
        let is_thinned = count > 0 && stretch(0).is_sample;
        self.clock.activity.barriers += count as u64 * if is_thinned { THINNED } else { 1 };
        self.queue.stretches(count, stretch);
    }

    /// Takes a task that has ended, or a part of one.
    pub fn task(&mut self, span: &Span) {
        let least_ns =
            if span.duration_ns < LONG_SPAN_NS { 0 } else { 1 << span.duration_ns.ilog2() };
        self.queue.task(Task { site: span.context, least_ns }, span.start_ns, span.end_ns());
    }

    /// Takes its next MPI call. Empty polls do not count as one, since there may be work between them.
    #[inline]
    pub fn call(&mut self, call: ContextId, start_ns: u64, end_ns: u64) {
        self.clock.activity.calls += 1;
        self.queue.call(call, start_ns, end_ns);
    }
}

/// What a process keeps beside its threads' samples.
#[derive(Default)]
pub(crate) struct Spots {
    modules: Modules,
    ended: Vec<HotSpot>,
    unwritten_flushes: usize,
}

impl Spots {
    /// Sums what has been placed, and queues what is new.
    pub fn advance(&mut self, Sampled { clock, queue, tally }: &mut Sampled, pauses: &mut Pauses) {
        queue.settle(|sample| tally.add(sample, &mut self.modules));
        clock.fresh.retain(|sample| !pauses.hold(sample.time_ns, sample.time_ns));
        queue.extend(&mut clock.fresh);
    }

    pub fn retire(&mut self, timeline: TimelineId, sampled: &Sampled) {
        if self.ended.len() < MOST_ENDED_ROWS {
            let rows = self.rows(timeline, sampled);
            self.ended.extend(rows);
        }
    }

    /// With the samples that still wait for their place, as far as they have one.
    fn rows(
        &mut self,
        timeline: TimelineId,
        Sampled { queue, tally, .. }: &Sampled,
    ) -> Vec<HotSpot> {
        let mut tally = tally.clone();
        queue.held().for_each(|sample| tally.add(sample, &mut self.modules));
        tally.rows(timeline).collect()
    }

    pub fn write<'a>(
        &mut self,
        threads: impl Iterator<Item = (TimelineId, &'a Sampled)> + Clone,
        writer: &mut ProcessWriter,
        close: bool,
    ) -> io::Result<()> {
        let count = self.ended.len() + threads.clone().map(|(_, it)| it.tally.len()).sum::<usize>();
        self.unwritten_flushes += 1;
        if !close && self.unwritten_flushes * ROWS_A_FLUSH < count {
            return Ok(());
        }
        self.unwritten_flushes = 0;
        let mut rows: Vec<_> = threads.flat_map(|(timeline, it)| self.rows(timeline, it)).collect();
        rows.extend(self.ended.iter().cloned());
        if rows.is_empty() { Ok(()) } else { writer.replace(&HOT_SPOTS, rows) }
    }
}
