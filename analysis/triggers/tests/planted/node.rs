use fastrand::Rng;
use laggard_triggers::{Detector, Metric, Options, Reasoner, Sample, State};

fn sample(at: u64, cpu: f64, watts: f64) -> Sample {
    let values = [Some(cpu), Some(0.3), Some(0.0), None, None, Some(watts)];
    Sample { period: (at, at + 1), values, network_use: None }
}

/// The samples that a detector flags, given the power, with 5% of noise.
fn flagged(detector: Detector, count: u64, watts: impl Fn(u64) -> f64) -> Vec<u64> {
    let (mut reasoner, mut random) = (Reasoner::new(&Options::default()), Rng::with_seed(5));
    let mut noise = || 1.0 + ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0) / 20.0;
    let all = (0..count).flat_map(|at| reasoner.see(sample(at, 0.7, watts(at) * noise())));
    all.filter(|it| it.detector == detector).map(|it| it.period.0).collect()
}

#[test]
fn noise_drift_and_a_stopped_sensor_are_not_anomalies() {
    for detector in [Detector::Quantile, Detector::Change, Detector::Efficiency] {
        assert_eq!(flagged(detector, 3000, |_| 100.0), []);
        assert_eq!(flagged(detector, 6000, |at| 100.0 + at as f64 / 200.0), []);
        assert_eq!(flagged(detector, 500, |at| if at % 100 == 99 { 0.0 } else { 100.0 }), []);
    }
}

#[test]
fn a_great_spike_hides_no_later_one() {
    let watts = |at| match at {
        30..34 => 1e6,
        40 | 200 => 200.0,
        300 => 40.0,
        _ => 100.0,
    };
    for detector in [Detector::Quantile, Detector::Efficiency] {
        assert_eq!(flagged(detector, 400, watts), [30, 31, 32, 33, 40, 200, 300]);
    }
    assert_eq!(flagged(Detector::Change, 400, watts), []);
    assert_eq!(flagged(Detector::Quantile, 400, |at| if at == 9 { 1e6 } else { 100.0 }), []);
}

#[test]
fn a_new_level_is_found_where_it_began_and_becomes_usual() {
    let watts = |at| if (100..300).contains(&at) { 300.0 } else { 100.0 };
    assert_eq!(flagged(Detector::Change, 500, watts), [100, 300]);
    for detector in [Detector::Quantile, Detector::Efficiency] {
        assert_eq!(flagged(detector, 500, watts), (100..125).chain(300..325).collect::<Vec<_>>());
    }
}

#[test]
fn the_state_weighs_good_against_bad_and_names_the_overloaded_resource() {
    let mut reasoner = Reasoner::new(&Options::default());
    for at in 0..100 {
        let mut next = match at {
            50 => sample(at, 0.9, 400.0),
            60 | 70 => sample(at, 0.7, 40.0),
            _ => sample(at, 0.7, 100.0),
        };
        next.values[Metric::Memory as usize] = Some(if at == 70 { 0.95 } else { 0.3 });
        next.network_use = Some(if at == 90 { 0.9 } else { 0.1 });
        reasoner.see(next);
    }
    let judge = |at, slow| reasoner.verdict((at, at + 1), slow).map(|it| (it.state, it.resource));
    assert_eq!(judge(50, 0), Some((State::Bad, Some(Metric::Cpu))));
    assert_eq!(judge(60, 0), Some((State::Good, None)));
    assert_eq!(judge(70, 0), Some((State::Mixed, Some(Metric::Memory))));
    assert_eq!([judge(90, 0), judge(90, 1)], [None, Some((State::Bad, Some(Metric::Network)))]);
}
