//! What happens along one instance of a region or cluster, from the samples of many.

mod from_sheet;
mod gather;
mod model;

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use laggard_run::Run;
use laggard_run::survey::Survey;
use serde::Serialize;

use crate::bursts::{Bursts, Clustering, Method};
use crate::samples::Samples;
pub use model::{Counter, Fold, Phase, Stretch};

/// What to fold. By default that is the annotated regions with most samples, or else such clusters.
#[derive(Default)]
pub struct Options {
    /// By their names in the report.
    pub regions: Vec<String>,
    /// By the numbers that `method` gives them.
    pub clusters: Vec<usize>,
    /// How bursts are clustered, and a CSV file is read.
    pub method: Method,
}

/// Some folds of one input.
#[derive(Serialize)]
pub struct Folding {
    /// One for each region or cluster.
    pub folds: Vec<Fold>,
    /// The names of the lines in [`Fold::sampled_lines`].
    #[serde(skip)]
    pub lines: Vec<String>,
}

impl Folding {
    /// `input` is a run with timed samples, or a CSV file of folded ones.
    pub fn of(input: &Path, options: &Options) -> Result<Self> {
        if !input.is_dir() {
            let fold = from_sheet::read(input, options.method.decimal);
            let fold = fold.with_context(|| format!("cannot read {}", input.display()))?;
            ensure!(
                options.regions.is_empty() && options.clusters.is_empty(),
                "only a run has regions and clusters"
            );
            return Ok(Self { folds: vec![fold], lines: Vec::new() });
        }
        let samples = Samples::read(&mut Survey::new(&Run::open(input)?)?)?;
        ensure!(
            !samples.threads.is_empty(),
            "{} has no timed samples; record it with `laggard run --samples --counters EVENTS`",
            input.display()
        );
        Ok(Self { folds: of_samples(input, &samples, options)?, lines: samples.lines.distinct })
    }

    /// The default choice, given any clusters. What has too few samples is left out.
    pub fn of_best(samples: Samples, clusters: Option<(&Bursts, &Clustering)>) -> Self {
        let mut subjects = gather::best(gather::annotated(&samples));
        if let Some((bursts, found)) = clusters.filter(|_| subjects.is_empty()) {
            subjects =
                gather::best(gather::clusters(&samples, bursts, &found.labels, found.eps.len()));
        }
        let folds = subjects.into_iter().filter_map(|it| gather::fold(&samples, it).ok()).collect();
        Self { folds, lines: samples.lines.distinct }
    }
}

fn of_samples(input: &Path, samples: &Samples, options: &Options) -> Result<Vec<Fold>> {
    let Options { regions, clusters, method } = options;
    let is_chosen = !(regions.is_empty() && clusters.is_empty());
    let mut subjects =
        regions.iter().map(|name| gather::region(samples, name)).collect::<Result<Vec<_>>>()?;
    if !is_chosen {
        subjects = gather::best(gather::annotated(samples));
    }
    let bursts;
    if subjects.is_empty() || !clusters.is_empty() {
        bursts = method.read(input).context("no region has enough instances to fold")?.0;
        let found = method.cluster(&bursts)?;
        let count = found.eps.len();
        let mut all = gather::clusters(samples, &bursts, &found.labels, count);
        if let Some(missing) = clusters.iter().find(|&&it| it >= count) {
            bail!("there is no cluster {missing}: {count} were found, numbered from 0");
        }
        let mut numbers = 0..;
        all.retain(|_| numbers.next().is_some_and(|it| !is_chosen || clusters.contains(&it)));
        subjects.extend(if is_chosen { all } else { gather::best(all) });
    }
    ensure!(
        !subjects.is_empty(),
        "no region or cluster has enough samples to fold; record a longer run"
    );
    subjects.into_iter().map(|subject| gather::fold(samples, subject)).collect()
}
