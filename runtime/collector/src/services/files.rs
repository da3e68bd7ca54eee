//! Writes the sums of each file's I/O.

use std::io;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use laggard_dump::tables::{IO_FILES, IoFile, Process};
use laggard_dump::{Flushed, ProcessWriter};
use laggard_files::{File, Stripes};
use laggard_probe::Clock;
use laggard_record::{Interface, IoAction};
use rustc_hash::FxHashMap;

use super::{Pass, Service, flushed};

/// The table is replaced whole, so a long one is written less often.
const REST_PER_ROW: Duration = Duration::from_micros(500);
/// The layout of a smaller file is not worth a question to the server.
const STRIPED_BYTES: u64 = 1 << 20;

#[derive(Default)]
pub(crate) struct Files {
    /// The rows that are still to be written.
    rows: Option<Vec<IoFile>>,
    /// The time of all calls at the last reading.
    time: u64,
    not_before: Option<Instant>,
    has_lustre: Option<bool>,
    /// With the bytes moved when each was read, since a layout grows with its file.
    layouts: FxHashMap<u16, (u64, Option<Stripes>)>,
}

impl Service for Files {
    fn end_pass(&mut self, pass: &mut Pass) {
        if pass.plan.will_flush {
            self.read(pass.clock, pass.plan.is_last || pass.control.asked_flush().is_some());
        }
    }

    fn write_summaries(&mut self, _: &mut Process, writer: &mut ProcessWriter, _: bool) -> Flushed {
        flushed(self.write(writer))
    }
}

impl Files {
    /// Takes the sums, if they have changed and it is time to or `is_urgent`.
    fn read(&mut self, clock: &Clock, is_urgent: bool) {
        if !is_urgent && self.not_before.is_some_and(|time| Instant::now() < time) {
            return;
        }
        let time = laggard_files::all().flat_map(|file| &file.totals).map(|it| it.time()).sum();
        if std::mem::replace(&mut self.time, time) == time {
            return;
        }
        let mut rows = Vec::new();
        for file in laggard_files::all() {
            let is_used = |interface: &Interface| file.totals[*interface as usize].time() > 0;
            for interface in Interface::ALL.into_iter().filter(is_used) {
                let mut row = row(file, interface, clock);
                if let Some(stripes) = self.layout(file, row.bytes_read + row.bytes_written) {
                    (row.stripe_size, row.targets) = (Some(stripes.size), Some(stripes.targets));
                }
                rows.push(row);
            }
        }
        self.not_before = Some(Instant::now() + REST_PER_ROW * rows.len() as u32);
        self.rows = Some(rows);
    }

    fn layout(&mut self, file: &File, bytes: u64) -> Option<Stripes> {
        if bytes < STRIPED_BYTES || !*self.has_lustre.get_or_insert_with(Stripes::may_exist) {
            return None;
        }
        let (asked_at, layout) = self.layouts.entry(file.number).or_default();
        if bytes / 8 >= *asked_at {
            (*asked_at, *layout) = (bytes, Stripes::of(file.path).or(layout.take()));
        }
        layout.clone()
    }

    fn write(&mut self, writer: &mut ProcessWriter) -> io::Result<()> {
        if let Some(rows) = &self.rows {
            writer.replace(&IO_FILES, rows.iter().cloned())?;
        }
        self.rows = None;
        Ok(())
    }
}

fn row(file: &File, interface: Interface, clock: &Clock) -> IoFile {
    let totals = &file.totals[interface as usize];
    let (reads, writes) = (&totals.reads, &totals.writes);
    let get = |word: &AtomicU64| word.load(Relaxed);
    let sum = |words: &[AtomicU64]| words.iter().map(get).sum::<u64>();
    let calls = |action: IoAction| get(&totals.calls[action as usize]);
    let length = |word| clock.duration_ns(get(word));
    let moment = |word| Some(get(word)).filter(|&ticks| ticks != 0).map(|ticks| clock.ns(ticks));
    let hints = (interface == Interface::MpiIo).then(|| {
        let _table = laggard_files::hold();
        (file.hints.lock().as_deref().map(Into::into), file.tuning.hints.lock().clone())
    });
    let (hints, added) = hints.unwrap_or_default();
    let reads_ahead =
        Some(get(&file.tuning.reads)).filter(|it| *it > 0 && interface == Interface::Posix);
    IoFile {
        file: file.id(interface),
        path: file.path.into(),
        interface: interface.name().into(),
        opens: calls(IoAction::Open),
        reads: sum(&reads.by_size),
        writes: sum(&writes.by_size),
        seeks: calls(IoAction::Seek),
        stats: calls(IoAction::Stat),
        syncs: calls(IoAction::Sync),
        bytes_read: get(&reads.bytes),
        bytes_written: get(&writes.bytes),
        read_ns: length(&reads.time),
        write_ns: length(&writes.time),
        metadata_ns: length(&totals.metadata),
        first_read_ns: moment(&reads.first),
        last_read_ns: moment(&reads.last),
        first_write_ns: moment(&writes.first),
        last_write_ns: moment(&writes.last),
        consecutive_reads: sum(&reads.by_size).saturating_sub(get(&reads.jumps)),
        consecutive_writes: sum(&writes.by_size).saturating_sub(get(&writes.jumps)),
        reads_up_to_1kib: sum(&reads.by_size[..1]),
        writes_up_to_1kib: sum(&writes.by_size[..1]),
        reads_up_to_1mib: sum(&reads.by_size[..2]),
        writes_up_to_1mib: sum(&writes.by_size[..2]),
        collective_reads: get(&reads.collective),
        collective_writes: get(&writes.collective),
        is_pipe: file.is_pipe(),
        hints,
        added_hints: added.as_ref().map(|it| it.0.as_str().into()),
        untuned_bandwidth: added.map(|it| it.1).filter(|it| *it > 0.0),
        reads_ahead,
        saved_ns: reads_ahead.map(|_| file.tuning.saved_ns.load(Relaxed)),
        stripe_size: None,
        targets: None,
    }
}
