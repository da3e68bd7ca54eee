//! Calls that go through the pipeline in runs leave what they would have left one by one.

use laggard_collector::Pipeline;
use laggard_dump::tables::{COMMUNICATIONS, PROCESSES, PROFILE, Process, SPANS};
use laggard_dump::{ProcessWriter, Run};
use laggard_probe::Sink;
use laggard_record::{
    Activity, Communication, Context, ContextId, Frontier, Kind, Leaf, Operation, PlainRow,
    Profile, Record, Span, TimelineId, Transfer,
};
use laggard_stream::Analysis;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};

const THREAD: TimelineId = TimelineId(3);
const REGION: ContextId = ContextId(1);
const CONTEXTS: u32 = 8;

fn describe(context: ContextId) -> Option<Context> {
    let kind = [Kind::Root, Kind::Region].get(context.index()).copied().unwrap_or(Kind::Mpi);
    let parent = (context != ContextId::ROOT).then_some(ContextId::ROOT);
    (context.0 < CONTEXTS).then_some(Context { context, parent, kind, ..Context::ROOT })
}

enum Step {
    /// Rows, each with whether it is its call's last.
    Run(Vec<(PlainRow, bool)>),
    Other(Record),
}

fn transfer(rng: &mut TestRng) -> Transfer {
    let maybe = |rng: &mut TestRng| {
        let bits = rng.random_range(0..31);
        rng.random_bool(0.8).then(|| rng.random_range(0..1 << bits))
    };
    let operation = Operation::ALL[rng.random_range(2..Operation::Join as usize)];
    let communicator = rng.random_range(0..2) * rng.random_range(0..1 << 40);
    Transfer::new(operation, communicator, maybe(rng), maybe(rng))
        .with_bytes(maybe(rng).map_or(u64::MAX, u64::from))
        .with_request(maybe(rng).unwrap_or(0))
}

/// Calls with pauses on each side of every threshold, and what else a rank records among them.
fn generate(rng: &mut TestRng) -> Vec<Step> {
    let (mut steps, mut now_ns) = (Vec::new(), 1_000_000);
    for _ in 0..rng.random_range(1..40) {
        let (mut rows, longest_pause_ns) = (Vec::new(), 1 << rng.random_range(8..18));
        let only_transfer = rng.random_bool(0.3).then(|| transfer(rng));
        for _ in 0..rng.random_range(1..300) {
            let call = PlainRow {
                thread: THREAD.0,
                context: ContextId(rng.random_range(2..CONTEXTS)),
                around: ContextId(rng.random_range(0..2)),
                cpu: Some(rng.random_range(0..2)),
                start_ns: now_ns + rng.random_range(1..longest_pause_ns),
                duration_ns: rng.random_range(0..3000),
                transfer: Transfer::default(),
            };
            now_ns = call.start_ns + call.duration_ns;
            for left in (0..rng.random_range(1..4)).rev() {
                let transfer = only_transfer.unwrap_or_else(|| transfer(rng));
                rows.push((PlainRow { transfer, ..call }, left == 0));
            }
        }
        // A run may end inside a call.
        let second = rows.split_off(rng.random_range(0..rows.len()));
        steps.extend([Step::Run(rows), Step::Run(second)]);
        let (start_ns, duration_ns) = (now_ns + 1, rng.random_range(1..40_000));
        let row = Communication {
            timeline: THREAD,
            context: ContextId(2),
            start_ns,
            duration_ns,
            ..Communication::default()
        };
        let record = match rng.random_range(0..4) {
            0 => Record::Activity(Activity { cpu: Some(0), start_ns, duration_ns, busy_ns: 900 }),
            1 => Record::Span(Span { context: REGION, start_ns, duration_ns, ..like() }),
            2 => Record::Call(Communication { lost: Some(7), ..row }, None),
            _ => {
                let (operation, polls, inside_ns) = (Operation::Poll, Some(9), Some(1));
                Record::Call(Communication { operation, polls, inside_ns, ..row }, Some(0))
            }
        };
        now_ns = start_ns + duration_ns;
        steps.push(Step::Other(record));
    }
    steps
}

fn like() -> Span {
    Span { timeline: THREAD, thread: THREAD.0, ..Span::default() }
}

fn leaves(rows: &[(PlainRow, bool)]) -> impl Iterator<Item = Leaf> {
    rows.iter().filter(|(_, is_last)| *is_last).map(|(row, _)| {
        let PlainRow { context, cpu, start_ns, duration_ns, .. } = *row;
        Leaf { context, cpu, start_ns, duration_ns }
    })
}

type Outcome = (Vec<Communication>, Vec<Span>, Vec<Profile>);

/// From the operators alone, with no file.
fn one_by_one(steps: &[Step]) -> Outcome {
    let (mut analysis, mut rows, mut spans) = (Analysis::default(), Vec::new(), Vec::new());
    (0..).map_while(|id| describe(ContextId(id))).for_each(|context| analysis.define(&context));
    let mut take = |record: Record| {
        analysis.record(&record);
        if let Record::Span(span) = record {
            spans.push(span);
        }
    };
    for step in steps {
        match step {
            Step::Other(record) => take(record.clone()),
            Step::Run(run) => run.iter().for_each(|it @ (row, _)| {
                take(Record::Call(row.row(THREAD), row.cpu));
                leaves(&[*it]).for_each(|leaf| take(Record::Span(leaf.span(&like()))));
            }),
        }
    }
    analysis.advance(Frontier::END, |_| {});
    analysis.release_calls(Frontier::END, |_, _, _| Default::default(), |row| rows.push(*row));
    (rows, spans, analysis.profile().collect())
}

fn in_runs(steps: &[Step], rng: &mut TestRng) -> Outcome {
    let directory = tempfile::tempdir().unwrap();
    let writer = ProcessWriter::new(directory.path().into(), "job".into(), "live".into(), 0);
    let mut pipeline = Pipeline::new(writer, describe, u64::MAX);
    pipeline.is_alone = rng.random_bool(0.8);
    for step in steps {
        match step {
            Step::Other(record) => pipeline.record(record.clone()),
            Step::Run(run) => {
                pipeline.calls(THREAD, &Vec::from_iter(run.iter().map(|(row, _)| *row)));
                pipeline.leaves(&like(), &Vec::from_iter(leaves(run)));
            }
        }
        assert!(rng.random_bool(0.95) || pipeline.flush_trace(false).error.is_none());
    }
    pipeline.advance(Frontier::END);
    assert!(pipeline.flush_trace(true).error.is_none());
    pipeline.write_summaries().unwrap();
    pipeline.writer.replace(&PROCESSES, [Process::default()]).unwrap();
    let run = Run::open(directory.path()).unwrap();
    let rows = run.read(&COMMUNICATIONS, "live").unwrap();
    (rows, run.read(&SPANS, "live").unwrap(), run.read(&PROFILE, "live").unwrap())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, rng_seed: RngSeed::Fixed(3), ..ProptestConfig::default() })]

    #[test]
    fn runs_give_the_same_rows_spans_and_profile(mut rng in Just(()).prop_perturb(|(), rng| rng)) {
        let steps = generate(&mut rng);
        let (rows, spans, profile) = in_runs(&steps, &mut rng);
        let expected = one_by_one(&steps);
        prop_assert_eq!(rows.iter().zip(&expected.0).find(|(row, its)| row != its), None);
        prop_assert_eq!(rows.len(), expected.0.len());
        prop_assert!(spans == expected.1);
        prop_assert_eq!(profile, expected.2);
    }
}
