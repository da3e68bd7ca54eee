//! What must hold however actions arrive, and whatever is missing from them.

mod job;

use laggard_steps::{Action, Callers, Doubts, Envelope, Function, Loss, Options, Row, Steps};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use job::{Job, RANKS, jobs, turns, with};

fn limited(most_waiting: usize) -> Options {
    Options { most_waiting, ..Options::default() }
}

fn any_action() -> impl Strategy<Value = Action> {
    let peer = prop_oneof![9 => 0..RANKS, 1 => any::<u32>()];
    let number = || prop_oneof![9 => 0..3u64, 1 => Just(u64::MAX)];
    let time = prop_oneof![0..100i64, any::<i64>()];
    (0..16u32, peer, number(), number(), time).prop_map(|(kind, peer, id, count, time)| {
        let (envelope, request) =
            (Envelope { peer, communicator: id, tag: 0 }, count.checked_sub(1));
        match kind {
            0..3 => Action::Enter(
                Function::new(kind, ["MPI_Isend", "MPI_Waitall", "f"][kind as usize]),
                time,
            ),
            3..7 => Action::Leave(time),
            7 => Action::Send(envelope, request),
            8 => Action::Receive(envelope, request),
            9 => Action::SendDone(id),
            10 => Action::Post(id),
            11 => Action::Cancel(id),
            12 => Action::Collective { communicator: id, size: peer },
            13 => Action::Lost(Loss::Send(envelope), count),
            14 => Action::Lost(Loss::Receive(envelope), count),
            _ => Action::Lost(Loss::Collective { communicator: id, size: peer }, count),
        }
    })
}

/// Rounds of a ring and an Allreduce. `spoil` may replace a rank's calls in a round.
fn rounds(count: u32, mut spoil: impl FnMut(u32, u32, &mut Vec<Action>)) -> Job {
    let mut job = Job::new(RANKS);
    for round in 0..count {
        let starts: Vec<usize> = job.actions.iter().map(Vec::len).collect();
        (0..RANKS).for_each(|rank| job.send(rank, (rank + 1) % RANKS));
        (0..RANKS).for_each(|rank| job.receive((rank + 1) % RANKS, rank));
        job.collective(0, &Vec::from_iter(0..RANKS));
        for (rank, (actions, start)) in (0..).zip(job.actions.iter_mut().zip(starts)) {
            let mut calls = actions.split_off(start);
            spoil(round, rank, &mut calls);
            actions.extend(calls);
        }
    }
    job
}

/// Each rank's events after its first `before` and its last `after`, without what counts from the
/// start of the job or looks at the previous event.
fn ends(rows: &[Row], before: usize, after: usize) -> (Vec<Row>, Vec<Row>) {
    let ranks = || rows.chunk_by(|one, other| one.rank == other.rank);
    let last = rows[rows.len() - 1];
    let from_end =
        |row: &Row| Row { step: last.step - row.step, phase: last.phase - row.phase, ..*row };
    let late = ranks().flat_map(|rows| &rows[rows.len() - after..]).map(from_end);
    (ranks().flat_map(|rows| &rows[..before]).copied().collect(), late.collect())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn arrival_order_and_cadence_change_nothing(job in jobs(), turns in turns()) {
        let whole = job.whole(Options::default());
        prop_assert_eq!(whole.1, Doubts::default());
        prop_assert_eq!(&job.in_turns(Options::default(), &turns), &whole);
        prop_assert_eq!(job.pulled(Options::default()).0, whole.0);
    }

    #[test]
    fn nor_do_they_when_a_rank_dies(mut job in jobs(), turns in turns(), kept in 0..40usize) {
        job.actions[2].truncate(kept);
        prop_assert_eq!(job.in_turns(Options::default(), &turns), job.whole(Options::default()));
    }

    #[test]
    fn the_leap_merge_only_merges(job in jobs(), turns in turns()) {
        let options = Options { leap_merge: true, ..Options::default() };
        let (plain, (merged, doubts)) = (job.whole(Options::default()).0, job.whole(options.clone()));
        prop_assert_eq!(doubts, Doubts::default());
        let mut became = std::collections::HashMap::new();
        for (plain, merged) in plain.iter().zip(&merged) {
            prop_assert_eq!(*became.entry(plain.phase).or_insert(merged.phase), merged.phase);
        }
        prop_assert!(merged.is_sorted_by(|one, next| (one.rank, one.step) < (next.rank, next.step)));
        prop_assert_eq!(job.in_turns(options, &turns).0, merged);
    }

    #[test]
    fn under_any_limit_rows_are_exact_or_doubted(job in jobs(), turns in turns(), most in 0..40usize) {
        let (exact, (rows, doubts)) = (job.whole(Options::default()).0, job.in_turns(limited(most), &turns));
        let identity = |row: &Row| (row.rank, row.enter);
        prop_assert!(exact.iter().all(|event| rows.iter().any(|row| identity(row) == identity(event))));
        prop_assert!(doubts != Doubts::default() || rows == exact);
    }

    #[test]
    fn nonsense_never_panics(
        actions in prop::collection::vec(prop::collection::vec(any_action(), 0..80), RANKS as usize),
        turns in turns(),
        (most_waiting, leap_merge, caller_merge) in (0..30usize, any::<bool>(), any::<bool>()),
    ) {
        let (mut job, mut callers) = (Job::new(RANKS), Callers::default());
        for (rank, actions) in (0..).zip(&actions) {
            actions.iter().for_each(|&action| callers.push(rank, action));
        }
        job.actions = actions;
        let options = Options { most_waiting, leap_merge, callers: caller_merge.then_some(callers) };
        job.in_turns(options.clone(), &turns);
        job.pulled(options);
    }

    #[test]
    fn a_drop_changes_only_the_rounds_around_it(victim in 0..RANKS, first in 2..5u32, count in 1..4u32, turns in turns()) {
        let losses = [
            Loss::Send(with((victim + 1) % RANKS, 0)),
            Loss::Receive(with((victim + RANKS - 1) % RANKS, 0)),
            Loss::Collective { communicator: 0, size: RANKS },
        ];
        let job = rounds(12, |round, rank, calls| {
            if rank == victim && (first..first + count).contains(&round) {
                calls.clear();
                calls.extend(losses.iter().filter(|_| round == first).map(|&loss| Action::Lost(loss, count.into())));
            }
        });
        let (rows, doubts) = job.in_turns(Options::default(), &turns);
        prop_assert_eq!(doubts, Doubts { lost_partners: 3 * u64::from(count), ..Doubts::default() });
        let whole = rounds(12, |_, _, _| ()).whole(Options::default()).0;
        let (before, after) = (3 * (first - 1) as usize, 3 * (11 - first - count) as usize);
        prop_assert_eq!(ends(&rows, before, after), ends(&whole, before, after));
    }
}

#[test]
fn an_unmatched_message_changes_only_its_round() {
    let job = rounds(12, |round, rank, calls| {
        if (round, rank) == (5, 1) {
            calls.insert(1, Action::Send(with(3, 99), None));
        }
    });
    let (rows, doubts, _) = job.pulled(Options::default());
    assert_eq!(doubts, Doubts { unmatched_messages: 1, ..Doubts::default() });
    let whole = rounds(12, |_, _, _| ()).whole(Options::default()).0;
    assert_eq!(ends(&rows, 15, 18), ends(&whole, 15, 18));
}

#[test]
fn nothing_waits_for_a_rank_that_died_or_never_appeared() {
    let whole = rounds(3000, |_, _, _| ()).whole(Options::default()).0;
    for lifetime in [0, 10] {
        let job =
            rounds(3000, |round, rank, calls| calls.retain(|_| rank != 4 || round < lifetime));
        let (rows, doubts, most) = job.pulled(Options::default());
        let missed = u64::from(3000 - lifetime);
        assert_eq!(
            doubts,
            Doubts {
                unmatched_messages: 2 * missed,
                unmatched_collectives: missed,
                ..Doubts::default()
            }
        );
        assert!(most < 3000, "{most}");
        let before = 3 * lifetime as usize;
        assert_eq!(ends(&rows, before, 0), ends(&whole, before, 0));
    }
}

#[test]
fn a_peer_beyond_the_job_holds_nothing_up() {
    let (mut steps, mut count) = (Steps::new(1, Options::default()), 0);
    let mut job = Job::new(1);
    job.receive(0, u32::MAX);
    job.actions[0].iter().for_each(|&action| steps.push(0, action));
    steps.push(7, Action::Leave(0));
    steps.solve(|_| count += 1);
    assert_eq!((count, steps.doubts().unmatched_messages), (1, 1));
}

#[test]
fn a_limit_holds_for_a_rank_that_only_sends() {
    let mut job = Job::new(4);
    for to in (0..20_000).map(|at| 1 + at % 3) {
        job.send(0, to);
        job.receive(to, 0);
    }
    let (rows, doubts, most) = job.pulled(limited(5000));
    assert!(doubts.forced_events > 0 && doubts.forced_since == Some(0) && most < 6000, "{most}");
    // No wait ever merged the sends, so giving up on that changed nothing.
    assert!(rows == job.whole(limited(usize::MAX)).0);
}

#[test]
fn a_limit_holds_for_a_pipeline_that_always_overlaps() {
    let mut job = Job::new(2);
    for round in 0..8000 {
        // A message is received only after the next has been sent, so every cut splits one.
        for (rank, other) in [(0, 1), (1, 0)] {
            job.call(rank, "MPI_Isend", &[Action::Send(with(other, 0), Some(round))]);
            if round > 0 {
                job.call(rank, "MPI_Wait", &[Action::SendDone(round - 1)]);
                job.receive(rank, other);
            }
        }
    }
    job.receive(0, 1);
    job.receive(1, 0);
    let (rows, doubts, most) = job.pulled(limited(5000));
    assert!(doubts.forced_events > 0 && doubts.unmatched_messages == 0 && most < 6000, "{most}");
    let (exact, doubts) = job.whole(limited(usize::MAX));
    assert_eq!((rows.len(), doubts), (exact.len(), Doubts::default()));
}

#[test]
fn a_master_and_a_silent_rank_need_no_forced_cut() {
    let mut job = Job::new(302);
    for _ in 0..40 {
        (1..301).for_each(|worker| job.send(0, worker));
        (1..301).for_each(|worker| job.receive(worker, 0));
        (1..301).for_each(|worker| job.send(worker, 0));
        (1..301).for_each(|worker| job.receive(0, worker));
    }
    job.collective(0, &Vec::from_iter(0..302));
    let (rows, doubts, _) = job.pulled(limited(10_000));
    assert_eq!(doubts, Doubts::default());
    assert!(rows == job.whole(limited(usize::MAX)).0);
}

#[test]
fn ranks_may_do_very_unequal_amounts_between_collectives() {
    let mut job = Job::new(4);
    for _ in 0..2 {
        for (one, count) in [(0, 12_000), (2, 4000)] {
            for from in (0..count).map(|at| one + at % 2) {
                job.send(from, from ^ 1);
                job.receive(from ^ 1, from);
            }
        }
        job.collective(0, &[0, 1, 2, 3]);
    }
    let (rows, doubts, most) = job.pulled(limited(8000));
    assert_eq!(doubts, Doubts::default());
    assert!(most < 10_000 && rows == job.whole(limited(usize::MAX)).0);
}
