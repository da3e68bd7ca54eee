//! The clusters of bursts, and the regions or clusters that have enough samples to fold.

use anyhow::Result;
use laggard_dump::Run;
use laggard_run::survey::{Survey, spread};
use laggard_studies::bursts::{self, Method, Summary};
use laggard_studies::fold::Folding;
use laggard_studies::samples::Samples;

use super::{Block, Section};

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
    let (all, samples) = (bursts::of_run(&mut survey, most_rows)?, Samples::read(&mut survey)?);
    let clustering = (all.len > 0).then(|| Method::default().cluster(&all)).transpose()?;
    let clusters = if let Some(clustering) = &clustering {
        let mut summary = Summary::new(&all, clustering);
        samples.add_lines(&all, &clustering.labels, &mut summary.clusters);
        crate::bursts::section(&all, clustering, &summary)?
    } else {
        let why = "There are no bursts. They need a trace of a program that uses OpenMP or MPI.";
        empty("bursts", "Bursts", why, "laggard run --counters cycles,instructions -- ./app")
    };
    let folded = Folding::of_best(samples, clustering.as_ref().map(|it| (&all, it)));
    let folding = if folded.folds.is_empty() {
        let why = "No region or cluster has enough timed samples to fold.";
        empty(
            "folding",
            "Folding",
            why,
            "laggard run --samples --counters cycles,instructions -- ./app",
        )
    } else {
        crate::fold::section(&folded)
    };
    Ok(vec![clusters, folding])
}
