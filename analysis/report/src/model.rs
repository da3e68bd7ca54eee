//! The report. Its JSON keys are a promise; `docs/reference/json.md` describes each.

use serde::Serialize;

use crate::across::Job;
use crate::causes::{Cause, Split};

/// All that is found in one run.
#[derive(Clone, Default, Serialize)]
pub struct Report {
    /// False if any process ended without closing its files.
    pub complete: bool,
    /// The records that were lost, before analysis or on the way to disk.
    pub dropped: u64,
    /// What limits the results, as sentences.
    pub warnings: Vec<String>,
    /// The run as a whole.
    pub run: Overview,
    /// What to mend, most costly first.
    pub findings: Vec<crate::Finding>,
    /// Where all the time went.
    pub ledger: crate::Ledger,
    /// Those of processes that have neither teams nor MPI, busiest first.
    pub threads: Vec<crate::PlainThread>,
    /// Within teams of threads.
    pub waiting: Waiting,
    /// The hosts' load, counters and stacks.
    #[serde(flatten)]
    pub machine: crate::machine::Machine,
    /// Usage, anomalies and checkpoints.
    #[serde(flatten)]
    pub long_run: crate::long_run::LongRun,
    /// One for each `MPI_COMM_WORLD`.
    pub mpi: Vec<Job>,
    /// Most work first.
    pub tasks: Vec<crate::tasks::Graph>,
    /// Most waiting first.
    pub origins: Vec<Origin>,
    /// Largest total first.
    pub regions: Vec<Region>,
    /// Those that took most time. Empty without `--io`.
    pub files: Vec<crate::files::File>,
    /// What `--tune` did to files.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tuned: Vec<crate::Tuned>,
    /// `None` without `--memory`.
    pub memory: Option<crate::locality::Memory>,
    /// Objects, most remote samples first. Empty without `--memory`.
    pub locality: Vec<crate::locality::Object>,
    /// The tables behind it, such as `waits`, if they could be stored.
    #[serde(skip)]
    pub tables: Option<laggard_dump::derived::Derived>,
}

impl Report {
    /// Whether it matters which rank something is in.
    pub fn has_ranks(&self) -> bool {
        self.mpi.iter().any(|job| job.ranks > 1) || self.origins.iter().any(|it| it.rank != 0)
    }
}

/// What was run, and what recording it cost.
#[derive(Clone, Default, Serialize)]
pub struct Overview {
    /// That of the first process.
    pub command: Option<String>,
    /// Where that ran.
    pub host: Option<String>,
    /// What the command exited with, if `laggard run` saw that.
    pub status: Option<u32>,
    /// The signal that ended the command, if `laggard run` saw that.
    pub signal: Option<u32>,
    /// Those that were recorded.
    pub processes: u64,
    /// The largest team.
    pub threads: Option<u32>,
    /// From the first start to the last flush.
    pub duration_ns: u64,
    /// The most that a process asked to leave out of that. Shares of the run are of the rest.
    pub paused_ns: u64,
    /// Of all processes.
    pub records: u64,
    /// The spans that were only counted, to keep to the budget.
    pub skipped: u64,
    /// The CPU time of Laggard's threads.
    pub collector_ns: u64,
    /// An estimate of the part of `duration_ns` that Laggard added.
    pub overhead_share: Option<f64>,
    /// Whether loops tried their policies.
    #[serde(skip)]
    pub has_trials: bool,
    /// Whether it is another tool's trace, which may be simulated, so that no time is too short to matter.
    #[serde(skip)]
    pub is_imported: bool,
    /// Whether it was recorded within a budget.
    #[serde(skip)]
    pub has_budget: bool,
}

impl Overview {
    /// Its time without the pauses.
    pub fn measured_ns(&self) -> u64 {
        self.duration_ns.saturating_sub(self.paused_ns)
    }
}

/// Where threads were idle, summed over threads.
#[derive(Clone, Default, Serialize)]
pub struct Waiting {
    /// The barriers that teams passed.
    pub slices: u64,
    /// Those whose lateness is unknown.
    pub unknown_slices: u64,
    /// The part of `slices` that were only counted. If any were, the times below are estimates.
    pub skipped_slices: u64,
    /// The time of all threads in parallel regions, against which the rest can be judged.
    pub parallel_ns: u64,
    /// Idle at barriers.
    pub barrier_ns: u64,
    /// The part of that in which nobody ran long.
    pub structural_ns: u64,
    /// The part that Laggard caused.
    pub tool_ns: u64,
    /// Waiting for locks.
    pub lock_ns: u64,
    /// What a team may have waited while one of its threads was inside MPI.
    pub mpi_ns: u64,
}

/// The spans of one name, over all threads, processes and parents.
#[derive(Clone, Serialize)]
pub struct Region {
    /// An annotation's, a kernel's or an MPI function's; or a construct's site.
    pub name: String,
    /// `region`, `mpi`, or an OpenMP kind.
    pub kind: &'static str,
    /// Its spans.
    pub count: u64,
    /// Whether some were only counted, so that the times are estimates.
    pub estimated: bool,
    /// With what is nested in them. Recursion counts once.
    pub total_ns: u64,
    /// Without.
    pub exclusive_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The median, within 1%.
    pub p50_ns: Option<u64>,
    /// The 99th percentile, within 1%.
    pub p99_ns: Option<u64>,
    /// The longest.
    pub max_ns: u64,
    /// For a loop, over all its executions.
    pub iterations: Option<u64>,
    /// For a kernel, the places that launch it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<String>,
    /// For a kernel, those that `laggard::forall` gave.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policies: Vec<String>,
    /// The middle of each histogram bucket, and its count. Empty unless they hold every span.
    #[serde(skip)]
    pub buckets: Vec<(u64, u64)>,
}

/// How regularly an origin is late.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Pattern {
    /// This thread is late nearly every time; or often, and no other is.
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

/// A thread that ran longer than its peers at one place, and so kept others waiting.
#[derive(Clone, Serialize)]
pub struct Origin {
    /// Who its peers are.
    pub level: Level,
    /// The thread's rank.
    pub rank: u32,
    /// Its number in its team.
    pub thread: u32,
    /// For a nested team, the thread that forked it.
    pub outer_thread: Option<u32>,
    /// The annotated region in which the stretch lost most time.
    pub region: Option<String>,
    /// Where the late stretch ends, or where a task is created.
    pub site: String,
    /// The parallel region's name in `regions`.
    pub parallel: Option<String>,
    /// The MPI function that ends the late stretch.
    pub call: Option<String>,
    /// The worksharing construct's name in `regions`.
    pub construct: Option<String>,
    /// The executions in which it was notably late.
    pub count: u64,
    /// All of them.
    pub executions: u64,
    /// What those two say.
    pub pattern: Pattern,
    /// Whether it is lasting only with the same thread's delays there in other regions.
    #[serde(skip)]
    pub is_in_other_regions: bool,
    /// Whether its short delays are known only from samples.
    pub estimated: bool,
    /// How much longer it ran than its peers in total, without jitter.
    pub delay_ns: u64,
    /// The mean of the delays that `count` counts.
    pub typical_ns: u64,
    /// What a peer took in one execution, on average.
    pub usual_ns: u64,
    /// The waiting that it caused, directly or passed on.
    pub wait_ns: u64,
    /// The part of that in other ranks.
    pub rank_wait_ns: u64,
    /// What balance would save.
    pub cost_ns: u64,
    /// `cost_ns` as a fraction of the rank's run time.
    pub cost_share: f64,
    /// The largest of `causes`.
    pub cause: Cause,
    /// The parts of `delay_ns`.
    pub causes: Split,
    /// Where the lock that it waited for was taken.
    pub holder: Option<String>,
    /// Where it spun, if that was the wait.
    pub spun_in: Option<String>,
    /// How much longer it spun than its peers. It is late by less, if it then has less work.
    #[serde(skip)]
    pub spun_ns: u64,
    /// Whether it was late from time in the kernel, but took too few page faults to explain that.
    #[serde(skip)]
    pub has_few_faults: bool,
    /// The file that took longest, where I/O is part of the delay.
    pub file: Option<String>,
    /// Its largest delay.
    pub worst: Worst,
}

/// An origin's largest delay.
#[derive(Clone, Default, Serialize)]
pub struct Worst {
    /// Its length.
    pub delay_ns: u64,
    /// Since the run's first process started.
    pub at_ns: u64,
    /// Since its own process started; or for a rank, its job.
    #[serde(skip)]
    pub own_at_ns: u64,
    /// For a thread, that of its slice.
    pub step: Option<u64>,
    /// For a thread, those that it had set.
    pub attributes: Option<String>,
}

impl Origin {
    /// Where it spun, if that is why it was late. It then only passed another thread's delay on.
    pub fn spin(&self) -> Option<&str> {
        self.spun_in.as_deref().filter(|_| self.cause == Cause::Lock)
    }
}
