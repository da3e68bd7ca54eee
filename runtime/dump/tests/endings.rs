//! A file that ends at any byte, or in zeros, keeps exactly its whole batches. Damage is no ending.
#![cfg(feature = "read")]

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use laggard_dump::tables::{PROCESSES, Process, THREADS};
use laggard_dump::{Appender, ProcessWriter, ReadError, Run, table_path, upkeep};
use laggard_record::{Thread, TimelineId};
use tempfile::TempDir;

const BATCH: usize = 5;

struct Killed {
    run: TempDir,
    path: PathBuf,
    rows: Vec<Thread>,
    /// The file once closed, and where each of its batches ends.
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Killed {
    fn new() -> Self {
        let run = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
        let mut writer = ProcessWriter::new(run.path().into(), "job".into(), "host-1".into(), 0);
        writer.replace(&PROCESSES, [Process::default()]).unwrap();
        let row = |n: u32| Thread { timeline: TimelineId(n), tid: n * 77, start_ns: 1 << n };
        let rows: Vec<_> = (0..3 * BATCH as u32).map(row).collect();
        let (mut appender, mut ends) = (Appender::new(THREADS), Vec::new());
        for batch in rows.chunks(BATCH) {
            batch.iter().for_each(|row| appender.push(*row, &mut writer));
            assert!(appender.flush(&mut writer, false).error.is_none());
            ends.push(appender.len() as usize);
        }
        assert!(appender.flush(&mut writer, true).whole);
        let path = table_path(run.path(), THREADS.name, "host-1");
        Self { bytes: fs::read(&path).unwrap(), run, path, rows, ends }
    }

    fn read(&self, content: &[u8]) -> Result<Vec<Thread>, ReadError> {
        fs::write(&self.path, content).unwrap();
        Run::open(self.run.path())?.rows(&THREADS, "host-1")?.collect()
    }

    /// The rows of the batches that `content` has unchanged.
    fn whole(&self, content: &[u8]) -> &[Thread] {
        let is_whole = |&&end: &&usize| content.get(..end) == Some(&self.bytes[..end]);
        &self.rows[..BATCH * self.ends.iter().filter(is_whole).count()]
    }

    fn endings(&self, step: usize) -> impl Iterator<Item = Vec<u8>> {
        // The schema is long, and so is its copy in the footer.
        let batches = self.ends[1] - 16..self.ends[2] + 16;
        let lens = (0..self.bytes.len())
            .filter(move |len| *len < 24 || batches.contains(len) || len % 13 == 0);
        lens.step_by(step).flat_map(|len| {
            [len, self.ends[2].max(len), len + 4096].map(|zeros_to| {
                let mut content = self.bytes[..len].to_vec();
                content.resize(zeros_to, 0);
                content
            })
        })
    }
}

#[test]
fn every_ending_keeps_the_whole_batches() {
    let killed = Killed::new();
    for content in killed.endings(1) {
        assert_eq!(killed.read(&content).unwrap(), killed.whole(&content));
    }
}

#[test]
fn a_repair_keeps_them_for_arrows_own_reader() {
    let killed = Killed::new();
    for content in killed.endings(29) {
        fs::write(&killed.path, &content).unwrap();
        let run = Run::open(killed.run.path()).unwrap();
        assert!(upkeep::repair(&run, &BTreeSet::new()).unwrap().failures.is_empty());
        let rows: usize = fs::File::open(&killed.path).map_or(0, |file| {
            let batches = arrow_ipc::reader::FileReader::try_new(file, None).unwrap();
            batches.map(|batch| batch.unwrap().num_rows()).sum()
        });
        assert_eq!(rows, killed.whole(&content).len());
        assert!(Run::open(killed.run.path()).unwrap().is_cut(&THREADS, "host-1").unwrap());
    }
}

#[test]
fn damage_before_the_last_batch_never_ends_the_rows_in_silence() {
    let killed = Killed::new();
    for len in [killed.ends[2], killed.bytes.len()] {
        for at in (0..32).chain(killed.ends[0]..killed.ends[1] - 8).step_by(4) {
            for (byte, count) in [(0, 8), (0xff, 4), (0x07, 3), (0, killed.ends[1] - at)] {
                let mut content = killed.bytes[..len].to_vec();
                content[at..at + count].fill(byte);
                if let Ok(rows) = killed.read(&content) {
                    assert_eq!(rows.len(), killed.rows.len(), "{count} of {byte} at {at}");
                }
            }
        }
    }
}

#[test]
fn a_hole_of_a_terabyte_is_an_ending() {
    let killed = Killed::new();
    fs::write(&killed.path, &killed.bytes[..killed.ends[1]]).unwrap();
    fs::File::options().write(true).open(&killed.path).unwrap().set_len(1 << 40).unwrap();
    let rows = Run::open(killed.run.path()).unwrap().rows(&THREADS, "host-1").unwrap();
    assert_eq!(rows.map(Result::unwrap).count(), 2 * BATCH);
}
