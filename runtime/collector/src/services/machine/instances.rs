//! One thread's timed samples, and the instances of regions and bursts that they fell in.

use laggard_counters::{Count, Ticker};
use laggard_probe::{Move, monotonic_ns};
use laggard_record::ContextId;

/// The readings and instances that a thread holds, each: several seconds' worth.
const MOST_HELD: usize = 1 << 15;
/// Instances that are nested deeper are not kept.
const DEEPEST: usize = 64;

/// One event of a sample, or a sample with none.
pub(super) struct Reading {
    pub time_ns: u64,
    pub context: ContextId,
    pub address: u64,
    /// The event's place in the settings, and its count.
    pub count: Option<(usize, u64)>,
}

/// One event of an instance, or an instance with none.
pub(super) struct Instance {
    pub context: ContextId,
    pub is_burst: bool,
    pub start_ns: u64,
    pub duration_ns: u64,
    pub event: Option<usize>,
    /// Its count at the start and since, if it had a counter all the time.
    pub counts: Option<(u64, u64)>,
}

/// What the collector has not taken yet.
#[derive(Default)]
pub(super) struct Sampled {
    pub readings: Vec<Reading>,
    pub instances: Vec<Instance>,
    pub lost: u64,
}

pub(super) struct Instances {
    tickers: Vec<Ticker>,
    latest_sample_ns: u64,
    /// Each event's count so far.
    totals: Vec<Count>,
    /// The contexts that the thread is in, and when it entered them.
    open: Vec<(ContextId, u64)>,
    /// `totals` at each of those times, in turn.
    totals_then: Vec<Count>,
    burst_start_ns: Option<u64>,
    totals_at_burst: Vec<Count>,
}

impl Instances {
    pub fn new(tickers: Vec<Ticker>, events: usize) -> Self {
        Self {
            tickers,
            latest_sample_ns: 0,
            totals: vec![Count::default(); events],
            open: Vec::with_capacity(DEEPEST),
            totals_then: Vec::with_capacity(DEEPEST * events),
            burst_start_ns: Some(monotonic_ns()),
            totals_at_burst: vec![Count::default(); events],
        }
    }

    /// The thread has been in `context` since the last call.
    pub fn drain(&mut self, context: ContextId, into: &mut Sampled) {
        for ticker in &mut self.tickers {
            let drained = ticker.drain(|tick| {
                self.latest_sample_ns = self.latest_sample_ns.max(tick.time_ns);
                let counts = tick.events.iter().copied().zip(tick.counts.iter().copied());
                let counts = counts.map(Some).chain(tick.events.is_empty().then_some(None));
                let (time_ns, address) = (tick.time_ns, tick.address);
                let readings = counts.map(|count| Reading { time_ns, context, address, count });
                match into.readings.len() {
                    ..MOST_HELD => into.readings.extend(readings),
                    _ => into.lost += 1,
                }
            });
            into.lost += drained.lost;
        }
    }

    /// `reading` is what was counted since the last move.
    pub fn moved(&mut self, step: Move, reading: &[Count], into: &mut Sampled) {
        super::tally::add(&mut self.totals, reading);
        let (now_ns, context, events) = (monotonic_ns(), step.through, self.totals.len());
        if !(self.burst_start_ns.is_some() && step.computes && !step.changes_team) {
            if let Some(start_ns) = self.burst_start_ns {
                self.end(context, true, start_ns..now_ns, &self.totals_at_burst, into);
            }
            self.burst_start_ns = step.computes.then_some(now_ns);
            self.totals_at_burst.copy_from_slice(&self.totals);
        }
        if step.to == context {
            if self.open.len() < DEEPEST {
                self.open.push((context, now_ns));
                self.totals_then.extend(&self.totals);
            }
        } else if let Some(depth) = self.open.iter().rposition(|it| it.0 == context) {
            let then = &self.totals_then[depth * events..][..events];
            self.end(context, false, self.open[depth].1..now_ns, then, into);
            self.open.truncate(depth);
            self.totals_then.truncate(depth * events);
        }
    }

    fn end(
        &self,
        context: ContextId,
        is_burst: bool,
        period: std::ops::Range<u64>,
        then: &[Count],
        into: &mut Sampled,
    ) {
        if self.latest_sample_ns < period.start {
            return;
        }
        if into.instances.len() >= MOST_HELD {
            return into.lost += 1;
        }
        let (start_ns, duration_ns) = (period.start, period.end - period.start);
        let instance =
            |event, counts| Instance { context, is_burst, start_ns, duration_ns, event, counts };
        let idle_ns = |count: &Count| count.enabled_ns.saturating_sub(count.running_ns);
        into.instances.extend(then.iter().zip(&self.totals).enumerate().map(
            |(at, (then, now))| {
                let is_whole = !now.is_lost && idle_ns(now) <= idle_ns(then);
                instance(Some(at), is_whole.then(|| (then.value, now.value - then.value)))
            },
        ));
        into.instances.extend(then.is_empty().then(|| instance(None, None)));
    }
}
