//! Adds up the processes' locality tables. Objects of one kind and name are one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::*;
use laggard_record::{Context, ContextId, Kind};
use laggard_run::labels::{Labels, Place};
use laggard_run::resolve::Resolver;
use laggard_run::source::{describe, file_name};
use laggard_words::plural;

use super::judge;
use super::model::{self, Counts, InPlace, InSlice, Memory, Object, OnCpu, OnThread, Parts, Route};
use super::slowdown::{Sampled, Slowdowns};
use super::sources::{BySource, Tally};
use crate::add;

/// The stretches that are listed, for each source.
const SLICES_LISTED: usize = 32;

#[derive(Default)]
struct Gathered {
    bytes: u64,
    traffic: BySource,
    /// From the process in which it had most remote samples, and then most samples.
    first_touch: Option<((u64, u64), model::FirstTouch)>,
    /// By source, and chosen likewise.
    parts: BTreeMap<Arc<str>, ((u64, u64), Parts)>,
}

#[derive(Default)]
pub struct Locality {
    status: Option<Sampling>,
    obstacles: Vec<String>,
    all: BySource,
    objects: BTreeMap<(String, Arc<str>), Gathered>,
    /// By source, each with its barrier.
    slices: BTreeMap<Arc<str>, Vec<(InSlice, Place)>>,
    pub slowdowns: Slowdowns,
}

impl Locality {
    pub fn add(
        &mut self,
        run: &Run,
        process: &str,
        identity: &Process,
        resolver: &mut Resolver,
        contexts: &[Context],
        places: &[Place],
    ) -> Result<()> {
        let Some(row) = run.read(&SAMPLING, process)?.pop() else { return Ok(()) };
        let status = self.status.get_or_insert_default();
        status.period_ns = status.period_ns.or(row.period_ns);
        status.no_hardware = status.no_hardware.take().or(row.no_hardware);
        add(&mut status.undecoded, row.undecoded);
        add(&mut status.lost, row.lost);
        add(&mut status.lost_faults, row.lost_faults);
        self.obstacles.extend(row.obstacle.filter(|text| !self.obstacles.contains(text)));

        let (rank, sites) = (run.rank(process)?, Sites::read(run, process, resolver)?);
        let place_of = |id: ContextId| {
            let context = contexts.get(id.index()).filter(|it| it.kind != Kind::Root)?;
            Some((context.kind, places[id.index()].clone()))
        };
        let mut traffic: HashMap<u32, Vec<Traffic>> = HashMap::new();
        let rows = run.read(&LOCALITY, process)?;
        if let Some(period_ns) = row.period_ns {
            let sampled = Sampled { rank, host: &identity.host, period_ns, contexts, places };
            self.slowdowns.add(run, &sampled, &rows)?;
        }

        let mut parts = read_parts(run, process)?;
        for row in rows {
            self.all.add(&row, rank, None);
            row.object.inspect(|&object| traffic.entry(object).or_default().push(row.clone()));
        }
        let mut touches: HashMap<u32, Vec<FirstTouch>> = HashMap::new();
        for row in run.read(&FIRST_TOUCHES, process)? {
            touches.entry(row.object).or_default().push(row);
        }
        for object in run.read(&DATA_OBJECTS, process)? {
            let rows = traffic.remove(&object.object).unwrap_or_default();
            if rows.is_empty() && &*object.kind != "tracked" {
                continue;
            }
            let name = sites.object_name(&object);
            let gathered = self.objects.entry((name, object.kind.clone())).or_default();
            gathered.bytes = gathered.bytes.max(object.bytes);
            let mut own = Counts::ZERO;
            for row in &rows {
                own.add(row);
                gathered.traffic.add(row, rank, row.context.and_then(place_of));
            }
            let weight = (own.remote.unwrap_or(0), own.known());
            for (source, cpus) in parts.remove(&object.object).unwrap_or_default() {
                if gathered.parts.get(&source).is_none_or(|(best, _)| weight > *best) {
                    let elements = object.element_size.and_then(|it| object.bytes.checked_div(it));
                    gathered.parts.insert(source, (weight, Parts { rank, elements, cpus }));
                }
            }
            if gathered.first_touch.as_ref().is_none_or(|(best, _)| weight > *best)
                && let Some(touch) =
                    touches.get(&object.object).and_then(|rows| judge::toucher(rows))
            {
                let judge::Toucher { row, share, threads } = touch;
                let (site, region) =
                    (sites.name(row.module, row.instruction), region_of(row.context, contexts));
                gathered.first_touch = Some((
                    weight,
                    model::FirstTouch { site, region, thread: row.thread, share, threads },
                ));
            }
        }
        Ok(())
    }

    /// `zero_ns` is the start of the run, on the process's clock, and may have wrapped.
    pub fn add_slices(
        &mut self,
        run: &Run,
        process: &str,
        zero_ns: u64,
        places: &[Place],
    ) -> Result<()> {
        let rank = run.rank(process)?;
        for row in run.read(&SLICE_LOCALITY, process)? {
            let Some(place) = places.get(row.context.index()) else { continue };
            let SliceTraffic { step, thread, local, remote, unknown, .. } = row;
            let samples = Some(local.saturating_add(remote).saturating_add(unknown));
            let [local, remote, unknown] = [local, remote, unknown].map(Some);
            let (counts, at_ns) = (
                Counts { samples, local, remote, unknown },
                (row.start_ns.wrapping_sub(zero_ns) as i64).max(0) as u64,
            );
            let slice = InSlice { rank, thread, step, site: String::new(), at_ns, counts };
            self.slices.entry(row.source).or_default().push((slice, place.clone()));
        }
        for slices in self.slices.values_mut() {
            slices.sort_by_key(|(slice, _)| order(&slice.counts));
            slices.truncate(SLICES_LISTED);
        }
        Ok(())
    }

    pub fn finish(
        mut self,
        labels: &Labels,
        warnings: &mut Vec<String>,
    ) -> (Option<Memory>, Vec<Object>) {
        let Some(Sampling { period_ns, undecoded, lost, lost_faults, no_hardware, .. }) =
            self.status
        else {
            return (None, Vec::new());
        };
        warnings.extend(self.obstacles);
        if lost > 0 {
            warnings.push(format!(
                "{} lost, so the counts for memory are too low",
                plural(lost, "address sample")
            ));
        }
        if lost_faults > 0 {
            warnings.push(format!(
                "{} lost, so some first touches are unknown",
                plural(lost_faults, "page fault")
            ));
        }
        let (source, all) = self.all.best(period_ns.is_some());
        let slices = source.as_deref().and_then(|source| self.slices.remove(source));
        let slices = slices
            .into_iter()
            .flatten()
            .map(|(it, at)| InSlice { site: labels.site(&at), ..it })
            .collect();
        let (latency_cycles, levels) = (all.latency, all.levels());
        let route = |((cpu_node, page_node), samples)| Route { cpu_node, page_node, samples };
        let (nodes, undecoded) =
            (all.nodes.into_iter().map(route).collect(), period_ns.and(Some(undecoded)));
        let memory = Memory {
            source,
            counts: all.counts,
            period_ns,
            undecoded,
            lost,
            nodes,
            latency_cycles,
            levels,
            no_hardware,
            slices,
        };

        let objects = self.objects.into_iter().map(|((object, kind), mut gathered)| {
            let (source, tally) = gathered.traffic.best(period_ns.is_some());
            let levels = tally.levels();
            let Tally { counts, writes, places, threads, latency: latency_cycles, .. } = tally;
            let parts = source.as_deref().and_then(|it| gathered.parts.remove(it)).map(|it| it.1);
            let [writes, shared_page, shared_line, shared_address] =
                writes.map(|sum| counts.samples.and(Some(sum)));
            let mut places: Vec<InPlace> = (places.into_iter())
                .map(|(at, (counts, latency_cycles))| InPlace {
                    name: at.map(|(kind, at)| labels.name(kind, &at)),
                    counts,
                    latency_cycles,
                })
                .collect();
            places.sort_by_key(|place| order(&place.counts));
            let threads = threads
                .into_iter()
                .map(|((rank, thread), counts)| OnThread { rank, thread, counts })
                .collect();
            let (kind, bytes, first_touch) =
                (kind.to_string(), gathered.bytes, gathered.first_touch.map(|it| it.1));
            let object = Object {
                object,
                kind,
                bytes,
                source,
                counts,
                writes,
                shared_page,
                shared_line,
                shared_address,
                latency_cycles,
                levels,
                first_touch,
                parts,
                places,
                threads,
                findings: Vec::new(),
            };
            Object { findings: judge::findings(&object, &memory), ..object }
        });
        let mut objects: Vec<Object> = objects.collect();
        objects.sort_by_key(|object| order(&object.counts));
        (Some(memory), objects)
    }
}

/// Most remote samples first.
fn order(counts: &Counts) -> impl Ord + use<> {
    Reverse((counts.remote, counts.samples))
}

/// Each CPU's samples, by source.
type BySourceAndCpu = BTreeMap<Arc<str>, Vec<OnCpu>>;

/// By object.
fn read_parts(run: &Run, process: &str) -> Result<HashMap<u32, BySourceAndCpu>> {
    let nodes: HashMap<u32, _> =
        run.read(&CPUS, process)?.iter().map(|it| (it.cpu, it.node)).collect();
    let (mut rows, mut parts) = (run.read(&OBJECT_PARTS, process)?, HashMap::new());
    rows.sort_by_key(|row| row.cpu);
    for ObjectParts { source, object, cpu, samples } in rows {
        let sources: &mut BySourceAndCpu = parts.entry(object).or_default();
        let node = nodes.get(&cpu.into()).copied().flatten();
        sources.entry(source).or_default().push(OnCpu { cpu, node, samples });
    }
    Ok(parts)
}

/// The innermost annotated region at or above a context.
fn region_of(id: ContextId, contexts: &[Context]) -> Option<String> {
    let mut path =
        std::iter::successors(contexts.get(id.index()), |it| contexts.get(it.parent?.index()));
    Some(path.find(|it| it.kind == Kind::Region)?.name.as_deref()?.to_owned())
}

/// The names of a process's instructions.
pub struct Sites {
    located: HashMap<(u32, u64), Instruction>,
    modules: HashMap<u32, String>,
}

impl Sites {
    /// Finds the source of any that the run has not stored.
    pub fn read(run: &Run, process: &str, resolver: &mut Resolver) -> Result<Self> {
        let (located, modules) = (
            resolver.instructions(run, process, Default::default())?,
            run.read(&MODULES, process)?,
        );
        Ok(Self {
            located: located.into_iter().map(|it| ((it.module, it.instruction), it)).collect(),
            modules: modules.into_iter().map(|it| (it.module, it.path)).collect(),
        })
    }

    /// A variable's name, a tracked array's, or where a block was allocated.
    pub fn object_name(&self, object: &DataObject) -> String {
        let name = match (&*object.kind, &object.name) {
            ("static", Some(symbol)) => Some(laggard_symbols::variable_name(symbol)),
            ("heap", _) => self.name(object.module, object.instruction),
            (_, name) => name.as_deref().map(str::to_owned),
        };
        name.unwrap_or_else(|| object.kind.to_string())
    }

    fn name(&self, module: Option<u32>, instruction: Option<u64>) -> Option<String> {
        let (module, instruction) = module.zip(instruction)?;
        let (path, found) = (self.modules.get(&module)?, self.located.get(&(module, instruction)));
        let text =
            found.and_then(|it| describe(it.function.as_deref(), it.file.as_deref(), it.line));
        Some(text.unwrap_or_else(|| format!("{}+{instruction:#x}", file_name(path))))
    }
}
