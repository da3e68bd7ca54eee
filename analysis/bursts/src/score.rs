//! The cluster sequence score: how nearly all threads are in a cluster whenever one is.

use rustc_hash::FxHashMap;

use crate::align::align;
use crate::labels::{Label, NOISE, count_clusters};
use crate::sequences::Sequences;
use crate::sets::{Sets, singles};

/// Two clusters are one phase if this share of the columns of each is the other's too.
const SIMULTANEOUS: f64 = 0.9;
/// In fewer columns than this, threads may agree by chance.
pub(crate) const TELLING_COLUMNS: usize = 4;

/// How a clustering lies in the alignment of the threads.
pub struct Scores {
    /// For each cluster, the mean share of the threads that have it, in the columns where any does.
    pub clusters: Vec<f64>,
    /// The number of those columns.
    pub(crate) columns: Vec<usize>,
}

/// The distinct pairs of a column and a cluster in it, sorted.
fn occupancy(columns: &[u32], labels: &[Label]) -> Vec<(u32, Label)> {
    let all = columns.iter().copied().zip(labels.iter().copied());
    let mut pairs: Vec<_> = all.filter(|it| it.1 != NOISE).collect();
    pairs.sort_unstable();
    pairs.dedup();
    pairs
}

impl Scores {
    /// Every burst must be in one of the threads.
    pub fn new(sequences: &Sequences, labels: &[Label]) -> Self {
        Self::of(&align(sequences, labels), sequences.threads.len(), labels)
    }

    fn of(columns_of: &[u32], threads: usize, labels: &[Label]) -> Self {
        let mut columns = vec![0; count_clusters(labels)];
        let mut bursts = columns.clone();
        occupancy(columns_of, labels).iter().for_each(|it| columns[it.1 as usize] += 1);
        labels.iter().filter(|&&it| it != NOISE).for_each(|&it| bursts[it as usize] += 1);
        let score = |(&bursts, &columns): (&usize, &usize)| {
            bursts as f64 / (columns * threads).max(1) as f64
        };
        Self { clusters: bursts.iter().zip(&columns).map(score).collect(), columns }
    }

    /// The mean over clusters, by their shares of the bursts' weight. Noise scores 0.
    pub fn overall(&self, labels: &[Label], weights: &[f64]) -> f64 {
        let clustered = labels.iter().zip(weights).filter(|it| *it.0 != NOISE);
        let sum: f64 = clustered.map(|(&it, weight)| self.clusters[it as usize] * weight).sum();
        sum / weights.iter().sum::<f64>().max(f64::MIN_POSITIVE)
    }
}

/// Joins the clusters from `first` on that occupy the same columns: they are one phase, which differs
/// between threads. They take the lowest of their labels. Returns the scores after that.
pub fn join_simultaneous(sequences: &Sequences, labels: &mut [Label], first: Label) -> Scores {
    let (columns_of, threads) = (align(sequences, labels), sequences.threads.len());
    let before = Scores::of(&columns_of, threads, labels);
    let columns = |label: Label| before.columns[label as usize];
    let mut pairs = occupancy(&columns_of, labels);
    pairs.retain(|&(_, label)| label >= first && columns(label) >= TELLING_COLUMNS);
    let mut shared: FxHashMap<(Label, Label), usize> = FxHashMap::default();
    for column in pairs.chunk_by_mut(|a, b| a.0 == b.0) {
        // Only clusters of nearly one size can qualify. A few neighbours link any number of them.
        column.sort_unstable_by_key(|&(_, label)| (columns(label), label));
        for (at, &(_, a)) in column.iter().enumerate() {
            for &(_, b) in column[at + 1..].iter().take(8) {
                *shared.entry((a, b)).or_default() += 1;
            }
        }
    }
    let mut parents = singles(before.columns.len());
    let mut sets = Sets::new(&mut parents);
    for ((a, b), both) in shared {
        if both as f64 >= SIMULTANEOUS * columns(b) as f64 {
            sets.join(a as u32, b as u32);
        }
    }
    labels
        .iter_mut()
        .filter(|it| **it != NOISE)
        .for_each(|it| *it = sets.find(*it as u32) as Label);
    Scores::of(&columns_of, threads, labels)
}
