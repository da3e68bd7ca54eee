//! What the report says about a job. The JSON keys are a promise; `docs/report.md` describes each.

use serde::Serialize;

#[derive(Clone, Serialize)]
pub struct Job {
    pub ranks: u32,
    pub missing_ranks: Vec<u32>,
    pub damaged_ranks: Vec<u32>,
    /// Whether some rank's calls end before the rank did, so that the figures cover only its start.
    pub is_cut: bool,
    /// Whether they cover only its start because there was no time to read the rest.
    #[serde(skip)]
    pub is_hurried: bool,
    pub elapsed_ns: u64,
    pub messages: u64,
    /// Told as part of the run's usage.
    #[serde(skip)]
    pub sent_bytes: u64,
    pub collectives: u64,
    pub unmatched_messages: u64,
    pub unmatched_collectives: u64,
    pub lost: u64,
    /// Whether steps, and so `lateness_ns` and `groups`, come from forced cuts.
    pub approximate: bool,
    pub wait_ns: u64,
    pub structural_ns: u64,
    pub tool_ns: u64,
    pub unsure_ns: u64,
    pub efficiency: Option<Efficiency>,
    pub critical_path: Vec<PathShare>,
    pub groups: Vec<Group>,
    pub by_rank: Vec<RankRow>,
    pub clocks: Vec<ClockRow>,
    pub stuck: Vec<Stuck>,
}

#[derive(Clone, Serialize)]
pub struct Efficiency {
    pub parallel: f64,
    pub load_balance: f64,
    pub serialisation: f64,
    pub transfer: f64,
}

#[derive(Clone, Serialize)]
pub struct PathShare {
    pub site: String,
    pub call: String,
    pub rank: Option<u32>,
    pub compute_ns: u64,
    pub mpi_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct Group {
    pub ranks: Vec<u32>,
    pub lateness_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct RankRow {
    pub rank: u32,
    pub host: String,
    pub compute_ns: u64,
    pub wait_ns: u64,
    pub lateness_ns: Option<u64>,
    /// From `MPI_Init` to `MPI_Finalize`.
    #[serde(skip)]
    pub elapsed_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct ClockRow {
    pub host: String,
    pub ranks: Vec<u32>,
    pub offset_ns: i64,
    pub drift_ppm: f64,
    pub error_ns: Option<u64>,
}

/// A thread of an unfinished rank, as of its last flush.
#[derive(Clone, Serialize)]
pub struct Stuck {
    pub rank: u32,
    /// False for a rank that others wait for, and that is not in MPI. The call is then its last.
    pub in_call: bool,
    pub call: String,
    pub site: String,
    pub duration_ns: u64,
    pub waits_for: Vec<u32>,
    pub any_source: bool,
    /// Whether it may need only some of those.
    pub uncertain: bool,
}
