//! Scores, refinement, folding and tracking, on bursts whose structure is known.

use laggard_bursts::*;

/// Seeded numbers from -1 to 1, most of them near 0.
struct Jitter(u64);

impl Jitter {
    fn even(&mut self) -> f64 {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (self.0 >> 11) as f64 / (1u64 << 53) as f64
    }

    fn next(&mut self) -> f64 {
        self.even() - self.even()
    }
}

/// Threads from rows of letters. A dot is noise.
fn rows(rows: &[&str]) -> (Sequences, Vec<Label>) {
    let (mut sequences, mut labels) = (Sequences::default(), Vec::new());
    for row in rows {
        sequences.threads.push((labels.len() as u32..).take(row.len()).collect());
        labels
            .extend(row.bytes().map(|it| if it == b'.' { NOISE } else { Label::from(it - b'A') }));
    }
    (sequences, labels)
}

#[test]
fn a_score_is_the_share_of_threads_in_a_clusters_columns() {
    let (sequences, labels) = rows(&["ABA", "ABA", "ABA", "AA"]);
    let scores = Scores::new(&sequences, &labels);
    assert_eq!(scores.clusters, [1.0, 0.75]);
    assert_eq!(scores.overall(&labels, &[1.0; 11]), (8.0 + 3.0 * 0.75) / 11.0);
}

#[test]
fn long_sequences_stay_aligned_after_gaps_and_insertions() {
    let whole = "ABC".repeat(1000);
    let holed = ("ABC".repeat(9) + "AC").repeat(100);
    let padded = ("ABC".repeat(49) + "ABDDDC").repeat(20);
    let (sequences, labels) = rows(&[&whole, &holed]);
    assert_eq!(Scores::new(&sequences, &labels).clusters, [1.0, 0.95, 1.0]);
    // Only its site tells an insertion of a whole period from a replacement.
    let (mut sequences, labels) = rows(&[&whole, &holed, &padded, &whole]);
    sequences.sites = labels.iter().map(|&it| it as u32).collect();
    assert_eq!(Scores::new(&sequences, &labels).clusters, [1.0, 0.975, 1.0, 0.25]);
}

#[test]
fn only_clusters_in_the_same_columns_are_joined() {
    let (sequences, mut labels) = rows(&["ABABABABAB", "ACACACACAC", "ABABADABAB"]);
    join_simultaneous(&sequences, &mut labels, 0);
    assert_eq!(labels, rows(&["ABABABABAB", "ABABABABAB", "ABABADABAB"]).1);
}

/// Threads that go through phases, each with a centre and a spread. Also each burst's phase.
fn program(threads: usize, rounds: usize, phases: &[([f64; 2], f64)], seed: u64) -> Frame {
    let (mut jitter, mut sequences) = (Jitter(seed), Sequences::default());
    let (mut coordinates, mut labels) = (Vec::new(), Vec::new());
    for _ in 0..threads {
        sequences.threads.push((labels.len() as u32..).take(rounds * phases.len()).collect());
        for (phase, (centre, spread)) in (0..rounds).flat_map(|_| (0..).zip(phases)) {
            coordinates.extend(centre.map(|it| it + spread * jitter.next()));
            labels.push(phase);
        }
    }
    Frame { points: Points::new(2, coordinates), labels, sequences }
}

/// Whether each phase has a cluster of its own, with nine tenths of it.
fn is_recovered(planted: &[Label], found: &[Label]) -> bool {
    let mut clusters: Vec<_> = (0..count_clusters(planted) as Label)
        .filter_map(|phase| {
            let pairs = planted.iter().zip(found).filter(|it| *it.0 == phase);
            let mut own: Vec<Label> = pairs.map(|it| *it.1).collect();
            own.sort_unstable();
            let median = own[own.len() / 2];
            let count = own.iter().filter(|&&it| it == median).count();
            (median != NOISE && 10 * count >= 9 * own.len()).then_some(median)
        })
        .collect();
    clusters.sort_unstable();
    clusters.dedup();
    clusters.len() == count_clusters(planted)
}

fn refined(frame: &Frame, min_points: usize) -> Vec<Label> {
    let weights = vec![1.0; frame.labels.len()];
    let mut labels = refine(&frame.points, &frame.sequences, &weights, min_points, 2e-4).labels;
    renumber(&mut labels, &weights, 0.02);
    labels
}

const UNEVEN: [([f64; 2], f64); 3] =
    [([0.1, 0.1], 0.001), ([0.106, 0.1], 0.001), ([0.7, 0.7], 0.15)];

#[test]
fn refinement_finds_phases_that_no_one_eps_does() {
    for (threads, rounds, seed) in [(2, 200, 1), (2, 60, 2), (4, 100, 3), (16, 25, 4)] {
        let frame = program(threads, rounds, &UNEVEN, seed);
        let min_points = (threads / 4).max(2);
        let found = refined(&frame, min_points);
        assert!(is_recovered(&frame.labels, &found), "{threads} threads");
        assert_eq!(count_clusters(&found), 3);
        for eps in (0..24).map(|step| 1e-4 * 1.4f64.powi(step)) {
            assert!(!is_recovered(&frame.labels, &dbscan(&frame.points, eps, min_points)));
        }
    }
}

#[test]
fn refinement_finds_one_phase_in_one_cloud() {
    for (threads, spread) in [(1, 0.1), (2, 0.002), (2, 0.4), (8, 0.05)] {
        let frame = program(threads, 800 / threads, &[([0.5, 0.5], spread)], 5);
        let found = refined(&frame, if threads == 1 { 4 } else { 2 });
        assert!(is_recovered(&frame.labels, &found) && count_clusters(&found) == 1, "{spread}");
    }
}

#[test]
fn a_sample_classifies_the_rest() {
    let frame = program(4, 1500, &UNEVEN, 6);
    let sample = frame.sequences.sample(18_000, 2000);
    assert!((1900..2200).contains(&sample.len()));
    let (points, sequences) =
        (frame.points.select(&sample), frame.sequences.select(18_000, &sample));
    let found = refine(&points, &sequences, &vec![1.0; sample.len()], 2, 2e-4);
    let classifier = Classifier::new(&points, &found.labels, found.eps);
    assert!(is_recovered(&frame.labels, &classifier.classify(&frame.points)));
    assert_eq!(classifier.classify(&Points::new(2, vec![0.1, 0.9])), [NOISE]);
}

#[test]
fn folding_finds_the_corners_that_were_planted_and_no_others() {
    let corners = |count: fn(f64) -> f64| {
        let mut jitter = Jitter(7);
        let sample = |_| (jitter.even(), jitter.next());
        let samples: Vec<_> =
            (0..400).map(sample).map(|(x, off)| (x, count(x) + 0.03 * off)).collect();
        Curve::fit(&samples)
            .corners()
            .into_iter()
            .map(|step| (Curve::time(step) * 10.0).round())
            .collect::<Vec<_>>()
    };
    assert_eq!(corners(|x| x), [0.0, 10.0]);
    assert_eq!(corners(|x| ((x - 0.3) / 0.4).clamp(0.0, 1.0)), [0.0, 3.0, 7.0, 10.0]);
    let sagging = |x: f64| match x {
        ..0.2 => 3.5 * x,
        ..0.5 => 0.74 - 0.2 * x,
        ..0.8 => 1.24 - 1.2 * x,
        _ => 3.6 * x - 2.6,
    };
    let found = corners(sagging);
    assert!(found.contains(&2.0) && found.contains(&8.0) && !found.contains(&5.0), "{found:?}");
    let usual = usual_durations(&[vec![10.0; 20], vec![11.0; 20], vec![50.0]].concat());
    assert!(usual.contains(&10.0) && usual.contains(&11.0) && !usual.contains(&50.0));
}

/// The tracks between two programs whose phases have these sizes and end at these sites.
fn tracks(sides: [&[(f64, u32)]; 2]) -> Vec<Vec<Vec<Label>>> {
    let frames = sides.map(|phases| {
        let shapes: Vec<_> = phases.iter().map(|it| ([it.0, 0.5], 0.003)).collect();
        let mut frame = program(2, 30, &shapes, 8);
        frame.sequences.sites = frame.labels.iter().map(|&it| phases[it as usize].1).collect();
        frame
    });
    track(&frames, &[0.1, 0.0])
}

#[test]
fn tracking_pairs_phases_that_land_on_one_another() {
    let straight: Vec<_> = (0..3).map(|it| vec![vec![it], vec![it]]).collect();
    // Sites outweigh nearness.
    assert_eq!(
        tracks([&[(0.1, 0), (0.2, 1), (0.3, 2)], &[(0.3, 0), (0.1, 1), (0.2, 2)]]),
        straight
    );
    // With one site, the whole has moved by the distance between two phases.
    assert_eq!(
        tracks([&[(0.1, 0), (0.2, 0), (0.3, 0)], &[(0.2, 0), (0.3, 0), (0.4, 0)]]),
        straight
    );
    // Two of one site have crossed, which only their order after the third shows.
    assert_eq!(
        tracks([&[(0.9, 1), (0.2, 0), (0.3, 0)], &[(0.9, 1), (0.3, 0), (0.2, 0)]]),
        straight
    );
    // Every site has moved with an edit.
    assert_eq!(
        tracks([&[(0.1, 0), (0.2, 1), (0.5, 2)], &[(0.1, 3), (0.22, 4), (0.5, 5)]]),
        straight
    );
    let with_new = tracks([&[(0.1, 0)], &[(0.1, 0), (0.12, 1)]]);
    assert_eq!(with_new, [[vec![0], vec![0]], [vec![], vec![1]]]);
}

#[test]
fn a_cluster_that_another_has_swallowed_is_not_gone() {
    let shapes: Vec<_> =
        (0..10).map(|it| ([if it == 0 { 0.9 } else { 0.1 }, 0.5], 0.003)).collect();
    let tracks = |keeps_site: bool| {
        let frames = [0, 1].map(|side| {
            let mut frame = program(2, 30, &shapes, 8);
            let is_rare = |phase: Label| phase == 0 && (side == 0 || keeps_site);
            frame.sequences.sites = frame.labels.iter().map(|&it| is_rare(it).into()).collect();
            frame.labels.iter_mut().for_each(|it| *it = (side == 0 && *it == 0).into());
            frame
        });
        track(&frames, &[0.1, 0.0])
    };
    assert_eq!(tracks(true), [[vec![0, 1], vec![0]]]);
    assert_eq!(tracks(false), [[vec![0], vec![0]], [vec![1], vec![]]]);
}

#[test]
fn the_stalled_bursts_of_two_phases_do_not_join_them() {
    let frames = [0.1, 0.3].map(|first| {
        let mut frame = program(2, 40, &[([first, 0.5], 0.003), ([0.15, 0.5], 0.003)], 8);
        frame.sequences.sites = frame.labels.iter().map(|&it| it as u32).collect();
        frame
    });
    let [mut stalled, grown] = frames;
    for (phase, count) in [(0, 6), (1, 4)] {
        stalled.labels.iter_mut().filter(|it| **it == phase).take(count).for_each(|it| *it = 2);
    }
    assert_eq!(track(&[stalled, grown], &[0.1, 0.0]), [[vec![0, 2], vec![0]], [vec![1], vec![1]]]);
}
