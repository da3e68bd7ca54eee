//! The analysis as rows, and back.
//!
//! A row names a place by a context of its own process, as recorded rows do.

use std::sync::Arc;

use anyhow::Result;
use laggard_analysts::Blocks;
use laggard_dump::tables::{self, Label, RankOrigin};
use laggard_dump::{Run, process_id};
use laggard_origins::{Key, LateThread, Origin, Wait, Where};
use laggard_record::{Causes, ContextId};
use laggard_run::ranks::World;
use rustc_hash::FxHashMap;

use crate::catalogue::Node;
use crate::names::Names;

/// The labels of some processes.
pub fn labels<'a>(
    run: &Run,
    names: &'a Names,
    processes: &[&'a String],
) -> Result<impl Iterator<Item = Label> + use<'a>> {
    let (catalogue, mut known) = (&names.catalogue, FxHashMap::default());
    let contexts = identified(run, processes)?.into_iter().flat_map(|(name, process, rank)| {
        (0..)
            .zip(names.nodes(name))
            .map(move |(context, node)| (process, rank, ContextId(context), node))
    });
    Ok(contexts.map(move |(process, rank, context, &Node { kind, place, function, .. })| {
        let texts: &(Arc<str>, Arc<str>) =
            known.entry((kind, place, function)).or_insert_with(|| {
                let (place, labels) = (catalogue.places.get(place), &catalogue.labels);
                let function = function.map(|id| catalogue.functions.get(id).clone());
                (
                    function.unwrap_or_else(|| labels.name(kind, place).into()),
                    labels.site(place).into(),
                )
            });
        let (name, site) = texts.clone();
        Label { process, rank, context, name, site }
    }))
}

/// A row for each of their data objects.
pub fn objects<'a>(
    run: &Run,
    names: &'a Names,
    processes: &[&'a String],
) -> Result<impl Iterator<Item = tables::ObjectLabel> + use<'a>> {
    Ok(identified(run, processes)?.into_iter().flat_map(|(name, process, rank)| {
        let objects = names.objects.get(name).into_iter().flatten().cloned();
        objects.map(move |(object, name)| tables::ObjectLabel { process, rank, object, name })
    }))
}

/// Each with its `process` and `rank` columns.
fn identified<'a>(run: &Run, processes: &[&'a String]) -> Result<Vec<(&'a String, u64, u32)>> {
    processes.iter().map(|&name| Ok((name, process_id(name), run.rank(name)?))).collect()
}

/// What the rows of one job have in common.
pub struct JobRows<'a> {
    job: u32,
    blocks: Blocks,
    /// In order of rank: its `process` column, and its contexts.
    ranks: Vec<(u64, &'a [Node])>,
}

impl<'a> JobRows<'a> {
    pub fn new(job: u32, world: &World, names: &'a Names) -> Self {
        let ranks = world.ranks.iter().map(|rank| match rank {
            Some(rank) => (process_id(&rank.process), names.nodes(&rank.process)),
            None => (0, &[][..]),
        });
        Self { job, blocks: world.blocks, ranks: ranks.collect() }
    }

    /// `start` is when the job's first process started.
    #[inline]
    pub fn wait(&self, wait: Wait, start: i64) -> tables::Wait {
        let since_start = |time: i64| time.saturating_sub(start).max(0) as u64;
        let origin = wait.origin.as_ref();
        let why = origin.and_then(|it| it.why.as_deref());
        tables::Wait {
            process: self.ranks[self.blocks.place(wait.rank)].0,
            rank: wait.rank,
            job: self.job,
            thread: wait.thread,
            context: ContextId(wait.context),
            start_ns: since_start(wait.start),
            duration_ns: wait.wait_ns,
            partner: wait.partner,
            origin: origin.map(|it| it.origin),
            origin_rank: origin.map(|it| it.rank),
            origin_start_ns: origin.map(|it| since_start(it.start)),
            delay_ns: origin.map(|it| it.delay_ns),
            charged_ns: origin.map(|it| it.wait_ns),
            worked_ns: why.map(|it| it.causes.work_ns),
            preempted_ns: why.map(|it| it.causes.preempted_ns),
            blocked_ns: why.map(|it| it.causes.blocked_ns),
            faults_ns: why.map(|it| it.causes.faults_ns),
            io_ns: why.map(|it| it.io_ns),
        }
    }

    /// `origins` are in order of rank.
    pub fn origins(&self, origins: &[(Key, Origin)]) -> impl Iterator<Item = RankOrigin> {
        origins.chunk_by(|a, b| a.0.rank == b.0.rank).flat_map(move |own| {
            let contexts = Contexts::new(self.ranks[self.blocks.place(own[0].0.rank)].1);
            own.iter().map(move |(key, origin)| self.origin(key, origin, &contexts))
        })
    }

    fn origin(&self, key: &Key, origin: &Origin, contexts: &Contexts) -> RankOrigin {
        let at = |place: Option<u32>| contexts.places.get(&place?).copied();
        let (region, team, late) = match key.within {
            Where::Own { region, team } => (region, team, None),
            Where::Thread(late) => (late.region, Some(late.team), Some(late)),
            Where::Tool => (None, None, None),
        };
        let [worked_ns, preempted_ns, blocked_ns, faults_ns] = origin.causes.parts();
        RankOrigin {
            process: self.ranks[self.blocks.place(key.rank)].0,
            rank: key.rank,
            job: self.job,
            origin: key.id(),
            thread: key.thread,
            context: contexts.sites.get(&key.site).copied().unwrap_or_default(),
            region: at(region),
            parallel: at(team),
            barrier: at(late.map(|it| it.barrier)),
            late_thread: late.map(|it| it.thread),
            outer_thread: late.and_then(|it| it.outer_thread),
            wait_ns: origin.wait_ns,
            delay_ns: origin.delay_ns,
            worked_ns,
            preempted_ns,
            blocked_ns,
            faults_ns,
            io_ns: origin.io_ns,
            file: at(origin.file),
            tool_ns: origin.tool_ns,
            executions: origin.executions,
            usual_ns: origin.usual_ns as u64,
            worst_ns: origin.worst_ns,
            worst_start_ns: origin.worst_start as u64,
            delay_counts: origin.delay_counts.clone(),
            delay_sums_ns: origin.delay_sums_ns.clone(),
        }
    }

    /// `None` if the row is not of this job's contexts. It must have all of the job.
    pub fn restore(&self, row: RankOrigin) -> Option<(Key, Origin)> {
        let (_, nodes) = self.ranks.get(row.rank as usize)?;
        let place = |context: Option<ContextId>| Some(nodes.get(context?.index())?.place);
        let (region, team) = (place(row.region), place(row.parallel));
        let within = match row.late_thread {
            None => Where::Own { region, team },
            Some(thread) => {
                let (barrier, team, outer_thread) = (place(row.barrier)?, team?, row.outer_thread);
                Where::Thread(LateThread { barrier, team, region, outer_thread, thread })
            }
        };
        let site = nodes.get(row.context.index())?.site?;
        let origin = Origin {
            delay_ns: row.delay_ns,
            causes: Causes::new([row.worked_ns, row.preempted_ns, row.blocked_ns, row.faults_ns]),
            io_ns: row.io_ns,
            file: place(row.file),
            tool_ns: row.tool_ns,
            wait_ns: row.wait_ns,
            delay_counts: row.delay_counts,
            delay_sums_ns: row.delay_sums_ns,
            executions: row.executions,
            worst_ns: row.worst_ns,
            worst_start: row.worst_start_ns as i64,
            usual_ns: row.usual_ns as f64,
        };
        Some((Key { rank: row.rank, thread: row.thread, site, within }, origin))
    }
}

/// A process's first context at each place, and at each site.
#[derive(Default)]
struct Contexts {
    places: FxHashMap<u32, ContextId>,
    sites: FxHashMap<u32, ContextId>,
}

impl Contexts {
    fn new(nodes: &[Node]) -> Self {
        let mut contexts = Self::default();
        for (at, node) in nodes.iter().enumerate().rev() {
            contexts.places.insert(node.place, ContextId(at as u32));
            contexts.sites.extend(node.site.map(|site| (site, ContextId(at as u32))));
        }
        contexts
    }
}
