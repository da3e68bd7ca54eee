//! Perf counts, summed by region over threads and processes.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use laggard_counters::Count;
use laggard_dump::Run;
use laggard_dump::tables::COUNTERS;
use laggard_record::{Context, Kind};
use laggard_run::labels::{Labels, Place};
use laggard_units::percent;
use serde::Serialize;

/// One perf event.
#[derive(Clone, Serialize)]
pub struct Counter {
    /// Its name.
    pub event: String,
    /// Over the whole run.
    pub total: Option<u64>,
    /// The fraction of the time that was counted. Under 1, totals are estimates.
    pub coverage: Option<f64>,
    /// Largest first.
    pub regions: Vec<Region>,
}

/// A counter's figures in one region.
#[derive(Clone, Serialize)]
pub struct Region {
    /// As in the report's regions.
    pub name: String,
    /// Likewise.
    pub kind: &'static str,
    /// With what is nested in it.
    pub total: Option<u64>,
    /// Without.
    pub exclusive: Option<u64>,
    /// The fraction of its time that was counted.
    pub coverage: Option<f64>,
}

struct Sum {
    event: String,
    all: Count,
    /// With and without what is nested in each.
    regions: BTreeMap<(Kind, Place), [Count; 2]>,
}

/// In the order in which the user named the events.
#[derive(Default)]
pub(super) struct Sums(Vec<Sum>);

/// How `regions` knows a context: an MPI function is one region, wherever it is called from.
pub(super) fn region_of(context: &Context, places: &[Place]) -> (Kind, Place) {
    let function = context.name.as_deref().filter(|_| context.kind == Kind::Mpi);
    let own = || places[context.context.index()].clone();
    (context.kind, function.map_or_else(own, Place::of_function))
}

impl Sums {
    pub fn add(
        &mut self,
        run: &Run,
        process: &str,
        contexts: &[Context],
        places: &[Place],
    ) -> Result<()> {
        for row in run.read(&COUNTERS, process)? {
            let count = row.enabled_ns.zip(row.running_ns).map_or(
                Count::LOST,
                |(enabled_ns, running_ns)| Count {
                    value: row.count.unwrap_or(0),
                    enabled_ns,
                    running_ns,
                    is_lost: false,
                },
            );
            let at = self.0.iter().position(|sum| sum.event == row.event).unwrap_or_else(|| {
                self.0.push(Sum {
                    event: row.event,
                    all: Count::default(),
                    regions: BTreeMap::new(),
                });
                self.0.len() - 1
            });
            let Sum { all, regions, .. } = &mut self.0[at];
            all.add(&count);
            let own = contexts.get(row.context.index());
            let path = std::iter::successors(own, |it| contexts.get(it.parent?.index()));
            // A set, so that recursion counts once.
            let around: BTreeSet<_> =
                path.filter(|it| it.kind != Kind::Root).map(|it| region_of(it, places)).collect();
            let own = own.map(|it| region_of(it, places));
            for region in around {
                let is_own = Some(&region) == own.as_ref();
                let sums = regions.entry(region).or_default();
                sums[..1 + usize::from(is_own)].iter_mut().for_each(|sum| sum.add(&count));
            }
        }
        Ok(())
    }

    pub fn finish(self, labels: &Labels, warnings: &mut Vec<String>) -> Vec<Counter> {
        let region = |((kind, place), [total, own]): ((Kind, Place), [Count; 2])| Region {
            name: labels.name(kind, &place),
            kind: kind.name(),
            total: total.estimate(),
            exclusive: own.estimate(),
            coverage: total.coverage(),
        };
        let counter = |Sum { event, all, regions }| {
            let mut regions: Vec<Region> = regions.into_iter().map(region).collect();
            regions.sort_by_key(|region| std::cmp::Reverse(region.total));
            Counter { event, total: all.estimate(), coverage: all.coverage(), regions }
        };
        let counters: Vec<Counter> = self.0.into_iter().map(counter).collect();
        let shares =
            counters.iter().filter_map(|it| Some((it.coverage.filter(|it| *it < 1.0)?, it)));
        if let Some((share, least)) = shares.min_by(|a, b| a.0.total_cmp(&b.0)) {
            warnings.push(format!(
                "counters were multiplexed, so figures with ~ are estimates: {} was counted {} of the time; name fewer events",
                least.event,
                percent(share)
            ));
        }
        counters
    }
}
