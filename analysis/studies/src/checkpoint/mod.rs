//! How often to checkpoint, and at which level: [`Options`] make a [`Problem`], which gets [`Advice`].

mod advice;
mod failures;
mod machine;
mod problem;
mod units;

use std::path::PathBuf;

pub use advice::{Advice, LevelRow, Plan, Point, Sweeps};
pub use failures::History;
pub use problem::Problem;

/// What is known of a job and its machine. Amounts are text, as `docs/guides/checkpoints.md` describes it.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// A run whose checkpoints give the costs, and the schedule to compare with.
    pub run: Option<PathBuf>,
    /// Cheapest first, as in `mtbf=3d,cost=2m`.
    pub levels: Vec<String>,
    /// A TOML file of storage tiers, in place of `levels`.
    pub storage: Option<PathBuf>,
    /// The run's regions that are checkpoints, each as `NAME` or `NAME=LEVEL`.
    pub regions: Vec<String>,
    /// The same for restarts.
    pub restart_regions: Vec<String>,
    /// The job's mean time between failures.
    pub mtbf: Option<String>,
    /// The same, for one node.
    pub node_mtbf: Option<String>,
    /// The output of Slurm's `sacct`, from which to estimate that.
    pub sacct: Option<PathBuf>,
    /// Its columns, if it has no header.
    pub sacct_format: Option<String>,
    /// The states in it that count as failures.
    pub states: Vec<String>,
    /// The job's nodes. By default, those of the storage file, or the run's hosts.
    pub nodes: Option<u32>,
    /// The computing time between checkpoints. By default, the best.
    pub interval: Option<String>,
    /// For each level but the last, its checkpoints before each higher one. By default, the best.
    pub counts: Option<String>,
}
