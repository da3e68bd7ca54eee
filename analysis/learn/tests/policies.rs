//! Loops whose fastest policy is known.

use fastrand::Rng;
use laggard_learn::policies::{Case, Features, Loop, Method, held_out, train};
use laggard_policy::{Node, Signature, model};

fn planted(name: &str, sizes: &[f64], mut times: impl FnMut(f64) -> Vec<f64>) -> Loop {
    let case = |&size: &f64| Case { features: vec![size], times_ns: times(size), executions: 1 };
    let cases: Vec<Case> = sizes.iter().map(case).collect();
    let policies = (0..cases[0].times_ns.len()).map(|it| it.to_string()).collect();
    let signature = Signature { name: name.into(), policies, features: vec!["size".into()] };
    Loop { signature, cases, ..Loop::default() }
}

/// Two threads pay a microsecond to start, so they win from 2,000 ns of work.
fn crossing(name: &str, iteration_ns: f64) -> Loop {
    let sizes: Vec<f64> = (0..60).map(|step| 1.2f64.powi(step)).collect();
    planted(name, &sizes, |size| vec![size * iteration_ns, 1000.0 + size * iteration_ns / 2.0])
}

fn tree(features: Features) -> Method {
    Method { features, depth: 16, trees: 1 }
}

/// The share of held-out choices that are within 10% of the best.
fn good(loops: &[Loop], method: Method) -> f64 {
    let cases = loops.iter().flat_map(|it| &it.cases);
    let choices = held_out(loops, method).concat();
    let good = cases.zip(&choices).filter(|(case, choice)| case.slowdown(choice.unwrap()) <= 0.1);
    good.count() as f64 / choices.len() as f64
}

#[test]
fn each_of_four_values_gets_its_own_policy_in_64_of_64_executions() {
    let times = |value| (0..4).map(|it| if f64::from(it) == value { 1.0 } else { 2.0 }).collect();
    let loops = [planted("four", &[0.0, 1.0, 2.0, 3.0], times)];
    let file = model::write(&train(&loops, Method { depth: 3, ..tree(Features::Size) }));
    let rule = &model::parse(file.as_bytes()).unwrap()[0];
    assert_eq!((0..64).filter(|it| rule.choose(&[f64::from(it % 4)]) == it % 4).count(), 64);
    // No value says anything about another, and holding out must show that.
    assert_eq!(good(&loops, tree(Features::Size)), 0.0);
}

#[test]
fn the_callsite_tells_apart_loops_that_size_cannot() {
    let mut loops = [crossing("light", 0.5), crossing("heavy", 200.0)];
    assert!(good(&loops, tree(Features::Size)) < 0.8);
    for trees in [1, 10] {
        assert!(good(&loops, Method { trees, ..tree(Features::Callsite) }) > 0.97);
    }
    let rules = train(&loops, tree(Features::Callsite));
    assert_eq!([3000.0, 5500.0].map(|size| rules[0].choose(&[size])), [0, 1]);
    assert_eq!([7.0, 14.0].map(|size| rules[1].choose(&[size])), [0, 1]);

    loops[1].loop_type = "list".into();
    assert!(good(&loops, tree(Features::Size)) > 0.97);
}

#[test]
fn a_loop_that_was_held_out_whole_is_judged_by_its_instructions() {
    let with_mix = |mix, it| Loop { mix: vec![mix], ..it };
    let loops = [
        with_mix(1.0, crossing("light", 0.5)),
        with_mix(9.0, crossing("heavy", 200.0)),
        with_mix(1.0, planted("once light", &[300.0], |_| vec![150.0, 1075.0])),
        with_mix(9.0, planted("once heavy", &[300.0], |_| vec![60_000.0, 31_000.0])),
    ];
    assert_eq!(held_out(&loops, tree(Features::Mix))[2..], [[Some(0)], [Some(1)]]);
    let without = held_out(&loops, tree(Features::Callsite));
    assert_eq!(without[2], without[3]);
}

#[test]
fn noise_between_equal_policies_grows_no_tree() {
    let (mut rng, sizes) = (Rng::with_seed(1), (1..100).map(f64::from).collect::<Vec<_>>());
    let loops = [planted("tie", &sizes, |_| vec![100.0 + rng.f64(), 100.0 + rng.f64(), 300.0])];
    assert!(matches!(train(&loops, tree(Features::Mix))[0].trees[0][..], [Node::Leaf(0 | 1)]));
}

#[test]
fn one_size_gives_a_rule_but_no_verdict() {
    let loops = [planted("one", &[5.0], |_| vec![2.0, 1.0])];
    assert_eq!(train(&loops, tree(Features::Size))[0].choose(&[9.0]), 1);
    assert_eq!(held_out(&loops, tree(Features::Size)), [[None]]);
}

#[test]
fn a_split_lies_where_the_times_cross_however_few_the_sizes() {
    let times = |size| vec![size, 1000.0 + size / 2.0];
    let loops = [planted("sparse", &[1e2, 1e3, 1e4, 1e5], times)];
    assert_eq!(train(&loops, tree(Features::Callsite))[0].ranges(), [(2e3, 0), (f64::INFINITY, 1)]);
}

#[test]
fn runs_at_different_speeds_each_have_a_say() {
    // The second policy is a tenth faster, but was disturbed in the run of middling speed.
    let runs = [[100.0, 90.0, 300.0], [150.0, 170.0, 450.0], [200.0, 180.0, 600.0]];
    let case = |times: [f64; 3]| Case { features: vec![], times_ns: times.into(), executions: 2 };
    let merged = Case::merged(&runs.map(case));
    assert_eq!(
        merged.times_ns.iter().map(|it| it.round()).collect::<Vec<_>>(),
        [150.0, 135.0, 450.0]
    );
    assert_eq!(merged.executions, 6);
}
