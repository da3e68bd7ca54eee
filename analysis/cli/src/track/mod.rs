//! `laggard track`: follows clusters across runs, or across time in one run.

mod follow;
mod plots;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use crate::bursts::method::Method;
use crate::bursts::table::Bursts;
use crate::report::page::{self, Output};
use crate::terminal::{print, print_json, say};

const USUAL_WINDOWS: u16 = 4;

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
    method: Method,
}

/// Equal parts of the time between the first burst's start and the last's. Empty ones are left out.
fn windows(name: &str, bursts: &Bursts, count: usize) -> Result<Vec<(String, Bursts)>> {
    let [first, last] = [f64::min, f64::max].map(|best| bursts.time.iter().copied().reduce(best));
    let period = first.zip(last).filter(|(first, last)| first < last);
    let Some((first, last)) = period else {
        anyhow::bail!(
            "{name} cannot be cut into windows, as its bursts have no start times that differ"
        )
    };
    let mut rows = vec![Vec::new(); count];
    for (row, time) in (0..).zip(&bursts.time).filter(|it| !it.1.is_nan()) {
        rows[(((time - first) / (last - first) * count as f64) as usize).min(count - 1)].push(row);
    }
    let parts = (1..).zip(rows).filter(|it| !it.1.is_empty());
    let mut parts: Vec<_> =
        parts.map(|(at, rows)| (format!("{name} {at}/{count}"), bursts.select(&rows))).collect();
    parts[0].1.notes.clone_from(&bursts.notes);
    Ok(parts)
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let count = arguments.windows.or((arguments.inputs.len() == 1).then_some(USUAL_WINDOWS));
    let mut inputs = Vec::new();
    for path in &arguments.inputs {
        let (name, (bursts, _)) = (path.display().to_string(), arguments.method.read(path)?);
        match count {
            Some(count) => inputs.extend(windows(&name, &bursts, count.into())?),
            None => inputs.push((name, bursts)),
        }
    }
    let has_one_unit = inputs.iter().all(|it| it.1.is_in_ns == inputs[0].1.is_in_ns);
    ensure!(
        has_one_unit,
        "only some of the inputs give the unit of their durations, as in duration_ms"
    );
    let tracking = follow::follow(&arguments.method, &inputs)?;
    if let Some(out) = &html {
        let title = format!("Tracks from {} to {}", inputs[0].0, inputs[inputs.len() - 1].0);
        page::write_sections(&title, &[plots::section(&tracking, &inputs[0].1)], out)?;
    }
    if arguments.csv {
        tracking.notes.iter().for_each(|note| say(note));
        print(&text::csv(&tracking))?;
    } else if arguments.json {
        print_json(&tracking)?;
    } else {
        print(&text::render(&tracking))?;
    }
    Ok(ExitCode::SUCCESS)
}
