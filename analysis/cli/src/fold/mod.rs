//! `laggard fold`: what happens along one instance of a region or cluster.

mod from_sheet;
pub mod gather;
mod model;
pub mod plots;
mod text;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail, ensure};
use laggard_dump::Run;

use crate::bursts::method::Method;
use crate::report::page::{self, Output};
use crate::samples::Samples;
use crate::survey::Survey;
use crate::terminal::{print, print_json, say};
use model::Fold;

#[derive(clap::Args)]
pub struct Arguments {
    /// A run that was recorded with --samples; or a CSV file of folded samples, with the columns x, y
    /// and optionally counter
    input: PathBuf,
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
    method: Method,
}

fn from_run(arguments: &Arguments, samples: &Samples) -> Result<Vec<Fold>> {
    let Arguments { input, region, cluster, method, .. } = arguments;
    let is_chosen = !(region.is_empty() && cluster.is_empty());
    let mut subjects =
        region.iter().map(|name| gather::region(samples, name)).collect::<Result<Vec<_>>>()?;
    if !is_chosen {
        subjects = gather::best(gather::annotated(samples));
    }
    let bursts;
    if subjects.is_empty() || !cluster.is_empty() {
        bursts = method.read(input).context("no region has enough instances to fold")?.0;
        let found = method.cluster(&bursts)?;
        let count = found.eps.len();
        let mut all = gather::clusters(samples, &bursts, &found.labels, count);
        if let Some(missing) = cluster.iter().find(|&&it| it >= count) {
            bail!("there is no cluster {missing}: {count} were found, numbered from 0");
        }
        let mut numbers = 0..;
        all.retain(|_| numbers.next().is_some_and(|it| !is_chosen || cluster.contains(&it)));
        subjects.extend(if is_chosen { all } else { gather::best(all) });
    }
    ensure!(
        !subjects.is_empty(),
        "no region or cluster has enough samples to fold; record a longer run"
    );
    subjects.into_iter().map(|subject| gather::fold(samples, subject)).collect()
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let input = &arguments.input;
    let html = arguments.html.as_deref().map(Output::open).transpose()?;
    let mut samples = Samples::default();
    let folds = if input.is_dir() {
        samples = Samples::read(&mut Survey::new(&Run::open(input)?)?)?;
        ensure!(
            !samples.threads.is_empty(),
            "{} has no timed samples; record it with `laggard run --samples --counters EVENTS`",
            input.display()
        );
        from_run(arguments, &samples)?
    } else {
        let fold = from_sheet::read(input, arguments.method.decimal);
        let fold = fold.with_context(|| format!("cannot read {}", input.display()))?;
        ensure!(
            arguments.region.is_empty() && arguments.cluster.is_empty(),
            "only a run has regions and clusters"
        );
        vec![fold]
    };
    if let Some(out) = &html {
        let section = plots::section(&folds, &samples.lines.distinct);
        page::write_sections(&format!("Folding of {}", input.display()), &[section], out)?;
    }
    if arguments.csv {
        folds.iter().flat_map(|it| &it.notes).for_each(|note| say(note));
        print(&text::csv(&folds))?;
    } else if arguments.json {
        print_json(&serde_json::json!({ "folds": folds }))?;
    } else {
        print(&folds.iter().map(text::render).collect::<Vec<_>>().join("\n"))?;
    }
    Ok(ExitCode::SUCCESS)
}
