//! Files that processes share: whatever one of them is cut off in, and whichever byte changes.
#![cfg(feature = "read")]

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use laggard_dump::shared::Member;
use laggard_dump::tables::{PROCESSES, Process, THREADS, WARNINGS, Warning};
use laggard_dump::{Appender, ProcessWriter, ReadError, Run, table_path, upkeep};
use laggard_record::{Thread, TimelineId};

const GROUP: &str = "host@ranks";
const NAMES: [&str; 2] = ["host@ranks-1", "host@ranks-2"];

struct Rank {
    writer: ProcessWriter,
    threads: Appender<Thread>,
    steps: u32,
}

impl Rank {
    fn join(run: &Path, rank: usize) -> Self {
        let mut writer =
            ProcessWriter::new(run.into(), "job".into(), NAMES[rank].into(), rank as u32);
        writer.member = Member::join(run, NAMES[rank]).unwrap();
        writer.replace(&PROCESSES, [Process::default()]).unwrap();
        Self { writer, threads: Appender::new(THREADS), steps: 0 }
    }

    /// Adds a row to a table that grows, and puts their number in one that is replaced.
    fn step(&mut self) {
        self.steps += 1;
        self.threads.push(
            Thread { timeline: TimelineId(self.steps), tid: 7, start_ns: 1 },
            &mut self.writer,
        );
        assert!(self.threads.flush(&mut self.writer, false).error.is_none());
        self.writer.replace(&WARNINGS, [Warning { text: self.steps.to_string() }]).unwrap();
    }

    /// Returns whether it was the last.
    fn leave(mut self) -> bool {
        assert!(self.threads.flush(&mut self.writer, true).whole);
        self.writer
            .replace(&PROCESSES, [Process { complete: true, ..Process::default() }])
            .unwrap();
        self.writer.member.take().unwrap().leave_and_close("job").unwrap()
    }
}

/// A rank's rows in the table that grows, and its number of them in the other.
fn read(run: &Run, rank: usize) -> Result<(usize, Option<String>), ReadError> {
    let rows: Vec<Thread> = run.rows(&THREADS, NAMES[rank])?.collect::<Result<_, _>>()?;
    assert!(rows.iter().zip(1..).all(|(row, step)| row.timeline.0 == step));
    Ok((rows.len(), run.read(&WARNINGS, NAMES[rank])?.pop().map(|it| it.text)))
}

/// As another library sees it.
fn rows_by_footer(run: &Path, table: &str) -> usize {
    let file = fs::File::open(table_path(run, table, GROUP)).unwrap();
    arrow_ipc::reader::FileReader::try_new(file, None)
        .unwrap()
        .map(|it| it.unwrap().num_rows())
        .sum()
}

#[test]
fn a_table_that_is_replaced_does_not_grow_and_the_last_to_leave_closes_all() {
    let run = tempfile::tempdir().unwrap();
    let [mut one, mut other] = [0, 1].map(|rank| Rank::join(run.path(), rank));
    let mut lengths = BTreeSet::new();
    for step in 1..=50 {
        one.step();
        other.step();
        lengths.insert(fs::metadata(table_path(run.path(), WARNINGS.name, GROUP)).unwrap().len());
        assert_eq!(
            read(&Run::open(run.path()).unwrap(), 1).unwrap(),
            (step, Some(step.to_string()))
        );
    }
    assert_eq!((lengths.len(), one.leave(), other.leave()), (2, false, true));
    assert_eq!([THREADS.name, WARNINGS.name].map(|it| rows_by_footer(run.path(), it)), [100, 2]);
}

#[test]
fn a_write_that_is_cut_off_anywhere_costs_only_itself() {
    for cut in (1..400).step_by(13) {
        let run = tempfile::tempdir().unwrap();
        let [mut dead, mut other] = [0, 1].map(|rank| Rank::join(run.path(), rank));
        other.step();
        dead.step();
        dead.step();
        for table in [THREADS.name, WARNINGS.name] {
            let file =
                fs::File::options().write(true).open(table_path(run.path(), table, GROUP)).unwrap();
            file.set_len(file.metadata().unwrap().len() - cut).unwrap();
        }
        other.step();
        other.step();
        assert!(!other.leave());
        for _ in 0..2 {
            let opened = Run::open(run.path()).unwrap();
            assert_eq!(
                [0, 1].map(|it| read(&opened, it).unwrap()),
                [(1, Some("1".into())), (3, Some("3".into()))]
            );
            assert!(upkeep::repair(&opened, &BTreeSet::new()).unwrap().failures.is_empty());
        }
        assert_eq!([THREADS.name, WARNINGS.name].map(|it| rows_by_footer(run.path(), it)), [4, 2]);
    }
}

#[test]
fn no_changed_byte_and_no_cut_gives_other_rows_in_silence() {
    let run = tempfile::tempdir().unwrap();
    let mut ranks = [0, 1].map(|rank| Rank::join(run.path(), rank));
    (0..3).for_each(|_| ranks.iter_mut().for_each(Rank::step));
    assert_eq!(ranks.map(Rank::leave), [false, true]);
    let is_right_or_known = || {
        let Ok(run) = Run::open(run.path()) else { return true };
        [0, 1].into_iter().all(|rank| match read(&run, rank) {
            Ok(found) if found == (3, Some("3".into())) => true,
            Ok(_) => run.is_cut(&THREADS, NAMES[rank]).unwrap(),
            Err(_) => true,
        })
    };
    for table in [THREADS.name, WARNINGS.name] {
        let path = table_path(run.path(), table, GROUP);
        let good = fs::read(&path).unwrap();
        for at in (0..good.len()).step_by(7) {
            let mut flipped = good.clone();
            flipped[at] ^= 0x10;
            for bad in [&flipped[..], &good[..at]] {
                fs::write(&path, bad).unwrap();
                assert!(is_right_or_known(), "{table}, at {at} of {}", bad.len());
            }
        }
        fs::write(&path, good).unwrap();
    }
}
