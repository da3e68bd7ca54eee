//! `laggard bursts`: the phases of a program's computation.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::bursts::{render, section, write_csv};
use laggard_run::survey::Survey;
use laggard_studies::bursts::Summary;
use laggard_studies::samples::Samples;

use super::{clustering, one_run};
use crate::output::Output;
use crate::terminal::{print, print_json, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run, or a CSV file with a row for each burst. Of several runs, the newest
    #[arg(required = true, value_name = "INPUT")]
    input: Vec<PathBuf>,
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
    clustering: clustering::Arguments,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let input = one_run::choose(&arguments.input)?;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let method = arguments.clustering.method();
    let (bursts, run) = method.read(input)?;
    let clustering = method.cluster(&bursts)?;
    if arguments.csv {
        clustering.notes.iter().for_each(|note| say(note));
        write_csv(&bursts, &clustering.labels, print)?;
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
        let section = section(&bursts, &clustering, &summary)?;
        out.write_sections(&format!("Bursts of {}", input.display()), &[section])?;
    }
    match arguments.json {
        _ if arguments.csv => {}
        true => print_json(&summary)?,
        false => print(&render(&summary))?,
    }
    Ok(ExitCode::SUCCESS)
}
