//! `laggard explain`: what makes the time of many runs vary.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::explain::{render, section};
use laggard_studies::explain::Outcome;

use crate::output::Output;
use crate::terminal::{print, print_json};

#[derive(clap::Args)]
pub struct Arguments {
    /// The runs. A directory that holds runs stands for all of them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// Leave out a fact, or a whole group of them
    #[arg(long, value_name = "NAME")]
    without: Vec<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a web page, with each driver against the run time
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let outcome = Outcome::of(&arguments.runs, &arguments.without)?;
    if let Some(html) = &html {
        html.write_sections("laggard explain", &[section(&outcome)])?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&outcome)?,
        false => print(&render(&outcome))?,
    }
    Ok(ExitCode::SUCCESS)
}
