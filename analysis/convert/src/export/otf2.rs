//! An OTF2 archive, with a location for each thread.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail};
use laggard_dump::tables::THREADS;
use laggard_formats::otf2::{Clock, Communicator, Record, Writer};
use laggard_formats::{Region, Site};
use laggard_record::{Communication, Kind, Operation, WORLD};
use laggard_run::imported;
use laggard_run::ranks::World;
use laggard_run::times::Times;
use laggard_words::plural;
use rustc_hash::FxHashMap;

use super::nesting::{self, Step};
use super::source::{Name, Source};
use super::threads::{Part, Threads};

/// Stands for regions that have no spans. That one ended between two calls matters to their steps.
const UNTRACED: &str = "(untraced region)";

struct Export {
    writer: Writer,
    ranks: u32,
    /// By Laggard's id: OTF2's, and the members seen so far.
    communicators: FxHashMap<u64, (u32, BTreeSet<u64>)>,
    /// By OTF2's id, which they share with those.
    teams: BTreeMap<u32, Vec<u64>>,
    /// By the present rank's request, the record that completes each open collective.
    collectives: FxHashMap<u64, Record>,
    /// The earliest event of a process that is no rank.
    first_other_ns: u64,
}

pub fn write(source: &mut Source, wanted: Option<usize>) -> Result<()> {
    let times = Times::of(source.run)?;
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
    let mut threads = u64::from(world.size());
    for process in source.run.processes() {
        threads += source.run.read(&THREADS, process)?.len() as u64;
    }
    let mut export = Export {
        writer: Writer::create(source.draft.path(), threads)?,
        ranks: world.size(),
        communicators: FxHashMap::default(),
        teams: BTreeMap::new(),
        collectives: FxHashMap::default(),
        first_other_ns: u64::MAX,
    };
    if world.size() > 0 {
        export.communicators.insert(WORLD, (0, (0..world.size().into()).collect()));
    }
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
    let of_ranks = export.communicators.into_values();
    let of_ranks = of_ranks.map(|(id, ranks)| (id, Communicator::Ranks(Vec::from_iter(ranks))));
    let teams = export.teams.into_iter().map(|(id, members)| (id, Communicator::Team(members)));
    let members = Vec::from_iter(BTreeMap::from_iter(of_ranks.chain(teams)).into_values());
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
    Ok(match imported::origin_ns(source.run, world)? {
        Some(offset_ns) => Clock { offset_ns, unix_ns: None },
        None => Clock { offset_ns, unix_ns },
    })
}

fn region(name: &Name) -> Region {
    let known = |text: String| Some(text).filter(|it| !it.is_empty());
    let (function, callers) = name.caller.clone().unwrap_or_default();
    let line = name.file.clone().zip(name.line);
    let site = Site { line, function: known(function), callers: known(callers) };
    Region { name: name.text.clone(), kind: name.kind, site }
}

impl Export {
    fn next_communicator(&self) -> u32 {
        (self.communicators.len() + self.teams.len()) as u32
    }

    /// Returns the location that communicated most, or else the first.
    fn process(
        &mut self,
        source: &mut Source,
        times: &Times,
        process: &str,
        rank: Option<u32>,
    ) -> Result<Option<u64>> {
        let (names, axis) = (source.names(process)?, times.axis(process));
        let mut threads = Threads::of(source, process, &names)?;
        let first_team = self.next_communicator();
        self.teams.extend((first_team..).take(threads.teams.len()).map(|id| (id, Vec::new())));
        self.collectives.clear();
        if rank.is_some() && source.run.process(process)?.0.dropped > 0 {
            source.warn("OTF2 cannot mark lost messages, so later ones may be paired wrongly");
        }
        let mut regions = vec![None; names.len()];
        // By timeline, its location and its number of MPI's records.
        let (mut locations, mut timeline) = (BTreeMap::<u32, (u64, u64)>::new(), 0);
        // The team of each open parallel region.
        let mut parts = Vec::new();
        let timelines = nesting::sort(source, process, &names, &threads.lanes, |_| Ok(()))?;
        nesting::walk(source, timelines, &names, |step| {
            let (context, ns, rows, is_entry) = match step {
                Step::Thread { timeline: next, name } => {
                    timeline = next;
                    locations.insert(timeline, (self.writer.begin_thread(&name)?, 0));
                    return Ok(());
                }
                Step::Untraced(ns) => return self.untraced(axis(ns)),
                Step::Enter(context, ns, rows) => (context, ns, rows, true),
                Step::Leave(context, ns, rows) => (context, ns, rows, false),
            };
            let (name, time) = (&names[context.index()].0, axis(ns));
            let id =
                *regions[context.index()].get_or_insert_with(|| self.writer.region(region(name)));
            if rank.is_none() {
                self.first_other_ns = self.first_other_ns.min(time);
            }
            if is_entry && name.kind == Kind::Parallel {
                let part = threads.part(timeline, ns)?;
                if let Some(Part { team, thread }) = part {
                    if thread == 0 {
                        self.writer.write(time, Record::Fork(threads.teams[team].len() as u32))?;
                    }
                    self.writer.write(time, Record::TeamBegin(first_team + team as u32))?;
                }
                parts.push(part);
            }
            if is_entry {
                self.writer.write(time, Record::Enter(id))?;
            }
            for row in rows {
                if let Some(record) = rank.and_then(|rank| self.record(rank, name, row, is_entry)) {
                    self.writer.write(time, record)?;
                    locations.entry(timeline).and_modify(|(_, records)| *records += 1);
                }
            }
            if !is_entry {
                self.writer.write(time, Record::Leave(id))?;
            }
            if let Some(Some(part)) = parts.pop_if(|_| !is_entry && name.kind == Kind::Parallel) {
                self.writer.write(time, Record::TeamEnd(first_team + part.team as u32))?;
                if part.thread == 0 {
                    self.writer.write(time, Record::Join)?;
                }
            }
            Ok(())
        })?;
        for (id, members) in (first_team..).zip(&threads.teams) {
            self.teams
                .insert(id, members.iter().filter_map(|it| Some(locations.get(it)?.0)).collect());
        }
        if locations.values().filter(|(_, records)| *records > 0).count() > 1 {
            source.warn("several threads of a rank communicate; `laggard steps` reads only the busiest from OTF2");
        }
        Ok(locations
            .values()
            .rev()
            .max_by_key(|(_, records)| *records)
            .map(|(location, _)| *location))
    }

    fn untraced(&mut self, time: u64) -> Result<()> {
        let region = Region { name: UNTRACED.into(), kind: Kind::Region, site: Site::default() };
        let id = self.writer.region(region);
        self.writer.write(time, Record::Enter(id))?;
        Ok(self.writer.write(time, Record::Leave(id))?)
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
            let next = self.next_communicator();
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
            (Operation::Done, false) => {
                self.collectives.remove(&request?).unwrap_or(Record::SendDone(request?))
            }
            (Operation::Cancel, false) => match self.collectives.remove(&request?) {
                Some(end) => end,
                None => Record::Cancel(request?),
            },
            (operation, _) if operation.is_collective() => {
                let end =
                    Record::collective_end(&name.text, operation, (communicator?, peer), request);
                match (request, is_entry) {
                    (None, true) => Record::CollectiveBegin,
                    (None, false) => end,
                    (Some(request), true) => {
                        self.collectives.insert(request, end);
                        Record::CollectiveRequest(request)
                    }
                    (Some(_), false) => return None,
                }
            }
            _ => return None,
        })
    }
}
