//! Reads each process's small tables once, and sums them. Only a few are in memory at a time.

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::*;
use laggard_progress::Progress;
use laggard_record::{Context, Module};
use laggard_run::exits::LAUNCHER;
use laggard_run::load::{self, Summaries};
use laggard_run::resolve::Resolver;
use rayon::prelude::*;

use crate::files::Files;
use crate::ledger::{Sampled, Times};
use crate::locality::Locality;
use crate::machine::Measures;
use crate::names::Names;
use crate::origins::{Origins, Source};
use crate::regions::Regions;
use crate::starts::Starts;
use crate::tasks::Tasks;
use crate::totals::Totals;

/// The processes that each thread reads before any is summed.
pub const AT_ONCE: usize = 32;

/// What every process has.
struct Tables {
    row: Process,
    contexts: Vec<Context>,
    summaries: Summaries,
    stored_sites: Vec<Site>,
    modules: Vec<Module>,
    cpus: usize,
    times: Times,
}

impl Tables {
    fn read(run: &Run, process: &str, replay: bool) -> Result<Self> {
        let (row, contexts) = load::identity(run, process)?;
        let summaries = match replay {
            true => load::replayed(run, process, &row, &contexts)?,
            false => load::stored(run, process)?,
        };
        let (stored_sites, modules) = (run.read(&SITES, process)?, run.read(&MODULES, process)?);
        let cpus = run.read(&CPUS, process)?.len();
        let mut times = Times::new(process, run.rank(process)?, &row, &contexts, &summaries);
        times.sampled = Sampled::read(run, &times, &modules)?;
        Ok(Self { row, contexts, summaries, stored_sites, modules, cpus, times })
    }
}

/// The sums of all processes.
#[derive(Default)]
pub struct Processes {
    pub starts: Starts,

    pub regions: Regions,
    pub origins: Origins,
    pub totals: Totals,
    pub measures: Measures,
    pub locality: Locality,
    pub tasks: Tasks,
    pub files: Files,
    pub times: Vec<Times>,
    pub warnings: Vec<Warning>,
}

impl Processes {
    /// Ids that `names` has already stay as they are. With `replay`, summaries come from the traces.
    pub fn read(
        run: &Run,
        resolver: &mut Resolver,
        names: &mut Names,
        replay: bool,
    ) -> Result<Self> {
        let (starts, warnings) = (Starts::of(run)?, run.read(&WARNINGS, LAUNCHER)?);
        let mut all = Self { starts, warnings, ..Self::default() };
        let progress = Progress::start("reading processes", Some(run.processes().len() as u64));
        for some in run.processes().chunks(AT_ONCE * rayon::current_num_threads()) {
            let tables: Vec<_> = some.par_iter().map(|it| Tables::read(run, it, replay)).collect();
            for (process, tables) in some.iter().zip(tables) {
                all.add(run, process, tables?, resolver, names)?;
                progress.advance(1);
            }
        }
        Ok(all)
    }

    fn add(
        &mut self,
        run: &Run,
        process: &str,
        Tables { row, contexts, summaries, stored_sites, modules, cpus, times }: Tables,
        resolver: &mut Resolver,
        names: &mut Names,
    ) -> Result<()> {
        let (sites, places) =
            names.add(run, process, &contexts, stored_sites, &modules, resolver)?;
        self.files.add(run, process)?;
        self.measures.add(run, process, &contexts, &places)?;
        self.locality.add(run, process, &row, resolver, &contexts, &places)?;
        let zero_ns = row.start_ns.wrapping_sub(self.starts.of_process(process));
        self.locality.add_slices(run, process, zero_ns, &places)?;
        self.regions.add(&summaries.profile, &contexts, &places);
        self.regions.add_launches(run.read(&LAUNCHES, process)?, &sites, &places);
        let (rank, start_ns, duration_ns) = (run.rank(process)?, row.start_ns, row.duration_ns);
        let source =
            Source { process, rank, start_ns, duration_ns, contexts: &contexts, places: &places };
        self.origins.add(&source, &summaries);
        self.tasks.add(&summaries, &contexts, &places);
        self.times.push(times);

        let totals = &mut self.totals;
        let mut code = contexts.iter().zip(&places).filter(|(context, _)| context.module.is_some());
        totals.has_lines |= code.any(|(_, place)| place.has_line);
        totals.has_lines |= sites.iter().any(|site| site.line.is_some());
        totals.has_sites |= !sites.is_empty();
        totals.overview.has_trials |= run.has(&POLICY_TRIALS, process);
        if totals.overview.processes == 0 {
            let settings = run.read(&SETTINGS, process)?;
            totals.overview.has_budget = settings.iter().any(|it| it.name == "LAGGARD_BUDGET");
            totals.waits_for_room =
                settings.iter().any(|it| it.name == "LAGGARD_ON_FULL" && it.value == "wait");
        }
        totals.cpus = totals.cpus.max(cpus);
        totals.add(&row, &contexts, &summaries);
        self.warnings.extend(run.read(&WARNINGS, process)?);
        Ok(())
    }
}
