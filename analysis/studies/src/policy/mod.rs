//! Learns the fastest policy of each loop from its trials, and judges the result.

mod outcome;
mod trials;

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use laggard_dump::tables::POLICY_TRIALS;
use laggard_learn::policies::{Features, Method};
use laggard_policy::{MAX_LOOPS, Rule, model};
use laggard_run::Run;
use laggard_run::resolve::Resolver;
use serde::Serialize;

pub use outcome::{CaseRow, Fixed, LoopRow, Model, Outcome, Range, Score};
use trials::Trials;

/// How the model is trained and judged.
pub struct Options {
    /// What it is trained on.
    pub features: FeatureSet,
    /// Its kind.
    pub learner: Learner,
    /// The most levels of a tree.
    pub depth: u8,
    /// The trees of a forest.
    pub trees: u8,
    /// Runs on whose other sizes it is judged. Without any, sizes are held out.
    pub test: Vec<PathBuf>,
}

/// What a model knows of a loop. Each set includes those before it.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum FeatureSet {
    /// Its size and type.
    Size,
    /// Also which loop it is.
    Callsite,
    /// Also its mix of instructions.
    Mix,
}

/// A kind of model.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Learner {
    /// One decision tree.
    Tree,
    /// The mean of several.
    Forest,
}

impl Options {
    fn method(&self, features: FeatureSet, learner: Learner) -> Method {
        let features = match features {
            FeatureSet::Size => Features::Size,
            FeatureSet::Callsite => Features::Callsite,
            FeatureSet::Mix => Features::Mix,
        };
        let trees = if learner == Learner::Tree { 1 } else { self.trees.into() };
        Method { features, depth: self.depth.into(), trees }
    }
}

impl Outcome {
    /// `runs` are of `laggard run --explore`. A directory that holds runs stands for all of them.
    pub fn of(runs: &[PathBuf], options: &Options) -> Result<Self> {
        let trials = Trials::of_all(runs)?;
        let count = trials.loops.len();
        ensure!(count <= MAX_LOOPS, "the runs have {count} loops, and a model takes {MAX_LOOPS}");
        ensure!(
            options.features != FeatureSet::Mix || trials.has_mixes(),
            "--features mix needs a loop's instructions, and none could be decoded; `laggard policy` without it says why"
        );
        let tests =
            (!options.test.is_empty()).then(|| Trials::of_all(&options.test)).transpose()?;

        let method = options.method(options.features, options.learner);
        let rules = laggard_learn::policies::train(&trials.loops, method);
        Self::judge(&trials, tests.as_ref(), rules, options)
    }

    /// The chosen model, as `LAGGARD_MODEL` reads it. Fails if it is too large for that.
    pub fn model_file(&self) -> Result<String> {
        let file = model::write(&self.rules);
        model::parse(file.as_bytes())
            .map_err(|why| anyhow!("the model {why}; lower --trees or --depth"))?;
        Ok(file)
    }
}

/// One run's trials, with no model.
pub struct Explored {
    /// Each one's choice is its first policy.
    pub loops: Vec<LoopRow>,
    /// What limits the trials.
    pub warnings: Vec<String>,
}

impl Explored {
    /// `None` if the run has no trials.
    pub fn of(run: &Run) -> Result<Option<Self>> {
        Ok(Trials::of_one(run)?.map(|Trials { loops, warnings, .. }| {
            let loops = loops.iter().map(|it| LoopRow::of(it, &Rule::default())).collect();
            Self { loops, warnings }
        }))
    }
}

/// Stores the loops' instruction mixes while the program is at hand. Returns whether there are trials.
pub fn store_mixes(run: &Run) -> Result<bool> {
    let (mut resolver, mut has_trials) = (Resolver::default(), false);
    for process in run.processes().iter().filter(|it| run.has(&POLICY_TRIALS, it)) {
        resolver.mixes(run, process)?;
        has_trials = true;
    }
    Ok(has_trials)
}
