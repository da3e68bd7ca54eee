//! The load on some storage targets and on the servers, in any period.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::{Kind, Step};

/// A longer step is a gap in the samples, and says nothing about a moment in it.
const LONGEST_STEP_S: i64 = 900;
/// A figure must be known for this share of a period.
const LEAST_COVERAGE: f64 = 0.5;

/// The load in a period, from all jobs. What the samples do not cover is `None`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Load {
    /// From the targets that were asked about.
    pub bytes_read: Option<u64>,
    /// To them.
    pub bytes_written: Option<u64>,
    /// The mean CPU load of their servers, or else of all storage servers, from 0 to 1.
    pub oss_cpu: Option<f64>,
    /// That of the busiest metadata server.
    pub mds_cpu: Option<f64>,
}

/// Bytes read, bytes written, seconds with known bytes, CPU seconds, and seconds with a known load.
type Sums = [f64; 5];

/// Running sums at each time. Between two times they grow evenly.
#[derive(Default)]
struct Series(Vec<(f64, Sums)>);

/// Steps, arranged so that a period of any length costs two searches.
#[derive(Default)]
pub struct Monitor {
    /// By file system and index.
    targets: BTreeMap<String, BTreeMap<u32, Series>>,
    servers: BTreeMap<(Kind, Arc<str>), Series>,
}

impl Series {
    fn push(&mut self, step: &Step) {
        let (start, end) = (step.start as f64, step.end as f64);
        let (last, before) = self.0.last().copied().unwrap_or((f64::MIN, Sums::default()));
        if start < last || end <= start || end - start > LONGEST_STEP_S as f64 {
            return;
        }
        if start > last {
            self.0.push((start, before));
        }
        let ([read, written], length) = (step.bytes.unwrap_or_default(), end - start);
        let known = |is_known| if is_known { length } else { 0.0 };
        let (busy, has_bytes) = (step.cpu.unwrap_or(0.0) * length, step.bytes.is_some());
        let more = [read as f64, written as f64, known(has_bytes), busy, known(step.cpu.is_some())];
        self.0.push((end, std::array::from_fn(|at| before[at] + more[at])));
    }

    fn at(&self, time: f64) -> Sums {
        let next = self.0.partition_point(|(at, _)| *at <= time);
        match (next.checked_sub(1).map(|at| self.0[at]), self.0.get(next)) {
            (Some((from, a)), Some((to, b))) => {
                std::array::from_fn(|at| a[at] + (b[at] - a[at]) * (time - from) / (to - from))
            }
            (before, _) => before.unwrap_or_default().1,
        }
    }
}

/// The file system and the index in a target's name.
pub(super) fn target(name: &str) -> Option<(&str, u32)> {
    match name.rsplit_once("OST").or(name.rsplit_once("ost")) {
        Some((system, index)) => {
            u32::from_str_radix(index.trim_end_matches("_UUID"), 16).ok().map(|it| (system, it))
        }
        None => name.parse().ok().map(|index| ("", index)),
    }
}

impl Monitor {
    /// Each target's and server's steps must come in order of time.
    pub fn add(&mut self, step: &Step) {
        match target(&step.name).filter(|_| step.kind == Kind::Ost) {
            Some((system, index)) => {
                let system = self.targets.entry(system.trim_end_matches('-').into()).or_default();
                system.entry(index).or_default().push(step);
            }
            None => self.servers.entry((step.kind, step.name.clone())).or_default().push(step),
        }
    }

    /// Between two times, in seconds since 1970, for these targets or else for all. If there are
    /// several file systems, the one whose name is in `mount` is meant. `None` if nothing is known.
    pub fn load(&self, period: [f64; 2], mount: Option<&str>, targets: &[u32]) -> Option<Load> {
        let (from, to) = (period[0], period[1].max(period[0] + 1.0));
        let is_alone = self.targets.len() <= 1;
        let is_meant = |name: &&String| is_alone || mount.is_some_and(|it| it.contains(*name));
        let system = self.targets.keys().filter(is_meant).max_by_key(|name| name.len());
        if system.is_none() && !is_alone {
            return None;
        }
        let between = |series: &Series| {
            let (before, after) = (series.at(from), series.at(to));
            std::array::from_fn(|at| after[at] - before[at])
        };
        let on_targets: Vec<Sums> = match system.map(|name| &self.targets[name]) {
            None => Vec::new(),
            Some(all) if targets.is_empty() => all.values().map(between).collect(),
            Some(all) => targets.iter().map(|it| all.get(it).map_or([0.0; 5], between)).collect(),
        };
        let servers = |wanted: Kind| {
            let prefix = system.filter(|_| !is_alone).map_or("", String::as_str);
            let all = self.servers.iter();
            all.filter(move |((kind, name), _)| *kind == wanted && name.starts_with(prefix))
                .map(|(_, series)| between(series))
        };
        let enough = LEAST_COVERAGE * (to - from);
        let cpu = |sums: Sums| (sums[4] >= enough).then(|| (sums[3] / sums[4]).min(1.0));
        let mean = |loads: Vec<f64>| crate::share(loads.iter().sum(), loads.len() as f64);
        let total = |at: usize| on_targets.iter().map(|it| it[at]).sum::<f64>();
        let has_bytes = !on_targets.is_empty() && total(2) >= enough * on_targets.len() as f64;
        let load = Load {
            bytes_read: has_bytes.then(|| total(0).round() as u64),
            bytes_written: has_bytes.then(|| total(1).round() as u64),
            oss_cpu: mean(on_targets.iter().copied().filter_map(cpu).collect())
                .or_else(|| mean(servers(Kind::Oss).filter_map(cpu).collect())),
            mds_cpu: servers(Kind::Mds).filter_map(cpu).reduce(f64::max),
        };
        (load != Load::default()).then_some(load)
    }
}
