//! `laggard checkpoint`: how often to checkpoint, and at which level.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::checkpoint::{render, section};
use laggard_studies::checkpoint::{Advice, Options, Problem};

use crate::output::Output;
use crate::terminal::{print, print_json};

#[derive(Clone, clap::Args)]
pub struct Arguments {
    /// A run whose checkpoints give the costs, and the schedule to compare with
    run: Option<PathBuf>,
    /// A level, cheapest first, as in mtbf=3d,cost=2m. Fields: rate, mtbf, node-rate, node-mtbf or share; cost; restart; latency
    #[arg(long, value_name = "FIELDS")]
    level: Vec<String>,
    /// With one level, how long a checkpoint stops the program: short for --level cost=TIME
    #[arg(long, value_name = "TIME", conflicts_with_all = ["level", "storage"], allow_hyphen_values = true)]
    cost: Option<String>,
    /// Take the levels from a TOML file of storage tiers
    #[arg(long, value_name = "FILE", conflicts_with = "level")]
    storage: Option<PathBuf>,
    /// A region of the run that is a checkpoint, at level 1 unless another is given
    #[arg(long, value_name = "NAME[=LEVEL]", requires = "run")]
    region: Vec<String>,
    /// A region of the run that is a restart
    #[arg(long, value_name = "NAME[=LEVEL]", requires = "run")]
    restart_region: Vec<String>,
    /// The job's mean time between failures, as in 36h. Several levels each take their share
    #[arg(long, value_name = "TIME", group = "failures", allow_hyphen_values = true)]
    mtbf: Option<String>,
    /// The same, for one node
    #[arg(long, value_name = "TIME", group = "failures", allow_hyphen_values = true)]
    node_mtbf: Option<String>,
    /// Estimate that from the output of Slurm's sacct, with JobID, State, Elapsed and NNodes
    #[arg(long, value_name = "FILE", group = "failures")]
    sacct: Option<PathBuf>,
    /// The columns of sacct's output, if it has no header
    #[arg(long, value_name = "A,B", requires = "sacct")]
    sacct_format: Option<String>,
    /// The states of a job that count as failures
    #[arg(long, value_name = "STATES", value_delimiter = ',', default_value = "NODE_FAIL")]
    states: Vec<String>,
    /// The job's nodes [default: those of the storage file, or the run's hosts]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u32).range(1..))]
    nodes: Option<u32>,
    /// The computing time between checkpoints [default: the best]
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    interval: Option<String>,
    /// For each level but the last, its checkpoints before each higher one [default: the best]
    #[arg(long, value_name = "V1,V2", allow_hyphen_values = true)]
    counts: Option<String>,
    /// Also vary the failure rate, the last level's cost and the number of nodes
    #[arg(long)]
    sweep: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a web page, with plots of the sweeps
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

impl Arguments {
    fn options(self) -> Options {
        let Self { run, storage, mtbf, node_mtbf, sacct, sacct_format, states, .. } = self;
        let only = self.cost.map(|time| format!("cost={time}"));
        Options {
            run,
            levels: self.level.into_iter().chain(only).collect(),
            storage,
            regions: self.region,
            restart_regions: self.restart_region,
            mtbf,
            node_mtbf,
            sacct,
            sacct_format,
            states,
            nodes: self.nodes,
            interval: self.interval,
            counts: self.counts,
        }
    }
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let problem = Problem::of(&arguments.clone().options())?;
    let advice = Advice::on(&problem, arguments.sweep || html.is_some())?;
    if let Some(html) = &html {
        html.write_sections("laggard checkpoint", &[section(&advice, &problem.model)])?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&advice)?,
        false => print(&render(&advice))?,
    }
    Ok(ExitCode::SUCCESS)
}
