//! The program's marks around checkpoints and restarts.
//!
//! They are rare, so they go to the collector under a lock, and a full ring cannot lose them.

use laggard_dump::tables::{CHECKPOINTS, Checkpoint};
use laggard_dump::{Appender, Flushed, ProcessWriter};
use laggard_probe::{KeepErrno, Lock, monotonic_ns, registry, with_thread, with_thread_to_open};
use laggard_stream::WorstSlices;

use super::Service;
use crate::host::control::Control;

const MOST_LEVELS: usize = 16;
/// The rows that may wait for the collector.
const MOST_WAITING: usize = 1 << 14;
/// The beginnings that are remembered. Those of abandoned checkpoints never end.
const MOST_OPEN: usize = 4096;

/// What is marked.
#[derive(Clone, Copy, PartialEq)]
pub enum Marked {
    /// Saving the state.
    Checkpoint,
    /// Loading it.
    Restart,
}

impl Marked {
    fn name(self) -> &'static str {
        ["checkpoint", "restart"][self as usize]
    }

    /// Calls `record` with the name of its region, which takes no memory from the heap.
    fn with_region(self, level: u32, record: impl FnOnce(&[u8])) {
        use std::io::Write;
        let mut name = std::io::Cursor::new([0; 32]);
        let _ = write!(name, "{} level {level}", self.name());
        record(&name.get_ref()[..name.position() as usize]);
    }
}

/// A beginning that awaits its end.
struct Open {
    what: (Marked, u32),
    thread: libc::pthread_t,
    start_ns: u64,
}

/// A level's last checkpoint.
#[derive(Clone, Copy, Default)]
struct Last {
    end_ns: u64,
    bytes: Option<u64>,
    /// How many checkpoints have not been called durable.
    awaited: u64,
}

#[derive(Default)]
pub(crate) struct Marks {
    /// Oldest first.
    open: Vec<Open>,
    last: [Last; MOST_LEVELS],
    rows: Vec<Checkpoint>,
}

impl Marks {
    fn add(&mut self, kind: &str, level: u32, (start_ns, end_ns): (u64, u64), bytes: Option<u64>) {
        if self.rows.len() == MOST_WAITING {
            return warn("came too fast, and some are not in the table checkpoints");
        }
        let duration_ns = end_ns.saturating_sub(start_ns);
        self.rows.push(Checkpoint { kind: kind.into(), level, start_ns, duration_ns, bytes });
    }
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no preconditions.
    unsafe { libc::pthread_self() }
}

fn warn(what: &str) {
    registry::warn(what, || format!("the program's checkpoint marks {what}"));
}

/// Runs `mark` with the level and its index, if recording is on and the level is possible.
fn with_level(level: i32, mark: impl FnOnce(u32, usize, &Lock<Marks>)) {
    if !laggard_probe::is_enabled() {
        return;
    }
    let _errno = KeepErrno::default();
    // This starts the collector.
    with_thread_to_open(|_| {});
    laggard_probe::contain(|| match (usize::try_from(level), Control::get()) {
        (Ok(level @ 1..=MOST_LEVELS), Some(it)) => mark(level as u32, level - 1, &it.checkpoints),
        (_, Some(_)) => warn("have a level that is not from 1 to 16; those are ignored"),
        _ => {}
    });
}

/// Marks a beginning, and begins a region.
pub fn begin(what: Marked, level: i32) {
    with_level(level, |level, _, marks| {
        what.with_region(level, |name| with_thread_to_open(|thread| thread.begin(name)));
        let mut marks = marks.lock();
        if marks.open.len() == MOST_OPEN {
            marks.open.remove(0);
        }
        marks.open.push(Open {
            what: (what, level),
            thread: this_thread(),
            start_ns: monotonic_ns(),
        });
    });
}

/// Marks the end of both. 0 bytes are an unknown size.
pub fn end(what: Marked, level: i32, bytes: u64) {
    with_level(level, |level, at, marks| {
        let (now_ns, bytes) = (monotonic_ns(), Some(bytes).filter(|&bytes| bytes > 0));
        // It warns of an end without a beginning.
        what.with_region(level, |name| with_thread(|thread| thread.end(name)));
        let mut marks = marks.lock();
        let alike = marks.open.iter().enumerate().filter(|(_, it)| it.what == (what, level));
        // This thread's latest, or else any thread's.
        if let Some((index, _)) = alike.max_by_key(|(_, it)| it.thread == this_thread()) {
            let Open { start_ns, .. } = marks.open.remove(index);
            marks.add(what.name(), level, (start_ns, now_ns), bytes);
            if let Marked::Checkpoint = what {
                marks.last[at] =
                    Last { end_ns: now_ns, bytes, awaited: marks.last[at].awaited + 1 };
            }
        }
    });
}

/// Marks that a checkpoint can now be used. The report decides whether that is an earlier one.
pub fn durable(level: i32) {
    with_level(level, |level, at, marks| {
        let mut marks = marks.lock();
        let Last { end_ns, bytes, awaited: awaited @ 1.. } = marks.last[at] else {
            return warn("call a checkpoint durable that has not ended; that is ignored");
        };
        marks.last[at].awaited = awaited - 1;
        marks.add("flush", level, (end_ns, monotonic_ns()), bytes);
    });
}

pub(crate) struct Checkpoints(Appender<Checkpoint>);

impl Checkpoints {
    pub fn new() -> Self {
        Self(Appender::new(CHECKPOINTS))
    }
}

impl Service for Checkpoints {
    fn flush(&mut self, _: &WorstSlices, writer: &mut ProcessWriter, close: bool) -> Flushed {
        let rows = Control::get().map(|it| std::mem::take(&mut it.checkpoints.lock().rows));
        rows.into_iter().flatten().for_each(|row| self.0.push(row, writer));
        self.0.flush(writer, close)
    }
}
