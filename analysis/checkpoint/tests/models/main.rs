//! The models against a simulation, the search against trying everything, and absurd input.

mod simulation;

use fastrand::Rng;
use laggard_checkpoint::{Level, Model, Schedule, Scheme, Storage, Tier, single};

fn level(rate: f64, cost: f64, restart: f64) -> Level {
    Level { rate, cost, restart, latency: None }
}

fn flushed(rate: f64, cost: f64, latency: f64, restart: f64) -> Level {
    Level { rate, cost, restart, latency: Some(latency) }
}

fn plan(interval: f64, counts: &[u32]) -> Schedule {
    Schedule { interval, counts: counts.to_vec() }
}

fn agrees(model: &Model, levels: &[Level], schedule: &Schedule) {
    let expected = model.efficiency(schedule).unwrap();
    let (mean, error) = simulation::efficiency(levels, schedule, 7);
    assert!(error < 0.008 * mean, "the simulation is too short: {mean} ± {error}");
    assert!((expected - mean).abs() < 4.0 * error, "{expected}, not {mean} ± {error}: {levels:?}");
}

#[test]
fn a_simulation_agrees_with_each_model() {
    let (a, b, c) = (level(8e-4, 20.0, 150.0), level(3e-4, 70.0, 400.0), level(1e-4, 200.0, 600.0));
    let cases: [(&[Level], Schedule); 11] = [
        (&[level(1.0 / 3600.0, 300.0, 500.0)], plan(1400.0, &[])),
        (&[flushed(1.0 / 3600.0, 30.0, 900.0, 500.0)], plan(1400.0, &[])),
        (&[a, b], plan(250.0, &[3])),
        (&[a, b], plan(250.0, &[0])),
        (&[a, b, c], plan(200.0, &[2, 2])),
        (&[a, b, c], plan(200.0, &[4, 0])),
        (
            &[a, b, c, level(4e-5, 500.0, 800.0), level(2e-5, 700.0, 50.0)],
            plan(150.0, &[1, 2, 0, 1]),
        ),
        (&[a, flushed(2e-4, 15.0, 500.0, 700.0)], plan(200.0, &[5])),
        (&[a, flushed(2e-4, 90.0, 800.0, 700.0)], plan(200.0, &[3])),
        (&[a, flushed(2e-4, 40.0, 100.0, 700.0)], plan(300.0, &[0])),
        (&[a, b, flushed(5e-5, 30.0, 900.0, 700.0)], plan(150.0, &[2, 3])),
    ];
    for (levels, schedule) in cases {
        agrees(&Model::new(levels.to_vec()).unwrap(), levels, &schedule);
    }
}

#[test]
fn a_simulation_agrees_with_tiers_whose_times_are_worked_out_by_hand() {
    let scheme = |tier, node_rate, encoding| Scheme { tier, node_rate, encoding, overhead: None };
    let flat = Storage {
        nodes: 64.0,
        size: 4e9,
        cluster: None,
        tiers: vec![
            Tier { shared_by: Some(1.0), write: 2e8, read: 4e8 },
            Tier { shared_by: None, write: 1e9, read: 5e8 },
        ],
        schemes: vec![scheme(0, 1e-5, Some(4e8)), scheme(1, 2e-6, None)],
    };
    let (mut shared, schedule) = (flat.clone(), plan(300.0, &[4]));
    let mut check = |change: &dyn Fn(&mut Storage), levels: [Level; 2]| {
        change(&mut shared);
        agrees(&shared.model().unwrap(), &levels, &schedule);
    };
    check(&|_| {}, [level(64e-5, 30.0, 10.0), level(128e-6, 256.0, 512.0)]);
    let buffer = Tier { shared_by: Some(16.0), write: 16e8, read: 8e8 };
    check(
        &|it| it.tiers[0] = buffer.clone(),
        [level(64e-5, 50.0, 80.0), level(128e-6, 256.0, 512.0)],
    );
    check(&|it| it.cluster = Some(4.0), [level(64e-5, 50.0, 20.0), level(128e-6, 256.0, 32.0)]);
    let in_background = [level(64e-5, 50.0, 20.0), flushed(128e-6, 2.0, 256.0, 32.0)];
    check(&|it| it.schemes[1].overhead = Some(2.0), in_background);
    // Two file systems, each over two burst buffers.
    let halves = [level(64e-5, 50.0, 20.0), flushed(128e-6, 2.0, 128.0, 32.0)];
    check(&|it| it.tiers[1].shared_by = Some(2.0), halves);
}

#[test]
fn one_level_has_the_known_intervals() {
    let only = level(1.0 / 3600.0, 300.0, 300.0);
    let model = Model::new(vec![only]).unwrap();
    let best = model.best(None, None).unwrap().interval;
    let at_young = model.efficiency(&plan(single::young(&only), &[])).unwrap();
    let shown =
        format!("{:.3} {:.3} {best:.2} {at_young:.6}", single::young(&only), single::daly(&only));
    assert_eq!(shown, "1469.694 1276.498 1276.88 0.591600");
}

fn between(random: &mut Rng, low: f64, high: f64) -> f64 {
    low * (high / low).powf(random.f64())
}

fn machine(random: &mut Rng, count: usize, is_flushed: bool) -> Model {
    let (mut rate, mut cost) = (between(random, 1e-6, 3e-4), between(random, 1.0, 60.0));
    let mut levels = Vec::new();
    for _ in 0..count {
        levels.push(level(rate, cost, cost * between(random, 0.5, 2.0)));
        (rate, cost) = (rate * between(random, 0.1, 2.0), cost * between(random, 1.0, 12.0));
    }
    if let Some(last) = levels.last_mut().filter(|_| is_flushed) {
        *last = flushed(
            last.rate,
            last.cost * between(random, 1e-3, 0.1),
            last.cost * 4.0,
            last.restart,
        );
    }
    Model::new(levels).unwrap()
}

#[test]
fn a_flush_that_takes_no_time_is_synchronous() {
    let mut random = Rng::with_seed(1);
    for count in [1, 2, 3, 4].repeat(10) {
        let mut levels = machine(&mut random, count, true).levels().to_vec();
        levels[count - 1].latency = Some(0.0);
        let model = Model::new(levels).unwrap();
        let schedule = plan(500.0, &(1..count).map(|_| random.u32(0..4)).collect::<Vec<_>>());
        let waiting = model.synchronous().unwrap().efficiency(&schedule).unwrap();
        assert!((model.efficiency(&schedule).unwrap() / waiting - 1.0).abs() < 1e-10);
    }
}

#[test]
fn no_schedule_on_a_grid_beats_the_best() {
    let mut random = Rng::with_seed(2);
    for (count, is_flushed) in [(2, false), (2, true), (3, false), (3, true), (4, false)].repeat(4)
    {
        let model = machine(&mut random, count, is_flushed);
        let best = model.best(None, None).unwrap();
        let fixed = model.best(Some(best.interval * 1.7), None).unwrap();
        let [most, most_fixed] = [&best, &fixed].map(|it| model.efficiency(it).unwrap());
        let side: u32 = [150, 20, 7][count - 2];
        for code in 0..side.pow(count as u32 - 1) {
            let counts: Vec<u32> =
                (0..count as u32 - 1).map(|at| code / side.pow(at) % side).collect();
            let at = |interval| model.efficiency(&plan(interval, &counts)).unwrap_or(0.0);
            for factor in [0.3, 0.6, 0.8, 0.95, 1.0, 1.05, 1.2, 2.0, 4.0] {
                assert!(
                    at(best.interval * factor) <= most + 1e-12,
                    "{counts:?} {best:?} {model:?}"
                );
            }
            assert!(at(fixed.interval) <= most_fixed + 1e-12, "{counts:?} {fixed:?} {model:?}");
        }
    }
}

#[test]
fn extreme_numbers_give_an_efficiency_from_0_to_1() {
    let mut random = Rng::with_seed(3);
    let sizes = [5e-324, 1e-300, 1e-30, 1e-9, 1e-3, 1.0, 700.0, 1e9, 1e30, 1e100];
    for round in 0..3000 {
        let mut any = || sizes[random.usize(..sizes.len())];
        let mut levels: Vec<Level> = (0..=round % 3).map(|_| level(any(), any(), any())).collect();
        levels[round % 3].latency = (round % 4 == 0).then(&mut any);
        levels[0].rate *= f64::from(round % 5 > 0 || round % 3 == 0);
        let (model, interval) = (Model::new(levels).unwrap(), any());
        let counts: Vec<u32> =
            (0..round % 3).map(|_| [0, 1, 7, 1_000_000][random.usize(..4)]).collect();
        let best = (round < 100).then(|| model.best(None, None).unwrap());
        for schedule in best.into_iter().chain([plan(interval, &counts)]) {
            match model.efficiency(&schedule) {
                Ok(it) => assert!((0.0..=1.0).contains(&it), "{it} {schedule:?} {model:?}"),
                Err(why) => assert!(why.field.ends_with("latency"), "{why}"),
            }
        }
    }
}
