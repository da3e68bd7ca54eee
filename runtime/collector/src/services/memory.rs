//! Address sampling's part in a pass of the collector, and its tables.

use std::io;
use std::time::Duration;

use laggard_dump::tables::*;
use laggard_dump::{Appender, Batch, Flushed, ProcessWriter};
use laggard_locality::Locality;
use laggard_memory::Sampler;
use laggard_probe::{Reader, registry};
use laggard_record::{ContextId, Kind, Leaf, OPENMP_RUNTIMES, Record, SliceMember, Span};
use laggard_stream::WorstSlices;

use super::{Event, Pass, Service, Wants, flushed};
use crate::host::control::Control;
use crate::host::silence::has_library;

/// How often samples are read: before the ring of page faults fills, or the pages are unmapped.
const INTERVAL: Duration = Duration::from_millis(20);

/// Whether the process has a parallel runtime. If so it is sampled from its start, since serial
/// initialisation comes before the first parallel region. A shell still leaves nothing.
pub(crate) fn is_parallel_program() -> bool {
    has_library(&OPENMP_RUNTIMES) || has_library(&["libmpi"])
}

pub(crate) struct Memory {
    locality: Locality,
    samples: Appender<AddressSample>,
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

    fn write(&self, writer: &mut ProcessWriter) -> io::Result<()> {
        // Objects come first, so that a kill leaves no row that refers to an unknown one.
        writer.replace(&DATA_OBJECTS, self.locality.objects().iter().cloned())?;
        writer.replace(&LOCALITY, self.locality.traffic())?;
        writer.replace(&SLICE_LOCALITY, self.locality.slices())?;
        writer.replace(&FIRST_TOUCHES, self.locality.touches())?;
        writer.replace(&OBJECT_PARTS, self.locality.parts())?;
        writer.replace(&SAMPLING, [self.reader.status(&self.locality)])
    }
}

impl Service for Memory {
    fn begin_pass(&mut self, control: &Control) {
        let new = std::mem::take(&mut *control.samplers.lock());
        self.new.extend(new);
    }

    fn wants(&self) -> Wants {
        Wants { spans: true, records: true, slices: true, ..Wants::default() }
    }

    /// Before the rings are drained, so that each sample is there when its span comes.
    fn before_drain(&mut self, Pass { plan, clock, readers, .. }: &mut Pass) {
        let now_ns = plan.until_ns;
        let alive: Vec<_> = readers.iter().map(Reader::thread).collect();
        self.passes_ns = [self.passes_ns[1], now_ns];
        self.reader.update(std::mem::take(&mut self.new), &alive, now_ns, &mut self.locality);
        self.reader.read(now_ns, &mut self.locality);
        self.open.clear();
        readers.iter().for_each(|reader| reader.open_spans(clock, &mut self.open));
    }

    fn events(&mut self, events: &[Event], _: &mut ProcessWriter) {
        for event in events {
            match event {
                Event::Span(span) | Event::Join(span, _) => self.locality.span(span),
                Event::Record(record @ (Record::Object(_) | Record::Access(_))) => {
                    self.locality.record(record)
                }
                _ => {}
            }
        }
    }

    fn leaves(&mut self, like: &Span, leaves: &[Leaf], _: &mut ProcessWriter) {
        leaves.iter().for_each(|leaf| self.locality.span(&leaf.span(like)));
    }

    fn slice(&mut self, slice: &[SliceMember], _: &mut ProcessWriter) {
        self.locality.slice(slice);
    }

    /// Counts the samples of earlier passes, whose spans have surely come, or in the last pass all.
    fn after_drain(&mut self, pass: &mut Pass) {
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
        let until_ns = if pass.plan.is_last { u64::MAX } else { self.passes_ns[0] };
        locality.settle(open, until_ns, is_waiting, |sample| {
            pass.samples.iter_mut().for_each(|wanted| wanted.push(sample.clone()));
            if pass.is_tracing {
                samples.push(sample, pass.writer);
            }
        });
    }

    fn flush(&mut self, _: &WorstSlices, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.samples.flush(writer, close)
    }

    fn write_summaries(&mut self, _: &mut Process, writer: &mut ProcessWriter, _: bool) -> Flushed {
        flushed(self.write(writer))
    }

    fn longest_rest(&self) -> Option<Duration> {
        Some(INTERVAL)
    }

    fn summary(&self, table: &str, writer: &ProcessWriter) -> Option<Batch> {
        Some(match table {
            "data_objects" => {
                writer.batch(&Vec::from_iter(self.locality.objects().iter().cloned()))
            }
            "locality" => writer.batch(&Vec::from_iter(self.locality.traffic())),
            "slice_locality" => writer.batch(&self.locality.slices()),
            "first_touches" => writer.batch(&Vec::from_iter(self.locality.touches())),
            _ => return None,
        })
    }

    fn trace_bytes(&self) -> u64 {
        self.samples.len()
    }
}
