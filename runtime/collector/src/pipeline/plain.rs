//! A batch of plain slices, on its way through the pipeline.

use laggard_dump::{Appender, ProcessWriter};
use laggard_record::{Context, ContextId, PlainSlices, SliceMember, Stretch};
use laggard_stream::{Slices, WorstSlices};

use super::{Pipeline, spots};

impl Slices for Traced<'_> {
    #[inline(always)]
    fn wants(&self, _: u64) -> bool {
        true
    }

    #[inline(always)]
    fn take(&mut self, slice: &[SliceMember]) {
        slice.iter().for_each(|member| self.0.push(*member, self.1));
    }
}

impl Slices for Worst<'_> {
    #[inline(always)]
    fn wants(&self, wait_ns: u64) -> bool {
        self.0.least_ns() < Some(wait_ns)
    }

    fn take(&mut self, slice: &[SliceMember]) {
        self.0.offer(slice);
    }
}

struct Traced<'a>(&'a mut Appender<SliceMember>, &'a mut ProcessWriter);
struct Worst<'a>(&'a mut WorstSlices);

impl<Describe: Fn(ContextId) -> Option<Context>> Pipeline<Describe> {
    #[inline(never)]
    pub(super) fn digest_plain(&mut self, batch: &mut PlainSlices) {
        let (mut newest, mut records) = (ContextId::ROOT, 0);
        for (slice, stretches) in batch.iter() {
            newest = newest.max(slice.join.map_or(newest, |join| join.context));
            for stretch in stretches {
                newest = newest.max(stretch.barrier);
                records += u64::from(
                    2 + stretch.shares.1 - stretch.shares.0 + u32::from(slice.join.is_some()),
                );
            }
        }
        self.need(batch.shares.iter().fold(newest, |newest, share| newest.max(share.context)));
        (self.records, self.changed) = (self.records + records, true);
        self.add_causes(batch);
        self.place_samples(batch);
        if self.is_tracing {
            self.analysis.plain(batch, &mut Traced(&mut self.slices, &mut self.writer));
            self.trace.plain(batch, &mut self.writer);
        } else {
            self.analysis.plain(batch, &mut Worst(&mut self.worst));
        }
    }

    fn place_samples(&mut self, batch: &PlainSlices) {
        for (thread, &timeline) in batch.timelines.iter().enumerate() {
            let Some(samples) = self.watcher.samples(timeline) else { continue };
            samples.stretches(batch.slices.len(), |at| {
                let stretch = &batch.stretches[at * batch.timelines.len() + thread];
                spots::Stretch::of(&batch.arrival(&batch.slices[at], thread, stretch))
            });
        }
    }

    /// Asks once for each thread whether anything disturbed it, and only then about each stretch.
    fn add_causes(
        &mut self,
        PlainSlices { timelines, slices, stretches, causes, .. }: &mut PlainSlices,
    ) {
        let (size, Some(last)) = (timelines.len(), slices.len().checked_sub(1)) else { return };
        causes.clear();
        causes.resize(2, Default::default());
        for (thread, &timeline) in timelines.iter().enumerate() {
            let (from_ns, to_ns) =
                (stretches[thread].start_ns, stretches[last * size + thread].arrival_ns);
            let overall = self.watcher.between(timeline, from_ns, to_ns);
            if overall.work_ns == to_ns - from_ns {
                continue;
            }
            for stretch in stretches[thread..=last * size + thread].iter_mut().step_by(size) {
                if overall.total_ns() == 0 {
                    stretch.causes = Stretch::UNKNOWN;
                    continue;
                }
                let own = self.watcher.between(timeline, stretch.start_ns, stretch.arrival_ns);
                if own.work_ns != stretch.work_ns() {
                    stretch.causes = causes.len() as u32;
                    causes.push(own);
                }
            }
        }
    }
}
