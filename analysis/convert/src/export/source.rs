//! A run that is being exported, with its contexts named as in the report.

use anyhow::Result;
use laggard_dump::Run;
use laggard_progress::Progress;
use laggard_record::{Context, ContextId, Kind};
use laggard_run::draft::Draft;
use laggard_run::labels::Place;
use laggard_run::losses::{Losses, sampled_trace};
use laggard_run::survey::Survey;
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
    pub run: &'a Run,
    pub draft: &'a Draft,
    /// What the export lacks.
    pub warnings: Vec<String>,
    /// The processes whose timelines have been begun.
    pub begun: usize,
    survey: Survey<'a>,
}

impl<'a> Source<'a> {
    pub fn new(run: &'a Run, draft: &'a Draft) -> Result<Self> {
        let progress = Progress::start("finding sites", Some(run.processes().len() as u64));
        let processes = run.processes().iter().take_while(|_| draft.check_signals().is_ok());
        let survey = Survey::of(run, processes.inspect(|_| progress.advance(1)))?;
        draft.check_signals()?;
        Ok(Self { run, draft, warnings: Vec::new(), begun: 0, survey })
    }

    /// A process's contexts by id, each with its parent.
    pub fn names(&mut self, process: &str) -> Result<Vec<(Name, Option<ContextId>)>> {
        let (contexts, places, sites) = self.survey.located(process)?;
        let sites: FxHashMap<_, _> = sites.iter().map(|site| (site.context, site)).collect();
        let name = |(context, place): (&Context, &Place)| {
            let text = match context.kind {
                Kind::Root => String::new(),
                _ => self.survey.name(context, place).name,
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
        let mut all = Losses::of(self.run)?.warnings;
        all.extend(self.run.processes().is_empty().then(|| "nothing was recorded".into()));
        all.extend(sampled_trace(&Vec::from_iter(
            self.survey.members.into_iter().map(|it| it.row),
        )));
        all.extend(self.survey.resolver.warnings.into_iter().chain(self.warnings));
        Ok(all)
    }
}
