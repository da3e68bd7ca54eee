//! The summaries. Each has a limit on its rows.

use laggard_dump::tables::{FirstTouch, ObjectParts, Traffic};
use laggard_record::ContextId;
use rustc_hash::FxHashMap;

use crate::objects::Hit;
use crate::sample::Place;
use crate::sharing::LastWrites;
use crate::{Code, Level, PARTS, Sample, Source};

/// Past this, new rows have no context or thread; past twice this, no object either.
const MAX_TRAFFIC: usize = 12_000;
const MAX_TOUCHES: usize = 12_000;
const MAX_PARTS: usize = 4096;
/// A timer sample's address may be wrong, so of this many, the outermost two do not count for reach.
const TRIMMED_FROM: u64 = 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Route {
    source: Source,
    object: Option<u32>,
    place: Option<(ContextId, u32)>,
    nodes: [Option<u32>; 2],
    level: Option<Level>,
}

#[derive(Default)]
struct Sums {
    /// Samples, writes, and the writes that shared a page, a line and an address.
    counts: [u64; 5],
    /// The loads that were timed, and their cycles.
    latency: Option<(u64, u64)>,
    /// The two least and the two greatest offsets in the object, the outermost first.
    reach: Option<([u64; 2], [u64; 2])>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Toucher {
    object: u32,
    context: ContextId,
    thread: u32,
    cpu_node: Option<u32>,
    code: Option<Code>,
}

#[derive(Default)]
pub(crate) struct Tallies {
    traffic: FxHashMap<Route, Sums>,
    /// Faults, and a bit for each part.
    touches: FxHashMap<Toucher, (u64, u64)>,
    parts: FxHashMap<(Source, u32, u16), Vec<u64>>,
    /// By source, as one's sample would hide a rival from another's.
    writes: [(LastWrites<12>, LastWrites<6>); Source::ALL.len()],
    /// The first touches that found no room.
    pub lost_faults: u64,
}

impl Tallies {
    pub fn access(&mut self, sample: &Sample, place: Place, hit: Option<Hit>) {
        let mut route = Route {
            source: sample.source,
            object: hit.map(|hit| hit.object),
            place: Some((place.context, place.thread)),
            nodes: [sample.cpu_node, sample.page_node],
            level: sample.level,
        };
        if self.traffic.len() >= MAX_TRAFFIC && !self.traffic.contains_key(&route) {
            route.place = None;
            if self.traffic.len() >= 2 * MAX_TRAFFIC && !self.traffic.contains_key(&route) {
                route.object = None;
            }
        }
        let Sums { counts: [samples, writes, page, line, address], latency, reach } =
            self.traffic.entry(route).or_default();
        if let Some(cycles) = sample.latency_cycles {
            let (timed, sum) = latency.get_or_insert_default();
            (*timed, *sum) = (*timed + 1, *sum + u64::from(cycles));
        }
        if let Some(Hit { offset, .. }) = hit.filter(|_| route.object.is_some()) {
            let (low, high) = reach.get_or_insert(([u64::MAX; 2], [0; 2]));
            *low = [low[0].min(offset), low[1].min(low[0].max(offset))];
            *high = [high[0].max(offset), high[1].max(high[0].min(offset))];
        }
        *samples += 1;
        if sample.is_write == Some(true) {
            let (pages, lines) = &mut self.writes[sample.source as usize];
            let rival = lines.rival(sample);
            *writes += 1;
            *page += u64::from(pages.rival(sample).or(rival).is_some());
            *line += u64::from(rival.is_some());
            *address += u64::from(rival == Some(sample.address));
        }
        if let Some((hit, cpu)) = hit.zip(sample.cpu) {
            let key = (sample.source, hit.object, cpu);
            if self.parts.len() < MAX_PARTS || self.parts.contains_key(&key) {
                self.parts.entry(key).or_insert_with(|| vec![0; PARTS])[hit.part] += 1;
            }
        }
    }

    pub fn touch(&mut self, sample: &Sample, Place { context, thread, .. }: Place, hit: Hit) {
        let &Sample { cpu_node, code, .. } = sample;
        let key = Toucher { object: hit.object, context, thread, cpu_node, code };
        if self.touches.len() >= MAX_TOUCHES && !self.touches.contains_key(&key) {
            return self.lost_faults += 1;
        }
        let (faults, parts) = self.touches.entry(key).or_default();
        *faults += 1;
        *parts |= 1 << hit.part;
    }

    pub fn traffic(&self) -> impl Iterator<Item = Traffic> {
        self.traffic.iter().map(|(route, Sums { counts, latency, reach })| {
            let [samples, writes, shared_page, shared_line, shared_address] = *counts;
            let at = usize::from(route.source == Source::Timer && samples >= TRIMMED_FROM);
            let (first_byte, last_byte) = reach.map(|(low, high)| (low[at], high[at])).unzip();
            let (timed, latency_cycles) = latency.unzip();
            let ((context, thread), [cpu_node, page_node]) = (route.place.unzip(), route.nodes);
            let (source, object) = (route.source.name().into(), route.object);
            Traffic {
                source,
                object,
                context,
                thread,
                cpu_node,
                page_node,
                samples,
                writes,
                shared_page,
                shared_line,
                shared_address,
                level: route.level.map(|level| level.name().into()),
                timed,
                latency_cycles,
                first_byte,
                last_byte,
            }
        })
    }

    pub fn touches(&self) -> impl Iterator<Item = FirstTouch> {
        self.touches.iter().map(|(key, &(faults, bits))| {
            let Toucher { object, context, thread, cpu_node, code } = *key;
            let (module, instruction) = code.unzip();
            let parts = (0..PARTS as u64).filter(|part| bits >> part & 1 != 0).collect();
            FirstTouch { object, context, thread, cpu_node, module, instruction, faults, parts }
        })
    }

    pub fn parts(&self) -> impl Iterator<Item = ObjectParts> {
        self.parts.iter().map(|(&(source, object, cpu), samples)| ObjectParts {
            source: source.name().into(),
            object,
            cpu,
            samples: samples.clone(),
        })
    }
}
