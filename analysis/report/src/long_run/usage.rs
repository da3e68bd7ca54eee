//! What the whole job used.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{IO_FILES, Process};
use laggard_record::Interface;
use serde::Serialize;

use super::Rows;
use crate::Report;

/// Sums over the whole job. One is `None` if any part is unknown.
#[derive(Clone, Serialize)]
pub struct Usage {
    /// Of all threads.
    pub cpu_ns: u64,
    /// The processes' run times, summed.
    pub process_ns: u64,
    /// As in [`Energy`](super::Energy).
    pub joules: Option<f64>,
    /// From files with `--io`, and otherwise from pipes too.
    pub read_bytes: Option<u64>,
    /// Likewise.
    pub written_bytes: Option<u64>,
    /// In and out of the hosts.
    pub network_bytes: Option<u64>,
    /// Sent through MPI.
    pub message_bytes: Option<u64>,
    /// How many are summed.
    #[serde(skip)]
    pub processes: usize,
}

impl Usage {
    /// Read and written together.
    pub fn moved_bytes(&self) -> Option<u64> {
        total([self.read_bytes, self.written_bytes])
    }
}

/// Unknown if a part is, or if there is none.
fn total(parts: impl IntoIterator<Item = Option<u64>>) -> Option<u64> {
    parts.into_iter().reduce(|a, b| Some(a?.saturating_add(b?)))?
}

/// Read and written. What `--io` recorded has only files, where the kernel's counts have pipes too.
fn traffic(run: &Run, name: &str, row: &Process) -> Result<[Option<u64>; 2]> {
    if !run.has(&IO_FILES, name) {
        return Ok([row.read_bytes, row.written_bytes]);
    }
    let mut sums = [0u64; 2];
    for file in run.read(&IO_FILES, name)? {
        if *file.interface != *Interface::MpiIo.name() {
            sums = [
                sums[0].saturating_add(file.bytes_read),
                sums[1].saturating_add(file.bytes_written),
            ];
        }
    }
    Ok(sums.map(Some))
}

pub(super) fn of(
    run: &Run,
    rows: &Rows,
    report: &Report,
    joules: Option<f64>,
) -> Result<Option<Usage>> {
    let Some(cpu_ns) = total(rows.iter().map(|(_, row)| row.cpu_ns)) else { return Ok(None) };
    let moved =
        rows.iter().map(|(name, row)| traffic(run, name, row)).collect::<Result<Vec<_>>>()?;
    let [read_bytes, written_bytes] = [0, 1].map(|way| total(moved.iter().map(|it| it[way])));
    Ok(Some(Usage {
        cpu_ns,
        process_ns: total(rows.iter().map(|(_, row)| Some(row.duration_ns))).unwrap_or(0),
        joules,
        read_bytes,
        written_bytes,
        network_bytes: total(report.machine.network_bytes()),
        message_bytes: total(
            report.mpi.iter().map(|job| (!job.is_hurried).then_some(job.sent_bytes)),
        ),
        processes: rows.len(),
    }))
}
