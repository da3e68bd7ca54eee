//! The one process of each host that samples it, judges its state, and listens to the user.

use std::path::Path;

use laggard_dump::tables::{Metrics, NodeState};
use laggard_sensors::Meter;
use laggard_triggers::{Metric, Observation, Options, Period, Reasoner, Sample};

use super::board::{self, Board, Note};

/// Each look for a request is a question to a file server.
const LISTEN_NS: u64 = 500_000_000;
/// A request takes no longer to come. One that seems older is from a host whose clock is wrong.
const OLDEST_NS: u64 = 60_000_000_000;
/// A state is judged once so many samples have shown nothing more, or once it has lasted so many.
const QUIET_SAMPLES: u64 = 6;
const MOST_SAMPLES: u64 = 64;
/// Of a run of unusual samples, only the first so many keep events.
const ONSET_SAMPLES: u64 = 2;
/// A lull waits so long after its end, for a process to say that it had stalled.
const LULL_SAMPLES: u64 = 3;

pub(super) struct Node {
    meter: Meter,
    reasoner: Reasoner,
    period_ns: u64,
    sampled_ns: u64,
    requests: Board,
    listened_ns: u64,
    /// The unusual periods that are still to be judged, each with its processes' anomalies.
    episodes: Vec<(Period, u32)>,
    /// The present run of unusual samples.
    unusual: Period,
    lulls: Vec<Observation>,
}

impl Node {
    pub fn new(common: &Path, options: &Options, powercap: Option<&Path>, now_ns: u64) -> Self {
        Self {
            meter: Meter::start(Path::new("/"), "").with_power(powercap).without_frequency(),
            reasoner: Reasoner::new(options),
            period_ns: options.period_ns,
            sampled_ns: now_ns,
            requests: Board::follow(board::requests(common)),
            listened_ns: now_ns,
            episodes: Vec::new(),
            unusual: (0, 0),
            lulls: Vec::new(),
        }
    }

    /// Returns the observations for which to keep events.
    pub fn sample(&mut self, now_ns: u64) -> Vec<Observation> {
        let period = (std::mem::replace(&mut self.sampled_ns, now_ns), now_ns);
        let row = self.meter.sample();
        let found = self.reasoner.see(sample(&row, period, self.meter.link_bytes_per_second()));
        let mut onsets = Vec::new();
        for it in found {
            self.note(it.period, 0);
            let (first_ns, last_ns) = self.unusual;
            let is_sequel = it.period.0 <= last_ns;
            self.unusual = if is_sequel { (first_ns, last_ns.max(it.period.1)) } else { it.period };
            if it.period.0 < self.unusual.0 + ONSET_SAMPLES * self.period_ns {
                (if it.is_lull() { &mut self.lulls } else { &mut onsets }).push(it);
            }
        }
        self.lulls.retain(|it| {
            let holds = |(period, _): &&(Period, u32)| (period.0..period.1).contains(&it.period.0);
            match self.episodes.iter().find(holds) {
                Some((_, 1..)) => {}
                Some(((_, end_ns), _)) if now_ns < end_ns + LULL_SAMPLES * self.period_ns => {
                    return true;
                }
                _ => onsets.push(*it),
            }
            false
        });
        onsets
    }

    /// The periods that the user has asked for, and why.
    pub fn requests(&mut self, now_ns: u64, is_last: bool) -> Vec<(Period, String)> {
        if now_ns < self.listened_ns + LISTEN_NS && !is_last {
            return Vec::new();
        }
        let unheard_ns = std::mem::replace(&mut self.listened_ns, now_ns);
        let period = |Note { numbers: [unix_ns, before_ns, after_ns], text, .. }| {
            // With staging, it was made long before it could be heard.
            let made_ns = Some(unix_ns.saturating_sub(board::epoch_ns()))
                .filter(|ns| (now_ns.saturating_sub(OLDEST_NS)..now_ns).contains(ns));
            let first_ns =
                made_ns.map_or(unheard_ns, |ns| ns.min(now_ns.saturating_sub(LISTEN_NS)));
            ((first_ns.saturating_sub(before_ns), now_ns + after_ns), text)
        };
        self.requests.news().into_iter().map(period).collect()
    }

    /// Adds a period in which something was unusual.
    pub fn note(&mut self, period: Period, slowdowns: u32) {
        let mut all = (period, slowdowns);
        let touches = |it: &mut (Period, u32)| it.0.0 <= period.1 && period.0 <= it.0.1;
        for ((from_ns, to_ns), count) in self.episodes.extract_if(.., touches) {
            all = ((all.0.0.min(from_ns), all.0.1.max(to_ns)), all.1.saturating_add(count));
        }
        self.episodes.push(all);
    }

    /// The states that are now known.
    pub fn states(&mut self, is_last: bool) -> Vec<NodeState> {
        let Self { episodes, reasoner, period_ns, sampled_ns, .. } = self;
        let is_over = |((from_ns, to_ns), _): &mut (Period, u32)| {
            is_last
                || *sampled_ns >= *to_ns + QUIET_SAMPLES * *period_ns
                || *sampled_ns >= (*to_ns).max(*from_ns + MOST_SAMPLES * *period_ns)
        };
        let judge = |(period, slowdowns): (Period, u32)| {
            let verdict = reasoner.verdict(period, slowdowns)?;
            let load = |metric: Metric| verdict.load.values[metric as usize];
            Some(NodeState {
                start_ns: period.0,
                duration_ns: period.1.saturating_sub(period.0),
                state: verdict.state.name().into(),
                resource: verdict.resource.map(|it| it.name().into()),
                cpu: load(Metric::Cpu),
                memory: load(Metric::Memory),
                io: load(Metric::Io),
                watts: load(Metric::Power),
            })
        };
        episodes.extract_if(.., is_over).filter_map(judge).collect()
    }
}

fn sample(row: &Metrics, period: Period, link: Option<f64>) -> Sample {
    let sum =
        |parts: &[Option<u64>]| parts.iter().flatten().map(|it| *it as f64).reduce(|a, b| a + b);
    let ratio = |part: Option<f64>, whole: Option<f64>| Some(part? / whole.filter(|it| *it > 0.0)?);
    let (ns, seconds) = (Some(row.duration_ns as f64), Some(row.duration_ns as f64 / 1e9));
    let busy = [row.user_ns, row.system_ns];
    let all = sum(&[&busy[..], &[row.idle_ns, row.iowait_ns, row.steal_ns]].concat());
    let received = sum(&[row.network_received_bytes, row.infiniband_received_bytes]);
    let sent = sum(&[row.network_sent_bytes, row.infiniband_sent_bytes]);
    let values = Metric::ALL.map(|metric| match metric {
        Metric::Cpu => ratio(sum(&busy), all),
        Metric::Memory => {
            ratio(sum(&[row.available_bytes]), sum(&[row.memory_bytes])).map(|free| 1.0 - free)
        }
        Metric::Io => ratio(sum(&[row.io_pressure_ns]), ns),
        Metric::Disk => ratio(sum(&[row.disk_read_bytes, row.disk_written_bytes]), seconds),
        Metric::Network => ratio(received.zip(sent).map(|(a, b)| a + b), seconds),
        Metric::Power => ratio(row.joules, seconds),
    });
    let busier = ratio(received.zip(sent).map(|(a, b)| a.max(b)), seconds);
    Sample { period, values, network_use: ratio(busier, link) }
}
