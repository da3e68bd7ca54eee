//! The files that took most time, for a run with `--io`.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Arc;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::IO_FILES;
use serde::Serialize;

use super::add;
use crate::terminal::{bytes, duration, printable};

/// The report is no list of a million files.
const KEPT: usize = 100;
const SHOWN: usize = 3;

/// A file and an interface, summed over processes.
#[derive(Clone, Default, Serialize)]
pub struct File {
    path: String,
    interface: String,
    processes: u64,
    reads: u64,
    writes: u64,
    bytes_read: u64,
    bytes_written: u64,
    time_ns: u64,
}

#[derive(Default)]
pub struct Files(BTreeMap<(Arc<str>, Arc<str>), File>);

impl Files {
    pub fn add(&mut self, run: &Run, process: &str) -> Result<()> {
        for row in run.read(&IO_FILES, process)? {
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

    /// Most time first.
    pub fn finish(self) -> Vec<File> {
        let mut sums: Vec<_> = self.0.into_iter().collect();
        sums.sort_by_key(|(_, sum)| std::cmp::Reverse(sum.time_ns));
        let named = |((path, interface), sum): ((Arc<str>, Arc<str>), File)| File {
            path: path.to_string(),
            interface: interface.to_string(),
            ..sum
        };
        sums.into_iter().take(KEPT).map(named).collect()
    }
}

/// The end of a path, which tells most.
pub fn tail(path: &str, width: usize) -> String {
    let path = printable(path);
    match path.chars().count().saturating_sub(width) {
        0 => path,
        excess => "...".chars().chain(path.chars().skip(excess + 3)).collect(),
    }
}

pub fn render(files: &[File], all: bool) -> String {
    if files.is_empty() {
        return String::new();
    }
    let title = "Files (more: laggard io diagnose)";
    let mut out =
        format!("\n{title:<42} {:>6} {:>9} {:>10} {:>9}\n", "by", "read", "written", "time");
    for file in files.iter().take(if all { KEPT } else { SHOWN }) {
        let (path, interface) = (tail(&file.path, 40), tail(&file.interface, 6));
        let (read, written) = (bytes(file.bytes_read), bytes(file.bytes_written));
        let time = duration(file.time_ns);
        let _ = writeln!(out, "  {path:<40} {interface:>6} {read:>9} {written:>10} {time:>9}");
    }
    out
}
