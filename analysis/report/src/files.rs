//! The files that took most time, for a run with `--io`.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::IO_FILES;
use serde::Serialize;

use crate::add;
use crate::tuning::{Tuned, Tuning};

/// The report is no list of a million files.
const KEPT: usize = 100;

/// A file and an interface, summed over processes.
#[derive(Clone, Default, Serialize)]
pub struct File {
    /// As it was recorded.
    pub path: String,
    /// POSIX, stdio or MPI-IO, as the table `io_files` names it.
    pub interface: String,
    /// Those that used it.
    pub processes: u64,
    /// The calls that read.
    pub reads: u64,
    /// The calls that wrote.
    pub writes: u64,
    /// In all reads.
    pub bytes_read: u64,
    /// In all writes.
    pub bytes_written: u64,
    /// In all calls, those on metadata too.
    pub time_ns: u64,
}

#[derive(Default)]
pub struct Files(BTreeMap<(Arc<str>, Arc<str>), File>, Tuning);

impl Files {
    pub fn add(&mut self, run: &Run, process: &str) -> Result<()> {
        for row in run.read(&IO_FILES, process)? {
            self.1.add(&row);
            let sum = self.0.entry((row.path, row.interface)).or_default();
            sum.processes += 1;
            add(&mut sum.reads, row.reads);
            add(&mut sum.writes, row.writes);
            add(&mut sum.bytes_read, row.bytes_read);
            add(&mut sum.bytes_written, row.bytes_written);
            for ns in [row.read_ns, row.write_ns, row.metadata_ns] {
                add(&mut sum.time_ns, ns);
            }
        }
        Ok(())
    }

    /// Most time first; and those that were tuned.
    pub fn finish(self) -> (Vec<File>, Vec<Tuned>) {
        let mut sums: Vec<_> = self.0.into_iter().collect();
        sums.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.time_ns));
        let named = |((path, interface), sum): ((Arc<str>, Arc<str>), File)| File {
            path: path.to_string(),
            interface: interface.to_string(),
            ..sum
        };
        (sums.into_iter().take(KEPT).map(named).collect(), self.1.finish(KEPT))
    }
}
