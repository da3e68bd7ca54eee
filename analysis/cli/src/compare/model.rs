//! A comparison. Its JSON keys are a promise; `docs/compare.md` describes each.

use serde::Serialize;

#[derive(Serialize)]
pub struct Comparison {
    pub regressed: bool,
    /// Which run from after failed, and how.
    pub failure: Option<String>,
    pub before: Vec<String>,
    pub after: Vec<String>,
    pub tested: usize,
    /// What times were taken to vary by before any repeats showed more.
    pub assumed_sd: f64,
    pub warnings: Vec<String>,
    pub figures: Vec<Figure>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Gate {
    Time,
    Regions,
    Origins,
    Locality,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Kind {
    Time,
    Region,
    Origin,
    Remote,
    Latency,
}

impl Kind {
    pub fn gate(self) -> Gate {
        match self {
            Self::Time => Gate::Time,
            Self::Region => Gate::Regions,
            Self::Origin => Gate::Origins,
            Self::Remote | Self::Latency => Gate::Locality,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    Worse,
    Better,
    New,
    Gone,
    /// Tested, and within the variability or the threshold.
    Same,
    /// Too small a part of the run to test.
    Slight,
}

#[derive(Serialize)]
pub struct Figure {
    pub kind: Kind,
    pub name: String,
    pub name_before: Option<String>,
    pub call: Option<String>,
    pub region: Option<String>,
    pub verdict: Verdict,
    pub before: Option<Values>,
    pub after: Option<Values>,
    pub change: Option<f64>,
    pub p: Option<f64>,
    /// For a region: the part of the difference that is not in regions inside it.
    pub own_difference_ns: Option<f64>,
    /// For an origin: who caused most of the waiting, on the side that has more.
    pub late: Option<Late>,
}

impl Figure {
    pub fn difference(&self) -> f64 {
        let mean = |values: &Option<Values>| values.as_ref().map_or(0.0, |values| values.mean);
        mean(&self.after) - mean(&self.before)
    }
}

#[derive(Serialize)]
pub struct Values {
    pub mean: f64,
    pub sd: Option<f64>,
    pub values: Vec<f64>,
    /// For a region: how often it ran, on average.
    pub executions: Option<f64>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Late {
    pub rank: u32,
    pub thread: u32,
}
