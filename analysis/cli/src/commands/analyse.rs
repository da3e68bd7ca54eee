//! `laggard analyse`: stores a run's analysis in it, as tables. Under a launcher, its ranks share the work.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_analysts::{Analyst, Broken};
use laggard_dump::tables::DERIVED;
use laggard_words::printable;

use super::one_run;
use crate::terminal::{print, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory. Of several runs, the newest
    #[arg(required = true, value_name = "RUN")]
    run: Vec<PathBuf>,
    /// Store the tables in this directory instead, as for a run that is read-only
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// The MPI library through which a launcher's ranks share the work [default: the launcher's own]
    #[arg(long, value_name = "LIBRARY")]
    mpi: Option<OsString>,
}

pub fn main(Arguments { run, output, mpi }: &Arguments) -> Result<ExitCode> {
    let run = one_run::choose(run)?;
    let analyst = laggard_launch::own_mpi::join(mpi.as_deref())?.unwrap_or(Analyst::alone());
    if !analyst.is_alone() {
        // The launcher gives each core a rank.
        rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread().build_global()?;
    }
    let directory = output.as_ref().unwrap_or(run);
    let is_new = match laggard_report::analyse(&analyst, run, directory) {
        Ok(_) if !analyst.is_first() => return Ok(ExitCode::SUCCESS),
        Ok(is_new) => is_new,
        // It is said while all still run, since a launcher ends the job at the first failure.
        Err(error) => {
            if !matches!(error.downcast_ref(), Some(Broken::Peer)) && analyst.give_up() {
                say(&format!("{error:#}"));
            }
            return Ok(ExitCode::FAILURE);
        }
    };
    let shown = printable(&directory.to_string_lossy()).to_string();
    let is_there = |table: &&str| directory.join(table).is_dir();
    let tables = DERIVED.into_iter().filter(is_there).collect::<Vec<_>>().join(", ");
    print(&match is_new {
        true => format!("Stored in {shown}: {tables}\n"),
        false => format!("Up to date in {shown}: {tables}\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}
