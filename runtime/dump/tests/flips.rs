//! No flipped bit, in any kind of file, gives other rows in silence.
#![cfg(feature = "read")]

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use laggard_dump::tables::{PROCESSES, Process, THREADS};
use laggard_dump::{Appender, ProcessWriter, ReadError, Run, table_path, upkeep};
use laggard_record::{Thread, TimelineId};
use tempfile::TempDir;

const NAME: &str = "host-1";
const BATCH: u32 = 5;

/// A run whose `threads` has three batches.
fn record(is_closed: bool) -> TempDir {
    let run = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let mut writer = ProcessWriter::new(run.path().into(), "job".into(), NAME.into(), 3);
    writer.replace(&PROCESSES, [Process { complete: is_closed, ..Process::default() }]).unwrap();
    let mut appender = Appender::with_batches_of(BATCH as usize, THREADS);
    for n in 0..3 * BATCH {
        appender
            .push(Thread { timeline: TimelineId(n), tid: n * 77, start_ns: 1 << n }, &mut writer);
    }
    assert!(appender.flush(&mut writer, is_closed).error.is_none());
    run
}

/// All that a reader can learn, with Arrow's schemas, and whether it is told of a cut.
fn read(path: &Path) -> Result<(String, bool), ReadError> {
    let run = Run::open(path)?;
    let rows = run.rows(&THREADS, NAME)?.collect::<Result<Vec<_>, _>>()?;
    let schemas = [THREADS.name, PROCESSES.name]
        .map(|table| Some(upkeep::Whole::open(&run, table).ok()??.schema.to_string()));
    let is_cut = run.is_cut(&THREADS, NAME)? || !run.cut_files()?.is_empty();
    Ok((format!("{rows:?} {:?} {schemas:?}", run.process(NAME)?), is_cut))
}

/// Flips a bit of each byte in turn. Returns the places at which the run still reads without error,
/// and without a new cut, and whether it then says the same.
fn unnoticed(run: &TempDir, table: &str, name: &str) -> Vec<(usize, bool)> {
    let (path, good) = (table_path(run.path(), table, name), read(run.path()).unwrap());
    let (bytes, file) =
        (fs::read(&path).unwrap(), fs::File::options().write(true).open(&path).unwrap());
    // Most of a schema is the descriptions of its columns.
    let step = bytes.len().div_ceil(4000);
    let places = (0..bytes.len()).filter(|at| at % step == 0 || *at < 64 || at + 64 > bytes.len());
    let flip = |at: usize| {
        file.write_all_at(&[bytes[at] ^ 1 << ((at + at / 8) % 8)], at as u64).unwrap();
        let found = read(run.path());
        file.write_all_at(&bytes[at..=at], at as u64).unwrap();
        found.ok().filter(|found| found.1 == good.1).map(|found| (at, found == good))
    };
    places.filter_map(flip).collect()
}

/// The two bytes after `ARROW1` mean nothing.
const PADDING: [(usize, bool); 2] = [(6, true), (7, true)];

#[test]
fn in_a_file_that_was_appended_to_or_replaced() {
    let run = record(true);
    assert_eq!(unnoticed(&run, THREADS.name, NAME), PADDING);
    assert_eq!(unnoticed(&run, PROCESSES.name, NAME), PADDING);
}

#[test]
fn in_a_packed_file() {
    let run = record(true);
    upkeep::pack(&Run::open(run.path()).unwrap(), &mut |_, _, _| true).unwrap();
    assert_eq!(unnoticed(&run, THREADS.name, "packed"), PADDING);
}

#[test]
fn in_a_repaired_file() {
    let run = record(false);
    upkeep::repair(&Run::open(run.path()).unwrap(), &BTreeSet::new()).unwrap();
    // It is known to be cut, so a footer that is not found changes nothing. It is found by 18 bytes.
    let found = unnoticed(&run, THREADS.name, NAME);
    assert!(
        found.len() <= PADDING.len() + 18 && found.iter().all(|(_, is_same)| *is_same),
        "{found:?}"
    );
}

#[test]
fn in_a_killed_file_only_the_last_batchs_length_or_end_can_pass_for_the_cut() {
    let run = record(false);
    let bytes = fs::read(table_path(run.path(), THREADS.name, NAME)).unwrap();
    let last = bytes.windows(4).rposition(|it| it == b"LCRC").unwrap() - 12;
    let is_excused = |at: usize| (last + 4..last + 8).contains(&at) || at + 12 > bytes.len();
    let mut found = unnoticed(&run, THREADS.name, NAME);
    found.retain(|(at, _)| !is_excused(*at));
    assert_eq!(found, PADDING);
}

#[test]
fn batches_that_change_places_are_refused() {
    let run = record(true);
    let path = table_path(run.path(), THREADS.name, NAME);
    let mut bytes = fs::read(&path).unwrap();
    let starts: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(b"LCRC")).collect();
    bytes[starts[1] - 12..starts[3] - 12].rotate_left(starts[2] - starts[1]);
    fs::write(&path, bytes).unwrap();
    assert!(read(run.path()).unwrap_err().to_string().contains("checksum"));
}
