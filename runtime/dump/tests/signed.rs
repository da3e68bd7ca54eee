//! A negative time is damage, except in the columns that may hold one.
#![cfg(feature = "read")]

use laggard_dump::tables::{IO_FILES, IoFile, PROCESSES, Process};
use laggard_dump::{ProcessWriter, ReadError, Run};

fn stored(row: IoFile) -> Result<Vec<IoFile>, ReadError> {
    let run = tempfile::tempdir().unwrap();
    let mut writer = ProcessWriter::new(run.path().into(), "job".into(), "host-1".into(), 0);
    writer.replace(&PROCESSES, [Process::default()]).unwrap();
    writer.replace(&IO_FILES, [row]).unwrap();
    Run::open(run.path())?.read(&IO_FILES, "host-1")
}

#[test]
fn reading_ahead_may_lose_time_but_a_read_cannot_take_less_than_none() {
    let lost = IoFile { saved_ns: Some(-5000), ..IoFile::default() };
    assert_eq!(stored(lost.clone()).unwrap(), [lost]);
    let impossible = IoFile { read_ns: -5000i64 as u64, ..IoFile::default() };
    assert!(stored(impossible).unwrap_err().to_string().contains("read_ns"));
}
