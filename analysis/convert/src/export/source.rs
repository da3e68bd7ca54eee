//! A run that is being exported, with its contexts named as in the report.

use std::path::Path;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{MODULES, Site};
use laggard_progress::Progress;
use laggard_record::{Context, ContextId, Kind};
use laggard_run::draft::Draft;
use laggard_run::labels::{self, Labels, Place};
use laggard_run::load;
use laggard_run::losses::{Losses, sampled_trace};
use laggard_run::resolve::Resolver;
use rustc_hash::FxHashMap;

/// A context, without its path. It is the same in every process.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Name {
    pub text: String,
    pub kind: Kind,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// Of an MPI call: the function that it is in, and the callers of that.
    pub caller: Option<(String, String)>,
}

pub struct Source<'a> {
    pub run: Run,
    pub draft: &'a Draft,
    /// What the export lacks.
    pub warnings: Vec<String>,
    /// The processes whose timelines have been begun.
    pub begun: usize,
    resolver: Resolver,
    labels: Labels,
}

impl<'a> Source<'a> {
    pub fn open(path: &Path, draft: &'a Draft) -> Result<Self> {
        let (run, mut resolver, mut labels) =
            (Run::open(path)?, Resolver::default(), Labels::default());
        let progress = Progress::start("finding sites", Some(run.processes().len() as u64));
        for process in run.processes() {
            draft.check_signals()?;
            let (contexts, _, places) = locate(&run, process, &mut resolver)?;
            labels.add(&contexts, &places);
            progress.advance(1);
        }
        Ok(Self { run, draft, warnings: Vec::new(), begun: 0, resolver, labels })
    }

    /// A process's contexts by id, each with its parent.
    pub fn names(&mut self, process: &str) -> Result<Vec<(Name, Option<ContextId>)>> {
        let (contexts, sites, places) = locate(&self.run, process, &mut self.resolver)?;
        let sites: FxHashMap<_, _> = sites.iter().map(|site| (site.context, site)).collect();
        let name = |(context, place): (&Context, &Place)| {
            let text = match (context.kind, context.mpi_function()) {
                (_, Some(function)) => function.to_string(),
                (Kind::Root, _) => String::new(),
                (kind, _) => self.labels.name(kind, place),
            };
            let site = sites.get(&context.context);
            let (file, line) = site.map(|site| (site.file.clone(), site.line)).unwrap_or_default();
            let has_site = site.is_some() || context.address.is_some();
            let caller = has_site.then(|| place.caller(site.copied())).flatten();
            (Name { text, kind: context.kind, file, line, caller }, context.parent)
        };
        Ok(contexts.iter().zip(&places).map(name).collect())
    }

    /// Adds a warning, once.
    pub fn warn(&mut self, text: &str) {
        if !self.warnings.iter().any(|known| known == text) {
            self.warnings.push(text.into());
        }
    }

    /// All the warnings.
    pub fn finish(self) -> Result<Vec<String>> {
        let mut all = Losses::of(&self.run)?.warnings;
        all.extend(self.run.processes().is_empty().then(|| "nothing was recorded".into()));
        let rows = self.run.processes().iter().map(|process| Ok(self.run.process(process)?.0));
        all.extend(sampled_trace(&rows.collect::<Result<Vec<_>>>()?));
        all.extend(self.resolver.warnings.into_iter().chain(self.warnings));
        Ok(all)
    }
}

fn locate(
    run: &Run,
    process: &str,
    resolver: &mut Resolver,
) -> Result<(Vec<Context>, Vec<Site>, Vec<Place>)> {
    let (_, contexts) = load::identity(run, process)?;
    let sites = resolver.sites(run, process, &contexts)?;
    let places = labels::places(&contexts, &sites, &run.read(&MODULES, process)?);
    Ok((contexts, sites, places))
}
