//! `laggard io ingest`: adds logs and runs to a store.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use laggard_run::draft::Interruption;
use laggard_studies::io::{Ingested, Ingestion, Inputs};
use laggard_words::plural;

use super::{CentreFiles, Limit};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// Darshan logs, runs, and directories that hold them at any depth
    #[arg(required_unless_present_any = ["sacct", "lmt"], value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The store, which is created or added to
    #[arg(short, long, value_name = "STORE", visible_alias = "store")]
    output: PathBuf,
    /// How many to read at once [default: one for each CPU]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    centre: CentreFiles,
    #[command(flatten)]
    limit: Limit,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let (inputs, centre) = (Inputs::under(&arguments.inputs)?, arguments.centre.read()?);
    ensure!(
        arguments.inputs.is_empty() || inputs.all.len() + inputs.errors.len() > 0,
        "found no run, and no file named *.darshan"
    );
    let work = Ingestion {
        reader: arguments.limit.reader(),
        centre,
        threads: arguments.threads,
        interruption: Interruption::watch()?,
    };
    let outcome = work.add(inputs, &arguments.output);
    let outcome =
        outcome.with_context(|| format!("cannot add to {}", arguments.output.display()))?;
    let Ingested { added, known, skipped, with_slurm, with_lmt, jobs } = &outcome;
    if arguments.json {
        print_json(&outcome)?;
    } else {
        let (added, skipped) = (plural(*added, "job"), skipped.len());
        print(&format!(
            "Added {added}; {known} known already, {skipped} skipped. The store has {jobs}.\n"
        ))?;
        if !work.centre.slurm.is_empty() {
            print(&format!("Found {} in sacct's output.\n", plural(*with_slurm, "job")))?;
        }
        if work.centre.lmt.is_some() {
            print(&format!("Found the servers' load for {}.\n", plural(*with_lmt, "job")))?;
        }
    }
    ensure!(!work.interruption.has_come(), "interrupted; the same command goes on from here");
    ensure!(skipped.is_empty() || added + known > 0, "nothing could be read");
    Ok(ExitCode::SUCCESS)
}
