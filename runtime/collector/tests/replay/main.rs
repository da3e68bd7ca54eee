//! Replaying a dump gives the summaries of the live run, however either is batched.

mod program;

use std::collections::{BTreeMap, VecDeque};

use laggard_collector::Pipeline;
use laggard_dump::tables::{BARRIERS, ORIGINS, PROCESSES, PROFILE, Process, SLICES};
use laggard_dump::{ProcessWriter, Replay, Run};
use laggard_probe::Sink;
use laggard_record::{ContextId, Frontier, Record, TimelineId};
use laggard_stream::Analysis;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};

#[allow(clippy::large_enum_variant, reason = "nearly all are records")]
enum Step {
    Deliver(Record),
    Advance(Frontier),
}

/// Whose record it is, and from when a frontier must include it.
fn source_and_time(record: &Record) -> (Option<TimelineId>, u64) {
    match record {
        Record::Io(it) => (Some(it.timeline), it.start_ns + it.duration_ns),
        Record::Span(span) | Record::Open(span) => (Some(span.timeline), span.end_ns()),
        Record::Arrival(arrival) => {
            (Some(arrival.timeline), arrival.start_ns + arrival.duration_ns)
        }
        Record::Gap(gap) => (Some(gap.timeline), gap.start_ns + gap.duration_ns),
        Record::Attribute(attribute) => (Some(attribute.timeline), attribute.time_ns),
        Record::Activity(pass) => (None, pass.start_ns),
        Record::Object(_) | Record::Access(_) | Record::Call(..) | Record::Task(_) => {
            unreachable!("not generated")
        }
    }
}

/// Drains the sources in a random order, each up to a random frontier and randomly past it.
fn batch(records: Vec<Record>, rng: &mut TestRng) -> Vec<Step> {
    let mut sources: BTreeMap<_, VecDeque<Record>> = BTreeMap::new();
    for record in records {
        sources.entry(source_and_time(&record).0).or_default().push_back(record);
    }
    let mut sources: Vec<_> = sources.into_values().collect();
    let (mut steps, mut frontier_ns, longest_ns) = (Vec::new(), 0, 1 << rng.random_range(6..20));
    while !sources.is_empty() {
        frontier_ns += rng.random_range(1..longest_ns);
        sources.sort_by_cached_key(|_| rng.random::<u32>());
        sources.retain_mut(|source| {
            let until_ns = frontier_ns + rng.random_range(0..3) * rng.random_range(0..longest_ns);
            let due =
                source.iter().take_while(|record| source_and_time(record).1 < until_ns).count();
            steps.extend(source.drain(..due).map(Step::Deliver));
            !source.is_empty()
        });
        steps.push(Step::Advance(Frontier::at_ns(frontier_ns)));
    }
    steps.push(Step::Advance(Frontier::END));
    steps
}

fn run_live(steps: Vec<Step>, directory: &std::path::Path) -> Run {
    let writer = ProcessWriter::new(directory.into(), "job".into(), "live".into(), 0);
    let mut pipeline = Pipeline::new(writer, program::describe, u64::MAX);
    for (at, step) in steps.into_iter().enumerate() {
        match step {
            Step::Deliver(record) => pipeline.record(record),
            Step::Advance(frontier) => pipeline.advance(frontier),
        }
        assert!(at % 400 > 0 || pipeline.flush_trace(false).error.is_none());
    }
    assert!(pipeline.flush_trace(true).error.is_none());
    pipeline.write_summaries().unwrap();
    pipeline.writer.replace(&PROCESSES, [Process::default()]).unwrap();
    Run::open(directory).unwrap()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 200, rng_seed: RngSeed::Fixed(2), ..ProptestConfig::default() })]

    #[test]
    fn a_replay_equals_the_live_run(mut rng in Just(()).prop_perturb(|(), rng| rng)) {
        let directory = tempfile::tempdir().unwrap();
        let records = program::generate(&mut rng);
        let run = run_live(batch(records.clone(), &mut rng), directory.path());

        let dumped: Vec<Record> = Replay::open(&run, "live").unwrap().map(Result::unwrap).collect();
        prop_assert_eq!(dumped.len(), records.len());
        let (mut analysis, mut slices) = (Analysis::default(), Vec::new());
        (0..).map_while(|id| program::describe(ContextId(id))).for_each(|context| analysis.define(&context));
        for step in batch(dumped, &mut rng) {
            match step {
                Step::Deliver(record) => analysis.record(&record),
                Step::Advance(frontier) => analysis.advance(frontier, |slice| slices.extend_from_slice(slice)),
            }
        }

        prop_assert_eq!(analysis.profile().collect::<Vec<_>>(), run.read(&PROFILE, "live").unwrap());
        prop_assert_eq!(analysis.barriers().collect::<Vec<_>>(), run.read(&BARRIERS, "live").unwrap());
        prop_assert_eq!(analysis.origins().collect::<Vec<_>>(), run.read(&ORIGINS, "live").unwrap());
        prop_assert_eq!(&slices, &run.read(&SLICES, "live").unwrap());

        // Every nanosecond of waiting is charged exactly once.
        let to_origins: u64 = analysis.origins().map(|origin| origin.wait_ns).sum();
        let to_nobody: u64 = analysis.barriers().map(|barrier| barrier.structural_ns + barrier.tool_ns).sum();
        prop_assert_eq!(to_origins + to_nobody, slices.iter().map(|member| member.wait_ns).sum::<u64>());
    }
}
