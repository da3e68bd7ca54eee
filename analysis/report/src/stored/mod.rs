//! The analysis across ranks is made once, and kept as tables. This takes it from there, or makes it.

mod drafts;
mod rows;
mod totals;

use std::collections::HashSet;
use std::io;
use std::path::Path;

use anyhow::Result;
use laggard_analysts::{Analyst, Broken};
use laggard_dump::Run;
use laggard_dump::derived::{Derived, Drafts, Stamp};
use laggard_dump::tables::{LABELS, OBJECT_LABELS, RANK_ORIGINS};
use laggard_run::ranks::{Deadline, World};

use crate::across::{Across, Found, Look, Summary};
use crate::names::Names;
use drafts::{JobSinks, Sink};
use rows::JobRows;
use totals::{JobTotals, Totals};

/// With fewer ranks, a thread would spend more on its exchanges than it saves.
const RANKS_A_THREAD: u32 = 128;

/// All that the analysis is made from, as far as one process of it has that.
pub struct Inputs<'a> {
    /// If it is alone, it has threads share each job.
    pub analyst: &'a Analyst,
    pub run: &'a Run,
    pub stamp: Stamp,
    pub worlds: Vec<World>,
    pub names: &'a Names,
}

pub struct Analysed {
    /// One for each world. Only an analyst that is alone gets all of that.
    pub jobs: Vec<Summary>,
    /// Where it is kept, or why it is not.
    pub tables: io::Result<Derived>,
}

/// One attempt at the jobs.
struct Attempt<'a> {
    sinks: &'a JobSinks,
    trusts_clocks: bool,
    for_clocks: Deadline,
    deadline: Deadline,
}

impl Inputs<'_> {
    /// What a directory has, if that still holds. Only the first analyst looks.
    fn totals(&self, directory: &Path) -> Result<Option<(Derived, Vec<JobTotals>)>> {
        let (hash, sites) =
            (self.names.hash(self.analyst)?, self.names.catalogue.sites.all().len());
        let read = || {
            let (tables, totals) = Derived::open(directory, self.stamp)?;
            let Totals { names, jobs } = serde_json::from_str(&totals).ok()?;
            let fits = |(job, world): (&JobTotals, &World)| job.fits(world.size(), sites);
            let is_same = names == hash && jobs.len() == self.worlds.len();
            (is_same && jobs.iter().zip(&self.worlds).all(fits)).then_some((tables, jobs))
        };
        Ok(self.analyst.is_first().then(read).flatten())
    }

    /// Whether a directory has it.
    pub fn is_in(&self, directory: &Path) -> Result<bool> {
        Ok(self.analyst.any(self.totals(directory)?.is_some())?)
    }

    /// Takes it from a directory that has it. The analyst must be alone.
    pub fn find(&self, directory: &Path) -> Option<Analysed> {
        let (tables, jobs) = self.totals(directory).ok()??;
        let rows = (0..).zip(&self.worlds).map(|(job, world)| JobRows::new(job, world, self.names));
        let mut origins: Vec<_> = rows.map(|rows| (rows, Vec::new())).collect();
        for row in tables.rows(&RANK_ORIGINS).ok()? {
            let row = row.ok()?;
            let (rows, origins) = origins.get_mut(row.job as usize)?;
            origins.push(rows.restore(row)?);
        }
        let jobs = jobs.into_iter().zip(origins).map(|(job, (_, own))| job.with_origins(own));
        Some(Analysed { jobs: jobs.collect(), tables: Ok(tables) })
    }

    /// Makes it, as far as there is time. If that is all of it, the first analyst's `drafts` are published.
    pub fn analyse(&self, drafts: io::Result<Drafts>, deadline: Deadline) -> Result<Analysed> {
        let mut trusts_clocks = true;
        let (jobs, sinks) = loop {
            let sinks = JobSinks::new(self.analyst, drafts.as_ref().ok())?;
            let (for_clocks, deadline) = (deadline.for_first_pass(), deadline.clone());
            match self.jobs(Attempt { sinks: &sinks, trusts_clocks, for_clocks, deadline })? {
                Some(jobs) => break (jobs, sinks),
                None => trusts_clocks = false,
            }
        };
        let is_hurried = self.analyst.any(jobs.iter().any(|summary| summary.job.is_hurried))?;
        let drafts = if is_hurried {
            Err(io::Error::other("there was no time to finish it"))
        } else {
            drafts
        };
        let (labelled, names) = (self.label(drafts.as_ref().ok())?, self.names.hash(self.analyst)?);
        let tables = drafts.and_then(|drafts| {
            labelled.and(if jobs.is_empty() { Ok(()) } else { sinks.finish() })?;
            let totals = Totals { names, jobs: jobs.iter().map(JobTotals::of).collect() };
            drafts.publish(self.stamp, &serde_json::to_string(&totals)?)
        });
        Ok(Analysed { jobs, tables })
    }

    /// `None` if a trace's clocks were trusted, and proved wrong.
    fn jobs(&self, mut attempt: Attempt) -> Result<Option<Vec<Summary>>> {
        let mut jobs = Vec::new();
        for (job, world) in (0..).zip(&self.worlds) {
            let threads =
                rayon::current_num_threads().min((world.size() / RANKS_A_THREAD) as usize);
            let mut parts = match self.analyst.is_alone() && threads > 1 {
                true => {
                    Analyst::threads(threads, |it| self.job(it, job, world.part_for(it), &attempt))
                }
                false => vec![self.job(self.analyst, job, world.clone(), &attempt)],
            };
            // Those that only missed another have nothing to say.
            parts.sort_by_key(|part| {
                part.as_ref().is_err_and(|it| matches!(it.downcast_ref(), Some(Broken::Peer)))
            });
            let Some(parts) = parts
                .into_iter()
                .collect::<Result<Vec<_>>>()?
                .into_iter()
                .collect::<Option<Vec<_>>>()
            else {
                return Ok(None);
            };
            if let Some(summary) = Found::summary(parts) {
                let calls = summary.job.messages.saturating_add(summary.job.collectives);
                attempt.for_clocks.count(calls);
                attempt.deadline.count(calls);
                jobs.push(summary);
            }
        }
        Ok(Some(jobs))
    }

    fn job(
        &self,
        analyst: &Analyst,
        job: u32,
        world: World,
        attempt: &Attempt,
    ) -> Result<Option<Found>> {
        let (&Self { run, names, .. }, sinks) = (self, attempt.sinks);
        let trusting =
            if attempt.trusts_clocks { Across::on_trust(analyst, &world)? } else { None };
        let mut across = match trusting {
            Some(across) => across,
            None => Across::new(analyst, run, world.clone(), &mut attempt.for_clocks.clone())?,
        };
        let (rows, start) = (JobRows::new(job, &world, names), across.start);
        let take_waits = &mut |waits: Vec<_>| {
            sinks.waits.add(analyst, waits.into_iter().map(|wait| rows.wait(wait, start)))
        };
        let deadline = &mut attempt.deadline.clone();
        let found = across.update(
            world.clone(),
            Look { analyst, run, names, is_running: &|_| false, deadline, take_waits },
        )?;
        if across.has_wrong_clocks() {
            return Ok(None);
        }
        sinks.clocks.add(analyst, across.clocks.rows(&world, job))?;
        drop(across);
        sinks.origins.add_in_turn(analyst, rows.origins(&found.origins))?;
        Ok(Some(found))
    }

    /// Writes the names of each job's ranks, and then of the other processes. Returns whether that worked.
    fn label(&self, drafts: Option<&Drafts>) -> Result<io::Result<()>> {
        let &Self { analyst, run, names, .. } = self;
        if !analyst.any(drafts.is_some())? {
            return Ok(Ok(()));
        }
        let has_objects = analyst.any(!names.objects.is_empty())?;
        let labels = Sink::new(analyst, drafts, LABELS)?;
        let objects = Sink::new(analyst, drafts.filter(|_| has_objects), OBJECT_LABELS)?;
        let mut lists: Vec<Vec<&String>> = self
            .worlds
            .iter()
            .map(|world| world.present().map(|(_, it)| &it.process).collect())
            .collect();
        let ranks: HashSet<&String> = lists.iter().flatten().copied().collect();
        lists.push(run.processes().iter().filter(|it| !ranks.contains(it)).collect());
        for processes in &lists {
            labels.add_in_turn(analyst, rows::labels(run, names, processes)?)?;
            objects.add_in_turn(analyst, rows::objects(run, names, processes)?)?;
        }
        Ok(labels.finish().and(objects.finish()))
    }
}
