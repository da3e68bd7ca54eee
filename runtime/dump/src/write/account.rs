//! What one process has taken of its job's share of the disk, and for which files.
//!
//! The less a table matters, the sooner it stops: the trace when half of the share is taken, MPI
//! calls at three quarters, and logs at seven eighths. The rest is for summaries and later processes.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io;
use std::path::Path;

use super::share::{self, Share};
use crate::ProcessWriter;
use crate::layout::UNRECORDED;
use crate::tables::*;

/// What a process takes at its start, which is enough for the summaries of most programs.
const FIRST_BLOCKS: u64 = 40;
/// What it keeps at its end, for the source locations and exit status that are stored after it.
const LAST_BLOCKS: u64 = 4;
/// A file's name in its directory.
const ENTRY_BYTES: u64 = 256;
/// The most that is taken before it is needed.
const LONGEST_STRIDE: u64 = 64 << 20;
const USED_UP: &str = "the job has used its share of the disk, which LAGGARD_DISK_SHARE sets";

/// How much of a file system a job may take.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct DiskRules {
    /// The part of the free space. `None` is no bound.
    pub share: Option<f64>,
    /// Whether the user has limited the trace, which is then not counted.
    pub has_trace_limit: bool,
    /// The same, for MPI calls.
    pub has_call_limit: bool,
}

impl Default for DiskRules {
    fn default() -> Self {
        Self { share: Some(0.1), has_trace_limit: false, has_call_limit: false }
    }
}

/// What space is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// Events and samples.
    Trace,
    /// MPI calls, from which alone ranks are compared.
    Calls,
    /// Tables that grow slowly, such as that of threads.
    Log,
    /// Tables that are replaced whole.
    Summary,
    /// Those that say what was lost.
    Status,
}

impl Purpose {
    /// Those of tables that grow, and so may end early.
    pub const GROWING: [Self; 3] = [Self::Trace, Self::Calls, Self::Log];

    pub(crate) fn of(table: &str) -> Self {
        macro_rules! is_among {
            ($($table:ident)*) => { [$($table.name),*].contains(&table) };
        }
        match table {
            _ if is_among!(
                SPANS SLICES TASKS TASK_EDGES TASK_EVENTS ATTRIBUTES OBJECTS ACCESSES GAPS ARRIVALS OPEN
                COLLECTOR ADDRESS_SAMPLES IO_OPERATIONS BURST_COUNTERS SAMPLES SAMPLED_INSTANCES
            ) =>
            {
                Self::Trace
            }
            _ if is_among!(COMMUNICATIONS) => Self::Calls,
            _ if is_among!(THREADS METRICS ANOMALIES WINDOWS NODE_STATES CHECKPOINTS) => Self::Log,
            _ if is_among!(PROCESSES WARNINGS) => Self::Status,
            _ => Self::Summary,
        }
    }

    /// The eighths of the share up to which it may take, and the blocks that it leaves the process.
    fn bounds(self) -> (u64, u64) {
        match self {
            Self::Trace => (4, 12),
            Self::Calls => (6, 12),
            Self::Log => (7, 8),
            Self::Summary => (8, 6),
            Self::Status => (8, 0),
        }
    }
}

/// A process's part of its job's share of one file system.
pub struct Account {
    share: Share,
    rules: DiskRules,
    taken: u64,
    /// The part of that which no file uses.
    spare: u64,
    /// What each table's file uses.
    files: BTreeMap<String, u64>,
}

impl Account {
    /// Takes room for a new process with files in `run`, and `reserve` bytes beside those. Fails with
    /// [`io::ErrorKind::Other`] if the share has none. `None` if there is no bound.
    pub fn open(run: &Path, rules: DiskRules, reserve: u64) -> io::Result<Option<Self>> {
        let (Some(fraction), directory) = (rules.share, run.join(PROCESSES.name)) else {
            return Ok(None);
        };
        fs::create_dir_all(&directory)?;
        let Some(share) = Share::open(&directory, fraction)? else { return Ok(None) };
        let taken = share.take(reserve + FIRST_BLOCKS * share.block, share.bytes)?;
        let taken = taken.ok_or_else(|| io::Error::other(USED_UP))?;
        Ok(Some(Self { share, rules, taken, spare: taken - reserve, files: BTreeMap::new() }))
    }

    /// The same in a job's run, which is told if the process is left out.
    pub fn join(run: &Path, job: &str, rules: DiskRules, reserve: u64) -> io::Result<Option<Self>> {
        Self::open(run, rules, reserve).inspect_err(|error| {
            let is_first =
                || File::create_new(share::path(&run.join(PROCESSES.name), "exceeded")).is_ok();
            if error.kind() == io::ErrorKind::Other && is_first() {
                let text = format!(
                    "the run is incomplete: some processes were not recorded, because {USED_UP}"
                );
                let mut writer = ProcessWriter::new(run.into(), job.into(), UNRECORDED.into(), 0);
                let _ = writer.replace(&WARNINGS, [Warning { text }]);
            }
        })
    }

    pub(super) fn counts(&self, purpose: Purpose) -> bool {
        match purpose {
            Purpose::Trace => !self.rules.has_trace_limit,
            Purpose::Calls => !self.rules.has_call_limit,
            _ => true,
        }
    }

    /// What a job's MPI calls can have whatever its trace takes, unless they are not counted.
    pub fn sure_for_calls(&self) -> Option<u64> {
        let eighths = Purpose::Calls.bounds().0 - Purpose::Trace.bounds().0;
        self.counts(Purpose::Calls).then_some(self.share.bytes / 8 * eighths)
    }

    fn on_disk(&self, len: u64) -> u64 {
        if len == 0 { 0 } else { len.next_multiple_of(self.share.block) + ENTRY_BYTES }
    }

    /// Makes room for a growing table's file to have `len` bytes. Returns whether there is any.
    pub(super) fn grow(&mut self, table: &str, purpose: Purpose, len: u64) -> io::Result<bool> {
        let used = self.files.get(table).copied().unwrap_or(0);
        let more = self.on_disk(len).saturating_sub(used);
        if more == 0 || !self.counts(purpose) {
            return Ok(true);
        }
        let has_room = self.provide(more, purpose)?;
        if has_room {
            self.resize(table, len);
        }
        Ok(has_room)
    }

    /// Makes room for a draft of `len` bytes, which lies beside the file that it will replace.
    pub(super) fn fit_draft(&mut self, table: &str, len: u64) -> io::Result<()> {
        let purpose = Some(Purpose::of(table)).filter(|it| *it == Purpose::Status);
        let has_room = self.provide(self.on_disk(len), purpose.unwrap_or(Purpose::Summary))?;
        has_room.then_some(()).ok_or_else(|| io::Error::other(USED_UP))
    }

    /// Books a file's new length, for which there is room.
    pub(super) fn resize(&mut self, table: &str, len: u64) {
        let used = self.on_disk(len);
        let before = self.files.insert(table.into(), used).unwrap_or(0);
        self.spare = (self.spare + before).saturating_sub(used);
    }

    /// Returns whether `bytes` are spare, after taking more of the share if need be.
    fn provide(&mut self, bytes: u64, purpose: Purpose) -> io::Result<bool> {
        let (eighths, left_blocks) = purpose.bounds();
        let lacking = (bytes + left_blocks * self.share.block).saturating_sub(self.spare);
        if lacking == 0 {
            return Ok(true);
        }
        // Each taking may be a few requests to a server, so they grow rarer.
        let stride = (self.taken / 4).min(self.share.bytes / 64).min(LONGEST_STRIDE);
        for wanted in [lacking + stride, lacking] {
            if let Some(taken) = self.share.take(wanted, self.share.bytes / 8 * eighths)? {
                (self.taken, self.spare) = (self.taken + taken, self.spare + taken);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Notes that the process has freed some of its space, which it may then use again.
    pub fn refund(&mut self, bytes: u64) {
        self.spare += bytes;
    }

    /// Gives the job back what the process's files do not need.
    pub fn close(self) {
        // A row of `sites` takes a few times as much as one of `names`.
        let sites = 2 * self.files.get(NAMES.name).copied().unwrap_or(0);
        self.share.give_back(self.spare.saturating_sub(sites.max(LAST_BLOCKS * self.share.block)));
    }

    /// Gives everything back, for a process whose files are being removed.
    pub fn abandon(self) {
        self.share.give_back(self.taken);
    }
}
