//! `laggard bursts`: the phases of a program's computation.

mod dimension;
pub mod from_run;
mod from_sheet;
pub mod live;
pub mod method;
pub mod plots;
mod rows;
pub mod sampled;
pub mod space;
mod stretches;
pub mod summary;
pub mod table;
pub mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use crate::report::page::{self, Output};
use crate::samples::Samples;
use crate::survey::Survey;
use crate::terminal::{print, print_json, say};
use method::Method;
use summary::Summary;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run, or a CSV file with a row for each burst
    input: PathBuf,
    /// Print a row for each burst, with its cluster. Noise is -1
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print the clusters as JSON
    #[arg(long)]
    json: bool,
    /// Also plot them, in one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    method: Method,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let (bursts, run) = arguments.method.read(&arguments.input)?;
    let clustering = arguments.method.cluster(&bursts)?;
    if arguments.csv {
        clustering.notes.iter().for_each(|note| say(note));
        rows::print_all(&bursts, &clustering.labels)?;
        if html.is_none() {
            return Ok(ExitCode::SUCCESS);
        }
    }
    let mut summary = Summary::new(&bursts, &clustering);
    if let Some(run) = &run {
        let samples = Samples::read(&mut Survey::new(run)?)?;
        samples.add_lines(&bursts, &clustering.labels, &mut summary.clusters);
    }
    if let Some(out) = &html {
        let section = plots::section(&bursts, &clustering, &summary)?;
        page::write_sections(&format!("Bursts of {}", arguments.input.display()), &[section], out)?;
    }
    match arguments.json {
        _ if arguments.csv => {}
        true => print_json(&summary)?,
        false => print(&text::render(&summary))?,
    }
    Ok(ExitCode::SUCCESS)
}
