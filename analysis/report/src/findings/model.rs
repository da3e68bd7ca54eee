//! A finding. The JSON keys are a promise; `docs/reference/json.md` describes each.

use serde::Serialize;

use crate::locality;

/// One thing to mend.
#[derive(Clone, Serialize)]
pub struct Finding {
    /// How the time was lost.
    pub kind: Loss,
    /// The run time that mending it would save. It is unknown for one about memory.
    pub cost_ns: Option<u64>,
    /// That, over the run time.
    pub cost_share: Option<f64>,
    /// Who lost it, or lost most; unless all did alike.
    pub rank: Option<u32>,
    /// The same, by its number in its team.
    pub thread: Option<u32>,
    /// The construct, the call, the file or the object.
    pub site: Option<String>,
    /// Where the time lies, largest first. Empty without evidence.
    pub functions: Vec<Function>,
    /// For a late thread or rank, its functions and its peers', longest first.
    #[serde(skip)]
    pub beside_peers: Vec<Pair>,
    /// Whether functions were looked for, and the samples were too few to name any.
    pub lacks_samples: bool,
    /// For a late thread or rank, if they were counted.
    pub instructions: Option<super::Instructions>,
    /// What was measured.
    pub evidence: Evidence,
}

/// A way of losing time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Loss {
    /// Waiting for a late peer.
    Imbalance,
    /// Threads idle while one runs.
    Serial,
    /// Peers that work in turn.
    Dependence,
    /// MPI, after the partner has come.
    Transfer,
    /// Contention.
    Locks,
    /// Parallel regions or tasks that are too small.
    Runtime,
    /// Those, and other time in the kernel.
    PageFaults,
    /// Calls on files.
    Io,
    /// Sharing a CPU.
    Preempted,
    /// Data on another NUMA node.
    RemoteMemory,
    /// Threads write to one cache line.
    Sharing,
}

/// A function that samples fell in.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Function {
    /// Without symbols, its module's file in brackets.
    pub name: String,
    /// That of its hottest line.
    pub file: Option<String>,
    /// That line.
    pub line: Option<u32>,
    /// Its time. For a late thread or rank, beyond its peers'.
    pub ns: u64,
    /// Whether no sample of a peer fell in it, and it is not the code around the site, which all run.
    #[serde(skip)]
    pub is_own: bool,
}

/// One function's time in a late thread or rank, and in its mean peer.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Pair {
    /// As in a [`Function`].
    pub name: String,
    /// In the late one.
    pub own_ns: u64,
    /// In the mean peer.
    pub peer_ns: u64,
}

impl Function {
    /// As a site is written.
    pub fn place(&self) -> Option<String> {
        laggard_run::source::describe(Some(&self.name), self.file.as_deref(), self.line)
    }
}

/// The measurements behind a finding.
#[derive(Clone, Serialize)]
#[serde(tag = "type", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Evidence {
    /// These are places in the report's `origins`.
    Late { origins: Vec<usize> },
    /// Of so many plain threads, the busiest worked for so long, and the idlest for so long.
    Uneven { threads: u64, busy_ns: u64, idlest: u32, least_ns: u64 },
    /// One of so many threads was alone for so long, and asleep for at least a part of that.
    Gaps { serial_ns: u64, asleep_ns: u64, threads: u64 },
    /// Threads spent this share of their time in the runtime while they had work, as in being handed a loop's chunks.
    Chunks { runtime_share: f64 },
    /// Ranks waited this share of their time for others that had no more work.
    Chain { wait_share: f64 },
    /// Threads waited this share of their time for their turn at an ordered section.
    Ordered { wait_share: f64 },
    /// Threads spent this share of their time in loops of the program's that only wait for one another.
    Spinning { wait_share: f64 },
    /// A graph can keep so many of its threads busy. The site holds a share of its critical path, and may
    /// be the code that creates the tasks.
    NarrowGraph { parallelism: f64, threads: u32, critical_share: f64, creates_tasks: bool },
    /// Threads were idle for this share of a graph's time, although it is wide enough.
    FewTasks { idle_share: f64 },
    /// The MPI function that took most, and its time on the critical path. For messages, their mean size,
    /// and the rate at which a rank moved them.
    Calls { call: String, inside_ns: u64, bytes: Option<u64>, bytes_per_second: Option<u64> },
    /// Threads waited this share of their time for locks. One that was late waited for this holder.
    Contention { wait_share: f64, holder: Option<String> },
    /// A process ran so many parallel regions, each of which lost so much.
    Forks { regions: u64, each_ns: u64 },
    /// So many tasks have so much work each.
    SmallTasks { tasks: u64, each_ns: u64 },
    /// The worst process's time in the kernel and its faults, over all threads; and whether it faulted in
    /// far more memory than it ever held.
    Kernel { kernel_ns: u64, faults: u64, is_repeated: bool },
    /// Threads spent this share of their time in calls on files, or waiting for one that did.
    Files { time_share: f64 },
    /// Threads had no CPU for this share of their time, and whether that was mostly inside MPI.
    SharedCpus { time_share: f64, is_in_mpi: bool },
    /// `object` is a place in the report's `locality`.
    Memory { object: usize, problem: locality::Finding },
}
