//! `laggard explain`: what makes the time of many runs vary.

mod facts;
mod load;
mod outcome;
mod page;
mod settings;
mod table;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use laggard_dump::Run;
use laggard_learn::drivers::FEWEST_RUNS;

use crate::progress::Progress;
use crate::report::page::{Output, write_sections};
use crate::terminal::{plural, print, print_json};
use facts::Facts;
use outcome::Outcome;
use table::Table;

const MOST_RUNS: usize = 5000;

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
    let paths = crate::runs::named(&arguments.runs)?;
    let count = paths.len();
    ensure!(count <= MOST_RUNS, "{count} runs are too many; name at most {MOST_RUNS}");
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let (mut runs, mut partial) = (Vec::new(), Vec::new());
    let progress = Progress::start("reading runs", Some(count as u64));
    for path in &paths {
        match Facts::of(&Run::open(path)?)? {
            Some(facts) => runs.push(facts),
            None => partial.push(path.display()),
        }
        progress.advance(1);
    }
    drop(progress);
    let left_out = partial.first().map(|first| {
        let runs = plural(partial.len() as u64, "run");
        format!("{runs} left out for having ended early or recorded nothing, such as {first}")
    });
    ensure!(
        runs.len() >= FEWEST_RUNS,
        "too few runs to tell a cause from chance: {}, and at least {FEWEST_RUNS} are needed{}",
        runs.len(),
        left_out.map_or(String::new(), |it| format!("; {it}"))
    );

    let progress = Progress::start("growing forests", None);
    let mut table = Table::of(&runs, &arguments.without)?;
    table.warnings.extend(left_out);
    let outcome = Outcome::of(&runs, table);
    drop(progress);
    if let Some(html) = &html {
        write_sections("laggard explain", &[page::section(&outcome)], html)?;
    }
    match arguments.json {
        false if html.is_some() => {}
        true => print_json(&outcome)?,
        false => print(&text::render(&outcome))?,
    }
    Ok(ExitCode::SUCCESS)
}
