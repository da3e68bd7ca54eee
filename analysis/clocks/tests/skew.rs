//! Simulated jobs with known clocks: the estimate must be within its own bound of the truth.

use laggard_analysts::{Analyst, Broken};
use laggard_clocks::{Clocks, Envelope, Estimator, Layout, estimate};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const SECOND: i64 = 1_000_000_000;
const LATENCY: i64 = 2000;
const PERIOD: i64 = 20_000_000;

#[derive(Clone, Copy)]
enum Call {
    Send(u32, i64),
    Receive(u32, i64),
    LostSend(u32),
    Barrier(i64, i64),
}

/// Each rank's calls, in true time.
struct Job(Vec<Vec<Call>>);

/// Up to a microsecond, which looks random.
fn noise(one: u32, other: i64) -> i64 {
    ((u64::from(one) * 7919 + other as u64 + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 54) as i64
}

fn messages(ranks: u32, rounds: i64, pairs: &[(u32, u32)]) -> Job {
    let mut calls = vec![Vec::new(); ranks as usize];
    for start in (0..rounds).map(|round| round * PERIOD) {
        for &(from, to) in pairs {
            calls[from as usize].push(Call::Send(to, start));
        }
        for &(from, to) in pairs {
            calls[to as usize].push(Call::Receive(from, start + LATENCY + noise(from, start)));
        }
    }
    Job(calls)
}

fn ring(ranks: u32, rounds: i64) -> Job {
    messages(ranks, rounds, &Vec::from_iter((0..ranks).map(|rank| (rank, (rank + 1) % ranks))))
}

fn barriers(ranks: u32, rounds: i64) -> Job {
    let call = |rank, time| Call::Barrier(time - 5 * noise(rank, time), time + LATENCY);
    Job((0..ranks).map(|rank| (0..rounds).map(|at| call(rank, at * PERIOD)).collect()).collect())
}

fn skewed(offset: i64, drift: f64, time: i64) -> i64 {
    time + offset + (time as f64 * drift) as i64
}

impl Job {
    fn estimate(&self, layout: Layout, clock: &(impl Fn(u32, i64) -> i64 + Sync)) -> Clocks {
        let with = |peer| Envelope { peer, communicator: 0, tag: 7 };
        let feed = |estimator: &mut Estimator| {
            let mut calls: Vec<_> = self.0.iter().map(|calls| calls.iter()).collect();
            estimator.pull(|estimator, rank| {
                match calls[rank as usize].next().copied() {
                    Some(Call::Send(to, at)) => estimator.send(rank, with(to), clock(rank, at)),
                    Some(Call::Receive(from, at)) => {
                        estimator.receive(rank, with(from), clock(rank, at))
                    }
                    Some(Call::LostSend(to)) => estimator.skip_sends(rank, with(to), 1),
                    Some(Call::Barrier(enter, exit)) => {
                        let size = self.0.len() as u32;
                        estimator.synchronise(rank, 0, size, clock(rank, enter), clock(rank, exit));
                    }
                    None => return Ok::<_, Broken>(false),
                }
                Ok(true)
            })
        };
        let alone = estimate(&Analyst::alone(), layout.clone(), feed).unwrap();
        for shared in Analyst::threads(3, |analyst| estimate(analyst, layout.clone(), feed)) {
            assert_eq!(shared.unwrap(), alone, "three analysts must find what one does");
        }
        alone
    }

    /// With a host for each rank.
    fn estimate_apart(&self, clock: &(impl Fn(u32, i64) -> i64 + Sync)) -> Clocks {
        self.estimate(Layout::of_hosts((0..self.0.len()).map(|host| (host, 0))), clock)
    }

    /// Checks every time against its rank's bound, and returns the largest bound.
    fn check(&self, clocks: &Clocks, clock: &impl Fn(u32, i64) -> i64) -> u64 {
        let reference = clocks.reference().unwrap().first_rank;
        for (rank, calls) in (0..).zip(&self.0) {
            for call in calls {
                let (Call::Send(_, at) | Call::Receive(_, at) | Call::Barrier(at, _)) = *call
                else {
                    continue;
                };
                let error = clocks.correct(rank, clock(rank, at)).abs_diff(clock(reference, at));
                assert!(error <= clocks.error_ns(rank).unwrap(), "rank {rank} is off by {error}");
            }
        }
        clocks.domains().iter().filter_map(|domain| domain.error_ns).max().unwrap()
    }
}

fn one_minute_off(rank: u32, time: i64) -> i64 {
    if rank == 2 { skewed(60 * SECOND, 1e-4, time) } else { time }
}

#[test]
fn a_ring_bounds_a_clock_although_each_pair_talks_one_way() {
    let job = ring(4, 2000);
    let clocks = job.estimate_apart(&one_minute_off);
    assert!(job.check(&clocks, &one_minute_off) < 4 * LATENCY as u64);
    assert!((clocks.domains()[2].drift - 1e-4).abs() < 1e-6);
    assert!(clocks.domains()[1].drift.abs() < 1e-6);
    assert_eq!(clocks.slack_ns(), 0);
}

#[test]
fn barriers_alone_will_do_even_after_a_member_dies() {
    let mut job = barriers(5, 5000);
    job.0[4].truncate(100);
    let clocks = job.estimate_apart(&one_minute_off);
    assert!(job.check(&clocks, &one_minute_off) < 10 * LATENCY as u64);
}

#[test]
fn lost_sends_keep_their_places() {
    let mut job = ring(4, 200);
    job.0[1][20..60].iter_mut().step_by(2).for_each(|call| *call = Call::LostSend(2));
    let clocks = job.estimate_apart(&one_minute_off);
    assert!(job.check(&clocks, &one_minute_off) < 4 * LATENCY as u64);
    assert_eq!(clocks.slack_ns(), 0);
}

#[test]
fn a_host_that_only_listens_keeps_its_prior_and_has_no_bound() {
    let job = messages(4, 10, &[(0, 1), (1, 0), (0, 2), (2, 3)]);
    let layout = Layout::of_hosts([("a", 5), ("b", 0), ("c", 1005), ("c", 9)]);
    let clocks = job.estimate(layout, &one_minute_off);
    assert_eq!((clocks.error_ns(2), clocks.correct(2, 1000)), (None, 0));
    assert!(clocks.error_ns(1).is_some());
    assert!(clocks.same_clock(2, 3) && !clocks.same_clock(0, 1));
}

#[test]
fn a_trace_keeps_its_times_until_they_contradict_themselves() {
    let (job, hosts) = (ring(6, 100), ["a", "a", "b", "b", "c", "c"]);
    let clocks = job.estimate(Layout::of_trace(hosts), &|_, time| time);
    assert!(clocks.domains().iter().all(|domain| !domain.is_corrected()));
    assert_eq!(clocks.domains().len(), 3);

    let clocks = job.estimate(Layout::of_trace(hosts), &one_minute_off);
    job.check(&clocks, &one_minute_off);
    assert!(!clocks.same_clock(2, 3) && clocks.same_clock(0, 1) && clocks.same_clock(4, 5));
    let corrected = clocks.domains().iter().filter(|domain| domain.is_corrected());
    assert_eq!(Vec::from_iter(corrected.map(|domain| domain.first_rank)), [2]);
}

#[test]
fn a_clock_that_jumps_shows_as_slack_and_a_larger_error() {
    let clock = |rank, time| time + if rank == 1 && time > SECOND / 2 { 300_000 } else { 0 };
    let job = messages(3, 1000, &[(0, 1), (1, 0), (1, 2), (2, 1)]);
    let clocks = job.estimate_apart(&clock);
    assert!(clocks.slack_ns() > 0);
    assert!(job.check(&clocks, &clock) < 2_000_000);
}

#[test]
fn thousands_of_hosts_are_bounded() {
    let clock = |rank, time| skewed(noise(rank, 0) * SECOND, noise(rank, 1) as f64 * 1e-7, time);
    for (job, most) in [(ring(4096, 8), 2 * 4096 * LATENCY), (barriers(4096, 8), 10 * LATENCY)] {
        assert!(job.check(&job.estimate_apart(&clock), &clock) < most as u64);
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_truth_is_within_the_bound(
        skews in prop::collection::vec((-1i64 << 55..1 << 55, -4e-4..4e-4), 6),
        extra in prop::collection::vec((0u32..6, 0u32..6), 0..8),
        rounds in 1i64..60,
    ) {
        let pairs = Vec::from_iter((0..6).map(|rank| (rank, (rank + 1) % 6)).chain(extra));
        let clock = |rank: u32, time| skewed(skews[rank as usize].0, skews[rank as usize].1, time);
        let job = messages(6, rounds, &pairs);
        let clocks = job.estimate_apart(&clock);
        job.check(&clocks, &clock);
        prop_assert_eq!(clocks.slack_ns(), 0);
        let times = (0..3000).map(|ns| clocks.correct(3, clock(3, 0) + ns));
        prop_assert!(times.is_sorted());
    }

    #[test]
    fn nonsense_gives_an_answer(calls in prop::collection::vec((0u32..5, 0u32..6, 0..6, any::<i64>(), 0..64), 0..80), is_trace: bool) {
        let hosts = [0, 1, 1, 2];
        let layout = if is_trace { Layout::of_trace(hosts) } else { Layout::of_hosts(hosts.map(|host| (host, i64::MAX * (host - 1)))) };
        let clocks = estimate(&Analyst::alone(), layout, |estimator| {
            for &(rank, peer, kind, time, shift) in &calls {
                let (with, time) = (Envelope { peer, communicator: 0, tag: 0 }, time >> shift);
                match kind {
                    0 => estimator.send(rank, with, time),
                    1 => estimator.receive(rank, with, time),
                    2 => estimator.skip_sends(rank, with, time as u64),
                    3 => estimator.skip_receives(rank, with, time as u64),
                    _ => estimator.synchronise(rank, 0, peer, time, time / 2),
                }
            }
            Ok::<_, Broken>(())
        }).unwrap();
        prop_assert!(clocks.correct(1, i64::MIN) <= clocks.correct(1, i64::MAX));
    }
}
