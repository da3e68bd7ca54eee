//! Planted drivers among facts that are noise, and controls that have only those.

use fastrand::Rng;
use laggard_learn::drivers::{Explanation, Fact, explain};

/// Half are continuous, and half are switches.
fn noise(runs: usize, count: usize, rng: &mut Rng) -> Vec<Fact> {
    let mut value = |fact| if fact % 2 == 0 { rng.f64() } else { f64::from(rng.bool()) };
    (0..count).map(|fact| vec![(0..runs).map(|_| value(fact)).collect()]).collect()
}

fn named(found: &Explanation) -> Vec<Vec<usize>> {
    found.drivers.iter().map(|it| it.facts.clone()).collect()
}

#[test]
fn two_planted_drivers_are_ranked_by_their_effects() {
    let rng = &mut Rng::with_seed(1);
    let facts = noise(80, 10, rng);
    let time = |run: usize| facts[3][0][run] + facts[6][0][run] + 0.1 * rng.f64();
    let found = explain(&facts, &(0..80).map(time).collect::<Vec<_>>());
    assert_eq!(named(&found), [[3], [6]]);
    assert!(found.explained > 0.8, "{found:?}");
}

#[test]
fn facts_that_move_together_are_one_driver() {
    let rng = &mut Rng::with_seed(2);
    let mut facts = noise(30, 6, rng);
    facts.push(vec![facts[2][0].iter().map(|it| (-5.0 * it).exp()).collect()]);
    assert_eq!(named(&explain(&facts, &facts[2][0])), [[2, 6]]);
}

#[test]
fn a_cause_that_few_runs_had_is_found() {
    let rng = &mut Rng::with_seed(3);
    let mut facts = noise(50, 6, rng);
    facts.push(vec![(0..50).map(|run| f64::from(run % 10 == 0)).collect()]);
    let times: Vec<f64> = facts[6][0].iter().map(|it| it + 0.1 * rng.f64()).collect();
    assert_eq!(named(&explain(&facts, &times)), [[6]]);
}

#[test]
fn noise_is_not_ranked() {
    for seed in 0..20 {
        let (rng, runs) = (&mut Rng::with_seed(seed), 20 + seed as usize);
        let facts = noise(runs, 8, rng);
        // Run times have a long tail.
        let times: Vec<f64> = (0..runs).map(|_| -rng.f64().ln()).collect();
        assert!(explain(&facts, &times).drivers.is_empty(), "{seed}");
    }
}

#[test]
fn equal_times_and_no_facts_explain_nothing() {
    let facts = noise(20, 2, &mut Rng::with_seed(4));
    assert_eq!(explain(&facts, &[0.3; 20]).explained, 0.0);
    assert!(explain(&[], &facts[0][0]).explained <= 0.0);
}

/// Prints the figures in `docs/explain.md`. Run it with `--ignored --nocapture`.
#[test]
#[ignore = "takes minutes"]
fn how_often_it_is_wrong() {
    const SETS: u64 = 300;
    for runs in [20, 40, 100] {
        let (mut alarms, mut found, mut extra) = (0, 0, 0);
        for seed in 0..SETS {
            let rng = &mut Rng::with_seed(seed);
            let facts = noise(runs, 20, rng);
            let mut times: Vec<f64> = (0..runs).map(|_| -rng.f64().ln()).collect();
            alarms += u64::from(!explain(&facts, &times).drivers.is_empty());
            // The switch then has four fifths of the variance.
            times.iter_mut().zip(&facts[1][0]).for_each(|(time, on)| *time += 4.0 * on);
            let named = named(&explain(&facts, &times));
            found += u64::from(named.first().is_some_and(|it| it.contains(&1)));
            extra += u64::from(named.iter().any(|it| !it.contains(&1)));
        }
        println!(
            "{runs} runs, of {SETS}: noise ranked {alarms}, found {found}, others too {extra}"
        );
        assert!(alarms + extra <= SETS / 10);
    }
}
