//! `laggard fold`: what happens along one instance of a region or cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_render::fold::{csv, render, section};
use laggard_studies::fold::{Folding, Options};

use super::{clustering, one_run};
use crate::output::Output;
use crate::terminal::{print, print_json, say};

#[derive(clap::Args)]
pub struct Arguments {
    /// A run that was recorded with --samples; or a CSV file of folded samples, with the columns x, y
    /// and optionally counter. Of several runs, the newest
    #[arg(required = true, value_name = "INPUT")]
    input: Vec<PathBuf>,
    /// A region, by its name in the report [default: the annotated ones with most samples, or clusters]
    #[arg(long, value_name = "NAME")]
    region: Vec<String>,
    /// A cluster, by its number in `laggard bursts` with the same options
    #[arg(long, value_name = "N")]
    cluster: Vec<usize>,
    /// Print each curve at 1,000 points
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also plot the curves, in one web page
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    clustering: clustering::Arguments,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let input = one_run::choose(&arguments.input)?;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let (regions, clusters) = (arguments.region.clone(), arguments.cluster.clone());
    let folding =
        Folding::of(input, &Options { regions, clusters, method: arguments.clustering.method() })?;
    let folds = &folding.folds;
    if let Some(out) = &html {
        out.write_sections(&format!("Folding of {}", input.display()), &[section(&folding)])?;
    }
    if arguments.csv {
        folds.iter().flat_map(|it| &it.notes).for_each(|note| say(note));
        print(&csv(folds))?;
    } else if arguments.json {
        print_json(&folding)?;
    } else {
        print(&folds.iter().map(render).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
