//! `laggard io summary`: the totals of a job, or of the centre's files.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::io::summary;
use laggard_studies::io::Totals;

use super::{CentreFiles, Limit};
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// A Darshan log, or a run
    #[arg(required_unless_present_any = ["sacct", "lmt"])]
    input: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    centre: CentreFiles,
    #[command(flatten)]
    limit: Limit,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let job = arguments.input.as_deref().map(|it| arguments.limit.reader().job(it)).transpose()?;
    let totals = Totals::of(job, arguments.centre.read()?);
    match arguments.json {
        true => print_json(&totals)?,
        false => print(&summary(&totals))?,
    }
    Ok(ExitCode::SUCCESS)
}
