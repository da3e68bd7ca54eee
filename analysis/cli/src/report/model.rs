//! The report. Its JSON keys are a promise; `docs/report.md` describes each.

use serde::Serialize;

use super::causes::{Cause, Split};
use crate::across::Job;

#[derive(Clone, Serialize)]
pub struct Report {
    pub complete: bool,
    pub dropped: u64,
    pub warnings: Vec<String>,
    pub run: Overview,
    pub waiting: Waiting,
    #[serde(flatten)]
    pub machine: super::machine::Machine,
    #[serde(flatten)]
    pub long_run: super::long_run::LongRun,
    /// One for each `MPI_COMM_WORLD`.
    pub mpi: Vec<Job>,
    pub tasks: Vec<super::tasks::Graph>,
    pub origins: Vec<Origin>,
    pub regions: Vec<Region>,
    /// Those that took most time. Empty without `--io`.
    pub files: Vec<super::files::File>,
    /// `None` without `--memory`.
    pub memory: Option<super::locality::Memory>,
    pub locality: Vec<super::locality::Object>,
}

#[derive(Clone, Default, Serialize)]
pub struct Overview {
    pub command: Option<String>,
    pub host: Option<String>,
    /// What the command exited with, or the signal that ended it, if `laggard run` saw that.
    pub status: Option<u32>,
    pub signal: Option<u32>,
    pub processes: u64,
    /// The largest team.
    pub threads: Option<u32>,
    pub duration_ns: u64,
    pub records: u64,
    /// The spans that were only counted, to keep to the budget.
    pub skipped: u64,
    pub collector_ns: u64,
    /// An estimate of the part of `duration_ns` that Laggard added.
    pub overhead_share: Option<f64>,
    /// Whether loops tried their policies.
    #[serde(skip)]
    pub has_trials: bool,
    /// Whether it was recorded within a budget.
    #[serde(skip)]
    pub has_budget: bool,
}

/// Where threads were idle, summed over threads.
#[derive(Clone, Default, Serialize)]
pub struct Waiting {
    pub slices: u64,
    pub unknown_slices: u64,
    /// The part of `slices` that were only counted. If any were, the times below are estimates.
    pub skipped_slices: u64,
    /// The time of all threads in parallel regions, against which the rest can be judged.
    pub parallel_ns: u64,
    pub barrier_ns: u64,
    pub structural_ns: u64,
    pub tool_ns: u64,
    pub lock_ns: u64,
    /// What a team may have waited while one of its threads was inside MPI.
    pub mpi_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct Region {
    pub name: String,
    pub kind: &'static str,
    pub count: u64,
    /// Whether some were only counted, so that the times are estimates.
    pub estimated: bool,
    pub total_ns: u64,
    pub exclusive_ns: u64,
    pub min_ns: u64,
    pub p50_ns: Option<u64>,
    pub p99_ns: Option<u64>,
    pub max_ns: u64,
    pub iterations: Option<u64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// The middle of each histogram bucket, and its count. Empty unless they hold every span.
    #[serde(skip)]
    pub buckets: Vec<(u64, u64)>,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    /// This thread is late nearly every time.
    Lasting,
    /// Some thread is late nearly every time, but not always this one.
    Shifting,
    /// Most executions have no such delay.
    Sporadic,
    /// The place ran too rarely to tell.
    Unknown,
}

/// Whom an origin was compared with.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Level {
    /// The other threads of its team.
    Thread,
    /// Other ranks.
    Rank,
    /// Other tasks.
    Task,
}

#[derive(Clone, Serialize)]
pub struct Origin {
    pub level: Level,
    pub rank: u32,
    pub thread: u32,
    pub outer_thread: Option<u32>,
    pub region: Option<String>,
    pub site: String,
    /// The parallel region's name in `regions`.
    pub parallel: Option<String>,
    /// The MPI function that ends the late stretch.
    pub call: Option<String>,
    /// The worksharing construct's name in `regions`.
    pub construct: Option<String>,
    pub count: u64,
    pub executions: u64,
    pub pattern: Pattern,
    /// Whether its short delays are known only from samples.
    pub estimated: bool,
    pub delay_ns: u64,
    /// The mean of the delays that `count` counts.
    pub typical_ns: u64,
    /// What a peer took in one execution, on average.
    pub usual_ns: u64,
    pub wait_ns: u64,
    /// The part of that in other ranks.
    pub rank_wait_ns: u64,
    pub cost_ns: u64,
    /// `cost_ns` as a fraction of the rank's run time.
    pub cost_share: f64,
    pub cause: Cause,
    pub causes: Split,
    /// Where the lock that it waited for was taken.
    pub holder: Option<String>,
    /// The file that took longest, where I/O is part of the delay.
    pub file: Option<String>,
    pub worst: Worst,
}

#[derive(Clone, Default, Serialize)]
pub struct Worst {
    pub delay_ns: u64,
    /// Since its process started.
    pub at_ns: u64,
    pub step: Option<u64>,
    pub attributes: Option<String>,
}
