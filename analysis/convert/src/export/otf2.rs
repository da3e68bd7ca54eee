//! An OTF2 archive, with a location for each thread.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use laggard_dump::tables::SETTINGS;
use laggard_formats::otf2::{Clock, Record, Region, Role, Writer};
use laggard_record::{Communication, Kind, Operation, WORLD};
use laggard_run::imported::ORIGIN_SETTING;
use laggard_run::ranks::World;
use laggard_words::plural;
use rustc_hash::{FxHashMap, FxHashSet};

use super::nesting::{self, Step};
use super::source::{Name, Source};
use super::times::Times;

/// Stands for regions that have no spans. That one ended between two calls matters to their steps.
const UNTRACED: &str = "(untraced region)";

struct Export {
    writer: Writer,
    ranks: u32,
    /// By Laggard's id: OTF2's, and the members seen so far.
    communicators: FxHashMap<u64, (u32, BTreeSet<u64>)>,
    /// The present rank's requests for collectives, whose completions are not written.
    collectives: FxHashSet<u64>,
    /// The earliest event of a process that is no rank.
    first_other_ns: u64,
}

pub fn write(source: &mut Source, wanted: Option<usize>) -> Result<()> {
    let times = Times::of(&source.run)?;
    let world = match (&times.worlds[..], wanted) {
        ([], None) => &World::default(),
        ([only], None) => only,
        (all, Some(number)) if (1..=all.len()).contains(&number) => &all[number - 1],
        (all, _) => bail!(
            "the run holds {}; choose with --world, from 1 for the earliest",
            plural(all.len() as u64, "MPI job")
        ),
    };
    let mut others: BTreeSet<_> = source.run.processes().iter().cloned().collect();
    for (_, member) in times.worlds.iter().flat_map(World::present) {
        others.remove(&member.process);
    }
    let mut export = Export {
        writer: Writer::create(source.draft.path(), world.size())?,
        ranks: world.size(),
        communicators: FxHashMap::default(),
        collectives: FxHashSet::default(),
        first_other_ns: u64::MAX,
    };
    export.communicators.insert(WORLD, (0, (0..world.size().into()).collect()));
    let mut locations = Vec::new();
    for (rank, member) in (0..).zip(&world.ranks) {
        let host = member.as_ref().map_or("unknown", |member| &member.row.host);
        export.writer.begin_process(host, &format!("MPI Rank {rank}"));
        let main = match member {
            Some(member) => export.process(source, &times, &member.process, Some(rank))?,
            None => None,
        };
        locations.push(main.map_or_else(|| export.writer.begin_thread("thread 0"), Ok)?);
    }
    let mut is_empty = locations.is_empty();
    for process in others {
        let (row, _) = source.run.process(&process)?;
        export.writer.begin_process(&row.host, &format!("Process {}", row.pid));
        is_empty &= export.process(source, &times, &process, None)?.is_none();
    }
    if is_empty {
        bail!("the run has no trace, as in summary mode, and OTF2 cannot read an empty archive");
    }
    let members: BTreeMap<_, _> = export.communicators.into_values().collect();
    let members: Vec<Vec<u64>> = members.into_values().map(Vec::from_iter).collect();
    Ok(export.writer.finish(
        clock(source, &times, world, export.first_other_ns)?,
        &locations,
        &members,
    )?)
}

/// Time 0 is what `laggard steps` takes for it in the run, unless an event comes before that.
fn clock(source: &Source, times: &Times, world: &World, first_other_ns: u64) -> Result<Clock> {
    let starts = world.present().map(|(_, it)| times.axis(&it.process)(it.row.start_ns));
    let offset_ns = starts.min().unwrap_or(0).min(first_other_ns);
    let unix_ns = u64::try_from(times.start_unix_ns).ok().map(|start| start + offset_ns);
    let Some((_, first)) = world.present().next().filter(|_| world.is_imported()) else {
        return Ok(Clock { offset_ns, unix_ns });
    };
    let settings = source.run.read(&SETTINGS, &first.process)?;
    let origin = settings.iter().find(|setting| setting.name == ORIGIN_SETTING);
    let offset_ns = origin.and_then(|setting| setting.value.parse().ok()).unwrap_or(0);
    Ok(Clock { offset_ns, unix_ns: None })
}

fn region(name: &Name) -> Region {
    let role = match name.kind {
        Kind::Root | Kind::Region | Kind::Io => Role::User,
        Kind::Mpi => Role::Mpi,
        Kind::Parallel => Role::Parallel,
        Kind::Loop => Role::Loop,
        Kind::Sections => Role::Sections,
        Kind::Single => Role::Single,
        Kind::Barrier => Role::Barrier,
        Kind::Task => Role::Task,
        Kind::Taskwait => Role::Taskwait,
        Kind::Critical => Role::Critical,
        _ => Role::OtherConstruct,
    };
    // An MPI function is one region, wherever it is called from.
    let site = name.file.clone().zip(name.line).filter(|_| role != Role::Mpi);
    Region { name: name.text.clone(), role, site }
}

impl Export {
    /// Returns the location that communicated most, or else the first.
    fn process(
        &mut self,
        source: &mut Source,
        times: &Times,
        process: &str,
        rank: Option<u32>,
    ) -> Result<Option<u64>> {
        let (names, axis) = (source.names(process)?, times.axis(process));
        let mut regions = vec![None; names.len()];
        let mut threads: Vec<(u64, u64)> = Vec::new();
        self.collectives.clear();
        if rank.is_some() && source.run.process(process)?.0.dropped > 0 {
            source.warn("OTF2 cannot mark lost messages, so later ones may be paired wrongly");
        }
        let timelines = nesting::sort(source, process, &names, |_| Ok(()))?;
        nesting::walk(source, timelines, &names, |step| {
            let (context, ns, rows, is_entry) = match step {
                Step::Thread { name, .. } => {
                    threads.push((self.writer.begin_thread(&name)?, 0));
                    return Ok(());
                }
                Step::Untraced(ns) => {
                    let region = Region { name: UNTRACED.into(), role: Role::User, site: None };
                    let id = self.writer.region(region);
                    self.writer.write(axis(ns), Record::Enter(id))?;
                    return Ok(self.writer.write(axis(ns), Record::Leave(id))?);
                }
                Step::Enter(context, ns, rows) => (context, ns, rows, true),
                Step::Leave(context, ns, rows) => (context, ns, rows, false),
            };
            let (name, time) = (&names[context.index()].0, axis(ns));
            let id =
                *regions[context.index()].get_or_insert_with(|| self.writer.region(region(name)));
            if rank.is_none() {
                self.first_other_ns = self.first_other_ns.min(time);
            }
            if is_entry {
                self.writer.write(time, Record::Enter(id))?;
            }
            for row in rows {
                let Some(record) = rank.and_then(|rank| self.record(rank, name, row, is_entry))
                else {
                    continue;
                };
                self.writer.write(time, record)?;
                threads.last_mut().into_iter().for_each(|(_, records)| *records += 1);
            }
            if !is_entry {
                self.writer.write(time, Record::Leave(id))?;
            }
            Ok(())
        })?;
        if threads.iter().filter(|(_, records)| *records > 0).count() > 1 {
            source.warn("several threads of a rank communicate; `laggard steps` and `import` read only the busiest from OTF2");
        }
        Ok(threads.iter().rev().max_by_key(|(_, records)| *records).map(|(location, _)| *location))
    }

    /// What a row gives at its call's entry, or at its exit.
    fn record(
        &mut self,
        rank: u32,
        name: &Name,
        row: &Communication,
        is_entry: bool,
    ) -> Option<Record> {
        let peer = row.peer.map(|peer| peer.0).filter(|&peer| peer < self.ranks);
        let communicator = row.communicator.map(|id| {
            let next = self.communicators.len() as u32;
            let (id, members) = self.communicators.entry(id).or_insert((next, BTreeSet::new()));
            members.extend([rank].into_iter().chain(peer).map(u64::from));
            *id
        });
        let (request, bytes) = (row.request, row.bytes.unwrap_or(u64::MAX));
        let envelope = || Some((peer?, communicator?, row.tag? as u32, bytes));
        Some(match (row.operation, is_entry) {
            (Operation::Send, true) => Record::Send(envelope()?, request),
            (Operation::Post, true) => Record::Post(request?),
            (Operation::Receive, false) => Record::Receive(envelope()?, request),
            (Operation::Done | Operation::Cancel, false) if self.collectives.remove(&request?) => {
                return None;
            }
            (Operation::Done, false) => Record::SendDone(request?),
            (Operation::Cancel, false) => Record::Cancel(request?),
            (operation, true) if operation.is_collective() => {
                self.collectives.extend(request);
                communicator.map(|_| Record::CollectiveBegin)?
            }
            (operation, false) if operation.is_collective() => {
                Record::collective_end(&name.text, communicator?, peer)
            }
            _ => return None,
        })
    }
}
