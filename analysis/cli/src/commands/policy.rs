//! `laggard policy`: learns the fastest policy of each loop from its trials, and judges the result.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_policy::{MAX_DEPTH, MAX_TREES, model};
use laggard_render::policy::{render, sections};
use laggard_studies::policy::{FeatureSet, Learner, Options, Outcome};

use crate::output::Output;
use crate::terminal::{print, print_json};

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

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let open_model = |path| Output::replacing(path, model::BEGINNING, "model");
    let saved = arguments.output.as_deref().map(open_model).transpose()?;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let &Arguments { features, learner, depth, trees, .. } = arguments;
    let options = Options { features, learner, depth, trees, test: arguments.test.clone() };
    let mut outcome = Outcome::of(&arguments.runs, &options)?;
    if let Some(saved) = saved {
        saved.write(&outcome.model_file()?)?;
        outcome.saved = Some(saved.name.display().to_string());
    }
    if let Some(html) = &html {
        html.write_sections("laggard policy", &sections(&outcome))?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&outcome)?,
        false => print(&render(&outcome))?,
    }
    Ok(ExitCode::SUCCESS)
}
