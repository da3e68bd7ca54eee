//! Runs of leaves, however they are batched, read back as the spans that they stand for.
#![cfg(feature = "read")]

use laggard_dump::tables::{PROCESSES, Process, SPANS};
use laggard_dump::{ProcessWriter, Run, Trace};
use laggard_record::{ContextId, Leaf, Span, TaskId, TeamId, TimelineId};

#[test]
fn leaves_keep_every_column_and_their_place_among_other_spans() {
    let run = tempfile::tempdir().unwrap();
    let mut writer = ProcessWriter::new(run.path().into(), "job".into(), "host-1".into(), 0);
    writer.replace(&PROCESSES, [Process::default()]).unwrap();
    let (mut trace, mut expected) = (Trace::default(), Vec::new());
    for (turn, count) in (0..).zip([3, 1023, 1024, 9000, 2000, 1, 5000]) {
        let like = Span {
            timeline: TimelineId(turn + 1),
            thread: turn + 20,
            team: TeamId::new(u64::from(turn % 2) * 300),
            task: TaskId::new(u64::from(turn % 3) * 4000),
            nested_ns: 5,
            iterations: Some(6),
            ..Span::default()
        };
        let leaf = |n: u64| Leaf {
            context: ContextId(n as u32 % 3),
            cpu: (!n.is_multiple_of(700)).then_some(n as u16 % 2),
            start_ns: 1000 * n,
            duration_ns: n % 900,
        };
        let leaves: Vec<Leaf> = (0..count).map(leaf).collect();
        leaves.chunks(256).for_each(|some| trace.leaves(&like, some, &mut writer));
        expected.extend(leaves.iter().map(|leaf| leaf.span(&like)));
        if turn % 2 == 1 {
            trace.span(&like, &mut writer);
            expected.push(like);
        }
    }
    assert!(trace.flush(&mut writer, true).whole);
    assert_eq!(Run::open(run.path()).unwrap().read(&SPANS, "host-1").unwrap(), expected);
}
