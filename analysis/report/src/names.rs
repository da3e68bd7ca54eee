//! Every process's contexts, in ids that are the same for all.

use std::collections::{BTreeMap, HashMap};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_dump::Run;
use laggard_dump::tables::{DATA_OBJECTS, MODULES, SITES, Site};
use laggard_progress::Progress;
use laggard_record::{Context, Module};
use laggard_run::labels::{self, Place};
use laggard_run::load;
use laggard_run::resolve::Resolver;
use rayon::prelude::*;

use crate::catalogue::{Catalogue, Lengths, Node};
use crate::locality::Sites;
use crate::processes::AT_ONCE;

#[derive(Default)]
pub struct Names {
    pub catalogue: Catalogue,
    nodes: HashMap<String, Vec<Node>>,
    /// By process, each data object with its name.
    pub objects: BTreeMap<String, Vec<(u32, Arc<str>)>>,
}

/// A process that added to a catalogue, with the lengths of that before and after.
type Growth = (String, Lengths, Lengths);

impl Names {
    /// Those of an analyst's part of a run, with the ids that one who read all of it would give.
    pub fn read(analyst: &Analyst, run: &Run) -> Result<Self> {
        let (mut names, mut resolver, mut growth) =
            (Self::default(), Resolver::default(), Vec::new());
        let progress = Progress::start("reading names", Some(run.processes().len() as u64));
        let read = |process: &String| {
            anyhow::Ok((
                load::identity(run, process)?.1,
                run.read(&SITES, process)?,
                run.read(&MODULES, process)?,
            ))
        };
        for some in run.processes().chunks(AT_ONCE * rayon::current_num_threads()) {
            for (process, tables) in some.iter().zip(some.par_iter().map(read).collect::<Vec<_>>())
            {
                let ((contexts, sites, modules), before) = (tables?, names.catalogue.lengths());
                names.add(run, process, &contexts, sites, &modules, &mut resolver)?;
                let after = names.catalogue.lengths();
                growth.extend((after != before).then(|| (process.clone(), before, after)));
                progress.advance(1);
            }
        }
        if !analyst.is_alone() {
            names.agree(analyst, growth)?;
        }
        Ok(names)
    }

    fn agree(&mut self, analyst: &Analyst, growth: Vec<Growth>) -> Result<()> {
        let mut all = analyst.share((std::mem::take(&mut self.catalogue), growth))?;
        let mut growth: Vec<_> =
            all.iter().flat_map(|(its, growth)| growth.iter().map(move |it| (it, its))).collect();
        growth.sort_by_key(|((process, ..), _)| process);
        growth.into_iter().for_each(|(&(_, from, to), its)| self.catalogue.adopt(its, from, to));
        self.catalogue.renumber(&all[analyst.number()].0, self.nodes.values_mut().flatten());
        all.drain(..).for_each(|(its, _)| self.catalogue.labels.merge(its.labels));
        Ok(())
    }

    /// Takes a process. Returns its sites, with any that were not stored, and the place of each context.
    pub fn add(
        &mut self,
        run: &Run,
        process: &str,
        contexts: &[Context],
        stored: Vec<Site>,
        modules: &[Module],
        resolver: &mut Resolver,
    ) -> Result<(Vec<Site>, Vec<Place>)> {
        let sites = resolver.more_sites(run, process, contexts, stored)?;
        let places = labels::places(contexts, &sites, modules);
        self.nodes.insert(process.to_owned(), self.catalogue.define(contexts, &places));
        if run.has(&DATA_OBJECTS, process) {
            let (sites, objects) =
                (Sites::read(run, process, resolver)?, run.read(&DATA_OBJECTS, process)?);
            let named = objects.iter().map(|it| (it.object, sites.object_name(it).into()));
            self.objects.insert(process.to_owned(), named.collect());
        }
        Ok((sites, places))
    }

    /// By context.
    pub fn nodes(&self, process: &str) -> &[Node] {
        self.nodes.get(process).map_or(&[], Vec::as_slice)
    }

    /// It differs if any name does, as when source locations have been found since.
    pub fn hash(&self, analyst: &Analyst) -> Result<u64> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        let own = self
            .nodes
            .iter()
            .map(|(process, nodes)| hasher.hash_one((process, nodes, self.objects.get(process))));
        let common = hasher.hash_one((self.catalogue.places.all(), self.catalogue.sites.all()));
        Ok(analyst
            .share(own.fold(0, u64::wrapping_add))?
            .into_iter()
            .fold(common, u64::wrapping_add))
    }
}
