//! Gathers the threads' tallies into the process's tables of counts and stacks.

use std::collections::BTreeMap;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use laggard_config::settings::Settings;
use laggard_counters::{Count, Event, SAMPLE_PERIOD_NS};
use laggard_dump::tables::{BURST_COUNTERS, BurstCount, COUNTERS, ContextCount, STACKS, Stack};
use laggard_dump::{Appender, ProcessWriter};
use laggard_probe::{arrivals, registry};
use laggard_record::{ContextId, TimelineId};
use rustc_hash::FxHashMap;

use super::samples::Samples;
use super::tally::{Burst, Harvest, Tally, add};

/// Distinct stacks. The samples of any more are counted by context alone.
const MOST_STACKS: usize = 4096;
/// For the lock of a thread that is in the middle of a reading.
const TRIES: u32 = 32;
const TRIES_AT_EXIT: u32 = 4096;

pub(super) type Tallies = Mutex<Vec<Arc<Mutex<Tally>>>>;

fn listed(tallies: &Tallies) -> Vec<Arc<Mutex<Tally>>> {
    tallies.lock().map(|all| all.clone()).unwrap_or_default()
}

/// A thread that calls `exit` from a signal handler may never release its lock.
fn try_lock(tally: &Mutex<Tally>, tries: u32) -> Option<MutexGuard<'_, Tally>> {
    let pause = |_| std::thread::sleep(Duration::from_micros(20));
    (0..tries).find_map(|_| tally.try_lock().map_err(pause).ok())
}

/// Adds what each thread has counted since its last move.
pub(super) fn end_all(tallies: &Tallies) {
    for shared in listed(tallies) {
        try_lock(&shared, TRIES_AT_EXIT).iter_mut().for_each(|tally| tally.end());
    }
}

pub(super) struct Counters {
    events: Vec<Event>,
    burst_limit: u64,
    contexts: BTreeMap<ContextId, Vec<Count>>,
    bursts: Appender<BurstCount>,
    samples: Samples,
    /// Samples by context and by each frame's module and address.
    stacks: BTreeMap<(ContextId, Vec<(u32, u64)>), u64>,
}

/// `count`, `enabled_ns` and `running_ns`.
fn columns(count: &Count) -> [Option<u64>; 3] {
    let time = |ns| (!count.is_lost).then_some(ns);
    [count.known(), time(count.enabled_ns), time(count.running_ns)]
}

impl Counters {
    pub fn new(settings: &Settings) -> Self {
        Self {
            events: settings.counters.clone(),
            burst_limit: settings.trace_limit,
            contexts: BTreeMap::new(),
            bursts: Appender::new(BURST_COUNTERS),
            samples: Samples::new(settings.trace_limit),
            stacks: BTreeMap::new(),
        }
    }

    /// Takes what each thread has counted.
    pub fn pass(&mut self, tallies: &Tallies, writer: &mut ProcessWriter) {
        let has_room = self.bursts.len() < self.burst_limit;
        for shared in listed(tallies) {
            let Some(mut tally) = try_lock(&shared, TRIES) else { continue };
            tally.drain_samples();
            if tally.keeps_bursts && !has_room {
                tally.keeps_bursts = false;
                registry::warn("burst limit", || {
                    "burst_counters reached LAGGARD_TRACE_LIMIT, so it ends early".into()
                });
            }
            let (timeline, goes_on) = (tally.timeline, !tally.has_ended());
            let harvest = std::mem::take(&mut tally.harvest);
            drop(tally);
            self.add(timeline, harvest, writer);
            if !goes_on && let Ok(mut all) = tallies.lock() {
                all.retain(|other| !Arc::ptr_eq(other, &shared));
            }
        }
    }

    fn add(&mut self, timeline: TimelineId, harvest: Harvest, writer: &mut ProcessWriter) {
        for (context, counts) in harvest.contexts {
            self.contexts.entry(context).and_modify(|sums| add(sums, &counts)).or_insert(counts);
        }
        let mut counts = harvest.burst_counts.iter().map(columns);
        for Burst { thread, context, start_ns, duration_ns } in harvest.bursts {
            for (event, [count, enabled_ns, running_ns]) in self.events.iter().zip(&mut counts) {
                let event = event.name.clone();
                self.bursts.push(
                    BurstCount {
                        timeline,
                        thread,
                        context,
                        start_ns,
                        duration_ns,
                        event,
                        count,
                        enabled_ns,
                        running_ns,
                    },
                    writer,
                );
            }
        }
        self.samples.add(timeline, harvest.sampled, &self.events, writer);
        let mut known = FxHashMap::default();
        for (context, time_ns, addresses) in harvest.stacks {
            // A return address may be the start of the next line, or function. Past a frame that is
            // in no module, the walk has gone astray.
            let frames = addresses.iter().enumerate().map_while(|(depth, address)| {
                let address = address.saturating_sub(u64::from(depth > 0));
                let now = *known.entry(address).or_insert_with(|| registry::locate(address));
                arrivals::locate_then(address, time_ns, now)
            });
            let mut key = (context, frames.collect::<Vec<_>>());
            if self.stacks.len() >= MOST_STACKS && !self.stacks.contains_key(&key) {
                key.1 = Vec::new();
            }
            *self.stacks.entry(key).or_default() += 1;
        }
        if harvest.lost_bursts > 0 {
            registry::warn("lost bursts", || {
                "bursts came too fast, so burst_counters lacks some; regions' counts are whole"
                    .into()
            });
        }
        if harvest.lost_stacks > 0 {
            registry::warn("lost stacks", || "some call-stack samples were lost".into());
        }
    }

    pub fn flush(&mut self, writer: &mut ProcessWriter, close: bool) -> io::Result<()> {
        let appended = self.bursts.flush(writer, close).and(self.samples.flush(writer, close));
        if !self.contexts.is_empty() {
            let rows = self.contexts.iter().flat_map(|(&context, counts)| {
                self.events.iter().zip(counts).map(move |(event, count)| {
                    let [count, enabled_ns, running_ns] = columns(count);
                    ContextCount {
                        context,
                        event: event.name.clone(),
                        count,
                        enabled_ns,
                        running_ns,
                    }
                })
            });
            writer.replace(&COUNTERS, rows)?;
        }
        if !self.stacks.is_empty() {
            let rows = self.stacks.iter().map(|((context, frames), &samples)| {
                let (modules, addresses) =
                    frames.iter().map(|&(module, address)| (u64::from(module), address)).unzip();
                Stack {
                    context: *context,
                    samples,
                    period_ns: SAMPLE_PERIOD_NS,
                    modules,
                    addresses,
                }
            });
            writer.replace(&STACKS, rows)?;
        }
        appended.error.map_or(Ok(()), Err)
    }
}
