//! Which cluster each burst is in.

/// A cluster's number, from 0, or [`NOISE`].
pub type Label = i32;

/// The label of a burst that is in no cluster.
pub const NOISE: Label = -1;

/// One more than the largest label.
pub fn count_clusters(labels: &[Label]) -> usize {
    labels.iter().max().map_or(0, |&most| (most + 1) as usize)
}

/// Numbers the clusters by falling weight, and makes noise of those with under `least_share` of it.
/// Returns the earlier number of each.
pub fn renumber(labels: &mut [Label], weights: &[f64], least_share: f64) -> Vec<usize> {
    let mut sums = vec![None; count_clusters(labels)];
    for (&label, weight) in labels.iter().zip(weights).filter(|it| *it.0 != NOISE) {
        *sums[label as usize].get_or_insert(0.0) += weight;
    }
    let least = Some(least_share * weights.iter().sum::<f64>());
    let mut order: Vec<usize> = (0..sums.len()).filter(|&at| sums[at] >= least).collect();
    order.sort_by(|&a, &b| sums[b].unwrap_or(0.0).total_cmp(&sums[a].unwrap_or(0.0)));
    let mut numbers = vec![NOISE; sums.len()];
    order.iter().zip(0..).for_each(|(&earlier, number)| numbers[earlier] = number);
    labels.iter_mut().filter(|it| **it != NOISE).for_each(|it| *it = numbers[*it as usize]);
    order
}
