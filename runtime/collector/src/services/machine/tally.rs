//! One thread's counts and stack samples, charged to contexts and bursts as the thread moves.

use std::sync::{Arc, Mutex};

use laggard_config::settings::refusals;
use laggard_counters::{Count, Groups, Sampler};
use laggard_probe::{KeepErrno, Move, Observer, monotonic_ns, registry};
use laggard_record::{ContextId, Thread, TimelineId};
use rustc_hash::FxHashMap;

use super::instances::{Instances, Sampled};

/// In a shorter burst, reading the counters would be much of what is counted.
const SHORTEST_BURST_NS: u64 = 10_000;
/// The counts of bursts that a thread holds. It wakes the collector at a quarter of that.
const MOST_BURST_COUNTS: usize = 16_384;
/// Ten seconds of samples, in case the collector is stalled.
const MOST_STACKS: usize = 1024;

#[derive(Clone, Copy)]
pub(super) struct Burst {
    pub thread: u32,
    pub context: ContextId,
    pub start_ns: u64,
    pub duration_ns: u64,
}

/// What the collector has not taken yet. It comes at least once a second.
#[derive(Default)]
pub(super) struct Harvest {
    pub contexts: FxHashMap<ContextId, Vec<Count>>,
    pub bursts: Vec<Burst>,
    /// Those of each burst in turn.
    pub burst_counts: Vec<Count>,
    /// Each with its time.
    pub stacks: Vec<(ContextId, u64, Vec<u64>)>,
    pub sampled: Sampled,
    pub lost_bursts: u64,
    pub lost_stacks: u64,
}

pub(super) struct Tally {
    pub timeline: TimelineId,
    pub harvest: Harvest,
    pub keeps_bursts: bool,
    /// `None` once the thread has ended.
    groups: Option<Groups>,
    sampler: Option<Sampler>,
    instances: Option<Instances>,
    context: ContextId,
    reading: Vec<Count>,
    /// When the present burst began, if the thread is in one.
    burst_start_ns: Option<u64>,
    burst: Vec<Count>,
}

impl Tally {
    pub fn has_ended(&self) -> bool {
        self.groups.is_none()
    }

    /// Every move drains the samples, so those in the ring are from the present context.
    pub fn drain_samples(&mut self) {
        if let Some(instances) = &mut self.instances {
            instances.drain(self.context, &mut self.harvest.sampled);
        }
        let Self { sampler: Some(sampler), harvest, context, .. } = self else { return };
        let lost = sampler.drain(|time_ns, stack| match harvest.stacks.len() {
            ..MOST_STACKS => harvest.stacks.push((*context, time_ns, stack.into())),
            _ => harvest.lost_stacks += 1,
        });
        harvest.lost_stacks += lost;
    }

    fn step(&mut self, step: Move) {
        self.drain_samples();
        let from = std::mem::replace(&mut self.context, step.to);
        let Some(groups) = &mut self.groups else { return };
        if !groups.read(&mut self.reading) {
            registry::warn("counters closed", || {
                "the program closed the counters' descriptors, so later counts are unknown".into()
            });
        }
        if let Some(instances) = &mut self.instances {
            instances.moved(step, &self.reading, &mut self.harvest.sampled);
        }
        if self.reading.is_empty() {
            return;
        }
        let zeros = || vec![Count::default(); self.reading.len()];
        add(self.harvest.contexts.entry(from).or_insert_with(zeros), &self.reading);
        add(&mut self.burst, &self.reading);
        let goes_on = self.burst_start_ns.is_some() && step.computes && !step.changes_team;
        if self.keeps_bursts && !goes_on {
            self.end_burst(step);
        }
    }

    fn end_burst(&mut self, Move { thread, through: context, computes, .. }: Move) {
        let (now_ns, harvest) = (monotonic_ns(), &mut self.harvest);
        let start_ns = self.burst_start_ns.unwrap_or(now_ns);
        let (duration_ns, held) = (now_ns - start_ns, harvest.burst_counts.len());
        if duration_ns >= SHORTEST_BURST_NS && held >= MOST_BURST_COUNTS {
            harvest.lost_bursts += 1;
        } else if duration_ns >= SHORTEST_BURST_NS {
            harvest.bursts.push(Burst { thread, context, start_ns, duration_ns });
            harvest.burst_counts.extend(&self.burst);
            if (held..harvest.burst_counts.len()).contains(&(MOST_BURST_COUNTS / 4)) {
                laggard_probe::wake_collector();
            }
        }
        self.burst.fill(Count::default());
        self.burst_start_ns = computes.then_some(now_ns);
    }

    /// Takes the last reading, and lets go of the kernel's resources.
    pub fn end(&mut self) {
        let (thread, root) = (self.timeline.0, ContextId::ROOT);
        self.step(Move { thread, through: root, to: root, computes: false, changes_team: false });
        (self.groups, self.sampler, self.instances) = (None, None, None);
    }
}

pub(super) fn add(sums: &mut [Count], counts: &[Count]) {
    sums.iter_mut().zip(counts).for_each(|(sum, count)| sum.add(count));
}

/// The thread's own hold on its tally.
struct Owner(Arc<Mutex<Tally>>);

impl Owner {
    fn with(&self, change: impl FnOnce(&mut Tally)) {
        let _ = self.0.lock().map(|mut tally| change(&mut tally));
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let _errno = KeepErrno::default();
        self.with(Tally::end);
    }
}

/// Opens the calling thread's counters and sampler, and shows them to the collector.
pub(super) fn observe(thread: Thread) -> Option<Observer> {
    let (settings, control) =
        (&crate::host::session::config()?.settings, crate::host::control::Control::get()?);
    let refuse = |text: String| registry::warn(&text, || text.clone());
    let sampler = settings.stacks.then(Sampler::open).and_then(|opened| {
        opened.map_err(|why| refuse(format!("cannot sample call stacks: {why}"))).ok()
    });
    let mut tickers = Vec::new();
    let (groups, refused) = match settings.samples {
        true => Groups::open_sampled(&settings.counters, &mut tickers),
        false => Groups::open(&settings.counters),
    };
    let tickers = tickers.into_iter().filter_map(|opened| {
        opened.map_err(|why| refuse(format!("cannot take timed samples: {why}"))).ok()
    });
    let instances =
        settings.samples.then(|| Instances::new(tickers.collect(), settings.counters.len()));
    refusals(&settings.counters, &refused).into_iter().for_each(refuse);
    let zeros = vec![Count::default(); settings.counters.len()];
    let owner = Owner(Arc::new(Mutex::new(Tally {
        timeline: thread.timeline,
        harvest: Harvest::default(),
        keeps_bursts: settings.traces() && refused.len() < zeros.len(),
        groups: Some(groups),
        sampler,
        instances,
        context: ContextId::ROOT,
        reading: zeros.clone(),
        burst_start_ns: Some(monotonic_ns()),
        burst: zeros,
    })));
    control.inbox.tallies.lock().ok()?.push(owner.0.clone());
    Some(Box::new(move |step| owner.with(|tally| tally.step(step))))
}
