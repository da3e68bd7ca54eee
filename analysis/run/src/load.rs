//! One process's summaries, stored or computed again.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use laggard_dump::tables::*;
use laggard_dump::{Replay, Run};
use laggard_record::{
    Barrier, Context, ContextId, Frontier, Origin, Profile, Record, TaskGraph, TaskSite,
};
use laggard_stream::Analysis;

/// The rows of the tables that sum a process up.
pub struct Summaries {
    /// By context.
    pub profile: Vec<Profile>,
    /// By barrier.
    pub barriers: Vec<Barrier>,
    /// By barrier and late thread.
    pub origins: Vec<Origin>,
    /// By parallel construct.
    pub task_graphs: Vec<TaskGraph>,
    /// By the place that creates tasks.
    pub task_sites: Vec<TaskSite>,
}

impl Summaries {
    /// Whether the tasks of some graph of a parallel construct were only counted and sampled.
    pub fn is_thinned(&self, graph: ContextId) -> bool {
        self.task_graphs.iter().any(|it| it.context == graph && it.thinned.is_some())
    }
}

/// Far more contexts than a process can record, and a far longer path to one.
const MOST_CONTEXTS: usize = 1 << 18;
const MOST_DEPTH: u32 = 1 << 12;

/// A process's contexts, in order of id.
pub fn contexts(run: &Run, process: &str) -> Result<Vec<Context>> {
    let contexts = run.read(&NAMES, process)?;
    let damaged = |why| run.damaged(&NAMES, process, why);
    ensure!(contexts.len() <= MOST_CONTEXTS, damaged("it has impossibly many contexts"));
    let mut depths: Vec<u32> = Vec::new();
    for row in &contexts {
        let is_tree = row.context.index() == depths.len() && row.parent < Some(row.context);
        ensure!(is_tree, damaged("its contexts are not a tree"));
        let depth = row.parent.map_or(0, |parent| depths[parent.index()] + 1);
        ensure!(depth <= MOST_DEPTH, damaged("its contexts are nested impossibly deep"));
        depths.push(depth);
    }
    Ok(contexts)
}

/// Both, once the tables that every finished process has are seen to be there.
pub fn identity(run: &Run, process: &str) -> Result<(Process, Vec<Context>)> {
    let (row, _) = run.process(process)?;
    let contexts = contexts(run, process)?;
    let missing =
        |path: PathBuf| format!("{} is missing; was the whole run copied?", path.display());
    if run.has_finished(process) {
        ensure!(
            !contexts.is_empty() || run.has(&NAMES, process),
            missing(run.file(&NAMES, process))
        );
        ensure!(run.has(&PROFILE, process), missing(run.file(&PROFILE, process)));
    }
    Ok((row, contexts))
}

/// As the collector wrote them.
pub fn stored(run: &Run, process: &str) -> Result<Summaries> {
    Ok(Summaries {
        profile: run.read(&PROFILE, process)?,
        barriers: run.read(&BARRIERS, process)?,
        origins: run.read(&ORIGINS, process)?,
        task_graphs: run.read(&TASK_GRAPHS, process)?,
        task_sites: run.read(&TASK_SITES, process)?,
    })
}

/// Computed again from the trace, which must be whole.
pub fn replayed(
    run: &Run,
    process: &str,
    row: &Process,
    contexts: &[Context],
) -> Result<Summaries> {
    // A process may be killed, or end, before its first span.
    let is_summary = |it: &Setting| it.name == "LAGGARD" && !matches!(&*it.value, "auto" | "trace");
    let is_traced = run.has(&SPANS, process)
        || (!run.has_finished(process) && !run.read(&SETTINGS, process)?.iter().any(is_summary));
    let is_whole =
        is_traced && row.kept_spans.is_none() && row.traced_ns.is_none() && row.unwritten == 0;
    ensure!(
        is_whole,
        "cannot replay {}: process {process} has no whole trace, only summaries",
        run.path().display()
    );
    ensure!(
        row.skipped.is_none(),
        "cannot replay {}: the trace of process {process} was thinned to keep to the budget; --mode trace keeps every event",
        run.path().display()
    );
    let mut analysis = Analysis::default();
    contexts.iter().for_each(|context| analysis.define(context));
    for record in Replay::open(run, process)? {
        let record = record?;
        analysis.record(&record);
        if let Record::Activity(pass) = record {
            analysis.advance(Frontier::of_pass(pass.start_ns), |_| {});
        }
    }
    analysis.advance(Frontier::END, |_| {});
    let (task_graphs, task_sites) = analysis.tasks();
    Ok(Summaries {
        profile: analysis.profile().collect(),
        barriers: analysis.barriers().collect(),
        origins: analysis.origins().collect(),
        task_graphs,
        task_sites,
    })
}

/// Where a process wrote first, if it had a stage.
pub fn staging(run: &Run, process: &str) -> Option<PathBuf> {
    let settings = run.read(&SETTINGS, process).ok()?;
    settings.into_iter().find(|it| it.name == "LAGGARD_STAGING").map(|it| it.value.into())
}
