//! Puts further bursts into clusters that were found without them.

use rayon::prelude::*;

use crate::labels::{Label, NOISE};
use crate::points::Points;
use crate::tree::{PARALLEL_POINTS, Tree};

/// Gives a point the cluster of the nearest clustered one, if that is within the cluster's Eps.
pub struct Classifier {
    tree: Tree,
    /// In the tree's order.
    labels: Vec<Label>,
    eps: Vec<f64>,
    largest_eps: f64,
}

impl Classifier {
    /// `eps` has a value for each cluster.
    pub fn new(points: &Points, labels: &[Label], eps: Vec<f64>) -> Self {
        let kept: Vec<u32> =
            (0..).zip(labels).filter_map(|(at, &it)| (it != NOISE).then_some(at)).collect();
        let tree = Tree::new(&points.select(&kept));
        let labels = tree.places.iter().map(|&at| labels[kept[at as usize] as usize]).collect();
        Self { tree, labels, largest_eps: eps.iter().copied().fold(0.0, f64::max), eps }
    }

    /// The cluster of each point.
    pub fn classify(&self, points: &Points) -> Vec<Label> {
        let label = |at: usize| {
            let (at, away) =
                self.tree.nearest(points.get(at), self.largest_eps.powi(2), |_| true)?;
            Some(self.labels[at]).filter(|&it| away <= self.eps[it as usize].powi(2))
        };
        let all = (0..points.len()).into_par_iter().with_min_len(PARALLEL_POINTS);
        all.map(|at| label(at).unwrap_or(NOISE)).collect()
    }
}
