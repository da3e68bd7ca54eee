//! Turns a run's code addresses into source locations, and stores them in it.

mod frames;
mod hwloc;
mod launch_sites;
mod mixes;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::*;
use laggard_progress::Progress;
use laggard_record::{Context, Kind, Launch, Module};
use laggard_symbols::{Binary, Location};

pub use frames::Frames;
pub use hwloc::refine_topology;

/// Finds the source locations that a run lacks, and stores them where it can.
pub fn store(run: &Run) -> Result<Resolver> {
    let mut resolver = Resolver::default();
    let progress = Progress::start("finding source lines", Some(run.processes().len() as u64));
    for process in run.processes() {
        resolver.sites(run, process, &run.read(&NAMES, process)?)?;
        resolver.frames.names(run, process, &run.read(&STACKS, process)?)?;
        resolver.frames.lines(run, process)?;
        resolver.frames.of_spots(run, process, &run.read(&HOT_SPOTS, process)?)?;
        let mut sampled = HashSet::new();
        for sample in run.rows(&ADDRESS_SAMPLES, process)? {
            let sample = sample?;
            sampled.extend(sample.module.zip(sample.instruction));
        }
        resolver.instructions(run, process, sampled)?;
        resolver.mixes(run, process)?;
        progress.advance(1);
    }
    refine_topology(run);
    resolver.store_error = resolver.store_error.or(run.flush().err());
    Ok(resolver)
}

/// When a process started. A file without a build id must be older.
fn ran_at(run: &Run, process: &str) -> Result<SystemTime> {
    Ok(SystemTime::UNIX_EPOCH + Duration::from_nanos(run.process(process)?.0.start_unix_ns))
}

/// An open module, and the addresses already located in it.
struct Known {
    binary: Binary,
    locations: HashMap<u64, Location>,
}

/// Opens each module once, however many processes ran it.
#[derive(Default)]
pub struct Resolver {
    modules: HashMap<(String, Option<String>), Option<Known>>,
    /// The same for samples, whose modules need no warning if they are gone.
    pub frames: Frames,
    /// One for each module that could not be opened.
    pub warnings: Vec<String>,
    /// A run may be read-only, which is no obstacle to a report.
    pub store_error: Option<std::io::Error>,
}

impl Resolver {
    /// A process's sites: those that are stored, and any more that can be found now.
    pub fn sites(&mut self, run: &Run, process: &str, contexts: &[Context]) -> Result<Vec<Site>> {
        self.more_sites(run, process, contexts, run.read(&SITES, process)?)
    }

    /// The same, given those that are stored.
    pub fn more_sites(
        &mut self,
        run: &Run,
        process: &str,
        contexts: &[Context],
        mut sites: Vec<Site>,
    ) -> Result<Vec<Site>> {
        let stored: HashSet<_> = sites.iter().map(|site| site.context).collect();
        let mut missing = contexts
            .iter()
            .filter(|at| at.address.is_some() && !stored.contains(&at.context))
            .peekable();
        if missing.peek().is_none() {
            return Ok(sites);
        }
        let modules = run.read(&MODULES, process)?;
        let ran_at = ran_at(run, process)?;
        let launches = run.read(&LAUNCHES, process)?;
        let launches: HashMap<_, _> = launches.iter().map(|it| (it.context, it)).collect();
        // `resolve` has not checked that the contexts are a tree.
        let is_in_kernel = |context: &Context| {
            let parent =
                |it: &&Context| contexts.get(it.parent.filter(|&up| up < it.context)?.index());
            let mut path = std::iter::successors(Some(context), parent).take(contexts.len());
            path.any(Context::is_launch)
        };
        sites.extend(missing.filter_map(|context| {
            if context.is_launch() {
                return launch_sites::site(self, launches.get(&context.context)?, &modules, ran_at);
            }
            if let Some(Launch { function: function @ Some(_), file, line, .. }) =
                launches.get(&context.context).map(|&it| it.clone())
            {
                return Some(Site {
                    context: context.context,
                    function,
                    file,
                    line,
                    ..Site::default()
                });
            }
            let module = modules.iter().find(|module| Some(module.module) == context.module)?;
            let mut found = self.locate(module, context.address?, ran_at)?;
            if context.kind == Kind::Loop
                && found.body.is_none()
                && let Some(own) = self.binary(module, ran_at)?.outside_helpers(context.address?)
            {
                found = own;
            }
            // As in `RAJA::region`, of which RAJA tells nobody.
            if found.is_library()
                && !is_in_kernel(context)
                && let Some(own) = self.binary(module, ran_at)?.own_caller(context.address?)
            {
                found = Location { body: found.body, ..own };
            }
            let Location { function, file, line, body } = found;
            let body = body.filter(|_| context.kind == Kind::Parallel);
            let callers = launches
                .get(&context.context)
                .and_then(|chain| launch_sites::callers(self, chain, &modules, ran_at));
            Some(Site { context: context.context, function, file, line, body, callers })
        }));
        if sites.len() > stored.len()
            && let Err(error) = run.store(&SITES, process, sites.iter().cloned())
        {
            self.store_error = Some(error);
        }
        Ok(sites)
    }

    /// The same for its first touches and allocations, and for `more` pairs of a module and an instruction.
    pub fn instructions(
        &mut self,
        run: &Run,
        process: &str,
        more: HashSet<(u32, u64)>,
    ) -> Result<Vec<Instruction>> {
        let mut rows = run.read(&INSTRUCTIONS, process)?;
        let touches =
            run.read(&FIRST_TOUCHES, process)?.into_iter().map(|it| (it.module, it.instruction));
        let blocks =
            run.read(&DATA_OBJECTS, process)?.into_iter().map(|it| (it.module, it.instruction));
        let mut missing: HashSet<_> =
            touches.chain(blocks).filter_map(|(a, b)| a.zip(b)).chain(more).collect();
        rows.iter().for_each(|row| _ = missing.remove(&(row.module, row.instruction)));
        if missing.is_empty() {
            return Ok(rows);
        }
        let (stored, modules) = (rows.len(), run.read(&MODULES, process)?);
        let ran_at = ran_at(run, process)?;
        rows.extend(missing.into_iter().filter_map(|(module, instruction)| {
            // The vDSO has no file.
            let found = modules.iter().find(|it| it.module == module && it.path.contains('/'))?;
            let Location { function, file, line, .. } =
                self.open(found, ran_at)?.binary.instruction(instruction);
            Some(Instruction { module, instruction, function, file, line })
        }));
        if rows.len() > stored
            && let Err(error) = run.store(&INSTRUCTIONS, process, rows.iter().cloned())
        {
            self.store_error = Some(error);
        }
        Ok(rows)
    }

    fn locate(&mut self, module: &Module, address: u64, ran_at: SystemTime) -> Option<Location> {
        let Known { binary, locations } = self.open(module, ran_at)?;
        Some(locations.entry(address).or_insert_with(|| binary.locate(address)).clone())
    }

    /// `None` if its file is gone, or is not the one that ran.
    pub fn binary(&mut self, module: &Module, ran_at: SystemTime) -> Option<&Binary> {
        Some(&self.open(module, ran_at)?.binary)
    }

    fn open(&mut self, module: &Module, ran_at: SystemTime) -> Option<&mut Known> {
        let Module { path, build_id, .. } = module;
        let known = self.modules.entry((path.clone(), build_id.clone())).or_insert_with(|| {
            let opened =
                Binary::open(Path::new(path), build_id.as_deref(), ran_at).map_err(|error| {
                    self.warnings
                        .push(format!("sites in {path} are shown as addresses, because {error}"));
                });
            Some(Known { binary: opened.ok()?, locations: HashMap::new() })
        });
        known.as_mut()
    }
}
