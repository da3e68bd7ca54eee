//! The figures of one run that can be compared.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use laggard_record::Kind as Construct;
use laggard_report::Report;
use laggard_run::survey::Survey;

use super::model::{Kind, Late};

/// A share or a mean of fewer samples says too little.
const FEWEST_SAMPLES: u64 = 30;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    pub name: String,
    pub call: Option<String>,
}

impl Key {
    pub fn new(kind: Kind, name: &str) -> Self {
        Self { kind, name: name.into(), call: None }
    }
}

#[derive(Clone, Default)]
pub struct Sum {
    /// Nanoseconds, or for locality the sum over `count` samples.
    pub total: f64,
    /// Executions or samples.
    pub count: f64,
    pub exclusive_ns: f64,
    /// The waiting that the worst offender caused, and the region that it was in. That is no part
    /// of the key, or a new annotation would look like new waiting.
    pub worst: Option<(u64, Late, Option<String>)>,
}

#[derive(Default)]
pub struct Figures(pub BTreeMap<Key, Sum>);

impl Figures {
    pub fn of(report: &Report) -> Self {
        let mut figures = Self::default();
        let sum = |total: u64, count: u64| Sum {
            total: total as f64,
            count: count as f64,
            ..Sum::default()
        };
        figures.add(Key::new(Kind::Time, "run time"), sum(report.run.duration_ns, 1));
        for region in &report.regions {
            let exclusive_ns = region.exclusive_ns as f64;
            let sum = Sum { exclusive_ns, ..sum(region.total_ns, region.count) };
            figures.add(Key::new(Kind::Region, &region.name), sum);
        }
        let has_ranks = report.has_ranks();
        for origin in &report.origins {
            let late = Late { rank: origin.rank, thread: origin.thread, has_ranks };
            let worst = Some((origin.wait_ns, late, origin.region.clone()));
            let key = Key { call: origin.call.clone(), ..Key::new(Kind::Origin, &origin.site) };
            figures.add(key, Sum { worst, ..sum(origin.wait_ns, origin.executions) });
        }
        for object in &report.locality {
            let known = object.counts.known();
            if known >= FEWEST_SAMPLES {
                let remote = object.counts.remote.unwrap_or(0);
                figures.add(Key::new(Kind::Remote, &object.object), sum(remote, known));
            }
            let latency = object.latency_cycles;
            if latency.timed >= FEWEST_SAMPLES {
                let key = Key::new(Kind::Latency, &object.object);
                figures.add(key, sum(latency.cycles, latency.timed));
            }
        }
        figures
    }

    pub fn add(&mut self, key: Key, more: Sum) {
        let is_origin = key.kind == Kind::Origin;
        let sum = self.0.entry(key).or_default();
        sum.total += more.total;
        // The threads and ranks that are late at one site all count the same executions.
        sum.count = if is_origin { sum.count.max(more.count) } else { sum.count + more.count };
        sum.exclusive_ns += more.exclusive_ns;
        sum.worst = sum.worst.take().max(more.worst);
    }
}

/// The keys that a run's origins could have, whether or not anyone was late there.
pub fn sites(survey: &mut Survey) -> Result<BTreeSet<Key>> {
    let mut sites = BTreeSet::new();
    for process in survey.run.processes() {
        for it in survey.names(process)? {
            let call = match it.kind {
                Construct::Mpi => Some(it.name),
                Construct::Barrier | Construct::Task => None,
                _ => continue,
            };
            sites.insert(Key { kind: Kind::Origin, name: it.site, call });
        }
    }
    Ok(sites)
}
