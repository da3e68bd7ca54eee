//! What every view needs of a run: its processes, its start, and the report's names for places.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{MODULES, Process, Site};
use laggard_record::{Context, Kind};

use crate::labels::{self, Labels, Place};
use crate::load;
use crate::resolve::Resolver;

/// One process of a run.
pub struct Member<'a> {
    /// The name of its files.
    pub process: &'a str,
    /// Its row in `processes`.
    pub row: Process,
    /// 0 outside a job.
    pub rank: u32,
}

/// A run, with its processes and one set of names for all of them.
pub struct Survey<'a> {
    /// The tables.
    pub run: &'a Run,
    /// It has the modules open that the names came from.
    pub resolver: Resolver,
    /// By rank, and then by start.
    pub members: Vec<Member<'a>>,
    /// The page's time 0.
    pub start_unix_ns: u64,
    labels: Labels,
}

/// A context, as the report would name it.
pub struct Named {
    /// The context's own.
    pub kind: Kind,
    /// As in the profile.
    pub name: String,
    /// As in an origin.
    pub site: String,
}

/// At most `most` of some processes, evenly spaced.
pub fn spread(processes: &[String], most: usize) -> impl Iterator<Item = &String> {
    processes.iter().step_by(processes.len().div_ceil(most).max(1))
}

impl<'a> Survey<'a> {
    /// Reads the names of every process.
    pub fn new(run: &'a Run) -> Result<Self> {
        Self::of(run, run.processes())
    }

    /// The same for only some of its processes.
    pub fn of(run: &'a Run, processes: impl IntoIterator<Item = &'a String>) -> Result<Self> {
        let (resolver, members, labels) = Default::default();
        let mut survey = Self { run, resolver, members, start_unix_ns: 0, labels };
        for process in processes {
            let ((row, rank), (contexts, places)) =
                (run.process(process)?, survey.places(process)?);
            survey.labels.add(&contexts, &places);
            survey.members.push(Member { process, row, rank });
        }
        survey.members.sort_by_key(|it| (it.rank, it.row.start_unix_ns));
        survey.start_unix_ns =
            survey.members.iter().map(|it| it.row.start_unix_ns).min().unwrap_or(0);
        Ok(survey)
    }

    /// A process's contexts and their places, by id.
    pub fn places(&mut self, process: &str) -> Result<(Vec<Context>, Vec<Place>)> {
        self.located(process).map(|(contexts, places, _)| (contexts, places))
    }

    /// The same, with the sites that those places come from.
    pub fn located(&mut self, process: &str) -> Result<(Vec<Context>, Vec<Place>, Vec<Site>)> {
        let (_, contexts) = load::identity(self.run, process)?;
        let sites = self.resolver.sites(self.run, process, &contexts)?;
        let places = labels::places(&contexts, &sites, &self.run.read(&MODULES, process)?);
        Ok((contexts, places, sites))
    }

    /// Names one of those.
    pub fn name(&self, context: &Context, place: &Place) -> Named {
        let name = match (context.kind, context.mpi_function()) {
            (_, Some(function)) => function.to_string(),
            (kind, _) => self.labels.name(kind, place),
        };
        Named { kind: context.kind, name, site: self.labels.site(place) }
    }

    /// A process's contexts, by id.
    pub fn names(&mut self, process: &str) -> Result<Vec<Named>> {
        let (contexts, places) = self.places(process)?;
        Ok(contexts.iter().zip(&places).map(|(it, place)| self.name(it, place)).collect())
    }

    /// When a process started, in the page's time.
    pub fn start_of(&self, row: &Process) -> i64 {
        row.start_unix_ns.saturating_sub(self.start_unix_ns).min(1 << 60) as i64
    }

    /// From the first start to the last flush.
    pub fn duration_ns(&self) -> u64 {
        let end = |it: &Member| (self.start_of(&it.row) as u64).saturating_add(it.row.duration_ns);
        self.members.iter().map(end).max().unwrap_or(0)
    }
}
