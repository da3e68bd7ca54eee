//! `laggard compare`: what changed between two runs, or two sets of repeated runs.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::compare::render;
use laggard_studies::compare::{Comparison, Gate, Options};
use laggard_units::parse;

use crate::terminal::{print, print_json};

/// The exit status that says that something got worse, as 1 says that nothing could be compared.
const WORSE: u8 = 3;

#[derive(clap::Args)]
pub struct Arguments {
    /// The runs from before, and without --after, last the run from after. A directory that holds
    /// runs stands for all of them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// The runs from after
    #[arg(long, num_args = 1.., value_name = "RUN")]
    after: Vec<PathBuf>,
    /// The smallest change that counts
    #[arg(long, default_value = "5%", value_name = "SHARE", value_parser = parse::share)]
    threshold: f64,
    /// Which figures make the exit status 3 when they get worse
    #[arg(long, value_delimiter = ',', default_value = "time,regions,origins,locality")]
    gate: Vec<Gate>,
    /// List every figure, changed or not
    #[arg(long)]
    all: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let (before, after) = match (&arguments.runs[..], &arguments.after[..]) {
        ([_], []) => {
            let message = "two runs are needed: laggard compare BEFORE AFTER\n";
            clap::Error::raw(clap::error::ErrorKind::TooFewValues, message).exit()
        }
        (runs, []) => runs.split_at(runs.len() - 1),
        sides => sides,
    };
    let options = Options {
        threshold: arguments.threshold,
        gate: arguments.gate.clone(),
        all: arguments.all,
    };
    let comparison = Comparison::of(before, after, &options)?;
    match arguments.json {
        true => print_json(&comparison)?,
        false => print(&render(&comparison, arguments.all))?,
    }
    Ok(if comparison.regressed { ExitCode::from(WORSE) } else { ExitCode::SUCCESS })
}
