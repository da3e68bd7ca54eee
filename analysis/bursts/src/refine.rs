//! Aggregative refinement: DBSCAN at a rising Eps, in which each cluster stops when it is whole.
//!
//! A cluster is *whole* once nearly all threads go through it together, or once it has stood apart
//! for long. It may still gather its own stragglers, and is frozen just before it would merge with
//! something else. So a dense phase keeps a small Eps, while a sparse one goes on to a large one.

use rustc_hash::FxHashMap;

use crate::dbscan::dbscan;
use crate::eps::{LAST_AT_LEAST, eps_series, schedule};
use crate::labels::{Label, NOISE, count_clusters};
use crate::points::Points;
use crate::score::{Scores, TELLING_COLUMNS, join_simultaneous};
use crate::sequences::Sequences;

/// On a real machine some bursts always stray, so that no large cluster scores 1.
const WHOLE_SCORE: f64 = 0.9;
/// A cluster that grows by more than this has taken in more than stragglers.
const GROWTH: f64 = 1.1;
/// The fewest bursts that can be whole without a score.
const TELLING_BURSTS: usize = 16;

/// The outcome of [`refine`].
pub struct Refinement {
    /// Each burst's cluster. Some numbers may be unused.
    pub labels: Vec<Label>,
    /// The Eps at which each cluster stopped.
    pub eps: Vec<f64>,
    /// What each Eps gave.
    pub steps: Vec<Step>,
}

/// One Eps of a refinement.
#[derive(Clone, Copy, Debug)]
pub struct Step {
    /// Its value.
    pub eps: f64,
    /// The clusters after it.
    pub clusters: usize,
    /// Those of them that are frozen.
    pub frozen: usize,
    /// The overall sequence score, if there are threads to align.
    pub score: Option<f64>,
}

/// A clustering of all bursts, in which the frozen clusters have the first labels.
struct Level {
    eps: f64,
    labels: Vec<Label>,
    sizes: Vec<usize>,
    scores: Option<Scores>,
    /// For each cluster, the Eps since which it has hardly grown, and its size then.
    since: Vec<(f64, usize)>,
}

impl Level {
    fn is_complete(&self, cluster: usize) -> bool {
        let is_so = |it: &Scores| {
            it.clusters[cluster] >= WHOLE_SCORE && it.columns[cluster] >= TELLING_COLUMNS
        };
        self.scores.as_ref().is_some_and(is_so)
    }

    /// Whether a cluster is whole, and would be lost in its `heir` of the next level.
    fn must_stop(&self, cluster: usize, next: &Self, heir: usize) -> bool {
        let extent = |level: &Self, at: usize| {
            level.scores.as_ref().map_or(level.sizes[at], |it| it.columns[at]) as f64
        };
        let stands_apart = next.eps > LAST_AT_LEAST / 2.0
            && self.eps >= 2.0 * self.since[cluster].0
            && self.sizes[cluster] >= TELLING_BURSTS;
        (self.is_complete(cluster) || stands_apart)
            && extent(next, heir) > GROWTH * extent(self, cluster)
    }

    /// For each cluster, the one of `next` that has most of its bursts.
    fn heirs(&self, next: &Self) -> Vec<Option<usize>> {
        let mut shared: FxHashMap<(Label, Label), usize> = FxHashMap::default();
        let pairs = self.labels.iter().copied().zip(next.labels.iter().copied());
        for pair in pairs.filter(|&(a, b)| a != NOISE && b != NOISE) {
            *shared.entry(pair).or_default() += 1;
        }
        let mut best = vec![None; self.sizes.len()];
        for ((own, heir), count) in shared {
            best[own as usize] = best[own as usize].max(Some((count, heir as usize)));
        }
        best.into_iter().map(|it| it.map(|(_, heir)| heir)).collect()
    }
}

struct Refiner<'a> {
    points: &'a Points,
    sequences: &'a Sequences,
    min_points: usize,
    /// The labels of frozen bursts. The others are noise here.
    frozen: Vec<Label>,
    /// The Eps of each frozen cluster.
    eps: Vec<f64>,
}

impl Refiner<'_> {
    fn level(&self, eps: f64) -> Level {
        let (mut labels, first) = (self.frozen.clone(), self.eps.len() as Label);
        let open: Vec<u32> =
            (0..).zip(&labels).filter_map(|(at, &it)| (it == NOISE).then_some(at)).collect();
        let found = dbscan(&self.points.select(&open), eps, self.min_points);
        for (&at, label) in open.iter().zip(found).filter(|it| it.1 != NOISE) {
            labels[at as usize] = first + label;
        }
        let scores = (self.sequences.can_be_scored())
            .then(|| join_simultaneous(self.sequences, &mut labels, first));
        let mut sizes = vec![0; count_clusters(&labels)];
        labels.iter().filter(|&&it| it != NOISE).for_each(|&it| sizes[it as usize] += 1);
        let since = sizes.iter().map(|&size| (eps, size)).collect();
        Level { eps, labels, sizes, scores, since }
    }

    /// The level after `last`, once the clusters that it would spoil are frozen.
    fn advance(&mut self, last: &Level, eps: f64) -> Level {
        let open = self.eps.len()..last.sizes.len();
        let mut next = self.level(eps);
        let mut heirs = last.heirs(&next);
        let mut numbers = vec![NOISE; last.sizes.len()];
        for cluster in open.clone() {
            if heirs[cluster].is_some_and(|heir| last.must_stop(cluster, &next, heir)) {
                numbers[cluster] = self.eps.len() as Label;
                self.eps.push(last.eps);
            }
        }
        if self.eps.len() > open.start {
            for (frozen, &label) in self.frozen.iter_mut().zip(&last.labels) {
                if label >= open.start as Label {
                    *frozen = numbers[label as usize];
                }
            }
            next = self.level(eps);
            heirs = last.heirs(&next);
        }
        for (cluster, heir) in open.filter_map(|it| Some((it, heirs[it]?))) {
            if next.sizes[heir] as f64 <= GROWTH * last.since[cluster].1 as f64 {
                next.since[heir] = last.since[cluster];
            }
        }
        next
    }
}

/// Clusters points whose dimensions are about 1 long. No Eps is under `finest`, which is positive.
pub fn refine(
    points: &Points,
    sequences: &Sequences,
    weights: &[f64],
    min_points: usize,
    finest: f64,
) -> Refinement {
    let values = schedule(eps_series(points, min_points), finest);
    let (frozen, eps) = (vec![NOISE; points.len()], Vec::new());
    let mut refiner = Refiner { points, sequences, min_points, frozen, eps };
    let (mut level, mut steps) = (refiner.level(values[0]), Vec::new());
    for (at, &eps) in values.iter().enumerate() {
        if at > 0 {
            level = refiner.advance(&level, eps);
        }
        steps.push(Step {
            eps,
            clusters: level.sizes.iter().filter(|&&size| size > 0).count(),
            frozen: refiner.eps.len(),
            score: level.scores.as_ref().map(|it| it.overall(&level.labels, weights)),
        });
    }
    refiner.eps.resize(level.sizes.len(), level.eps);
    Refinement { labels: level.labels, eps: refiner.eps, steps }
}
