//! The analysis across ranks is made once, and kept as tables. This takes it from there, or makes it.

mod rows;
mod totals;

use std::io;
use std::path::Path;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::derived::{Derived, Draft, Drafts, Stamp};
use laggard_dump::tables::{self, CLOCKS, LABELS, OBJECT_LABELS, RANK_ORIGINS, WAITS};
use laggard_run::labels::Labels;
use laggard_run::ranks::{Deadline, World};

use crate::across::{Across, Look, Summary};
use crate::processes::Names;
use rows::JobRows;
use totals::{JobTotals, Totals};

/// All that the analysis is made from.
pub struct Inputs<'a> {
    pub run: &'a Run,
    pub stamp: Stamp,
    pub worlds: Vec<World>,
    pub names: &'a Names,
    pub labels: &'a Labels,
}

pub struct Analysed {
    /// One for each world.
    pub jobs: Vec<Summary>,
    /// Where it is kept, or why it is not.
    pub tables: io::Result<Derived>,
    /// Whether it had to be made.
    pub is_new: bool,
}

/// The tables of the jobs, as they are being written.
struct JobDrafts {
    clocks: Draft<tables::RankClock>,
    waits: Draft<tables::Wait>,
    origins: Draft<tables::RankOrigin>,
}

impl Inputs<'_> {
    /// Takes it from a directory that has it.
    pub fn find(&self, directory: &Path) -> Option<Analysed> {
        let (tables, totals) = Derived::open(directory, self.stamp)?;
        let Totals { names, jobs } = serde_json::from_str(&totals).ok()?;
        let sites = self.names.catalogue.sites.all().len();
        let fits = |(job, world): (&JobTotals, &World)| job.fits(world.size(), sites);
        let is_same = names == self.names.hash(self.run) && jobs.len() == self.worlds.len();
        if !is_same || !jobs.iter().zip(&self.worlds).all(fits) {
            return None;
        }
        let rows = (0..).zip(&self.worlds).map(|(job, world)| JobRows::new(job, world, self.names));
        let mut origins: Vec<_> = rows.map(|rows| (rows, Vec::new())).collect();
        for row in tables.rows(&RANK_ORIGINS).ok()? {
            let row = row.ok()?;
            let (rows, origins) = origins.get_mut(row.job as usize)?;
            origins.push(rows.restore(row)?);
        }
        let jobs = jobs.into_iter().zip(origins).map(|(job, (_, own))| job.with_origins(own));
        Some(Analysed { jobs: jobs.collect(), tables: Ok(tables), is_new: false })
    }

    /// Makes it, as far as there is time. If that is all of it, `drafts` are published.
    pub fn analyse(&self, drafts: io::Result<Drafts>, deadline: &mut Deadline) -> Result<Analysed> {
        let mut trusts_clocks = true;
        let (jobs, job_drafts) = loop {
            let mut job_drafts = drafts.as_ref().ok().map(|drafts| JobDrafts {
                clocks: drafts.table(CLOCKS),
                waits: drafts.table(WAITS),
                origins: drafts.table(RANK_ORIGINS),
            });
            match self.jobs(job_drafts.as_mut(), trusts_clocks, deadline)? {
                Some(jobs) => break (jobs, job_drafts),
                None => trusts_clocks = false,
            }
        };
        let tables = drafts.and_then(|drafts| self.publish(drafts, job_drafts, &jobs));
        Ok(Analysed { jobs, tables, is_new: true })
    }

    /// `None` if a trace's clocks were trusted, and proved wrong.
    fn jobs(
        &self,
        mut drafts: Option<&mut JobDrafts>,
        trusts_clocks: bool,
        deadline: &mut Deadline,
    ) -> Result<Option<Vec<Summary>>> {
        let (&Self { run, names, .. }, mut for_clocks) = (self, deadline.for_first_pass());
        let mut jobs = Vec::new();
        for (job, world) in (0..).zip(&self.worlds) {
            let mut across = match trusts_clocks.then(|| Across::on_trust(world)).flatten() {
                Some(across) => across,
                None => Across::new(run, world.clone(), &mut for_clocks)?,
            };
            let (rows, start) = (JobRows::new(job, world, names), across.clocks.start_of(world));
            let take_waits = &mut |waits: Vec<_>| {
                if let Some(drafts) = &mut drafts {
                    drafts.waits.extend(waits.into_iter().map(|wait| rows.wait(wait, start)));
                }
            };
            let look = Look { run, names, is_running: &|_| false, deadline, take_waits };
            let summary = across.update(world.clone(), look)?;
            if across.has_wrong_clocks() {
                return Ok(None);
            }
            if let Some(drafts) = &mut drafts {
                drafts.clocks.extend(across.clocks.rows(world, job));
                drafts.origins.extend(rows.origins(&summary.origins));
            }
            jobs.push(summary);
        }
        Ok(Some(jobs))
    }

    fn publish(
        &self,
        drafts: Drafts,
        of_jobs: Option<JobDrafts>,
        jobs: &[Summary],
    ) -> io::Result<Derived> {
        if jobs.iter().any(|summary| summary.job.is_hurried) {
            return Err(io::Error::other("there was no time to finish it"));
        }
        if let Some(JobDrafts { clocks, waits, origins }) = of_jobs.filter(|_| !jobs.is_empty()) {
            clocks.finish().and(waits.finish()).and(origins.finish())?;
        }
        let mut labels = drafts.table(LABELS);
        rows::labels(self.run, self.names, self.labels, |row| labels.extend([row]))
            .map_err(io::Error::other)?;
        labels.finish()?;
        if !self.names.objects.is_empty() {
            let mut objects = drafts.table(OBJECT_LABELS);
            rows::objects(self.run, self.names, |row| objects.extend([row]))
                .map_err(io::Error::other)?;
            objects.finish()?;
        }
        let jobs = jobs.iter().map(JobTotals::of).collect();
        let totals = Totals { names: self.names.hash(self.run), jobs };
        drafts.publish(self.stamp, &serde_json::to_string(&totals)?)
    }
}
