//! Writes the threads' timed samples, and the instances that they fell in.

use laggard_counters::Event;
use laggard_dump::tables::{SAMPLED_INSTANCES, SAMPLES, Sample, SampledInstance};
use laggard_dump::{Appender, Flushed, ProcessWriter};
use laggard_probe::{arrivals, registry};
use laggard_record::TimelineId;
use rustc_hash::FxHashMap;

use super::instances::{Instance, Reading, Sampled};

pub(super) struct Samples {
    limit: u64,
    samples: Appender<Sample>,
    instances: Appender<SampledInstance>,
}

impl Samples {
    /// Both tables together stop at `limit` bytes.
    pub fn new(limit: u64) -> Self {
        Self { limit, samples: Appender::new(SAMPLES), instances: Appender::new(SAMPLED_INSTANCES) }
    }

    pub fn add(
        &mut self,
        timeline: TimelineId,
        sampled: Sampled,
        events: &[Event],
        writer: &mut ProcessWriter,
    ) {
        if sampled.lost > 0 {
            registry::warn("lost samples", || "some timed samples were lost".into());
        }
        if !sampled.readings.is_empty() && self.samples.len() + self.instances.len() >= self.limit {
            registry::warn("sample limit", || {
                "the timed samples reached LAGGARD_TRACE_LIMIT, so they end early".into()
            });
        }
        if self.samples.len() + self.instances.len() >= self.limit {
            return;
        }
        let (name, mut known) = (|at: usize| events[at].name.clone(), FxHashMap::default());
        for Reading { time_ns, context, address, count } in sampled.readings {
            let now = *known.entry(address).or_insert_with(|| registry::locate(address));
            let located = arrivals::locate_then(address, time_ns, now);
            let ((module, address), (event, count)) = (located.unzip(), count.unzip());
            let event = event.map(name);
            let row = Sample { timeline, time_ns, context, module, address, event, count };
            self.samples.push(row, writer);
        }
        for instance in sampled.instances {
            let Instance { context, is_burst, start_ns, duration_ns, .. } = instance;
            let (event, (before, count)) = (instance.event.map(name), instance.counts.unzip());
            let row = SampledInstance {
                timeline,
                context,
                is_burst,
                start_ns,
                duration_ns,
                event,
                before,
                count,
            };
            self.instances.push(row, writer);
        }
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> Flushed {
        self.samples.flush(writer, close).and(self.instances.flush(writer, close))
    }
}
