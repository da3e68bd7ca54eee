//! A comparison. Its JSON keys are a promise; `docs/reference/json.md` describes each.

use serde::Serialize;

/// What changed from before to after.
#[derive(Serialize)]
pub struct Comparison {
    /// Whether a gated figure got worse, or a run from after failed.
    pub regressed: bool,
    /// Which run from after failed, and how.
    pub failure: Option<String>,
    /// The runs' paths.
    pub before: Vec<String>,
    /// Likewise.
    pub after: Vec<String>,
    /// The number of figures that were tested.
    pub tested: usize,
    /// What times were taken to vary by before any repeats showed more.
    pub assumed_sd: f64,
    /// What makes the runs less than comparable.
    pub warnings: Vec<String>,
    /// Largest change first.
    pub losses: Vec<LossChange>,
    /// Worst first.
    pub figures: Vec<Figure>,
}

/// What mending all findings of one kind would save, as a mean over each side's runs. It is not tested.
#[derive(Serialize)]
pub struct LossChange {
    /// As in a finding.
    pub kind: laggard_report::Loss,
    /// In the runs from before.
    pub before_ns: u64,
    /// In those from after.
    pub after_ns: u64,
}

/// A kind of figure that can make a regression.
#[derive(Clone, Copy, PartialEq, Eq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Gate {
    /// The run time.
    Time,
    /// Each region's time.
    Regions,
    /// The waiting at each site.
    Origins,
    /// Each object's remote share and latency.
    Locality,
}

/// What a figure measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    /// The run time, in nanoseconds.
    Time,
    /// A region's total time, in nanoseconds.
    Region,
    /// The waiting caused at a site, in nanoseconds.
    Origin,
    /// The share of an object's accesses that were remote.
    Remote,
    /// The mean latency of an object's loads, in cycles.
    Latency,
}

impl Kind {
    pub(crate) fn gate(self) -> Gate {
        match self {
            Self::Time => Gate::Time,
            Self::Region => Gate::Regions,
            Self::Origin => Gate::Origins,
            Self::Remote | Self::Latency => Gate::Locality,
        }
    }
}

/// What became of a figure.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// It grew by more than runs vary.
    Worse,
    /// It shrank by more than that.
    Better,
    /// Only runs from after have it.
    New,
    /// Only runs from before have it.
    Gone,
    /// Tested, and within the variability or the threshold.
    Same,
    /// Too small a part of the run to test.
    Slight,
}

/// One measure, on both sides.
#[derive(Serialize)]
pub struct Figure {
    /// What it measures.
    pub kind: Kind,
    /// As in the report.
    pub name: String,
    /// Its former name, if that differs.
    pub name_before: Option<String>,
    /// For an origin, the MPI function.
    pub call: Option<String>,
    /// For an origin, the region that caused most waiting.
    pub region: Option<String>,
    /// What became of it.
    pub verdict: Verdict,
    /// `None` if no run from before has it.
    pub before: Option<Values>,
    /// Likewise.
    pub after: Option<Values>,
    /// After over before, less 1.
    pub change: Option<f64>,
    /// The test's two-sided p.
    pub p: Option<f64>,
    /// For a region: the part of the difference that is not in regions inside it.
    pub own_difference_ns: Option<f64>,
    /// For an origin: who caused most of the waiting, on the side that has more.
    pub late: Option<Late>,
}

impl Figure {
    /// The mean after, less that before.
    pub fn difference(&self) -> f64 {
        let mean = |values: &Option<Values>| values.as_ref().map_or(0.0, |values| values.mean);
        mean(&self.after) - mean(&self.before)
    }
}

/// A figure on one side.
#[derive(Serialize)]
pub struct Values {
    /// Over the runs.
    pub mean: f64,
    /// Their standard deviation, if there are several.
    pub sd: Option<f64>,
    /// One for each run.
    pub values: Vec<f64>,
    /// For a region: how often it ran, on average.
    pub executions: Option<f64>,
}

/// A thread.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Late {
    /// Its rank.
    pub rank: u32,
    /// Its number in its team.
    pub thread: u32,
    /// Whether its run has other ranks.
    #[serde(skip)]
    pub has_ranks: bool,
}
