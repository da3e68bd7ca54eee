//! Gives one process's samples their objects, source lines and indices.

use std::collections::HashMap;
use std::ops::Range;
use std::time::{Duration, SystemTime};

use anyhow::Result;
use laggard_dump::tables::*;
use laggard_record::{ContextId, Kind, Module};
use laggard_report::locality::Sites;
use laggard_run::source;
use laggard_run::survey::{Named, Survey};

use super::Sample;
use crate::page::names::Names;
use crate::page::rounded;

/// The calls of `laggard_track` that are remembered for one name.
const MOST_INSTANCES: usize = 4096;

struct Known {
    name: String,
    element_size: u64,
    /// Since when it was where, in order of time.
    instances: Vec<(u64, Range<u64>)>,
}

pub struct Describer {
    objects: HashMap<u32, Known>,
    contexts: Vec<Named>,
    modules: Vec<Module>,
    lines: HashMap<(u32, u64), Option<String>>,
    process: Process,
}

impl Describer {
    pub fn new(survey: &mut Survey, member: usize) -> Result<Self> {
        let (run, process) = (survey.run, survey.members[member].process);
        let sites = Sites::read(run, process, &mut survey.resolver)?;
        let mut tracked: HashMap<_, Vec<_>> = HashMap::new();
        for row in run.rows(&OBJECTS, process)? {
            let row = row?.row;
            let (Some(name), Some(size), Some(count)) = (row.name, row.element_size, row.count)
            else {
                continue;
            };
            let range = row.address..row.address.saturating_add(size.saturating_mul(count));
            let instances = tracked.entry(name).or_default();
            instances.extend((instances.len() < MOST_INSTANCES).then_some((row.time_ns, range)));
        }
        let mut bases = bases(survey, process)?;
        let known = |object: DataObject| {
            let own = object.name.as_ref().filter(|_| &*object.kind == "tracked");
            let base = bases.remove(&object.object).filter(|_| &*object.kind != "stack");
            let only = base.map(|base| vec![(0, base..base.saturating_add(object.bytes))]);
            let instances =
                own.and_then(|name| tracked.get(name).cloned()).or(only).unwrap_or_default();
            let (name, element_size) =
                (sites.object_name(&object), object.element_size.unwrap_or(1).max(1));
            (object.object, Known { name, element_size, instances })
        };
        Ok(Self {
            objects: run.read(&DATA_OBJECTS, process)?.into_iter().map(known).collect(),
            contexts: survey.names(process)?,
            modules: run.read(&MODULES, process)?,
            lines: HashMap::new(),
            process: survey.members[member].row.clone(),
        })
    }

    pub fn sum(&self, row: &Traffic, names: &mut Names) -> Sample {
        Sample {
            object: names.id(self.object(row.object).map_or("no known object", |it| &it.name)),
            line: names.id(self.context(row.context)),
            weight: row.samples as f32,
            cpu_node: row.cpu_node,
            page_node: row.page_node,
            latency: row
                .latency_cycles
                .zip(row.timed)
                .and_then(|(sum, count)| sum.checked_div(count)),
            ..Sample::default()
        }
    }

    pub fn sample(
        &mut self,
        survey: &mut Survey,
        row: &AddressSample,
        names: &mut Names,
    ) -> Sample {
        let line = row.module.zip(row.instruction).and_then(|at| self.line(survey, at));
        let object = self.object(row.object);
        let index = object.and_then(|object| {
            let holds = |(since, range): &&(u64, Range<u64>)| {
                *since <= row.time_ns && range.contains(&row.address)
            };
            let (_, range) = object.instances.iter().rfind(holds)?;
            Some((
                (row.address - range.start) / object.element_size,
                (range.end - range.start) / object.element_size,
            ))
        });
        let time = row.time_ns.saturating_sub(self.process.start_ns);
        Sample {
            object: names.id(object.map_or("no known object", |it| &it.name)),
            line: names.id(line.as_deref().unwrap_or(self.context(Some(row.context)))),
            weight: 1.0,
            cpu: row.cpu,
            cpu_node: row.cpu_node,
            page_node: row.page_node,
            index,
            latency: row.latency_cycles.map(|cycles| rounded(cycles.into())),
            time: Some(time.saturating_add_signed(survey.start_of(&self.process))),
            ..Sample::default()
        }
    }

    fn object(&self, object: Option<u32>) -> Option<&Known> {
        self.objects.get(&object?)
    }

    fn context(&self, context: Option<ContextId>) -> &str {
        let named = context.and_then(|it| self.contexts.get(it.index()));
        named.filter(|it| it.kind != Kind::Root).map_or("outside any region", |it| &it.name)
    }

    /// `None` if the program's file is gone, or has neither lines nor symbols.
    fn line(&mut self, survey: &mut Survey, at: (u32, u64)) -> Option<String> {
        let find = || {
            let module = self.modules.iter().find(|it| it.module == at.0)?;
            if source::is_ours(&module.path) {
                return Some(source::OURS.into());
            }
            let ran_at = SystemTime::UNIX_EPOCH + Duration::from_nanos(self.process.start_unix_ns);
            let found = survey.resolver.binary(module, ran_at)?.instruction(at.1);
            source::describe(found.function.as_deref(), found.file.as_deref(), found.line)
        };
        self.lines.entry(at).or_insert_with(find).clone()
    }
}

/// Where each object began, if it only ever was in one place. Its least and greatest address are
/// then as far apart as its least and greatest offset.
fn bases(survey: &Survey, process: &str) -> Result<HashMap<u32, u64>> {
    let widen = |ranges: &mut HashMap<u32, (u64, u64)>, object, (least, most): (u64, u64)| {
        let range = ranges.entry(object).or_insert((least, most));
        *range = (range.0.min(least), range.1.max(most));
    };
    let (mut offsets, mut addresses) = (HashMap::new(), HashMap::new());
    for row in survey.run.read(&LOCALITY, process)? {
        if let Some((object, range)) = row.object.zip(row.first_byte.zip(row.last_byte)) {
            widen(&mut offsets, object, range);
        }
    }
    for row in survey.run.rows(&ADDRESS_SAMPLES, process)? {
        let row = row?;
        if let Some(object) =
            row.object.filter(|it| &*row.source != "first-touch" && offsets.contains_key(it))
        {
            widen(&mut addresses, object, (row.address, row.address));
        }
    }
    let base = |(object, (least, most)): (u32, (u64, u64))| {
        let (first, last) = offsets[&object];
        Some((
            object,
            least.checked_sub(first).filter(|&base| most.checked_sub(last) == Some(base))?,
        ))
    };
    Ok(addresses.into_iter().filter_map(base).collect())
}
