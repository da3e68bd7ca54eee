//! Which of a run's processes are the ranks of one job.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, ensure};
use laggard_analysts::{Analyst, Blocks};
use laggard_dump::Run;
use laggard_dump::tables::{PROCESSES, Process};
use serde::{Deserialize, Serialize};

/// A larger job is a damaged file.
const MAX_RANKS: u32 = 1 << 22;
/// Each rank takes memory, even if only a number in another's file speaks for it.
const MOST_MISSING: usize = 1 << 16;

/// A process that started MPI.
#[derive(Clone)]
pub struct Rank {
    /// The name of its files.
    pub process: String,
    /// Its row in `processes`.
    pub row: Arc<Process>,
}

/// The processes of one `MPI_COMM_WORLD`, or one analyst's part of them. A script may start several worlds, one
/// after another.
#[derive(Clone, Default)]
pub struct World {
    /// Which ranks it has.
    pub blocks: Blocks,
    /// In order of rank. `None` for one that left no files.
    pub ranks: Vec<Option<Rank>>,
}

/// What decides a process's place.
#[derive(Serialize, Deserialize)]
struct Member {
    process: String,
    rank: u32,
    start_unix_ns: u64,
}

/// By the launcher's id for their world, and its size.
type Groups = BTreeMap<(Option<String>, u32), Vec<Member>>;

/// A run's ranks, and its other processes.
fn members(run: &Run) -> Result<(Groups, Vec<String>)> {
    let (mut groups, mut others) = (Groups::new(), Vec::new());
    for process in run.processes() {
        let (Process { ranks, world, start_unix_ns, .. }, rank) = run.process(process)?;
        let Some(size) = ranks else {
            others.push(process.clone());
            continue;
        };
        ensure!(
            rank < size && size <= MAX_RANKS,
            run.damaged(&PROCESSES, process, format!("it is rank {rank} of {size}"))
        );
        groups.entry((world, size)).or_default().push(Member {
            process: process.clone(),
            rank,
            start_unix_ns,
        });
    }
    Ok((groups, others))
}

/// Each world's members by rank, earliest first.
fn arrange(run: &Run, groups: Groups) -> Result<Vec<Vec<Option<Member>>>> {
    let mut worlds: Vec<Vec<Option<Member>>> = Vec::new();
    let mut room = MOST_MISSING + groups.values().map(Vec::len).sum::<usize>();
    for ((_, size), mut members) in groups {
        // Where the launcher does not tell worlds apart, each rank's k-th process is in the k-th.
        members.sort_by(|a, b| (a.start_unix_ns, &a.process).cmp(&(b.start_unix_ns, &b.process)));
        let (first, mut seen) = (worlds.len(), vec![0; size as usize]);
        for member in members {
            let rank = member.rank as usize;
            let at = first + seen[rank];
            seen[rank] += 1;
            if at == worlds.len() {
                let why = format!("over {MOST_MISSING} ranks of its job left no files");
                room = room
                    .checked_sub(size as usize)
                    .ok_or_else(|| run.damaged(&PROCESSES, &member.process, why))?;
                worlds.push((0..size).map(|_| None).collect());
            }
            worlds[at][rank] = Some(member);
        }
    }
    worlds.sort_by_cached_key(|world| world.iter().flatten().map(|it| it.start_unix_ns).min());
    Ok(worlds)
}

/// An analyst's block of a world.
fn own<'a>(world: &'a [Option<Member>], analyst: &Analyst) -> &'a [Option<Member>] {
    let ranks = analyst.blocks(world.len() as u32).own();
    &world[ranks.start as usize..ranks.end as usize]
}

impl World {
    /// Each of a run's worlds, earliest first.
    pub fn all(run: &Run) -> Result<Vec<Self>> {
        let worlds = arrange(run, members(run)?.0)?;
        worlds.iter().map(|world| Self::read(run, world, &Analyst::alone())).collect()
    }

    /// Opens an analyst's part of a run, which has its block of each world. The first also has the processes that
    /// are no ranks.
    pub fn open_own(path: &Path, analyst: &Analyst) -> Result<(Run, Vec<Self>)> {
        let some = Run::open_share(path, analyst.number(), analyst.count())?;
        let (own_groups, others) = members(&some)?;
        let mut groups = Groups::new();
        for (world, members) in analyst.share(own_groups)?.into_iter().flatten() {
            groups.entry(world).or_default().extend(members);
        }
        let (worlds, mut names) = (arrange(&some, groups)?, analyst.gather(others)?.concat());
        names.extend(
            worlds
                .iter()
                .flat_map(|world| own(world, analyst))
                .flatten()
                .map(|it| it.process.clone()),
        );
        let run = some.with_only(names)?;
        let worlds =
            worlds.iter().map(|world| Self::read(&run, world, analyst)).collect::<Result<_>>()?;
        Ok((run, worlds))
    }

    fn read(run: &Run, world: &[Option<Member>], analyst: &Analyst) -> Result<Self> {
        let rank = |Member { process, .. }: &Member| {
            anyhow::Ok(Rank { process: process.clone(), row: run.process(process)?.0.into() })
        };
        let ranks = own(world, analyst).iter().map(|member| member.as_ref().map(rank).transpose());
        Ok(Self {
            blocks: analyst.blocks(world.len() as u32),
            ranks: ranks.collect::<Result<_>>()?,
        })
    }

    /// An analyst's part of it, which it must have all of.
    pub fn part_for(&self, analyst: &Analyst) -> Self {
        let blocks = analyst.blocks(self.size());
        Self { blocks, ranks: blocks.own().map(|rank| self.rank(rank).cloned()).collect() }
    }

    /// The number of all its ranks, with those that left no files.
    pub fn size(&self) -> u32 {
        self.blocks.ranks()
    }

    /// Whether it was made from another tool's trace.
    pub fn is_imported(&self) -> bool {
        self.present().all(|(_, rank)| rank.row.clock == crate::imported::CLOCK)
    }

    /// `None` if it left no files, or is another analyst's.
    pub fn rank(&self, number: u32) -> Option<&Rank> {
        self.blocks
            .own()
            .contains(&number)
            .then(|| self.ranks[self.blocks.place(number)].as_ref())?
    }

    /// The ranks that left files.
    pub fn present(&self) -> impl Iterator<Item = (u32, &Rank)> {
        self.blocks
            .own()
            .zip(&self.ranks)
            .filter_map(|(number, rank)| Some((number, rank.as_ref()?)))
    }
}
