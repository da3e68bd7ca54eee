//! What the whole job used.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{IO_FILES, Process};
use laggard_record::Interface;
use serde::Serialize;

use super::{Report, Rows};
use crate::terminal::{bytes, duration, in_full, wrap};

#[derive(Clone, Serialize)]
pub(super) struct Usage {
    pub cpu_ns: u64,
    /// The processes' run times, summed.
    pub process_ns: u64,
    pub joules: Option<f64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
    pub network_bytes: Option<u64>,
    pub message_bytes: Option<u64>,
    #[serde(skip)]
    processes: usize,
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

/// Three significant digits.
pub(super) fn joules(joules: f64) -> String {
    let number = crate::terminal::number(joules);
    format!("{number}{}J", if number.contains(' ') { "" } else { " " })
}

/// In hours once it is long, as allocations are.
fn time(ns: u64) -> String {
    match ns as f64 / 3600e9 {
        hours @ 2.0.. => format!("{} h", in_full(hours)),
        _ => duration(ns),
    }
}

pub(super) fn line(it: &Usage) -> String {
    let size = |size: Option<u64>| size.map_or("unknown".into(), bytes);
    let lead = match it.processes {
        1 => "Used".into(),
        _ => format!("Sum: time {},", time(it.process_ns)),
    };
    let words = format!(
        "{lead} CPU {}, energy {}, I/O {}, network {}",
        time(it.cpu_ns),
        it.joules.map_or("unknown".into(), joules),
        size(total([it.read_bytes, it.written_bytes])),
        size(it.network_bytes),
    );
    wrap("", &words)
}
