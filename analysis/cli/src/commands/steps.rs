//! `laggard steps`: every communication event of an MPI job, in logical time.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_convert::steps::{Options, write_csv};

use super::one_run;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run directory, or an OTF2 trace's .otf2 file. Of several runs, the newest
    #[arg(required = true, value_name = "INPUT")]
    input: Vec<PathBuf>,
    /// Print CSV, which is the only format
    #[arg(long)]
    csv: bool,
    /// Keep the events of one call of a function in one phase. Implies --exact
    #[arg(long)]
    caller_merge: bool,
    /// Merge small phases until together they cover every rank. Holds all events in memory
    #[arg(long)]
    leap_merge: bool,
    /// Take as much memory as exact steps need, where a limit would make them approximate
    #[arg(long)]
    exact: bool,
    /// Correct a trace's times where its messages show that its clocks disagree. Laggard's own runs
    /// are always corrected
    #[arg(long)]
    correct_clocks: bool,
    /// Which of a run's MPI jobs, from 1 for the earliest
    #[arg(long, value_name = "N")]
    world: Option<usize>,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let &Arguments { caller_merge, leap_merge, exact, correct_clocks, world, .. } = arguments;
    let options = Options { caller_merge, leap_merge, exact, correct_clocks, world };
    write_csv(one_run::choose(&arguments.input)?, &options, std::io::stdout())?;
    Ok(ExitCode::SUCCESS)
}
