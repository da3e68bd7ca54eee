use fastrand::Rng;
use laggard_record::{Attribute, Leaf, Span, TeamId, TimelineId};
use laggard_triggers::{Budget, Event, Options, Outcome, Recorder};

fn recorder(recorder_bytes: usize, burst: f64) -> Recorder {
    let budget = Budget { burst, share: 0.01, hourly: 1e18 };
    Recorder::new(&Options { recorder_bytes, budget, ..Options::default() })
}

fn period(span: &Span) -> (u64, u64) {
    (span.start_ns, span.end_ns())
}

#[test]
fn what_touches_a_reported_window_is_handed_over_once_and_nothing_else() {
    for seed in 0..60 {
        let mut random = Rng::with_seed(seed);
        let mut recorder = recorder(1 << random.u32(10..18), [300.0, 1e9][seed as usize % 2]);
        let (mut all, mut kept, mut windows) = (Vec::new(), Vec::new(), Vec::new());
        let mut out = |event| {
            if let Event::Span(span) = event {
                kept.push(span)
            }
        };
        let (mut clocks, mut thread) = ([1000_u64, 1001, 1002], 0);
        for _ in 0..600 {
            thread = if random.bool() { thread } else { random.u32(..3) };
            let clock = &mut clocks[thread as usize];
            let (timeline, team) = (TimelineId(thread), TeamId::new(random.u64(..8) / 7));
            let like = Span { timeline, thread, team, ..Span::default() };
            let leaves: Vec<Leaf> = (0..random.usize(1..20))
                .map(|_| {
                    *clock += 12;
                    Leaf { start_ns: *clock - 12, duration_ns: 9, ..Leaf::default() }
                })
                .collect();
            recorder.leaves(&like, &leaves, &mut out);
            let length = random.u64(20..900);
            let (nested_ns, iterations) = (random.u64(..3), random.u64(..9).checked_sub(7));
            let outer = Span {
                start_ns: *clock - length,
                duration_ns: length,
                nested_ns,
                iterations,
                ..like
            };
            recorder.span(&outer, &mut out);
            all.extend(leaves.iter().map(|it| it.span(&like)).chain([outer]));
            if random.u32(..20) == 0 {
                let start_ns = clock.saturating_sub(random.u64(..3000));
                recorder.open((start_ns, start_ns + random.u64(1..1500)), false, &mut out);
            }
            let frontier = clocks.into_iter().min().unwrap();
            recorder.advance(frontier);
            windows.extend(recorder.flush(frontier, &mut out));
        }
        windows.extend(recorder.flush(u64::MAX, &mut out));
        all.retain(|it| {
            windows.iter().any(|window| it.start_ns <= window.1 && window.0 <= it.end_ns())
        });
        for spans in [&mut all, &mut kept] {
            spans.sort_by_key(|it| (period(it), it.thread, it.team, it.nested_ns, it.iterations));
        }
        assert!(all == kept && !all.is_empty(), "seed {seed}: {} and {}", all.len(), kept.len());
    }
}

#[test]
fn a_window_begins_where_the_recorder_does() {
    let mut recorder = recorder(64 << 10, 1e9);
    for at in 0..10_000 {
        recorder.take(Event::Span(Span::default()), (at, at), &mut |_| unreachable!());
    }
    assert_eq!(recorder.open((0, 5000), false, &mut |_| unreachable!()), Outcome::TooLate);
    let mut count = 0;
    let Outcome::Opened(from_ns) = recorder.open((0, 20_000), false, &mut |_| count += 1) else {
        panic!()
    };
    assert!(
        from_ns + count == 10_000 && count * size_of::<Event>() as u64 <= 64 << 10 && count > 100
    );
    assert_eq!(recorder.open((0, 15_000), false, &mut |_| unreachable!()), Outcome::Known(from_ns));
}

#[test]
fn the_budget_bounds_endless_anomalies_but_not_a_request() {
    let (mut recorder, mut count) = (recorder(1 << 20, 1000.0), 0);
    for at in 1000..201_000 {
        recorder.take(Event::Span(Span::default()), (at, at), &mut |_| count += 1);
        recorder.open((at - 500, at + 1_000_000), false, &mut |_| count += 1);
        recorder.advance(at);
    }
    assert!((2000..=2 * 1000 + 2000 + 500).contains(&count), "{count}");
    let asked = recorder.open((200_000, 300_000), true, &mut |_| {});
    assert!(matches!(asked, Outcome::Opened(200_000)), "{asked:?}");
}

#[test]
fn a_window_has_the_attributes_that_were_in_force() {
    let (mut recorder, mut kept) = (recorder(1 << 12, 1e9), Vec::new());
    let mut out = |event| {
        if let Event::Attribute(it) = event {
            kept.push(it.int_value.unwrap())
        }
    };
    let set = |key: &str, time_ns: u64| Attribute {
        timeline: TimelineId(0),
        thread: 0,
        time_ns,
        key: key.into(),
        int_value: Some(time_ns as i64),
        double_value: None,
        string_value: None,
    };
    recorder.attribute(set("case", 1), &mut out);
    (1..1000).for_each(|step| recorder.attribute(set("step", step * 10), &mut out));
    recorder.open((9955, 9965), false, &mut out);
    recorder.flush(10_000, &mut out);
    recorder.flush(20_000, &mut out);
    assert_eq!(kept, [9950, 9960, 1]);
}
