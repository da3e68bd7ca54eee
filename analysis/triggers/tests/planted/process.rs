use fastrand::Rng;
use laggard_record::{Context, ContextId, Kind, Leaf, RankId, Span, TimelineId};
use laggard_triggers::{Detector, Options, Watch};

const MS: u64 = 1_000_000;

fn watch_of(kind: Kind, options: &Options) -> Watch {
    let mut watch = Watch::new(options);
    watch.define(&Context::ROOT);
    watch.define(&Context { context: ContextId(1), kind, ..Context::ROOT });
    watch
}

fn span(thread: u32, start_ns: u64, duration_ns: u64) -> Span {
    let (timeline, context) = (TimelineId(thread), ContextId(1));
    Span { timeline, thread, context, start_ns, duration_ns, ..Span::default() }
}

/// The iterations that are flagged, given each one's milliseconds, with a tenth of noise.
fn flagged(options: &Options, threads: u32, count: u64, ms: impl Fn(u64) -> u64) -> Vec<u64> {
    let (mut watch, mut random) = (watch_of(Kind::Region, options), Rng::with_seed(1));
    let (mut now_ns, mut found) = (MS, Vec::new());
    for at in 0..count {
        let ns = ms(at) * MS;
        (0..threads).for_each(|it| watch.span(&span(it, now_ns, ns - random.u64(..ns / 10))));
        now_ns += ns;
        found.extend(watch.found.drain(..).map(|_| at));
    }
    found
}

#[test]
fn each_spike_is_found_once_after_the_warm_up_however_great_the_last() {
    let ms = |at| match at {
        0 | 10 => 900,
        40 => 100_000,
        42 | 45 | 300 | 400 | 500 | 600 => 60,
        _ => 20,
    };
    for threads in [1, 256] {
        assert_eq!(
            flagged(&Options::default(), threads, 1000, ms),
            [40, 42, 45, 300, 400, 500, 600]
        );
    }
}

#[test]
fn a_threads_anomaly_is_hidden_neither_by_a_shorter_nor_by_a_later_one() {
    let mut watch = watch_of(Kind::Region, &Options::default());
    (0..100).for_each(|at| watch.span(&span(0, at * MS, MS)));
    // As they are drained. Only thread 4 was held up with another.
    for (thread, start_ms, ms) in
        [(0, 800, 20), (1, 100, 1000), (2, 1260, 30), (3, 1200, 30), (4, 1261, 30)]
    {
        watch.span(&span(thread, start_ms * MS, ms * MS));
    }
    assert_eq!(watch.found.iter().map(|it| it.thread).collect::<Vec<_>>(), [0, 1, 2, 3]);
}

#[test]
fn leaves_are_judged_as_their_spans_would_be() {
    let (mut random, mut now_ns) = (Rng::with_seed(2), MS);
    let [mut batched, mut single] = [(); 2].map(|()| {
        let mut watch = watch_of(Kind::Region, &Options::default());
        watch.define(&Context { context: ContextId(2), kind: Kind::Region, ..Context::ROOT });
        watch
    });
    for _ in 0..500 {
        let leaf = |_| {
            let duration_ns = random.u64(..MS) * if random.u32(..100) == 0 { 50 } else { 1 };
            now_ns += duration_ns;
            let context = ContextId(random.u32(1..8).min(random.u32(2..4)));
            Leaf { context, cpu: None, start_ns: now_ns - duration_ns, duration_ns }
        };
        let leaves: Vec<Leaf> = (0..40).map(leaf).collect();
        batched.leaves(&Span::default(), &leaves);
        leaves.iter().for_each(|it| single.span(&it.span(&Span::default())));
    }
    assert!(batched.found == single.found && single.found.len() > 20);
}

#[test]
fn what_is_steady_frequent_or_slight_is_not_found() {
    let options = Options::default();
    assert_eq!(flagged(&options, 4, 20_000, |_| 20), []);
    assert_eq!(flagged(&options, 1, 2000, |at| if at % 5 == 0 { 200 } else { 20 }), []);
    let slight = |at| if at == 500 { 9 } else { 1 };
    assert_eq!(flagged(&options, 1, 1000, slight), []);
    let mut keen = options.clone();
    keen.excess[Detector::Region as usize].least_ns = MS;
    assert_eq!(flagged(&keen, 1, 1000, slight), [500]);
    keen.is_on[Detector::Region as usize] = false;
    assert_eq!(flagged(&keen, 1, 1000, slight), []);
}

#[test]
fn a_lasting_change_becomes_usual_and_is_forgotten_in_turn() {
    let ms = |at| if (500..1000).contains(&at) || at == 1200 { 200 } else { 20 };
    let found = flagged(&Options::default(), 1, 1500, ms);
    assert!(matches!(found[..], [500, .., ..530, 1200]), "{found:?}");
}

#[test]
fn a_long_wait_names_its_partner_and_a_long_computation_its_call() {
    let (mut watch, mut now_ns) = (watch_of(Kind::Mpi, &Options::default()), MS);
    for at in 0..200 {
        now_ns += if at == 100 { 70 * MS } else { MS };
        let wait_ns = if at == 150 { 50 * MS } else { 1000 };
        watch.partner(TimelineId(0), RankId(at));
        watch.span(&span(0, now_ns, wait_ns));
        now_ns += wait_ns;
    }
    let found: Vec<_> = watch.found.iter().map(|it| (it.detector, it.value_ns, it.peer)).collect();
    assert_eq!(
        found,
        [(Detector::Region, 70 * MS, None), (Detector::Mpi, 50 * MS, Some(RankId(150)))]
    );
    assert_eq!([watch.found[0].pace_ns, watch.pace_ns(now_ns)], [MS + 1000; 2]);
}
