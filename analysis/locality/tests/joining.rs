//! Samples, spans and objects arrive out of step, and each sample still finds its own.

use laggard_dump::tables::Traffic;
use laggard_locality::{Block, Change, Level, Locality, ObjectKind, Sample, Source};
use laggard_record::{ContextId, SliceMember, Span, TeamId};

fn sample(source: Source, time_ns: u64, address: u64) -> Sample {
    Sample { source, time_ns, address, ..Sample::default() }
}

fn span(context: u32, start_ns: u64, end_ns: u64) -> Span {
    Span {
        context: ContextId(context),
        start_ns,
        duration_ns: end_ns - start_ns,
        ..Span::default()
    }
}

fn begin(name: &str, start: u64, bytes: u64) -> Change {
    Change::Begin(Block { start, bytes, name: Some(name.into()), ..Block::default() })
}

/// The context and the object of each sample that is counted.
fn settle(locality: &mut Locality, open: &[Span], until_ns: u64) -> Vec<(u32, Option<u32>)> {
    let mut kept = Vec::new();
    locality.settle(
        open,
        until_ns,
        |context| context.0 == 9,
        |it| kept.push((it.context.0, it.object)),
    );
    kept
}

#[test]
fn a_sample_belongs_to_the_innermost_span_even_if_that_came_first_or_is_open() {
    let mut locality = Locality::default();
    locality.samples([5, 15, 25, 35].map(|ns| sample(Source::Timer, ns, 0)).into_iter(), 40);
    [span(2, 12, 18), span(9, 30, 36), span(3, 38, 50)].iter().for_each(|it| locality.span(it));
    locality.samples([45, 55].map(|ns| sample(Source::Timer, ns, 0)).into_iter(), 60);
    let kept = settle(&mut locality, &[span(1, 10, 10)], 60);
    assert_eq!(kept.iter().map(|it| it.0).collect::<Vec<_>>(), [0, 2, 1, 3, 1]);
}

#[test]
fn an_address_belongs_to_whatever_was_alive_then() {
    let mut locality = Locality::default();
    locality.samples([5, 15, 25, 35].map(|ns| sample(Source::Timer, ns, 150)).into_iter(), 40);
    locality.change(30, ObjectKind::Heap, Change::End(120));
    locality.change(20, ObjectKind::Heap, begin("second", 120, 100));
    locality.change(10, ObjectKind::Heap, begin("first", 100, 100));
    let kept = settle(&mut locality, &[], 40);
    assert_eq!(kept.iter().map(|it| it.1).collect::<Vec<_>>(), [None, Some(0), Some(1), None]);
}

#[test]
fn a_page_is_touched_first_once_and_that_is_not_traffic() {
    let mut locality = Locality::default();
    locality.change(0, ObjectKind::Tracked, begin("grid", 4096, 8192));
    let faults = [(1, 4096), (2, 8192), (3, 4100)];
    locality.samples(faults.map(|(ns, at)| sample(Source::Fault, ns, at)).into_iter(), 4);
    settle(&mut locality, &[], 4);
    let touches: Vec<_> = locality.touches().map(|it| (it.faults, it.parts)).collect();
    assert_eq!((touches, locality.traffic().count()), (vec![(2, vec![0, 32])], 0));
}

#[test]
fn rows_are_bounded_and_no_sample_is_lost_to_the_bound() {
    let mut locality = Locality::default();
    for turn in 0..30_000 {
        let ns = u64::from(turn) * 10;
        locality.samples([sample(Source::Timer, ns + 1, 0)].into_iter(), ns + 9);
        locality.span(&span(turn + 10, ns, ns + 2));
        settle(&mut locality, &[], ns + 9);
    }
    assert!(locality.traffic().count() < 13_000);
    assert_eq!(locality.traffic().map(|it| it.samples).sum::<u64>(), 30_000);
}

#[test]
fn a_fault_on_a_page_that_thinning_skipped_is_no_first_touch() {
    let mut locality = Locality::default();
    locality.change(0, ObjectKind::Tracked, begin("grid", 0, 64 * 4096));
    let thinned = Sample { skipped: 12, ..sample(Source::Fault, 1, 20 * 4096) };
    let later = [8, 7].map(|page| sample(Source::Fault, 2, page * 4096));
    locality.samples([thinned].into_iter().chain(later), 3);
    settle(&mut locality, &[], 3);
    assert_eq!(locality.touches().map(|it| it.parts).collect::<Vec<_>>(), [[7, 20]]);
}

#[test]
fn hardware_samples_are_summed_by_level_with_their_latency() {
    let mut locality = Locality::default();
    locality.change(0, ObjectKind::Tracked, begin("grid", 4096, 8192));
    let loads = [(Level::L3, Some(40)), (Level::RemoteMemory, Some(300)), (Level::L3, None)];
    let load = |((level, latency_cycles), ns)| Sample {
        level: Some(level),
        latency_cycles,
        ..sample(Source::Pebs, ns, 4096 + 8 * ns)
    };
    locality.samples(loads.into_iter().zip(1..).map(load), 9);
    settle(&mut locality, &[], 9);
    let row = |it: Traffic| {
        (it.level.unwrap().to_string(), it.samples, it.timed, it.latency_cycles, it.last_byte)
    };
    let mut rows: Vec<_> = locality.traffic().map(row).collect();
    rows.sort();
    let remote = ("remote-memory".into(), 1, Some(1), Some(300), Some(16));
    assert_eq!(rows, [("l3".into(), 2, Some(1), Some(40), Some(24)), remote]);
}

#[test]
fn a_slice_gets_its_own_samples_however_many_passes_it_lasts() {
    let (mut locality, team) = (Locality::default(), TeamId::new(1).unwrap());
    let slice = |step, start_ns, work_ns| SliceMember {
        step,
        team,
        context: ContextId(2),
        timeline: Default::default(),
        thread: 1,
        start_ns,
        work_ns,
        wait_ns: 0,
        lateness_ns: 0,
        differential_ns: 0,
    };
    // A sample each nanosecond: outside the team until 1,000, and remote from 4,000.
    let open = Span { team: Some(team), ..span(1, 1000, 1000) };
    for end_ns in (100..=5000).step_by(100) {
        let placed = |ns| Sample {
            cpu_node: Some(0),
            page_node: Some(u32::from(ns >= 4000)),
            ..sample(Source::Timer, ns, 0)
        };
        locality.samples((end_ns - 100..end_ns).map(placed), end_ns);
        match end_ns {
            4300 => locality.slice(&[slice(1, 1000, 3249)]),
            4400 => locality.slice(&[slice(2, 4250, 99)]),
            _ => {}
        }
        settle(&mut locality, &[open], end_ns - 100);
    }
    let rows: Vec<_> = locality.slices().iter().map(|it| (it.step, it.local, it.remote)).collect();
    assert_eq!(rows, [(1, 3000, 250), (2, 0, 100)]);
}

#[test]
fn one_stray_timer_sample_does_not_widen_a_threads_reach() {
    let reach = |source, count: u64| {
        let mut locality = Locality::default();
        locality.change(0, ObjectKind::Tracked, begin("grid", 4096, 10_000));
        let offsets = (5000..5000 + count).chain([0, 9999]);
        locality.samples(offsets.map(|at| sample(source, 1, 4096 + at)), 2);
        settle(&mut locality, &[], 2);
        locality.traffic().map(|it| it.first_byte.zip(it.last_byte)).collect::<Vec<_>>()
    };
    assert_eq!(reach(Source::Timer, 18), [Some((5000, 5017))]);
    assert_eq!(reach(Source::Timer, 17), [Some((0, 9999))]);
    assert_eq!(reach(Source::Pebs, 18), [Some((0, 9999))]);
}
