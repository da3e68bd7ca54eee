//! What the report says about a job. The JSON keys are a promise; `docs/reference/json.md` describes each.

use serde::{Deserialize, Serialize};

/// The ranks of one `MPI_COMM_WORLD`, taken together.
#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    /// Its size.
    pub ranks: u32,
    /// Those that left no files.
    pub missing_ranks: Vec<u32>,
    /// Those whose calls could be read only in part.
    pub damaged_ranks: Vec<u32>,
    /// Whether some rank's calls end before the rank did, so that the figures cover only its start.
    pub is_cut: bool,
    /// Whether they cover only its start because there was no time to read the rest.
    #[serde(skip)]
    pub is_hurried: bool,
    /// If its calls would not all fit, the part of `elapsed_ns` that lies in the windows that were kept. The other
    /// figures are then estimates for all of it.
    pub covered_ns: Option<u64>,
    /// The longest time from `MPI_Init` to `MPI_Finalize`.
    pub elapsed_ns: u64,
    /// Those with both ends.
    pub messages: u64,
    /// Told as part of the run's usage.
    #[serde(skip)]
    pub sent_bytes: u64,
    /// Those with all their members. `MPI_Finalize` is one.
    pub collectives: u64,
    /// Those with one end. In an unfinished job, some were under way.
    pub unmatched_messages: u64,
    /// Those that lack a member.
    pub unmatched_collectives: u64,
    /// The operations whose records were dropped.
    pub lost: u64,
    /// Whether `lateness_ns` and `groups` rest on only some of its calls.
    pub approximate: bool,
    /// Waiting for other ranks, summed over ranks.
    pub wait_ns: u64,
    /// The part of that for ranks that had no more work.
    pub structural_ns: u64,
    /// The part of `structural_ns` in which a master waited for its workers, as it is meant to.
    pub serving_ns: u64,
    /// The part that Laggard caused.
    pub tool_ns: u64,
    /// The part that doubt about clocks, or missing calls, leave without an origin.
    pub unsure_ns: u64,
    /// `None` if the job is cut.
    pub efficiency: Option<Efficiency>,
    /// Largest first.
    pub critical_path: Vec<PathShare>,
    /// Latest first.
    pub groups: Vec<Group>,
    /// One for each rank that left files.
    pub by_rank: Vec<RankRow>,
    /// One for each clock among the ranks.
    pub clocks: Vec<ClockRow>,
    /// Who was waiting for whom, if it has not finished.
    pub stuck: Vec<Stuck>,
}

impl Job {
    /// Whether all of its ranks' calls were read, so that their time in MPI can be divided.
    pub fn is_comparable(&self) -> bool {
        !self.is_cut && self.missing_ranks.is_empty() && self.damaged_ranks.is_empty()
    }
}

/// Fractions from 0 to 1.
#[derive(Clone, Serialize, Deserialize)]
pub struct Efficiency {
    /// The product of the other three.
    pub parallel: f64,
    /// Mean computation over the longest.
    pub load_balance: f64,
    /// Lowered by working in turn.
    pub serialisation: f64,
    /// Lowered by MPI's own time.
    pub transfer: f64,
}

/// One MPI call's part of the critical path.
#[derive(Clone, Serialize, Deserialize)]
pub struct PathShare {
    /// Where it is called.
    pub site: String,
    /// The MPI function.
    pub call: String,
    /// The one that holds over half, if one surely does.
    pub rank: Option<u32>,
    /// The time before the call.
    pub compute_ns: u64,
    /// The time inside it.
    pub mpi_ns: u64,
}

/// Ranks that behave alike.
#[derive(Clone, Serialize, Deserialize)]
pub struct Group {
    /// Its members.
    pub ranks: Vec<u32>,
    /// Their mean.
    pub lateness_ns: u64,
}

/// Where one rank's time went.
#[derive(Clone, Serialize, Deserialize)]
pub struct RankRow {
    /// Its number in the world.
    pub rank: u32,
    /// Where it ran.
    pub host: String,
    /// Outside MPI.
    pub compute_ns: u64,
    /// Waiting for other ranks.
    pub wait_ns: u64,
    /// That of a further thread which only listens for messages.
    pub listening_ns: u64,
    /// The delay of its own that others waited for, on average for each call.
    pub lateness_ns: Option<u64>,
    /// From `MPI_Init` to `MPI_Finalize`.
    #[serde(skip)]
    pub elapsed_ns: u64,
    /// When its process started, since the job's first did.
    #[serde(skip)]
    pub start_ns: u64,
}

/// A clock that some ranks share, against the common one.
#[derive(Clone, Serialize, Deserialize)]
pub struct ClockRow {
    /// That of its first rank.
    pub host: String,
    /// Those that read it.
    pub ranks: Vec<u32>,
    /// How far it was ahead, at its first rank's start.
    pub offset_ns: i64,
    /// How much faster it ran.
    pub drift_ppm: f64,
    /// How wrong corrected times may be, if messages bound that.
    pub error_ns: Option<u64>,
}

/// A thread of an unfinished rank, as of its last flush.
#[derive(Clone, Serialize, Deserialize)]
pub struct Stuck {
    /// Whose thread it is.
    pub rank: u32,
    /// False for a rank that others wait for, and that is not in MPI. The call is then its last.
    pub in_call: bool,
    /// The MPI function.
    pub call: String,
    /// Where that is called.
    pub site: String,
    /// How long it had been in the call, or out of it.
    pub duration_ns: u64,
    /// The ranks that could free it.
    pub waits_for: Vec<u32>,
    /// Whether a message from any rank would do.
    pub any_source: bool,
    /// Whether it may need only some of those.
    pub uncertain: bool,
}
