//! What each cluster is like. The JSON keys are a promise; `docs/reference/json.md` describes each.

use std::collections::BTreeMap;

use laggard_bursts::{Label, NOISE, Scores, count_clusters};
use laggard_units::percent;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::dimension::is_event;
use super::method::Clustering;
use super::table::{Bursts, DURATION};
use crate::sheet::key;

/// The sites and lines that a cluster lists.
const MOST_PLACES: usize = 5;
/// Below this coverage, a cluster's share says little of the program's time.
const THIN: f64 = 0.5;

/// A clustering, described.
#[derive(Serialize)]
pub struct Summary {
    /// All that were read.
    pub bursts: usize,
    /// Those that took no part.
    pub left_out: usize,
    /// Those that took part, and are in no cluster.
    pub noise: usize,
    /// Those that the bursts are from, if that is known.
    pub threads: Option<usize>,
    /// What they were compared by.
    pub dimensions: Vec<String>,
    /// What shares are of: `time`, `cycles` or `bursts`.
    pub share_of: &'static str,
    /// The share of their threads' time that they hold.
    pub coverage: Option<f64>,
    /// The bursts in a neighbourhood that made a cluster.
    pub min_points: usize,
    /// The size of the sample, if only one was clustered.
    pub sampled: Option<usize>,
    /// The sequence score: 1 if every thread goes through the same phases.
    pub score: Option<f64>,
    /// Largest share first.
    pub clusters: Vec<Cluster>,
    /// Empty unless it was refined.
    pub steps: Vec<Step>,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// One round of refinement.
#[derive(Serialize)]
pub struct Step {
    /// The radius of a neighbourhood.
    pub eps: f64,
    /// Those that were found.
    pub clusters: usize,
    /// Those that were good enough to keep.
    pub frozen: usize,
    /// The sequence score.
    pub score: Option<f64>,
}

/// Bursts that are alike.
#[derive(Clone, Default, Serialize)]
pub struct Cluster {
    /// Its number, from 0.
    pub cluster: usize,
    /// Its members.
    pub bursts: u64,
    /// Their part of all bursts' time, or of what stands for that.
    pub share: f64,
    /// Their mean duration.
    pub mean_ns: Option<u64>,
    /// Instructions for each cycle.
    pub ipc: Option<f64>,
    /// The share of their time on a CPU.
    pub on_cpu: Option<f64>,
    /// Of every metric.
    pub means: BTreeMap<String, f64>,
    /// Of the counters.
    pub per_second: BTreeMap<String, f64>,
    /// If stalls were counted.
    pub cpi_stack: Option<CpiStack>,
    /// The commonest that end its bursts.
    pub sites: Vec<Place>,
    /// The commonest among its timed samples.
    pub lines: Vec<Place>,
    /// The radius at which it was found.
    pub eps: Option<f64>,
    /// Its own sequence score.
    pub score: Option<f64>,
}

/// Cycles for each instruction.
#[derive(Clone, Serialize)]
pub struct CpiStack {
    /// Stalled in the front end.
    pub frontend: Option<f64>,
    /// Stalled in the back end.
    pub backend: Option<f64>,
    /// The rest.
    pub other: f64,
}

/// A site or line in a cluster.
#[derive(Clone, Serialize)]
pub struct Place {
    /// As in the report.
    pub name: String,
    /// Its part of the cluster's bursts or samples.
    pub share: f64,
}

/// The commonest of some names, for each of `count` groups.
pub fn commonest(
    count: usize,
    pairs: impl Iterator<Item = (Label, u32)>,
    names: &[String],
) -> Vec<Vec<Place>> {
    let (mut counts, mut groups) = (FxHashMap::default(), vec![Vec::new(); count]);
    pairs.filter(|it| it.0 != NOISE).for_each(|pair| *counts.entry(pair).or_insert(0u64) += 1);
    for ((label, name), count) in counts {
        groups[label as usize].push((std::cmp::Reverse(count), &names[name as usize]));
    }
    let places = |mut group: Vec<(std::cmp::Reverse<u64>, &String)>| {
        group.sort_unstable();
        let total = group.iter().map(|it| it.0.0).sum::<u64>() as f64;
        let first = group.into_iter().take(MOST_PLACES);
        first
            .map(|(count, name)| Place { name: name.clone(), share: count.0 as f64 / total })
            .collect()
    };
    groups.into_iter().map(places).collect()
}

/// For each cluster, the sum of one value over that of another, where both are known.
fn ratios(
    labels: &[Label],
    pairs: impl Iterator<Item = (f64, f64)>,
    count: usize,
) -> Vec<Option<f64>> {
    let mut sums = vec![(0.0, 0.0); count];
    for (&label, (over, under)) in labels.iter().zip(pairs) {
        if label != NOISE && over.is_finite() && under.is_finite() {
            let sum = &mut sums[label as usize];
            *sum = (sum.0 + over, sum.1 + under);
        }
    }
    sums.into_iter().map(|(over, under)| Some(over / under).filter(|it| it.is_finite())).collect()
}

/// The first `count` clusters, but for what only a clustering or samples know.
pub fn describe(bursts: &Bursts, labels: &[Label], count: usize) -> Vec<Cluster> {
    let per = |over: &str, under: &str| match bursts.metric(over).zip(bursts.metric(under)) {
        Some((over, under)) => {
            ratios(labels, over.iter().copied().zip(under.iter().copied()), count)
        }
        None => vec![None; count],
    };
    let mut clusters = vec![Cluster::default(); count];
    let weights = bursts.weights().1;
    let total = weights.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    for (&label, weight) in labels.iter().zip(weights).filter(|it| *it.0 != NOISE) {
        clusters[label as usize].bursts += 1;
        clusters[label as usize].share += weight / total;
    }
    for (name, values) in &bursts.metrics {
        let means = ratios(labels, values.iter().map(|&it| (it, 1.0)), count);
        let is_counter = name != DURATION && (is_event(&key(name)) || !bursts.start_ns.is_empty());
        for ((cluster, mean), rate) in clusters.iter_mut().zip(means).zip(per(&key(name), DURATION))
        {
            cluster.means.extend(mean.map(|mean| (name.clone(), mean)));
            let rate = rate.filter(|_| is_counter && bursts.is_in_ns);
            cluster.per_second.extend(rate.map(|rate| (name.clone(), rate * 1e9)));
        }
    }
    let [ipc, on_cpu, frontend, backend] = [
        per("instructions", "cycles"),
        per("task_clock", DURATION),
        per("stalled_cycles_frontend", "instructions"),
        per("stalled_cycles_backend", "instructions"),
    ];
    let sites =
        commonest(count, labels.iter().copied().zip(bursts.site.iter().copied()), &bursts.sites);
    for ((at, cluster), sites) in clusters.iter_mut().enumerate().zip(sites) {
        (cluster.cluster, cluster.sites) = (at, sites);
        cluster.mean_ns =
            cluster.means.get(DURATION).filter(|_| bursts.is_in_ns).map(|it| *it as u64);
        cluster.ipc = ipc[at].or(cluster.means.get("ipc").copied());
        cluster.on_cpu = on_cpu[at].filter(|_| bursts.is_in_ns);
        let (frontend, backend) = (frontend[at], backend[at]);
        let stalls = frontend.into_iter().chain(backend).reduce(|a, b| a + b);
        // On some CPUs a cycle can be stalled at both ends, and the two are then no stack.
        let other =
            ipc[at].zip(stalls).map(|(ipc, stalls)| 1.0 / ipc - stalls).filter(|it| *it >= 0.0);
        cluster.cpi_stack = other.map(|other| CpiStack { frontend, backend, other });
    }
    clusters
}

impl Summary {
    /// Its clusters have no lines until [`Samples`](crate::samples::Samples) add them.
    pub fn new(bursts: &Bursts, clustering: &Clustering) -> Self {
        let Clustering { labels, rows, .. } = clustering;
        let mut clusters = describe(bursts, labels, count_clusters(labels));
        let (sequences, kept) =
            (bursts.sequences().select(bursts.len, rows), clustering.kept_labels());
        let scores = sequences.can_be_scored().then(|| Scores::new(&sequences, &kept));
        for (at, cluster) in clusters.iter_mut().enumerate() {
            cluster.eps = Some(clustering.eps[at]);
            cluster.score = scores.as_ref().map(|it| it.clusters[at]);
        }
        let (share_of, weights) = bursts.weights();
        let step = |&laggard_bursts::Step { eps, clusters, frozen, score }| Step {
            eps,
            clusters,
            frozen,
            score,
        };
        let thin = bursts.coverage.filter(|it| *it < THIN);
        let uncovered = |share| {
            format!(
                "Shares are of the time in bursts, which is only {} of their threads' time. The rest \
                is in runtime calls, in stretches of under 10 us, or outside the trace.",
                percent(share)
            )
        };
        Self {
            bursts: bursts.len,
            left_out: bursts.len - rows.len(),
            noise: kept.iter().filter(|&&it| it == NOISE).count(),
            threads: Some(sequences.threads.len()).filter(|&it| it > 0),
            dimensions: clustering.space.0.iter().map(|axis| axis.title()).collect(),
            share_of,
            coverage: bursts.coverage,
            min_points: clustering.min_points,
            sampled: clustering.sampled,
            score: scores.map(|it| it.overall(&kept, &super::table::pick(&weights, rows))),
            clusters,
            steps: clustering.steps.iter().map(step).collect(),
            notes: clustering.notes.iter().cloned().chain(thin.map(uncovered)).collect(),
        }
    }
}
