//! `laggard analyse`: stores a run's analysis in it, as tables.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use laggard_dump::Run;
use laggard_dump::tables::DERIVED;
use laggard_words::printable;

use crate::terminal::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    run: PathBuf,
    /// Store the tables in this directory instead, as for a run that is read-only
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
}

pub fn main(Arguments { run, output }: &Arguments) -> Result<ExitCode> {
    let (directory, run) = (output.as_ref().unwrap_or(run), Run::open(run)?);
    let shown = printable(&directory.to_string_lossy()).to_string();
    std::fs::create_dir_all(directory).with_context(|| format!("cannot create {shown}"))?;
    let is_new = laggard_report::analyse(&run, directory)?;
    let is_there = |table: &&str| directory.join(table).is_dir();
    let tables = DERIVED.into_iter().filter(is_there).collect::<Vec<_>>().join(", ");
    print(&match is_new {
        true => format!("Stored in {shown}: {tables}\n"),
        false => format!("Up to date in {shown}: {tables}\n"),
    })?;
    Ok(ExitCode::SUCCESS)
}
