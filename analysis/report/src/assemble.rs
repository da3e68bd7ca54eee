//! Puts the processes of a run together, one in memory at a time.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{
    CPUS, Exit, LAUNCHES, MODULES, POLICY_TRIALS, Process, SETTINGS, WARNINGS,
};
use laggard_progress::Progress;
use laggard_record::{Context, ContextId, Kind};
use laggard_run::exits;
use laggard_run::labels::{self, Labels};
use laggard_run::load::{self, Summaries};
use laggard_run::losses::Losses;
use laggard_run::ranks::{Deadline, World};
use laggard_run::resolve::Resolver;
use laggard_units::duration;
use laggard_words::plural;

use crate::across::{Across, Summary};
use crate::add;
use crate::model::{Overview, Report, Waiting};
use crate::origins::{Origins, Source};
use crate::overhead::Overhead;
use crate::regions::Regions;

/// `deadline` is for the analysis across ranks, which alone grows with the length of the run.
pub fn report(run: &Run, replay: bool, all: bool, mut deadline: Deadline) -> Result<Report> {
    let (mut resolver, worlds) = (Resolver::default(), World::all(run)?);
    let mut for_clocks = deadline.for_first_pass();
    let mut jobs = worlds
        .iter()
        .map(|world| Across::new(run, world.clone(), &mut for_clocks))
        .collect::<Result<Vec<_>>>()?;
    let summaries = jobs
        .iter_mut()
        .zip(worlds)
        .map(|(job, world)| job.update(run, world, &mut resolver, &|_| false, &mut deadline));
    let summaries = summaries.collect::<Result<_>>()?;
    with_jobs(run, &mut resolver, summaries, replay, all)
}

/// The report, given the analysis across the ranks of each job.
pub fn with_jobs(
    run: &Run,
    resolver: &mut Resolver,
    jobs: Vec<Summary>,
    replay: bool,
    all: bool,
) -> Result<Report> {
    let (mut labels, mut regions, mut origins) =
        (Labels::default(), Regions::default(), Origins::default());
    let mut totals = Totals::default();
    let mut measures = crate::machine::Measures::default();
    let mut locality = crate::locality::Locality::default();
    let mut tasks = crate::tasks::Tasks::default();
    let mut files = crate::files::Files::default();
    let mut stored = run.read(&WARNINGS, laggard_run::exits::LAUNCHER)?;
    let progress = Progress::start("reading processes", Some(run.processes().len() as u64));
    for process in run.processes() {
        let (row, contexts) = load::identity(run, process)?;
        let summaries = if replay {
            load::replayed(run, process, &row, &contexts)?
        } else {
            load::stored(run, process)?
        };
        let sites = resolver.sites(run, process, &contexts)?;
        let places = labels::places(&contexts, &sites, &run.read(&MODULES, process)?);
        labels.add(&contexts, &places);
        files.add(run, process)?;
        measures.add(run, process, &contexts, &places)?;
        locality.add(run, process, &row, resolver, &contexts, &places)?;
        summaries.profile.iter().for_each(|entry| regions.add(entry, &contexts, &places));
        regions.add_launches(run.read(&LAUNCHES, process)?, &sites, &places);
        let (rank, start_ns, duration_ns) = (run.rank(process)?, row.start_ns, row.duration_ns);
        origins.add(
            &Source { rank, start_ns, duration_ns, contexts: &contexts, places: &places },
            &summaries,
        );
        tasks.add(&summaries, &contexts, &places);

        totals.has_lines |= contexts
            .iter()
            .zip(&places)
            .any(|(context, place)| context.module.is_some() && place.has_line);
        totals.has_lines |= sites.iter().any(|site| site.line.is_some());
        totals.overview.has_trials |= run.has(&POLICY_TRIALS, process);
        if totals.overview.processes == 0 {
            let settings = run.read(&SETTINGS, process)?;
            totals.overview.has_budget = settings.iter().any(|it| it.name == "LAGGARD_BUDGET");
        }
        totals.has_sites |= !sites.is_empty();
        totals.cpus = totals.cpus.max(run.read(&CPUS, process)?.len());
        totals.add(&row, &contexts, &summaries);
        stored.extend(run.read(&WARNINGS, process)?);
        progress.advance(1);
    }
    let slowdowns = std::mem::take(&mut locality.slowdowns);
    let Losses { is_complete, mut warnings } = Losses::of(run)?;
    let Exit { status, signal } = exits::worst(run)?.unwrap_or_default();
    (totals.overview.status, totals.overview.signal) = (status, signal);
    let failure = exits::failure(status, signal);
    warnings.extend(
        failure.map(|how| format!("the command {how}, so it may not have done all its work")),
    );
    warnings.extend(totals.warnings());
    let tasks = tasks.finish(&labels, &mut warnings);
    let (memory, locality) = locality.finish(&labels, &mut warnings);
    jobs.iter().for_each(|job| origins.add_job(job));
    // Messages align the hosts better than their times of day do.
    if let [only] = &jobs[..]
        && only.job.by_rank.len() == run.processes().len()
    {
        totals.overview.duration_ns = only.duration_ns;
    }
    totals.overview.overhead_share = totals.overhead.share(totals.overview.duration_ns, &jobs);
    let mut seen = std::collections::HashSet::new();
    warnings.extend(
        stored
            .into_iter()
            .map(|row| row.text)
            .chain(jobs.iter().flat_map(|job| &job.warnings).chain(&resolver.warnings).cloned())
            .filter(|text| seen.insert(text.clone())),
    );
    if run.processes().is_empty() && warnings.is_empty() {
        warnings.push(
            "the run is incomplete: nothing was recorded; unless the program was killed at once, `laggard doctor PROGRAM` says why".into(),
        );
    }
    let machine = measures.finish(&labels, &mut warnings);
    Ok(Report {
        complete: is_complete,
        dropped: totals.dropped.saturating_add(totals.unwritten),
        warnings,
        run: totals.overview,
        waiting: totals.waiting,
        machine,
        long_run: Default::default(),
        mpi: jobs.into_iter().map(|summary| summary.job).collect(),
        tasks,
        origins: origins.finish(&labels, &slowdowns, all),
        regions: regions.finish(&labels),
        files: files.finish(),
        memory,
        locality,
    })
}

#[derive(Default)]
struct Totals {
    overview: Overview,
    waiting: Waiting,
    overhead: Overhead,
    /// The first start and the last flush, in Unix time.
    period_ns: Option<(u64, u64)>,
    dropped: u64,
    unwritten: u64,
    /// The waiting for origins that had no room, even in the pool.
    unplaced_ns: u64,
    cpus: usize,
    has_sites: bool,
    has_lines: bool,
    refusal: Option<String>,
}

impl Totals {
    fn add(&mut self, row: &Process, contexts: &[Context], summaries: &Summaries) {
        let Self { overview, waiting, .. } = self;
        let (start_ns, end_ns) =
            (row.start_unix_ns, row.start_unix_ns.saturating_add(row.duration_ns));
        let (first_ns, last_ns) = self.period_ns.unwrap_or((start_ns, end_ns));
        if start_ns <= first_ns {
            (overview.command, overview.host) = (Some(row.command.clone()), Some(row.host.clone()));
        }
        self.period_ns = Some((first_ns.min(start_ns), last_ns.max(end_ns)));
        overview.duration_ns = last_ns.max(end_ns) - first_ns.min(start_ns);
        overview.processes += 1;
        add(&mut overview.records, row.records);
        add(&mut overview.skipped, row.skipped.unwrap_or(0));
        self.overhead.add(row);
        add(&mut overview.collector_ns, row.collector_ns);
        add(&mut self.dropped, row.dropped);
        self.refusal = self.refusal.take().or(row.causes_refused.clone());
        add(&mut self.unwritten, row.unwritten);
        for origin in summaries.origins.iter().filter(|it| it.context == ContextId::ROOT) {
            add(&mut self.unplaced_ns, origin.wait_ns);
        }
        for barrier in &summaries.barriers {
            overview.threads =
                overview.threads.max(Some(barrier.team_size).filter(|&size| size > 0));
            add(&mut waiting.slices, barrier.slices.saturating_add(barrier.skipped.unwrap_or(0)));
            add(&mut waiting.skipped_slices, barrier.skipped.unwrap_or(0));
            add(&mut waiting.unknown_slices, barrier.unknown);
            add(&mut waiting.barrier_ns, barrier.wait_ns);
            add(&mut waiting.structural_ns, barrier.structural_ns);
            add(&mut waiting.tool_ns, barrier.tool_ns);
        }
        // Exclusive times add up to the threads' time even where teams nest.
        let mut in_team: Vec<bool> = Vec::new();
        for context in contexts {
            in_team.push(
                context.kind == Kind::Parallel
                    || context.parent.is_some_and(|parent| in_team[parent.index()]),
            );
        }
        for entry in summaries
            .profile
            .iter()
            .filter(|entry| in_team.get(entry.context.index()) == Some(&true))
        {
            add(&mut waiting.parallel_ns, entry.exclusive_ns);
            if contexts[entry.context.index()].kind == Kind::Mpi {
                add(
                    &mut waiting.mpi_ns,
                    entry.total_ns.saturating_mul(overview.threads.unwrap_or(0).into()),
                );
            }
            if contexts[entry.context.index()].kind.is_lock_wait() {
                add(&mut waiting.lock_ns, entry.total_ns);
            }
        }
    }

    fn warnings(&self) -> Vec<String> {
        let mut warnings = Vec::new();
        if self.dropped > 0 {
            warnings.push(format!(
                "{} dropped, so counts and totals are too low; LAGGARD_ON_FULL=wait loses none to a full ring",
                plural(self.dropped, "record")
            ));
        }
        if self.unwritten > 0 {
            warnings.push(format!(
                "{} of the trace could not be written; the summaries include them",
                plural(self.unwritten, "row")
            ));
        }
        if self.unplaced_ns > 0 {
            warnings.push(format!(
                "threads were late in more places than are kept, so {} of waiting for the lesser ones is in no finding",
                duration(self.unplaced_ns)
            ));
        }
        if self.waiting.unknown_slices > 0 {
            warnings.push(format!(
                "lateness is unknown for at least {}, which lost records, never ended or hid their waiting; nobody is blamed for them",
                plural(self.waiting.unknown_slices, "barrier")
            ));
        }
        if let Some(threads) =
            self.overview.threads.filter(|&threads| self.cpus > 0 && threads as usize > self.cpus)
        {
            warnings.push(format!(
                "{threads} threads shared {}, so some were late just from taking turns; use fewer, as by OMP_NUM_THREADS",
                plural(self.cpus as u64, "CPU")
            ));
        }
        if let Some(why) = &self.refusal {
            warnings
                .push(format!("causes are known only for delays of tens of milliseconds: {why}"));
        }
        if self.has_sites && !self.has_lines {
            warnings.push("sites have no file and line; build with -g".into());
        }
        warnings
    }
}
