//! Each stage alone, to find which one a change has slowed. `make bench` gives the whole cost.

use std::hint::black_box;
use std::sync::atomic::AtomicU32;
use std::time::{Duration, Instant};

use criterion::{Criterion, Throughput};
use laggard_dump::{ProcessWriter, Trace};
use laggard_probe::{Clock, Joins, Options, Sink, registry, with_thread};
use laggard_record::{
    Arrival, Context, ContextId, Frontier, Kind, Record, Span, TeamId, TimelineId,
};
use laggard_stream::Analysis;

/// Well within a ring, so that nothing is dropped.
const BATCH: u64 = 8192;

struct Discard;

impl Sink for Discard {
    fn span(&mut self, span: &Span) {
        black_box(span);
    }

    fn record(&mut self, _: Record) {}
}

fn probe(criterion: &mut Criterion) {
    let counter = laggard_probe::counter_is_usable(None);
    laggard_probe::enable(Options {
        counter,
        wait_when_full: false,
        budget: None,
        on_new_thread: || {},
    });
    with_thread(|_| {});
    let (mut clock, mut joins, mut reader) =
        (Clock::start(), Joins::default(), registry::take_readers().remove(0));
    clock.calibrate();
    static NAME: AtomicU32 = AtomicU32::new(0);
    let mut record_then_drain = || {
        let start = Instant::now();
        for _ in 0..BATCH {
            // SAFETY: the names are terminated.
            unsafe {
                laggard_probe::begin_literal(&NAME, c"empty".as_ptr());
                laggard_probe::end_literal(&NAME, c"empty".as_ptr());
            }
        }
        let recorded = Instant::now();
        while reader.drain(&clock, &mut joins, &mut Discard) {}
        assert_eq!(reader.dropped(), 0);
        [recorded - start, recorded.elapsed()]
    };

    let mut group = criterion.benchmark_group("pairs");
    group.throughput(Throughput::Elements(BATCH));
    #[cfg(target_arch = "x86_64")]
    group.bench_function("floor", |bencher| {
        let mut ring = vec![[0u64; 2]; 4096];
        bencher.iter(|| {
            for event in 0..2 * BATCH {
                // SAFETY: every x86-64 processor has `rdtsc`.
                ring[event as usize % 4096] = [unsafe { std::arch::x86_64::_rdtsc() }, event];
            }
            black_box(&ring);
        });
    });
    for (at, name) in ["record", "drain"].into_iter().enumerate() {
        group.bench_function(name, |bencher| {
            bencher.iter_custom(|times| (0..times).map(|_| record_then_drain()[at]).sum())
        });
    }
}

fn analysis_of(kind: Kind) -> Analysis {
    let mut analysis = Analysis::default();
    analysis.define(&Context::ROOT);
    analysis.define(&Context {
        context: ContextId(1),
        parent: Some(ContextId::ROOT),
        kind,
        ..Context::ROOT
    });
    analysis
}

fn collector(criterion: &mut Criterion) {
    let context = ContextId(1);
    let span = |n: u64| Span {
        context,
        cpu: Some(1),
        start_ns: n * 2500,
        duration_ns: 1000 + n * 7919 % 1000,
        ..Span::default()
    };
    let mut group = criterion.benchmark_group("collector");
    group.throughput(Throughput::Elements(BATCH));

    let mut analysis = analysis_of(Kind::Region);
    group.bench_function("profile", |bencher| {
        bencher.iter(|| (0..BATCH).for_each(|n| analysis.span(black_box(&span(n)))))
    });

    group.bench_function("write", |bencher| {
        bencher.iter_custom(|times| {
            let run = tempfile::tempdir().unwrap();
            let (mut trace, start) = (Trace::default(), Instant::now());
            let mut writer =
                ProcessWriter::new(run.path().into(), "job".into(), "process".into(), 0);
            (0..times * BATCH).for_each(|n| trace.span(&span(n), &mut writer));
            assert!(trace.flush(&mut writer, true).error.is_none());
            start.elapsed()
        });
    });

    let mut analysis = analysis_of(Kind::Barrier);
    let team = TeamId::new(1).unwrap();
    group.bench_function("slices of two threads", |bencher| {
        bencher.iter(|| {
            for (thread, ordinal) in
                (0..2).flat_map(|thread| (0..BATCH).map(move |ordinal| (thread, ordinal)))
            {
                let (timeline, Span { start_ns, cpu, .. }) = (TimelineId(thread), span(ordinal));
                let duration_ns = span(ordinal + u64::from(thread)).duration_ns;
                analysis.record(&Record::Arrival(Arrival {
                    timeline,
                    thread,
                    context,
                    cpu,
                    start_ns,
                    duration_ns,
                    team,
                    ordinal,
                    team_size: 2,
                    level: 1,
                    outer_thread: None,
                    worked_ns: 0,
                    preempted_ns: 0,
                    blocked_ns: 0,
                    faults_ns: 0,
                }));
                let (start_ns, duration_ns) = (start_ns + duration_ns, 2500 - duration_ns);
                analysis.span(&Span {
                    timeline,
                    thread,
                    start_ns,
                    duration_ns,
                    team: Some(team),
                    ..span(0)
                });
            }
            analysis.advance(Frontier::END, |slice| assert_eq!(slice.len(), 2));
        });
    });
}

fn main() {
    let second = Duration::from_secs(1);
    let mut criterion = Criterion::default()
        .warm_up_time(second / 2)
        .measurement_time(second * 2)
        .configure_from_args();
    probe(&mut criterion);
    collector(&mut criterion);
    criterion.final_summary();
}
