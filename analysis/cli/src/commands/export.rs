//! `laggard export`: a run in another tool's format.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use laggard_analysts::Analyst;
use laggard_convert::export::{self, Format};
use laggard_dump::Run;

use crate::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory; for Parquet, any number of them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The file or directory to make. Nothing is overwritten
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// For OTF2, which of a run's MPI jobs, from 1 for the earliest
    #[arg(long, value_name = "N")]
    world: Option<usize>,
}

pub fn main(Arguments { runs, format, output, world }: &Arguments) -> Result<ExitCode> {
    let refuse = |why| clap::Error::raw(ErrorKind::ArgumentConflict, why).exit();
    if runs.len() > 1 && *format != Format::Parquet {
        refuse("only --format parquet takes more than one run\n");
    }
    if world.is_some() && *format != Format::Otf2 {
        refuse("only --format otf2 takes --world; the others hold all of a run's jobs\n");
    }
    let failures = match format {
        Format::Parquet => runs.iter().filter_map(|run| analyse(run).err()).collect(),
        _ => Vec::new(),
    };
    let made = export::write(runs, *format, output, *world)?;
    for error in failures {
        say(&format!("the tables of `laggard analyse` are not exported: {error:#}"));
    }
    say(&format!("exported to {}", made.display()));
    Ok(ExitCode::SUCCESS)
}

/// Parquet takes the analysis's tables with the others.
fn analyse(run: &Path) -> Result<()> {
    if !Run::open(run)?.processes().is_empty() {
        laggard_report::analyse(&Analyst::alone(), run, run)?;
    }
    Ok(())
}
