//! `laggard import`: makes a run from another tool's trace.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_convert::import;
use laggard_words::plural;

use crate::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// An OTF2 trace's .otf2 file
    trace: PathBuf,
    /// The run directory to make. It must not exist, or must be empty
    #[arg(short, long, value_name = "RUN")]
    output: PathBuf,
}

pub fn main(Arguments { trace, output }: &Arguments) -> Result<ExitCode> {
    let ranks = import::otf2(trace, output)?;
    let what = if ranks == 0 { "a trace without MPI".into() } else { plural(ranks.into(), "rank") };
    say(&format!("{what} imported into {}", output.display()));
    Ok(ExitCode::SUCCESS)
}
