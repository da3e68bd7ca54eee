//! From real rings, plain stretches give the summaries that the general path gets from their trace.

use std::collections::HashMap;

use laggard_collector::Pipeline;
use laggard_dump::tables::{BARRIERS, ORIGINS, PROCESSES, PROFILE, Process, SLICES};
use laggard_dump::{ProcessWriter, Replay, Run};
use laggard_probe::{Clock, Joins, Options, Reader, ThreadRecorder, Zipper, registry};
use laggard_record::{Context, ContextId, Frontier, Kind, SliceMember};
use laggard_stream::Analysis;
use proptest::prelude::*;
use proptest::test_runner::{RngSeed, TestRng};

type Describe = fn(ContextId) -> Option<Context>;

/// Plays teams on one thread, and collects at random moments between their events.
struct Player {
    rng: TestRng,
    members: Vec<ThreadRecorder>,
    readers: Vec<Reader>,
    pipeline: Pipeline<Describe>,
    clock: Clock,
    joins: Joins,
    zipper: Zipper,
    /// The chances of a pass after an event, and of a stretch that is not plain.
    chances: (f64, f64),
    spans: HashMap<Kind, u64>,
    slices: u64,
}

impl Player {
    fn collect(&mut self) {
        let Self { readers, pipeline, clock, joins, zipper, .. } = self;
        clock.calibrate();
        pipeline.drain(readers, clock.now_ns(), clock, joins, zipper);
    }

    fn on(&mut self, thread: usize, ends: Option<Kind>, event: impl FnOnce(&mut ThreadRecorder)) {
        event(&mut self.members[thread]);
        ends.inspect(|&kind| *self.spans.entry(kind).or_default() += 1);
        let until = laggard_probe::monotonic_ns() + (1 << self.rng.random_range(0..14));
        while laggard_probe::monotonic_ns() < until {}
        if self.rng.random_bool(self.chances.0) {
            self.collect();
        }
    }

    fn stretch(&mut self, thread: usize, barrier: u64) {
        for site in 0..[0, 1, 1, 1, 2, 20][self.rng.random_range(0..6)] {
            self.on(thread, None, |it| it.begin_workshare(Kind::Loop, 0x200 + site, 100));
            if self.rng.random_bool(self.chances.1) {
                self.on(thread, None, |it| it.begin(b"inner"));
                self.on(thread, Some(Kind::Region), |it| it.end(b"inner"));
            }
            self.on(thread, Some(Kind::Loop), ThreadRecorder::end_workshare);
        }
        self.on(thread, Some(Kind::Barrier), |it| it.arrive(barrier));
    }

    fn team(&mut self, size: usize) {
        let fork = self.members[0].fork(0x100 + self.rng.random_range(0..3));
        let mut order: Vec<usize> = (0..size).collect();
        for thread in 0..size {
            self.on(thread, None, ThreadRecorder::leave_team);
            self.on(thread, Some(Kind::Parallel), |it| {
                it.enter_team(fork, thread as u32, size as u32)
            });
        }
        for left in (0..[1, 1, 2, 25][self.rng.random_range(0..4)]).rev() {
            order.sort_by_cached_key(|_| self.rng.random::<u32>());
            order.iter().for_each(|&thread| self.stretch(thread, if left > 0 { 0x300 } else { 0 }));
            let leaving = order.iter().filter(|&&thread| left > 0 || thread == 0);
            leaving.for_each(|&thread| self.on(thread, None, ThreadRecorder::depart));
            self.slices += 1;
        }
        self.on(0, None, ThreadRecorder::join);
    }

    fn close(&mut self) {
        self.collect();
        let Self { readers, pipeline, clock, joins, .. } = self;
        for reader in readers {
            while reader.drain(clock, joins, pipeline) {}
            reader.finish(clock, joins, pipeline);
        }
        joins.finish(clock.now_ns(), true, pipeline);
        pipeline.advance(Frontier::END);
        assert!(pipeline.flush_trace(true).error.is_none());
        pipeline.write_summaries().unwrap();
        pipeline.writer.replace(&PROCESSES, [Process::default()]).unwrap();
    }
}

/// Returns how many spans of each kind it played, and how many slices.
fn play(mut rng: TestRng, directory: &std::path::Path) -> (HashMap<Kind, u64>, u64) {
    laggard_probe::enable(Options {
        counter: false,
        wait_when_full: false,
        budget: None,
        joins_samples: false,
        on_new_thread: || {},
    });
    let writer = ProcessWriter::new(directory.into(), "job".into(), "live".into(), 0);
    let mut player = Player {
        chances: ([0.0, 0.002, 0.05][rng.random_range(0..3)], [0.0, 0.02][rng.random_range(0..2)]),
        rng,
        clock: Clock::start(),
        members: (0..5).map(|_| *laggard_probe::detached_recorder().unwrap()).collect(),
        readers: registry::take_readers(),
        pipeline: Pipeline::new(writer, registry::describe, u64::MAX),
        joins: Joins::default(),
        zipper: Zipper::default(),
        spans: HashMap::new(),
        slices: 0,
    };
    for _ in 0..4 {
        let size = player.rng.random_range(2..=5);
        (0..8).for_each(|_| player.team(size));
    }
    player.close();
    (player.spans, player.slices)
}

fn in_order(mut members: Vec<SliceMember>) -> Vec<SliceMember> {
    members.sort_by_key(|member| (member.team, member.step, member.thread));
    members
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 30, rng_seed: RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn the_zipped_rings_equal_a_replay(rng in Just(()).prop_perturb(|(), rng| rng)) {
        let directory = tempfile::tempdir().unwrap();
        // On the main thread, every recorder would take its timeline.
        let (spans, played) = std::thread::scope(|scope| {
            scope.spawn(|| play(rng, directory.path())).join().unwrap()
        });
        let run = Run::open(directory.path()).unwrap();
        let (mut analysis, mut slices) = (Analysis::default(), Vec::new());
        (0..).map_while(|id| registry::describe(ContextId(id))).for_each(|context| analysis.define(&context));
        Replay::open(&run, "live").unwrap().for_each(|record| analysis.record(&record.unwrap()));
        analysis.advance(Frontier::END, |slice| slices.extend_from_slice(slice));

        let mut counts = HashMap::new();
        analysis.profile().for_each(|it| *counts.entry(analysis.kind(it.context)).or_default() += it.count);
        prop_assert_eq!(counts, spans);
        prop_assert_eq!(analysis.barriers().map(|it| it.slices).sum::<u64>(), played);
        prop_assert_eq!(analysis.profile().collect::<Vec<_>>(), run.read(&PROFILE, "live").unwrap());
        prop_assert_eq!(analysis.barriers().collect::<Vec<_>>(), run.read(&BARRIERS, "live").unwrap());
        prop_assert_eq!(analysis.origins().collect::<Vec<_>>(), run.read(&ORIGINS, "live").unwrap());
        prop_assert_eq!(in_order(slices), in_order(run.read(&SLICES, "live").unwrap()));
    }
}
