//! `laggard track`: follows clusters across runs, or across time in one run.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::track::{csv, render, section};
use laggard_studies::track::Tracking;

use super::clustering;
use crate::output::Output;
use crate::terminal::{print, print_json, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// Runs or CSV files of bursts, in order. One alone is cut into windows of time
    #[arg(required = true, value_name = "RUN")]
    inputs: Vec<PathBuf>,
    /// How many windows to cut each into [default: 4 for one run, and otherwise 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(2..=100))]
    windows: Option<u16>,
    /// Print a row for each track in each run
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also plot the tracks, in one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    clustering: clustering::Arguments,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let tracking =
        Tracking::of(&arguments.inputs, arguments.windows, &arguments.clustering.method())?;
    if let Some(out) = &html {
        let inputs = &tracking.inputs;
        let title = format!("Tracks from {} to {}", inputs[0].name, inputs[inputs.len() - 1].name);
        out.write_sections(&title, &[section(&tracking)])?;
    }
    if arguments.csv {
        tracking.notes.iter().for_each(|note| say(note));
        print(&csv(&tracking))?;
    } else if arguments.json {
        print_json(&tracking)?;
    } else {
        print(&render(&tracking))?;
    }
    Ok(ExitCode::SUCCESS)
}
