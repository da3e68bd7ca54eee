//! Puts the sums of a run's processes together with the analysis of its jobs.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_dump::Run;
use laggard_dump::derived::Stamp;
use laggard_dump::tables::Exit;
use laggard_run::exits;
use laggard_run::losses::Losses;
use laggard_run::ranks::World;
use laggard_run::resolve::Resolver;

use crate::Options;
use crate::across::Summary;
use crate::findings::{self, Samples};
use crate::ledger::{Account, Times};
use crate::model::Report;
use crate::names::Names;
use crate::processes::Processes;
use crate::stored::{Analysed, Inputs};

/// Reads a run's processes, and has `analyse` find or make the rest.
pub fn report(
    run: &Run,
    options: &Options,
    analyse: impl FnOnce(&Inputs) -> Result<Analysed>,
) -> Result<Report> {
    let (stamp, worlds) = (Stamp::of(run), World::all(run)?);
    let (mut resolver, mut names) = (Resolver::default(), Names::default());
    let processes = Processes::read(run, &mut resolver, &mut names, options.replay)?;
    let inputs = Inputs { analyst: &Analyst::alone(), run, stamp, worlds, names: &names };
    let Analysed { jobs, tables } = analyse(&inputs)?;
    let jobs = inputs.worlds.into_iter().zip(jobs).collect();
    let report = with_jobs(run, &mut resolver, &names, processes, jobs, options.all)?;
    // A run may be read-only.
    let _ = run.flush();
    Ok(Report { tables: tables.ok(), ..report })
}

/// The report, given the analysis across the ranks of each job.
pub fn with_jobs(
    run: &Run,
    resolver: &mut Resolver,
    names: &Names,
    processes: Processes,
    jobs: Vec<(World, Summary)>,
    all: bool,
) -> Result<Report> {
    let Processes {
        mut starts,
        regions,
        mut origins,
        mut totals,
        measures,
        mut locality,
        tasks,
        files,
        times,
        warnings: stored,
    } = processes;
    let labels = &names.catalogue.labels;
    let slowdowns = std::mem::take(&mut locality.slowdowns);
    let Losses { is_complete, mut warnings } = Losses::of(run)?;
    let Exit { status, signal } = exits::worst(run)?.unwrap_or_default();
    (totals.overview.status, totals.overview.signal) = (status, signal);
    let failure = exits::failure(status, signal);
    warnings.extend(
        failure.map(|how| format!("the command {how}, so it may not have done all its work")),
    );
    warnings.extend(totals.warnings());
    let tasks = tasks.finish(labels, &mut warnings);
    let (memory, locality) = locality.finish(labels, &mut warnings);
    for (world, job) in &jobs {
        origins.add_job(job, starts.align(world, job), &names.catalogue);
    }
    let accounts = accounts(times, &jobs);

    let jobs: Vec<Summary> = jobs.into_iter().map(|(_, job)| job).collect();
    // Messages align the hosts better than their times of day do.
    if let [only] = &jobs[..]
        && only.job.by_rank.len() == run.processes().len()
    {
        totals.overview.duration_ns = only.duration_ns;
    }
    totals.overview.overhead_share = totals.overhead.share(totals.overview.duration_ns, &jobs);
    let found = jobs.iter().flat_map(|job| &job.warnings).chain(&resolver.warnings).cloned();
    let (others, mut seen) = (stored.into_iter().map(|row| row.text).chain(found), HashSet::new());
    warnings.extend(others.filter(|text| seen.insert(text.clone())));
    if run.processes().is_empty() && warnings.is_empty() {
        warnings.push(
            "the run is incomplete: nothing was recorded; unless the program was killed at once, `laggard doctor PROGRAM` says why".into(),
        );
    }
    let machine = measures.finish(labels, &mut warnings);
    let origins = origins.finish(labels, &starts, &slowdowns, totals.overview.paused_ns, all);
    let (files, tuned) = files.finish();
    let mut report = Report {
        complete: is_complete,
        dropped: totals.dropped.saturating_add(totals.unwritten),
        warnings,
        run: totals.overview,
        findings: Vec::new(),
        ledger: Default::default(),
        threads: Vec::new(),
        waiting: totals.waiting,
        machine,
        long_run: Default::default(),
        mpi: jobs.into_iter().map(|summary| summary.job).collect(),
        tasks,
        origins,
        regions: regions.finish(labels),
        files,
        tuned,
        memory,
        locality,
        tables: None,
    };
    let mut samples = Samples::new(run, names, &mut resolver.frames);
    findings::add(&mut report, accounts, &mut samples)?;
    Ok(report)
}

/// Each process's ledger, given its part in its job.
fn accounts(times: Vec<Times>, jobs: &[(World, Summary)]) -> Vec<Account> {
    let mut places = HashMap::new();
    for (world, Summary { job, .. }) in jobs.iter().filter(|(_, it)| it.job.is_comparable()) {
        places.extend(
            world.present().zip(&job.by_rank).map(|((_, rank), row)| (&*rank.process, (job, row))),
        );
    }
    let account = |times: Times| {
        let place = places.get(&*times.process).copied();
        times.account(place)
    };
    times.into_iter().map(account).collect()
}
