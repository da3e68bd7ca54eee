//! Planted delays in simulated jobs, whose right answers can be worked out by hand.

mod simulation;

use std::collections::{BTreeMap, VecDeque};

use laggard_analysts::{Analyst, Broken};
use laggard_origins::{
    Call, Clock, End, Engine, LateThread, Next, Outcome, Part, Polls, Source, Where, Windows,
};
use laggard_record::{OneSided, Operation};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use simulation::Step::*;
use simulation::{Job, LATENCY, Step};

const WORK: i64 = 1000;
const DELAY: i64 = 50_000;

/// Ten rounds, in the fifth of which one rank works longer.
fn planted(size: u32, late: u32, round: impl Fn(u32) -> Vec<Step>) -> Job {
    let work = |rank, at| Work(WORK + if (rank, at) == (late, 4) { DELAY } else { 0 });
    Job::run(size, |rank| {
        (0..10).flat_map(|at| [vec![work(rank, at)], round(rank)].concat()).collect()
    })
}

/// Each rank with its delay and the waiting charged to it, where that is more than latency.
fn blamed(outcome: &Outcome) -> Vec<(u32, i64, i64)> {
    let mut ranks: BTreeMap<u32, (i64, i64)> = BTreeMap::new();
    for (key, origin) in &outcome.origins {
        let sum = ranks.entry(key.rank).or_default();
        *sum = (sum.0 + origin.delay_ns as i64, sum.1 + origin.wait_ns as i64);
    }
    ranks
        .into_iter()
        .map(|(rank, (delay, wait))| (rank, delay, wait))
        .filter(|(_, _, wait)| *wait > 50 * LATENCY)
        .collect()
}

/// The one rank that is blamed, after checking its delay, and how many delays' worth others waited.
fn only(outcome: &Outcome) -> (u32, i64) {
    let [(rank, delay, wait)] = blamed(outcome)[..] else { panic!("{:?}", blamed(outcome)) };
    assert!((delay - DELAY).abs() <= DELAY / 100, "{delay}");
    (rank, (wait + DELAY / 2) / DELAY)
}

fn ring(size: u32) -> impl Fn(u32) -> Vec<Step> {
    move |rank| vec![Send((rank + 1) % size), Receive((rank + size - 1) % size)]
}

fn tree(rank: u32) -> Vec<Step> {
    let from = (rank > 0).then(|| Receive(rank - (1 << rank.ilog2())));
    let to = (0..4).map(|bit| 1 << bit).filter(|&step| step > rank).map(|step| Send(rank + step));
    from.into_iter().chain(to).chain([Barrier]).collect()
}

#[test]
fn a_delay_travels_round_a_ring_and_stays_with_its_origin() {
    assert_eq!(only(&planted(6, 3, ring(6)).outcome()), (3, 5));
}

#[test]
fn a_subtree_is_not_blamed_for_its_root() {
    assert_eq!(only(&planted(16, 1, tree).outcome()), (1, 15));
}

#[test]
fn a_first_stretch_can_be_late() {
    let program = |rank| {
        [
            vec![Work(if rank == 1 { 150 } else { 100 })],
            ring(3)(rank),
            vec![Work(100)],
            ring(3)(rank),
        ]
        .concat()
    };
    for has_start in [true, false] {
        let mut job = Job::run(3, program);
        job.0.iter_mut().for_each(|calls| calls.retain(|call| has_start || !call.is_start));
        let origins = job.outcome().origins;
        assert!(
            matches!(&origins[..], [(key, origin)] if (key.rank, origin.delay_ns) == (1, 50)),
            "{origins:?}"
        );
    }
}

#[test]
fn each_sort_of_wait_finds_the_rank_that_it_waited_for() {
    let pair = |rank| vec![if rank == 0 { Ssend(1) } else { Receive(0) }];
    assert_eq!(only(&planted(2, 1, pair).outcome()), (1, 1));
    assert_eq!(only(&planted(4, 2, |_| vec![Broadcast(2)]).outcome()), (2, 3));
    assert_eq!(only(&planted(4, 2, |_| vec![Reduce(0)]).outcome()), (2, 1));
    assert_eq!(only(&planted(4, 2, |_| vec![Reduce(0), Barrier]).outcome()), (2, 3));
}

#[test]
fn a_delay_that_nobody_waits_for_has_no_origin() {
    assert_eq!(blamed(&planted(4, 1, |_| vec![Broadcast(2)]).outcome()), []);
    assert_eq!(blamed(&planted(4, 0, |_| vec![Reduce(0)]).outcome()), []);
    assert_eq!(
        blamed(&planted(2, 1, |rank| vec![if rank == 0 { Send(1) } else { Receive(0) }]).outcome()),
        []
    );
}

#[test]
fn a_delay_keeps_its_site_when_the_wait_comes_much_later() {
    let program = |rank: u32| {
        let first = [Work(if rank == 1 { WORK + DELAY } else { WORK }), Broadcast(0)];
        [&first[..], &[Work(WORK), Reduce(1)].repeat(100), &[Barrier]].concat()
    };
    let outcome = Job::run(4, program).outcome();
    assert_eq!((only(&outcome), outcome.origins[0].0.site), ((1, 3), 5));
}

#[test]
fn lasting_imbalance_is_shared_among_the_slow_ranks() {
    for (size, slow) in [(2, 1), (4, 1), (4, 2), (4, 3), (64, 48)] {
        let outcome = Job::run(size, |rank| {
            [Work(if rank < slow { 3 * WORK } else { WORK }), Barrier].repeat(10)
        })
        .outcome();
        let each = i64::from(size - slow) * 20 * WORK / i64::from(slow);
        assert_eq!(blamed(&outcome).len(), slow as usize);
        for (rank, delay, wait) in blamed(&outcome) {
            assert!(
                rank < slow && delay == 20 * WORK && (wait - each).abs() <= 10,
                "{size} {slow}: {rank} {delay} {wait}"
            );
        }
        assert!(
            outcome.origins.iter().all(|(_, origin)| origin.delay_counts.iter().sum::<u64>() == 10)
        );
    }
}

#[test]
fn a_call_that_repeats_at_once_and_ranks_that_are_late_together_count_once() {
    let round =
        |rank| [Work(if rank < 2 { 3 * WORK } else { WORK }), Reduce(3), Reduce(3), Barrier];
    let outcome = Job::run(4, |rank| round(rank).repeat(10)).outcome();
    assert_eq!(
        outcome.origins.iter().map(|(key, origin)| (key.rank, origin.executions)).next_back(),
        Some((1, 10))
    );
    let outcome = Job::run(4, |rank| [round(rank)[0], Barrier].repeat(10)).outcome();
    assert_eq!(outcome.site_delay_counts[0].1.iter().sum::<u64>(), 10);
}

#[test]
fn a_slow_server_is_measured_against_its_client() {
    let program = |rank| {
        if rank == 0 { [Work(6 * WORK), Send(1)] } else { [Work(WORK), Receive(0)] }.repeat(10)
    };
    let [(0, delay, wait)] = blamed(&Job::run(2, program).outcome())[..] else { panic!() };
    assert!((delay - DELAY).abs() < 20 * LATENCY && (wait - DELAY).abs() < 20 * LATENCY);
}

#[test]
fn equal_workers_are_not_told_apart_by_the_order_in_which_they_are_served() {
    let program = |slow: u32| {
        move |rank| match rank {
            0 => (1..5).map(Receive).chain((1..5).map(Send)).collect::<Vec<_>>().repeat(5),
            _ => [Work(if rank == slow { 6 * DELAY / 5 } else { DELAY }), Send(0), Receive(0)]
                .repeat(5),
        }
    };
    assert_eq!(blamed(&Job::run(5, program(0)).outcome()), []);
    assert_eq!(only(&Job::run(5, program(3)).outcome()).0, 3);
}

#[test]
fn the_drain_of_a_pipeline_is_nobodys_delay() {
    let program = |slow: u32| {
        move |rank: u32| {
            let (from, to) =
                ((rank > 0).then(|| Receive(rank - 1)), (rank < 5).then_some(Send(rank + 1)));
            let stage: Vec<Step> = from
                .into_iter()
                .chain([Work(if rank == slow { 10 * WORK + DELAY / 8 } else { 10 * WORK })])
                .chain(to)
                .collect();
            [stage.repeat(8), vec![Barrier]].concat()
        }
    };
    assert_eq!(blamed(&Job::run(6, program(9)).outcome()), []);
    assert_eq!(only(&Job::run(6, program(2)).outcome()).0, 2);
}

#[test]
fn a_run_of_long_stretches_counts_each() {
    let program = |rank| {
        if rank == 0 {
            [&[Work(DELAY / 5), Send(2)].repeat(5)[..], &[Barrier]].concat()
        } else if rank == 1 {
            vec![Barrier]
        } else {
            [&[Barrier][..], &[Receive(0); 5]].concat()
        }
    };
    let [(_, origin)] = &Job::run(3, program).outcome().origins[..] else { panic!() };
    assert_eq!((origin.delay_counts.iter().sum::<u64>(), origin.worst_ns), (5, DELAY as u64 / 5));
}

#[test]
fn a_rank_that_its_peer_runs_ahead_of_is_late_in_every_step() {
    let stream = |rank| if rank == 0 { Send(1) } else { Receive(0) };
    let calls: [&dyn Fn(u32) -> Step; 3] = [&stream, &|_| Broadcast(0), &|_| Reduce(1)];
    for call in calls {
        let work = |rank| Work(if rank == 1 { 4 * DELAY } else { DELAY });
        let outcome =
            Job::run(2, |rank| [[work(rank), call(rank)].repeat(150), vec![Barrier]].concat())
                .outcome();
        let [(1, delay, wait)] = blamed(&outcome)[..] else { panic!("{:?}", blamed(&outcome)) };
        assert!(
            [delay, wait].iter().all(|it| (it - 450 * DELAY).abs() <= 20 * DELAY),
            "{delay} {wait}"
        );
        let count: u64 = outcome.origins.iter().flat_map(|(_, it)| &it.delay_counts).sum();
        assert!(count.abs_diff(150) <= 1, "{count}");
    }
}

#[test]
fn work_that_no_peer_has_the_like_of_is_found_behind_many_calls() {
    for calls in [10, 40, 100, 1000] {
        let program = |rank: u32| {
            let own = if rank == 1 { vec![Work(DELAY), Send(1), Receive(1)] } else { vec![] };
            [own, vec![Broadcast(0); calls], vec![Barrier]].concat()
        };
        assert_eq!(only(&Job::run(2, program).outcome()), (1, 1), "{calls}");
    }
}

#[test]
fn phases_that_are_long_on_all_ranks_blame_nobody() {
    let round =
        |rank, at: i64| [vec![Work(WORK * (1 + at % 3 * 40) + at * 100)], ring(5)(rank)].concat();
    assert_eq!(
        blamed(&Job::run(5, |rank| (0..60).flat_map(|at| round(rank, at)).collect()).outcome()),
        []
    );
}

#[test]
fn a_pipeline_is_serialisation_and_nobodys_delay() {
    let program = |rank: u32| {
        let (from, to) =
            ((rank > 0).then(|| Receive(rank - 1)), (rank < 3).then_some(Send(rank + 1)));
        from.into_iter()
            .chain([Work(DELAY)])
            .chain(to)
            .chain([Barrier])
            .collect::<Vec<_>>()
            .repeat(5)
    };
    let outcome = Job::run(4, program).outcome();
    assert_eq!(blamed(&outcome), []);
    let efficiency = outcome.efficiency.unwrap();
    assert_eq!((efficiency.load_balance, efficiency.serialisation), (1.0, 0.25));
    assert!(efficiency.transfer > 0.99);
}

#[test]
fn the_efficiency_and_the_critical_path_are_those_worked_out_by_hand() {
    let outcome =
        Job::run(2, |rank| [Work(if rank == 1 { 30 } else { 10 }), Barrier].repeat(1000)).outcome();
    let efficiency = outcome.efficiency.unwrap();
    assert_eq!(
        (efficiency.load_balance, efficiency.serialisation, efficiency.transfer),
        (20.0 / 30.0, 1.0, 0.75)
    );
    let [path] = outcome.critical_path[..] else { panic!() };
    assert_eq!((path.site, path.rank, path.compute_ns, path.mpi_ns), (4, Some(1), 30_000, 10_000));
    assert_eq!((outcome.ranks[0].wait_ns, outcome.ranks[1].wait_ns), (20_000, 0));
}

#[test]
fn the_part_that_grew_is_named_and_laggards_own_time_is_not_blamed() {
    let thread = |thread| LateThread { thread, ..LateThread::default() };
    let within = |grown: Part| {
        let mut job = planted(4, 2, |_| vec![Barrier]);
        for call in job.0.iter_mut().flatten() {
            call.parts = vec![(Part::Region(7), 900), (Part::Thread(thread(1)), 100)];
        }
        job.0[2][5].parts.push((grown, DELAY as u64));
        let outcome = job.outcome();
        (outcome.origins.first().map(|(key, _)| key.within), outcome.waiting.tool_ns)
    };
    assert_eq!(within(Part::Region(8)), (Some(Where::Own { region: Some(8), team: None }), 0));
    assert_eq!(within(Part::Team(9)), (Some(Where::Own { region: None, team: Some(9) }), 0));
    assert_eq!(within(Part::Thread(thread(3))), (Some(Where::Thread(thread(3))), 0));
    assert_eq!(within(Part::Tool), (None, 3 * DELAY as u64));
}

#[test]
fn polling_until_a_message_comes_is_waiting() {
    let mut job = planted(2, 1, |rank| vec![if rank == 1 { Send(0) } else { Receive(1) }, Barrier]);
    let receive = job.0[0][9].clone();
    let polls = Some(Polls { count: 50, inside_ns: 50, between_ns: None });
    job.0[0][9] = Call { enter: receive.exit - 1, is_test: true, ..receive.clone() };
    job.0[0].insert(9, Call { exit: receive.exit - 2, polls, ends: Default::default(), ..receive });
    assert_eq!(only(&job.outcome()), (1, 1));
}

#[test]
fn a_drop_spoils_only_its_own_messages() {
    let mut job = planted(6, 3, ring(6));
    let kept = job.0[3].split_off(5);
    let lost: Vec<Call> =
        job.0[3].drain(1..3).map(|call| Call { lost: 2, enter: 0, exit: 0, ..call }).collect();
    job.0[3].truncate(1);
    job.0[3].extend(lost.into_iter().chain(kept));
    let outcome = job.outcome();
    assert_eq!(
        (only(&outcome), outcome.unmatched.lost, outcome.unmatched.messages, outcome.messages),
        ((3, 5), 4, 0, 56)
    );
}

#[test]
fn nobody_else_is_blamed_for_a_rank_that_was_not_recorded() {
    let mut job = planted(4, 2, |rank| [ring(4)(rank), vec![Barrier]].concat());
    job.0[2].clear();
    let outcome = job.outcome();
    assert_eq!(
        (blamed(&outcome), outcome.unmatched.messages, outcome.unmatched.collectives),
        (vec![], 20, 10)
    );
}

#[test]
fn a_wait_within_the_error_of_the_clocks_is_not_charged() {
    for (error_ns, is_charged) in [(Some(100), true), (Some(DELAY as u64), false), (None, false)] {
        let clocks = (0..2).map(|domain| Clock { domain, error_ns }).collect();
        let waiting = planted(2, 1, |_| vec![Barrier]).analyse(clocks, 1000).0.waiting;
        assert_eq!(
            (waiting.charged_ns, waiting.unsure_ns),
            if is_charged { (DELAY as u64, 0) } else { (0, DELAY as u64) }
        );
    }
}

/// A rank of which only the calls that ended by `now` have been written.
struct Running {
    calls: VecDeque<Call>,
    now: i64,
}

impl Source for Running {
    type Error = Broken;

    fn next_call(&mut self) -> Result<Next, Broken> {
        Ok(match self.calls.front() {
            Some(call) if call.exit > self.now => Next::Later(self.now),
            _ => self.calls.pop_front().map_or(Next::Finished, Next::Call),
        })
    }
}

#[test]
fn following_a_running_job_finds_the_same() {
    let analyst = Analyst::alone();
    let (mut windows, mut engine) =
        (Windows::new(analyst.blocks(16)), Engine::new(&analyst, vec![Clock::default(); 16]));
    let ranks = planted(16, 1, tree).0.into_iter();
    let mut ranks: Vec<_> = ranks.map(|calls| Running { calls, now: 0 }).collect();
    for now in (0..2 * DELAY).step_by(777) {
        ranks.iter_mut().for_each(|rank| rank.now = now);
        while let Ok(Some(window)) = windows.next(&analyst, &mut ranks) {
            engine.add(&analyst, &window).unwrap();
        }
    }
    assert_eq!(only(&engine.outcome(&analyst).unwrap()), (1, 15));
}

#[test]
fn each_wait_names_its_partner_and_the_delay_behind_that() {
    let (_, waits) = planted(6, 3, ring(6)).analyse(vec![Clock::default(); 6], 1000);
    let long = waits.iter().filter(|wait| wait.wait_ns > DELAY as u64 / 2);
    let found: Vec<_> =
        long.map(|it| (it.rank, it.partner, it.origin.as_ref().unwrap().rank)).collect();
    assert_eq!(found, [(0, 5, 3), (1, 0, 3), (2, 1, 3), (4, 3, 3), (5, 4, 3)]);

    let (outcome, waits) =
        planted(4, 2, |_| vec![Barrier]).analyse(vec![Clock::default(); 4], 1000);
    let charged = waits.iter().map(|wait| wait.origin.as_ref().unwrap().wait_ns);
    assert_eq!(charged.collect::<Vec<_>>(), [DELAY as u64; 3]);
    assert_eq!(outcome.waiting.total_ns, 3 * DELAY as u64);
}

fn any_call() -> impl Strategy<Value = Call> {
    let end = (
        0..14usize,
        0..2u64,
        proptest::option::of(0..4u32),
        prop_oneof![4 => 0..4u32, 1 => OneSided::Exposed as u32..=OneSided::Unlock as u32],
        proptest::option::of(0..3u32),
    )
        .prop_map(|(at, communicator, peer, detail, request)| End {
            operation: Operation::ALL[at],
            communicator,
            peer,
            detail,
            request,
        });
    let time = || prop_oneof![9 => 0..1000i64, 1 => any::<i64>()];
    let lost = prop_oneof![9 => Just(0), 1 => 0..3u64, 1 => any::<u64>()];
    (
        0..2u32,
        0..3u32,
        time(),
        time(),
        proptest::collection::vec(end, 0..3),
        lost,
        proptest::option::weighted(0.1, any::<u64>()),
    )
        .prop_map(|(timeline, site, enter, exit, ends, lost, polls)| {
            let polls = polls.map(|count| Polls { count, inside_ns: count, between_ns: None });
            Call {
                timeline,
                site,
                enter,
                exit,
                ends: ends.into(),
                lost,
                polls,
                is_test: site == 0,
                ..Call::default()
            }
        })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 300, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn no_calls_however_damaged_are_charged_more_than_they_waited(calls in proptest::collection::vec(proptest::collection::vec_deque(any_call(), 0..30), 3)) {
        // Ordinals that overflow do so later when several analysts count them.
        let overflows = calls.iter().flatten().any(|call| call.lost > u32::MAX.into());
        let job = Job(calls);
        let waiting = if overflows { job.analyse(vec![Clock::default(); 3], 1000).0 } else { job.outcome() }.waiting;
        prop_assert!(waiting.charged_ns.saturating_add(waiting.tool_ns) <= waiting.total_ns);
    }

    #[test]
    fn the_answer_is_the_same_for_any_windows_and_analysts(size in 2..40u32, seed: u64, calls in 1..200usize, analysts in 1..5usize) {
        let random = |rank: u32, at: u64| (seed ^ (u64::from(rank) * 97 + at)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 53;
        let round = |rank, at| {
            let collective = [Barrier, Broadcast(0), Reduce(1), Work(0), Work(0)][random(size, at) as usize % 5];
            [vec![Work(WORK + random(rank, at) as i64)], ring(size)(rank), vec![collective]].concat()
        };
        let job = Job::run(size, |rank| (0..20).flat_map(|at| round(rank, at)).collect());
        let share = |analysts, calls| job.share(analysts, vec![Clock::default(); size as usize], calls);
        prop_assert_eq!(share(analysts, calls), share(1, 100_000));
    }

    #[test]
    fn the_planted_rank_comes_first_through_jitter(size in 2..12u32, late in 0..12u32, seed: u64, barriers: bool) {
        let work = |rank: u32, at: u64| {
            let jitter = (seed ^ (u64::from(rank) * 97 + at)).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 55;
            Work(WORK + jitter as i64 + if (rank, at) == (late % size, 9) { DELAY } else { 0 })
        };
        let round = |rank, at| [vec![work(rank, at)], ring(size)(rank), vec![Barrier; usize::from(barriers)]].concat();
        let outcome = Job::run(size, |rank| (0..30).flat_map(|at| round(rank, at)).collect()).outcome();
        let (rank, delay, wait) = blamed(&outcome).into_iter().max_by_key(|(_, _, wait)| *wait).unwrap();
        prop_assert_eq!(rank, late % size);
        prop_assert!((delay - DELAY).abs() < DELAY / 5 && (wait / i64::from(size - 1) - DELAY).abs() < DELAY / 5, "{delay} {wait}");
    }
}

#[test]
fn a_rank_with_code_of_its_own_is_measured_against_its_waiter_and_not_its_past() {
    let round = |rank, at: i64| match rank {
        0 => [Work(DELAY + at % 5 * 4 * WORK), Receive(1), Send(1)],
        _ => [Work(WORK), Ssend(0), Receive(0)],
    };
    let outcome = Job::run(2, |rank| (0..50).flat_map(|at| round(rank, at)).collect()).outcome();
    let (key, origin) = outcome.origins.iter().max_by_key(|(_, it)| it.wait_ns).unwrap();
    assert_eq!(key.rank, 0);
    assert!((origin.usual_ns - WORK as f64).abs() < WORK as f64 / 2.0, "{}", origin.usual_ns);
}

/// Rank 0 locks rank 2's window at 1,000, and gets it just after `DELAY`. Rank 1 unlocks it then, and rank 2 comes
/// back into MPI at `target`.
fn locking(own: OneSided, others: OneSided, target: i64) -> Job {
    let call = |site, tag: Option<OneSided>, enter, exit| {
        let end = |tag| End {
            operation: Operation::Probe,
            communicator: 9,
            peer: Some(2),
            detail: tag as u32,
            request: None,
        };
        Call { site, enter, exit, ends: tag.map(end).into_iter().collect(), ..Call::default() }
    };
    let start = Call { is_start: true, ..Call::default() };
    Job(vec![
        [start.clone(), call(1, Some(own), WORK, WORK + DELAY + LATENCY)].into(),
        [
            start.clone(),
            call(1, Some(others), 0, 0),
            call(2, Some(OneSided::Unlock), WORK + DELAY, WORK + DELAY),
        ]
        .into(),
        [start, call(3, None, target, target)].into(),
    ])
}

#[test]
fn a_lock_waits_for_a_holder_that_conflicts_or_else_for_a_target_that_came_just_in_time() {
    use OneSided::{ExclusiveLock, SharedLock};
    for (own, others) in [(SharedLock, ExclusiveLock), (ExclusiveLock, SharedLock)] {
        let job = locking(own, others, DELAY / 2);
        assert_eq!(only(&job.analyse(vec![Clock::default(); 3], 1).0), (1, 1));
        assert_eq!(only(&job.outcome()), (1, 1));
    }
    assert_eq!(only(&locking(SharedLock, SharedLock, WORK + DELAY).outcome()), (2, 1));
    assert_eq!(locking(SharedLock, SharedLock, DELAY * 3 / 4).outcome().waiting.total_ns, 0);
}
