//! Puts samples, spans and objects into one order of time.

use std::sync::Arc;

use laggard_dump::tables::{
    AddressSample, DataObject, FirstTouch, ObjectParts, SliceTraffic, Traffic,
};
use laggard_record::{Access, ContextId, Object, Record, SliceMember, Span, TimelineId};

use crate::objects::Objects;
use crate::placing::Placing;
use crate::sample::Place;
use crate::slices::Slices;
use crate::tallies::Tallies;
use crate::{Block, Change, ObjectKind, Sample, Source};

/// The reported accesses, and the changes to objects, that may wait to be settled.
const MAX_WAITING: usize = 65_536;

/// One process's locality.
#[derive(Default)]
pub struct Locality {
    placing: Placing,
    reported: Vec<Access>,
    changes: Vec<(u64, ObjectKind, Change)>,
    /// By kind, when the last change that found no room happened.
    missed: Vec<(ObjectKind, u64)>,
    objects: Objects,
    tallies: Tallies,
    slices: Slices,
    /// The threads that have ended, and when.
    retired: Vec<(u64, TimelineId)>,
    lost: u64,
}

impl Locality {
    /// Takes the kernel's samples, which are all those up to `read_ns`, before the spans of a pass.
    pub fn samples(&mut self, samples: impl Iterator<Item = Sample>, read_ns: u64) {
        self.placing.add(samples, read_ns);
    }

    /// Takes a completed span.
    #[inline(never)]
    pub fn span(&mut self, span: &Span) {
        self.placing.span(span);
    }

    /// Takes a closed slice.
    #[inline(never)]
    pub fn slice(&mut self, members: &[SliceMember]) {
        self.slices.close(members);
    }

    /// Frees what is kept about a thread, once its samples up to `time_ns` have been counted.
    pub fn retire(&mut self, timeline: TimelineId, time_ns: u64) {
        self.retired.push((time_ns, timeline));
    }

    /// Takes any other record.
    #[inline(never)]
    pub fn record(&mut self, record: &Record) {
        match record {
            Record::Access(_) if self.reported.len() >= MAX_WAITING => self.lost += 1,
            Record::Access(access) => self.reported.push(*access),
            Record::Object(Object { time_ns, name, address, element_size, count, .. }) => {
                let bytes = element_size.unwrap_or(0).saturating_mul(count.unwrap_or(0));
                let (start, element_size) = (*address, *element_size);
                let change = name.clone().map_or(Change::End(start), |name| {
                    Change::Begin(Block {
                        start,
                        bytes,
                        name: Some(name),
                        site: None,
                        element_size,
                    })
                });
                self.change(*time_ns, ObjectKind::Tracked, change);
            }
            _ => {}
        }
    }

    /// Takes a change to the objects of a kind.
    pub fn change(&mut self, time_ns: u64, kind: ObjectKind, change: Change) {
        if self.changes.len() < MAX_WAITING {
            self.changes.push((time_ns, kind, change));
        } else if let Some((_, last_ns)) = self.missed.iter_mut().find(|it| it.0 == kind) {
            *last_ns = time_ns.max(*last_ns);
        } else {
            self.missed.push((kind, time_ns));
        }
    }

    /// Has `complete` fill in the nodes of the accesses that the program has reported.
    pub fn take_reported(&mut self, complete: impl FnOnce(&mut [Sample])) {
        let sample = |&Access { timeline, time_ns, address, is_write, cpu, .. }: &Access| {
            let (source, is_write) = (Source::Reported, Some(is_write));
            Sample { source, timeline, time_ns, address, is_write, cpu, ..Sample::default() }
        };
        let mut samples: Vec<Sample> = self.reported.iter().map(sample).collect();
        complete(&mut samples);
        let place = |Access { context, thread, .. }| Place { context, thread, ..Place::default() };
        self.placing.placed.extend(samples.into_iter().zip(self.reported.drain(..).map(place)));
    }

    /// Counts the samples before `until_ns`, and passes each to `keep`.
    ///
    /// Every span that holds one must have been given, or be `open`: each thread's innermost first.
    /// The kernel's samples in a context that `is_waiting` are the runtime spinning, and are left out.
    pub fn settle(
        &mut self,
        open: &[Span],
        until_ns: u64,
        mut is_waiting: impl FnMut(ContextId) -> bool,
        mut keep: impl FnMut(AddressSample),
    ) {
        let Self { placing, changes, missed, objects, tallies, slices, retired, .. } = self;
        placing.settle(open, until_ns);
        placing.placed.sort_by_key(|(sample, _)| sample.time_ns);
        changes.extend(missed.drain(..).map(|(kind, time_ns)| (time_ns, kind, Change::Forget)));
        changes.sort_by_key(|change| change.0);
        let due = changes.partition_point(|change| change.0 < until_ns);
        let mut changes = changes.drain(..due).peekable();
        let names = Source::ALL.map(|it| Arc::<str>::from(it.name()));
        let due = placing.placed.partition_point(|(sample, _)| sample.time_ns < until_ns);
        for (sample, place) in placing.placed.drain(..due) {
            while let Some((_, kind, change)) = changes.next_if(|it| it.0 <= sample.time_ns) {
                objects.apply(kind, change);
            }
            let is_sampled = sample.source == Source::Timer || sample.source.is_hardware();
            if is_sampled && is_waiting(place.context) {
                continue;
            }
            let hit = objects.hit(sample.address, sample.skipped);
            match (sample.source, hit) {
                (Source::Fault, Some(hit)) if hit.is_first => tallies.touch(&sample, place, hit),
                (Source::Fault, _) => continue,
                _ => {
                    tallies.access(&sample, place, hit);
                    slices.sample(&sample, place);
                }
            }
            let Sample { timeline, time_ns, address, is_write, cpu, cpu_node, page_node, .. } =
                sample;
            let Place { context, thread, team, task } = place;
            let (module, instruction) = sample.code.unzip();
            let (source, object) = (names[sample.source as usize].clone(), hit.map(|it| it.object));
            keep(AddressSample {
                source,
                timeline,
                thread,
                team,
                task,
                context,
                time_ns,
                module,
                instruction,
                address,
                is_write,
                object,
                cpu,
                cpu_node,
                page_node,
                latency_cycles: sample.latency_cycles,
                level: sample.level.map(|level| level.name().into()),
            });
        }
        changes.for_each(|(_, kind, change)| objects.apply(kind, change));
        slices.settle(until_ns);
        retired.extract_if(.., |it| it.0 < until_ns).for_each(|it| slices.retire(it.1));
    }

    /// The reported accesses, and the first touches, that found no room.
    pub fn lost(&self) -> (u64, u64) {
        (self.lost, self.tallies.lost_faults)
    }

    /// The objects so far.
    pub fn objects(&self) -> &[DataObject] {
        self.objects.rows()
    }

    /// Their traffic.
    pub fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.tallies.traffic()
    }

    /// The stretches with most remote samples.
    pub fn slices(&self) -> Vec<SliceTraffic> {
        self.slices.rows()
    }

    /// Who touched them first.
    pub fn touches(&self) -> impl Iterator<Item = FirstTouch> {
        self.tallies.touches()
    }

    /// Which CPU used which parts of them.
    pub fn parts(&self) -> impl Iterator<Item = ObjectParts> {
        self.tallies.parts()
    }
}
