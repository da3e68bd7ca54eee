//! `laggard policy`: learns the fastest policy of each loop from its trials, and judges the result.

pub mod mixes;
mod outcome;
pub mod page;
mod text;
mod trials;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, anyhow, ensure};
use clap::ValueEnum;
use laggard_dump::Run;
use laggard_dump::tables::POLICY_TRIALS;
use laggard_learn::policies::{Features, Method};
use laggard_policy::{MAX_DEPTH, MAX_LOOPS, MAX_TREES, model};
use serde::Serialize;

use crate::report::page::{Output, write_sections};
use crate::resolve::Resolver;
use crate::terminal::{print, print_json};
use outcome::Outcome;
use trials::Trials;

#[derive(clap::Args)]
pub struct Arguments {
    /// Runs of `laggard run --explore`. A directory that holds runs stands for all of them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Save the model here, for LAGGARD_MODEL
    #[arg(short, long, value_name = "MODEL")]
    output: Option<PathBuf>,
    /// What the saved model is trained on; each includes those before it
    #[arg(long, value_enum, default_value = "callsite", ignore_case = true)]
    features: FeatureSet,
    /// Whether the saved model is one tree or a forest
    #[arg(long, value_enum, default_value = "tree", ignore_case = true)]
    learner: Learner,
    /// The most levels of a tree
    #[arg(long, default_value_t = 16, value_parser = clap::value_parser!(u8).range(1..=MAX_DEPTH as i64))]
    depth: u8,
    /// The trees of a forest
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u8).range(2..=MAX_TREES as i64))]
    trees: u8,
    /// Judge on the other sizes in these runs, instead of holding sizes out
    #[arg(long, num_args = 1.., value_name = "RUN")]
    test: Vec<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a web page, with each loop's times and choices
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum FeatureSet {
    Size,
    Callsite,
    Mix,
}

#[derive(Clone, Copy, PartialEq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
enum Learner {
    Tree,
    Forest,
}

impl Arguments {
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

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let open_model = |path| Output::replacing(path, model::BEGINNING, "model");
    let saved = arguments.output.as_deref().map(open_model).transpose()?;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let trials = Trials::of_all(&arguments.runs)?;
    let count = trials.loops.len();
    ensure!(count <= MAX_LOOPS, "the runs have {count} loops, and a model takes {MAX_LOOPS}");
    ensure!(
        arguments.features != FeatureSet::Mix || trials.has_mixes(),
        "--features mix needs a loop's instructions, and none could be decoded; `laggard policy` without it says why"
    );
    let tests =
        (!arguments.test.is_empty()).then(|| Trials::of_all(&arguments.test)).transpose()?;

    let method = arguments.method(arguments.features, arguments.learner);
    let rules = laggard_learn::policies::train(&trials.loops, method);
    let outcome = Outcome::of(&trials, tests.as_ref(), &rules, arguments)?;
    if let Some(saved) = saved {
        let file = model::write(&rules);
        model::parse(file.as_bytes())
            .map_err(|why| anyhow!("the model {why}; lower --trees or --depth"))?;
        saved.write(&file)?;
    }
    if let Some(html) = &html {
        write_sections("laggard policy", &page::sections(&outcome), html)?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&outcome)?,
        false => print(&text::render(&outcome))?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Stores the loops' instruction mixes while the program is at hand, and returns what `laggard run`
/// says of its trials, if any. `quoted` is the run's path.
pub fn after_run(run: &Run, quoted: &str) -> Result<String> {
    let (mut resolver, mut advice) = (Resolver::default(), String::new());
    for process in run.processes().iter().filter(|it| run.has(&POLICY_TRIALS, it)) {
        resolver.mixes(run, process)?;
        advice = format!("Learn from its trials with: laggard policy {quoted} -o MODEL\n");
    }
    Ok(advice)
}
