//! The values of Eps that refinement tries.

use rayon::prelude::*;

use crate::points::Points;
use crate::tree::Tree;

/// Phases are sought at least between these distances, in dimensions that are 1 long.
const FIRST_AT_MOST: f64 = 0.005;
pub(crate) const LAST_AT_LEAST: f64 = 0.02;
const LARGEST: f64 = 0.1;
/// The bounds on one value's ratio to the one before.
const RATIOS: [f64; 2] = [1.1, 1.5];

/// The part of the sorted distances to neighbours in which clusters and noise part.
#[derive(Debug)]
pub struct EpsSeries {
    /// Where it starts among the distances, from the largest.
    pub start: usize,
    /// Where their knee is.
    pub knee: usize,
    /// Up to ten distances from that part, rising.
    pub values: Vec<f64>,
    /// The distance that only a quarter are under.
    pub quartile: f64,
}

/// From each point's distance to its `min_points`-th neighbour. `None` if there are too few points.
pub fn eps_series(points: &Points, min_points: usize) -> Option<EpsSeries> {
    let count = points.len();
    let (start, half) = (count * 5 / 1000, count * 995 / 1000 / 2);
    if count <= min_points || half == 0 {
        return None;
    }
    let tree = Tree::new(points);
    let distance = |nearest: &mut Vec<f64>, at: usize| {
        nearest.clear();
        nearest.resize(min_points + 1, f64::INFINITY);
        tree.search(tree.root, tree.points.get(at), &mut { f64::INFINITY }, &mut |_, away| {
            nearest.pop();
            nearest.insert(nearest.partition_point(|&it| it < away), away);
            nearest[min_points]
        });
        nearest[min_points].sqrt()
    };
    let mut sorted: Vec<f64> = (0..count).into_par_iter().map_init(Vec::new, distance).collect();
    sorted.sort_unstable_by(|a, b| b.total_cmp(a));

    let sag = |at: &usize| sorted[start] * (1.0 - *at as f64 / half as f64) - sorted[*at];
    let knee = (start..=half).rev().max_by(|a, b| sag(a).total_cmp(&sag(b)))?;
    let values = match knee - start {
        ..10 => sorted[start..=knee].iter().rev().copied().collect(),
        span => (1..=10).rev().map(|step| sorted[start + step * span / 10]).collect(),
    };
    Some(EpsSeries { start, knee, values, quartile: sorted[count * 3 / 4] })
}

/// The series, carried on at both ends, with no leap and no near repeat, and none under `finest`.
///
/// The series alone begins among the distances of a sparse phase, at which dense ones may have merged.
/// It ends while one point in a hundred has no neighbour, which with a small MinPoints leaves pieces.
pub(crate) fn schedule(series: Option<EpsSeries>, finest: f64) -> Vec<f64> {
    let first =
        series.as_ref().map_or(FIRST_AT_MOST, |it| it.quartile.min(FIRST_AT_MOST)).max(finest);
    let series = series.map_or(Vec::new(), |it| it.values);
    let last = series.last().map_or(0.0, |it| 2.0 * it).clamp(LAST_AT_LEAST, LARGEST);
    let mut values = vec![first];
    for &next in series.iter().filter(|&&it| it < last).chain([&last]) {
        while let Some(&latest) = values.last().filter(|&&it| it * RATIOS[0] <= next) {
            values.push(next.min(latest * RATIOS[1]));
        }
    }
    values
}
