//! Address sampling's part in a pass of the collector, and its tables.

use std::io;
use std::time::Duration;

use laggard_dump::tables::*;
use laggard_dump::{Appender, ProcessWriter};
use laggard_locality::Locality;
use laggard_memory::Sampler;
use laggard_probe::{Clock, Reader, registry};
use laggard_record::{Context, ContextId, Kind, Span};

use crate::Pipeline;
use crate::silence::{OPENMP_RUNTIMES, has_library};

/// How often samples are read: before the ring of page faults fills, or the pages are unmapped.
/// Subscribers are served as often.
const INTERVAL: Duration = Duration::from_millis(20);

/// Whether the process has a parallel runtime. If so it is sampled from its start, since serial
/// initialisation comes before the first parallel region. A shell still leaves nothing.
pub(crate) fn is_parallel_program() -> bool {
    has_library(&OPENMP_RUNTIMES) || has_library(&["libmpi"])
}

pub(crate) struct Memory {
    pub locality: Locality,
    pub samples: Appender<AddressSample>,
    reader: laggard_memory::Reader,
    new: Vec<Sampler>,
    /// The spans that were open before this pass drained the rings.
    open: Vec<Span>,
    /// When the pass before this one began, and when this one did.
    passes_ns: [u64; 2],
    /// By context, whether a thread only waits in it.
    waits: Vec<bool>,
}

impl Memory {
    pub fn new() -> Self {
        let (locality, reader, new, open, passes_ns, waits) = Default::default();
        let samples = Appender::with_batches_of(4096, ADDRESS_SAMPLES);
        Self { locality, samples, reader, new, open, passes_ns, waits }
    }

    /// Before the rings are drained, so that each sample is there when its span comes.
    fn begin_pass(&mut self, readers: &[Reader], clock: &Clock, now_ns: u64) {
        let alive: Vec<_> = readers.iter().map(Reader::thread).collect();
        self.passes_ns = [self.passes_ns[1], now_ns];
        self.reader.update(std::mem::take(&mut self.new), &alive, now_ns, &mut self.locality);
        self.reader.read(now_ns, &mut self.locality);
        self.open.clear();
        readers.iter().for_each(|reader| reader.open_spans(clock, &mut self.open));
    }

    /// Counts the samples of earlier passes, whose spans have surely come, or with `is_last` all.
    fn end_pass(
        &mut self,
        is_last: bool,
        mut emit: impl FnMut(&mut Appender<AddressSample>, AddressSample),
    ) {
        let Self { locality, samples, reader, open, waits, .. } = self;
        reader.read_reported(locality);
        let is_waiting = |context: ContextId| {
            while waits.len() <= context.index()
                && let Some(next) = registry::describe(ContextId(waits.len() as u32))
            {
                let is_idle =
                    matches!(next.kind, Kind::Barrier | Kind::Taskwait | Kind::OrderedWait);
                waits.push(is_idle || next.kind.is_lock_wait());
            }
            waits.get(context.index()) == Some(&true)
        };
        let until_ns = if is_last { u64::MAX } else { self.passes_ns[0] };
        locality.settle(open, until_ns, is_waiting, |sample| emit(samples, sample));
    }

    pub fn write_summaries(&self, writer: &mut ProcessWriter) -> io::Result<()> {
        // Objects come first, so that a kill leaves no row that refers to an unknown one.
        writer.replace(&DATA_OBJECTS, self.locality.objects().iter().cloned())?;
        writer.replace(&LOCALITY, self.locality.traffic())?;
        writer.replace(&SLICE_LOCALITY, self.locality.slices())?;
        writer.replace(&FIRST_TOUCHES, self.locality.touches())?;
        writer.replace(&OBJECT_PARTS, self.locality.parts())?;
        writer.replace(&SAMPLING, [self.reader.status(&self.locality)])
    }
}

/// Without `LAGGARD_MEMORY`, there is nothing to sample.
impl<Describe: Fn(ContextId) -> Option<Context>> Pipeline<Describe> {
    pub(crate) fn add_samplers(&mut self, take: impl FnOnce() -> Vec<Sampler>) {
        if let Some(memory) = &mut self.memory {
            memory.new.extend(take());
        }
    }

    pub(crate) fn begin_sampling(&mut self, readers: &[Reader], clock: &Clock, now_ns: u64) {
        self.memory.iter_mut().for_each(|memory| memory.begin_pass(readers, clock, now_ns));
    }

    pub(crate) fn end_sampling(&mut self, is_last: bool) {
        let is_tracing = self.is_tracing();
        if let Some(memory) = &mut self.memory {
            memory.end_pass(is_last, |samples, sample| {
                self.feed.take(std::slice::from_ref(&sample), &self.writer);
                if is_tracing {
                    samples.push(sample, &mut self.writer);
                }
            });
        }
    }

    pub(crate) fn longest_rest(&self) -> Duration {
        if self.memory.is_none() && self.feed.is_empty() { Duration::MAX } else { INTERVAL }
    }
}
