//! Slices with exact answers, for what a real run cannot plant: losses, and the collector's time.

use laggard_record::*;
use laggard_stream::Analysis;

const BARRIER: ContextId = ContextId(1);

/// A thread on its own CPU that works from `start_ns` to `end_ns`, and leaves the barrier at 1000.
fn stretch(thread: u32, start_ns: u64, end_ns: u64) -> [Record; 2] {
    let (timeline, cpu, team) = (TimelineId(thread), Some(thread as u16), TeamId::new(1).unwrap());
    let arrival = Arrival {
        timeline,
        thread,
        context: BARRIER,
        cpu,
        start_ns,
        duration_ns: end_ns - start_ns,
        team,
        ordinal: 0,
        team_size: 2,
        level: 1,
        outer_thread: None,
        worked_ns: 0,
        preempted_ns: 0,
        blocked_ns: 0,
        faults_ns: 0,
        stands_for: None,
    };
    let wait = Span {
        timeline,
        thread,
        context: BARRIER,
        start_ns: end_ns,
        duration_ns: 1000 - end_ns,
        team: Some(team),
        ..Span::default()
    };
    [Record::Arrival(arrival), Record::Span(wait)]
}

fn gap(kind: GapKind, start_ns: u64, duration_ns: u64) -> Record {
    Record::Gap(Gap {
        timeline: TimelineId(1),
        thread: 1,
        team: TeamId::new(1),
        kind,
        start_ns,
        duration_ns,
        lost: 0,
    })
}

struct Outcome {
    members: Vec<SliceMember>,
    barrier: Barrier,
    /// Each origin's thread, delay and wait.
    origins: Vec<(u32, u64, u64)>,
    /// What Laggard added to them.
    tool_ns: u64,
}

/// Thread 0 works from 0 to 100, beside thread 1's records.
fn analyse(records: &[Record]) -> Outcome {
    let mut analysis = Analysis::default();
    analysis.define(&Context::ROOT);
    analysis.define(&Context {
        context: BARRIER,
        parent: Some(ContextId::ROOT),
        kind: Kind::Barrier,
        ..Context::ROOT
    });
    stretch(0, 0, 100).iter().chain(records).for_each(|record| analysis.record(record));
    let mut members = Vec::new();
    analysis.advance(Frontier::END, |slice| members.extend_from_slice(slice));
    let origins =
        analysis.origins().map(|origin| (origin.thread, origin.delay_ns, origin.wait_ns)).collect();
    let tool_ns = analysis.origins().filter_map(|origin| origin.tool_ns).sum();
    Outcome { members, barrier: analysis.barriers().next().unwrap(), origins, tool_ns }
}

#[test]
fn lateness_from_a_late_start_is_not_differential_and_not_blamed() {
    let Outcome { members, barrier, origins, .. } = analyse(&stretch(1, 300, 450));
    let rows: Vec<_> =
        members.iter().map(|m| (m.step, m.wait_ns, m.lateness_ns, m.differential_ns)).collect();
    assert_eq!(rows, [(2, 350, 0, 0), (2, 0, 350, 50)]);
    assert_eq!((origins, barrier.structural_ns), (vec![(1, 50, 50)], 300));
}

#[test]
fn the_collectors_time_on_a_threads_cpu_is_not_that_threads_delay() {
    let with_pass_on = |cpu| {
        let pass = Activity { cpu: Some(cpu), start_ns: 50, duration_ns: 300, busy_ns: 300 };
        let outcome = analyse(&[&stretch(1, 0, 500)[..], &[Record::Activity(pass)]].concat());
        assert_eq!(outcome.tool_ns, outcome.barrier.tool_ns);
        (outcome.origins, outcome.barrier.tool_ns)
    };
    assert_eq!(with_pass_on(1), (vec![(1, 100, 100)], 300));
    assert_eq!(with_pass_on(7), (vec![(1, 400, 400)], 0));
}

#[test]
fn waiting_for_room_in_the_ring_is_not_the_threads_delay() {
    let outcome = analyse(&[&[gap(GapKind::Stall, 50, 400)], &stretch(1, 0, 500)[..]].concat());
    assert_eq!((outcome.origins, outcome.barrier.tool_ns), (vec![], 400));
}

#[test]
fn lost_detail_leaves_lateness_exact() {
    let outcome = analyse(&[&[gap(GapKind::Detail, 50, 10)], &stretch(1, 0, 500)[..]].concat());
    assert_eq!(outcome.origins, [(1, 400, 400)]);
}

#[test]
fn a_lost_arrival_or_task_blames_nobody() {
    let [arrival, exit] = stretch(1, 0, 500);
    for records in [
        vec![gap(GapKind::Structure, 500, 0), exit.clone()],
        vec![arrival, gap(GapKind::Structure, 700, 0), exit],
    ] {
        let Outcome { members, barrier, origins, .. } = analyse(&records);
        assert_eq!((members.len(), origins.len(), barrier.slices, barrier.unknown), (0, 0, 0, 1));
    }
}

/// Thread 0 leaves the first barrier at 100, and creates a task. Thread 1 runs it from 110 to 900, before it leaves too.
#[test]
fn a_task_that_is_run_in_the_barrier_before_its_own_counts_for_its_own() {
    const TASK: ContextId = ContextId(2);
    let pass = |thread, ordinal, start_ns, end_ns, exit_ns: u64| {
        let [Record::Arrival(arrival), Record::Span(wait)] = stretch(thread, start_ns, end_ns)
        else {
            unreachable!()
        };
        let wait = Span { duration_ns: exit_ns - end_ns, ..wait };
        [Record::Arrival(Arrival { ordinal, ..arrival }), Record::Span(wait)]
    };
    let first = [pass(0, 0, 0, 100, 100), pass(0, 1, 100, 900, 1000)].concat();
    let [arrival, Record::Span(exit)] = pass(1, 0, 0, 100, 900) else { unreachable!() };
    let task = Record::Span(Span { context: TASK, start_ns: 110, duration_ns: 790, ..exit });
    let rest = [&[task, Record::Span(exit)][..], &pass(1, 1, 900, 900, 1000)].concat();

    // The first slice closes before the task's record comes, or after it.
    for frontier in [50, 500].map(Frontier::at_ns) {
        let (mut analysis, mut rows) = (Analysis::default(), Vec::new());
        analysis.define(&Context::ROOT);
        for (context, kind) in [(BARRIER, Kind::Barrier), (TASK, Kind::Task)] {
            analysis.define(&Context {
                context,
                parent: Some(ContextId::ROOT),
                kind,
                ..Context::ROOT
            });
        }
        let mut take = |slice: &[SliceMember]| {
            rows.extend(slice.iter().map(|it| (it.start_ns, it.work_ns, it.wait_ns)))
        };
        first.iter().chain([&arrival]).for_each(|record| analysis.record(record));
        analysis.advance(frontier, &mut take);
        rest.iter().for_each(|record| analysis.record(record));
        analysis.advance(Frontier::END, &mut take);
        assert_eq!(rows, [(0, 100, 0), (0, 100, 0), (100, 800, 0), (110, 790, 0)]);
    }
}
