//! DBSCAN and the Eps series, against their definitions and against published data.

use laggard_bursts::{Label, NOISE, Points, dbscan, eps_series};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// Checks labels against the definition, pair by pair.
fn check(points: &Points, eps: f64, min_points: usize, labels: &[Label]) {
    let near = |a: usize| {
        let squared = move |b: usize| -> f64 {
            points.get(a).iter().zip(points.get(b)).map(|(a, b)| (a - b) * (a - b)).sum()
        };
        (0..points.len()).filter(move |&b| squared(b) <= eps * eps)
    };
    let neighbours: Vec<Vec<usize>> = (0..points.len()).map(|a| near(a).collect()).collect();
    let is_core = |a: &usize| neighbours[*a].len() >= min_points;
    let (mut is_seen, mut used) = (vec![false; points.len()], vec![NOISE]);
    for seed in 0..points.len() {
        let mut cores = neighbours[seed].iter().copied().filter(is_core).peekable();
        if !is_core(&seed) {
            let is_alone = cores.peek().is_none();
            assert!(if is_alone {
                labels[seed] == NOISE
            } else {
                cores.any(|it| labels[it] == labels[seed])
            });
        } else if !is_seen[seed] {
            assert!(!used.contains(&labels[seed]), "two clusters have one label");
            used.push(labels[seed]);
            let mut reached = vec![seed];
            while let Some(core) = reached.pop() {
                assert_eq!(labels[core], labels[seed], "a cluster has two labels");
                let more = neighbours[core].iter().copied().filter(is_core);
                reached.extend(more.filter(|&it| !std::mem::replace(&mut is_seen[it], true)));
            }
        }
    }
}

proptest! {
    #![proptest_config(Config { cases: 150, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    /// A lattice gives repeated points, and distances of exactly Eps.
    #[test]
    fn dbscan_meets_its_definition(
        dimensions in 1..4usize,
        cells in prop::collection::vec(0..1000u32, 0..900),
        side in 2..200u32,
        eps in 1..8u32,
        min_points in 1..12usize,
    ) {
        let cells = &cells[..cells.len() / dimensions * dimensions];
        let points = Points::new(dimensions, cells.iter().map(|it| f64::from(it % side)).collect());
        check(&points, eps.into(), min_points, &dbscan(&points, eps.into(), min_points));
    }
}

#[test]
fn parts_that_are_clustered_on_two_cores_merge_exactly() {
    let scattered = (0..10_000u64).map(|it| (it.pow(3) % 10_007 * 7919 % 10_007) as f64 / 10_007.0);
    let points = Points::new(2, scattered.collect());
    let labels = dbscan(&points, 0.016, 4);
    assert!(labels.iter().max() > Some(&20) && labels.contains(&NOISE));
    check(&points, 0.016, 4, &labels);
}

#[test]
fn the_eps_series_ends_at_the_knee() {
    // Each point's nearest neighbour is its twin: 20 pairs are far apart, and the rest 1 apart.
    let apart = |pair: u32| if pair < 20 { f64::from(100 - pair) } else { 1.0 };
    let twins = (0..500).flat_map(|pair| [0.0, apart(pair)].map(|it| f64::from(pair) * 1e3 + it));
    let series = eps_series(&Points::new(1, twins.collect()), 1).unwrap();
    assert_eq!((series.start, series.knee), (5, 40));
    assert_eq!(series.values, [1.0, 82.0, 84.0, 86.0, 87.0, 89.0, 91.0, 93.0, 94.0, 96.0]);
    assert!(eps_series(&Points::new(1, vec![0.0, 1.0]), 2).is_none());
}
