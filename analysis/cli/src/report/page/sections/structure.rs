//! The clusters of bursts, and the regions or clusters that have enough samples to fold.

use anyhow::Result;
use laggard_dump::Run;

use super::{Block, Section};
use crate::bursts::method::Method;
use crate::bursts::summary::Summary;
use crate::bursts::{self, from_run};
use crate::fold::{self, gather};
use crate::samples::Samples;
use crate::survey::{Survey, spread};

/// The processes that are read, and the rows of all.
const PROCESSES: usize = 64;
const ROWS: usize = 1 << 21;

fn empty(
    id: &'static str,
    title: &'static str,
    why: &'static str,
    command: &'static str,
) -> Section {
    Section { id, title, blocks: vec![Block::Empty { why, command }] }
}

pub fn sections(run: &Run) -> Result<Vec<Section>> {
    let mut survey = Survey::of(run, spread(run.processes(), PROCESSES))?;
    let most_rows = ROWS / survey.members.len().max(1);
    let (all, samples) = (from_run::read(&mut survey, most_rows)?, Samples::read(&mut survey)?);
    let mut subjects = gather::best(gather::annotated(&samples));
    let clusters = if all.len == 0 {
        let why = "There are no bursts. They need a trace of a program that uses OpenMP or MPI.";
        empty("bursts", "Bursts", why, "laggard run --counters cycles,instructions -- ./app")
    } else {
        let clustering = Method::default().cluster(&all)?;
        let mut summary = Summary::new(&all, &clustering);
        samples.add_lines(&all, &clustering.labels, &mut summary.clusters);
        if subjects.is_empty() {
            let count = summary.clusters.len();
            subjects = gather::best(gather::clusters(&samples, &all, &clustering.labels, count));
        }
        bursts::plots::section(&all, &clustering, &summary)?
    };
    let folds: Vec<_> =
        subjects.into_iter().filter_map(|it| gather::fold(&samples, it).ok()).collect();
    let folding = if folds.is_empty() {
        let why = "No region or cluster has enough timed samples to fold.";
        empty(
            "folding",
            "Folding",
            why,
            "laggard run --samples --counters cycles,instructions -- ./app",
        )
    } else {
        fold::plots::section(&folds, &samples.lines.distinct)
    };
    Ok(vec![clusters, folding])
}
