//! The trait between the collector and all that it records beside the pipeline's own tables.

use std::path::Path;
use std::time::Duration;

use laggard_dump::tables::{AddressSample, Process};
use laggard_dump::{Batch, Flushed, ProcessWriter};
use laggard_probe::{Clock, Reader};
use laggard_record::{Communication, Context, Leaf, Record, SliceMember, Span, Thread, TimelineId};
use laggard_stream::WorstSlices;

use crate::host::control::Control;

/// Something that arrives singly, and is gathered into batches for the services.
pub(crate) enum Event {
    Span(Span),
    /// A parallel region's span on the thread that forked it, and the size of its team.
    Join(Span, u64),
    /// After a sample's span, the time of the skipped executions that it stands for.
    Others(Span, u64),
    /// Any record but a span, with its causes. A call's row comes before its span.
    Record(Record),
    /// A call's row again, once it is complete and in order of time.
    Released(Communication),
    Sample(AddressSample),
}

/// What a service needs to be handed. It may also get what another one wants.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) struct Wants {
    /// [`Event::Span`], [`Event::Join`], [`Event::Others`] and leaves.
    pub spans: bool,
    pub records: bool,
    pub slices: bool,
    pub released: bool,
    pub samples: bool,
}

/// What the collector means to do in a pass.
#[derive(Clone, Copy)]
pub(crate) struct Plan {
    /// The pass drains every record made before this time.
    pub until_ns: u64,
    /// Whether the files are flushed after it.
    pub will_flush: bool,
    /// Whether the run is closed after it.
    pub is_last: bool,
}

/// A pass of the collector over the rings, as a service sees it.
pub(crate) struct Pass<'a> {
    pub plan: Plan,
    pub control: &'a Control,
    pub clock: &'a Clock,
    /// One for each thread that has not been retired.
    pub readers: &'a [Reader],
    pub is_tracing: bool,
    pub writer: &'a mut ProcessWriter,
    /// Where a service leaves the address samples that it has placed, if another wants them.
    pub samples: Option<Vec<AddressSample>>,
}

/// Gives a summary by its table's name, or nothing if the process does not keep it.
pub(crate) type Summaries<'a> = &'a dyn Fn(&str) -> Option<Batch>;

/// Every method does nothing unless a service says otherwise. Those of a pass are listed in the
/// order of their calls. Before any call but `define`, a service has had every earlier event.
#[allow(unused_variables)]
pub(crate) trait Service {
    /// Meets the host's other processes, which have their files in `common`.
    fn join_host(&mut self, common: &Path, host: &str, writer: &mut ProcessWriter) {}

    /// After a pause for a fork. Returns a warning, if the pause did harm.
    fn resume(&mut self, paused_ns: u64) -> Option<String> {
        None
    }

    /// Takes what the application's threads have left for it. All that they recorded before will be
    /// drained in this pass.
    fn begin_pass(&mut self, control: &Control) {}

    /// Holds from `begin_pass` until the next.
    fn wants(&self) -> Wants {
        Wants::default()
    }

    fn add_thread(&mut self, thread: Thread) {}

    fn before_drain(&mut self, pass: &mut Pass) {}

    /// Takes each context in order of id, before any event that names it.
    fn define(&mut self, context: &Context) {}

    /// Takes a batch in the order of draining, which leaves and slices keep to as well.
    fn events(&mut self, events: &[Event], writer: &mut ProcessWriter) {}

    /// Takes consecutive spans, each of which is `leaf.span(like)`.
    fn leaves(&mut self, like: &Span, leaves: &[Leaf], writer: &mut ProcessWriter) {}

    /// Takes a solved slice.
    fn slice(&mut self, slice: &[SliceMember], writer: &mut ProcessWriter) {}

    /// After each ring has had a turn, and the slices which that closed are solved.
    fn end_turn(&mut self, writer: &mut ProcessWriter) {}

    /// After a thread's last record.
    fn retire(&mut self, timeline: TimelineId, time_ns: u64, writer: &mut ProcessWriter) {}

    /// Every record has come. In the last pass, some slices are still to be solved.
    fn after_drain(&mut self, pass: &mut Pass) {}

    /// Every slice has come too.
    fn end_pass(&mut self, pass: &mut Pass) {}

    /// Writes the rows that it appends. With `close`, also the footers; that may be tried twice.
    fn flush(&mut self, worst: &WorstSlices, writer: &mut ProcessWriter, close: bool) -> Flushed {
        flushed(Ok(()))
    }

    /// Replaces its summaries, after the pipeline's, and completes the process's row.
    fn write_summaries(
        &mut self,
        process: &mut Process,
        writer: &mut ProcessWriter,
        close: bool,
    ) -> Flushed {
        flushed(Ok(()))
    }

    /// Last in a pass, answers whoever waits for one.
    fn answer(
        &mut self,
        control: &Control,
        summaries: Summaries,
        writer: &ProcessWriter,
        is_last: bool,
    ) {
    }

    /// How long the collector may sleep from now.
    fn longest_rest(&self) -> Option<Duration> {
        None
    }

    /// One of its summaries as it stands, if it has a table of this name.
    fn summary(&self, table: &str, writer: &ProcessWriter) -> Option<Batch> {
        None
    }

    /// What it has written that counts against the trace's limit.
    fn trace_bytes(&self) -> u64 {
        0
    }

    /// Whether it writes the table of slices, which otherwise has only the worst.
    fn writes_slices(&self) -> bool {
        false
    }
}

/// The outcome of replacing tables, without which the run is not whole.
pub(crate) fn flushed(outcome: std::io::Result<()>) -> Flushed {
    Flushed { unwritten: 0, whole: outcome.is_ok(), error: outcome.err() }
}

/// The time from now until `due_ns` on the monotonic clock.
pub(super) fn rest_until(due_ns: u64) -> Duration {
    Duration::from_nanos(due_ns.saturating_sub(laggard_probe::monotonic_ns()))
}
