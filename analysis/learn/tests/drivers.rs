//! Planted drivers among facts that are noise, and controls that have only those.

use fastrand::Rng;
use laggard_learn::drivers::{self, Explanation, Fact};

/// Of facts that are all exact.
fn explain(facts: &[Fact], times: &[f64]) -> Explanation {
    drivers::explain(facts, facts.len(), times)
}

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

/// Loads that cause nothing, averaged over runs of 1 to 30 s: each is the rate of some random events.
fn averages(times: &[f64], count: usize, rng: &mut Rng) -> Vec<Fact> {
    let mut rate = |fact: usize, seconds: f64| {
        let chances = (seconds * 100.0) as usize;
        (0..chances).filter(|_| rng.f64() < [0.002, 0.02, 0.2][fact % 3]).count() as f64 / seconds
    };
    (0..count).map(|fact| vec![times.iter().map(|it| rate(fact, it.exp())).collect()]).collect()
}

fn lengths(runs: usize, rng: &mut Rng) -> Vec<f64> {
    (0..runs).map(|_| rng.f64() * 30f64.ln()).collect()
}

#[test]
fn an_average_is_no_driver_for_scattering_less_in_long_runs() {
    for seed in 0..5 {
        let rng = &mut Rng::with_seed(seed);
        let times = lengths(100, rng);
        let facts = averages(&times, 3, rng);
        assert!(!explain(&facts, &times).drivers.is_empty(), "{seed}");
        let found = drivers::explain(&facts, 0, &times);
        assert!(found.drivers.is_empty() && found.explained < found.needed, "{seed}");
    }
}

#[test]
fn an_average_is_found_beside_a_larger_cause() {
    let rng = &mut Rng::with_seed(5);
    let facts = noise(40, 5, rng);
    let time = |run: usize| 1.5 * facts[1][0][run] + 1.5 * facts[4][0][run] + 0.1 * rng.f64();
    let found = drivers::explain(&facts, 2, &(0..40).map(time).collect::<Vec<_>>());
    assert_eq!(named(&found), [[1], [4]]);
}

#[test]
fn a_switch_is_not_hidden_by_the_number_of_the_run() {
    let rng = &mut Rng::with_seed(6);
    let mut facts = noise(30, 4, rng);
    facts.push(vec![(0..30).map(f64::from).collect()]);
    facts.push(vec![(0..30).map(|run| f64::from(run < 10)).collect()]);
    let times: Vec<f64> = facts[5][0].iter().map(|it| it + 0.1 * rng.f64()).collect();
    assert_eq!(named(&explain(&facts, &times)), [[4, 5]]);
}

/// The shares of seeded sets in which: noise is ranked; a switch that has four fifths of the variance
/// comes first; one that has half does; and another fact is named beside the former.
fn rates(runs: usize, count: usize, sets: u64) -> [f64; 4] {
    let mut counts = [0.0; 4];
    for seed in 0..sets {
        let rng = &mut Rng::with_seed(seed);
        let (exact, chance) = (noise(runs, count - count / 3, rng), lengths(runs, rng));
        let mut with = |effect: f64| {
            let time = |(time, on): (&f64, &f64)| (time + effect * on) / 2.0;
            let times: Vec<f64> = chance.iter().zip(&exact[1][0]).map(time).collect();
            let facts = [exact.clone(), averages(&times, count / 3, rng)].concat();
            named(&drivers::explain(&facts, exact.len(), &times))
        };
        // The deviation of `chance` is about 1.
        let [none, strong, weak] = [0.0, 4.0, 2.0].map(&mut with);
        let leads = |named: &[Vec<usize>]| named.first().is_some_and(|it| it.contains(&1));
        let has_others = strong.iter().any(|it| !it.contains(&1));
        let outcomes = [!none.is_empty(), leads(&strong), leads(&weak), has_others];
        counts.iter_mut().zip(outcomes).for_each(|(count, it)| *count += f64::from(it));
    }
    counts.map(|count| count / sets as f64)
}

#[test]
fn false_drivers_are_rare_and_a_strong_one_is_found() {
    let [alarms, strong, _, others] = rates(20, 6, 40);
    assert!(alarms <= 0.05 && others <= 0.05 && strong >= 0.85, "{alarms} {others} {strong}");
}

/// Prints the figures in `docs/method/statistics.md`.
#[test]
#[ignore = "takes minutes"]
fn how_often_it_is_wrong() {
    for (runs, sets) in [(20, 400), (40, 400), (100, 200), (400, 100)] {
        for count in [3, 12, 30].into_iter().filter(|count| runs * count <= 3000) {
            let [alarms, strong, weak, others] = rates(runs, count, sets).map(|it| it * 100.0);
            println!(
                "{runs} runs, {count} facts: noise ranked {alarms:.1}%, strong found {strong:.1}%, \
                weak found {weak:.1}%, others too {others:.1}%"
            );
        }
    }
}
