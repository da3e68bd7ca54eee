//! A run's MPI ranks, as streams of calls on one clock.

mod actions;
mod calls;
mod clocks;
mod deadline;

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use laggard_dump::Run;
use laggard_dump::tables::{NAMES, PROCESSES, Process};

pub use actions::{Actions, Functions, action};
pub use calls::Calls;
pub use clocks::Clocks;
pub use deadline::Deadline;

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
    pub row: Process,
}

/// The processes of one `MPI_COMM_WORLD`. A script may start several, one after another.
#[derive(Clone)]
pub struct World {
    /// By rank. `None` for one that left no files.
    pub ranks: Vec<Option<Rank>>,
}

impl World {
    /// Each of a run's worlds, earliest first.
    pub fn all(run: &Run) -> Result<Vec<Self>> {
        let mut groups: BTreeMap<_, Vec<(u32, Rank)>> = BTreeMap::new();
        for process in run.processes() {
            let (row, rank) = run.process(process)?;
            let Some(size) = row.ranks else { continue };
            ensure!(
                rank < size && size <= MAX_RANKS,
                run.damaged(&PROCESSES, process, format!("it is rank {rank} of {size}"))
            );
            groups
                .entry((row.world.clone(), size))
                .or_default()
                .push((rank, Rank { process: process.clone(), row }));
        }
        let (mut worlds, mut places) = (Vec::new(), 0);
        for ((_, size), mut members) in groups {
            // Where the launcher does not tell worlds apart, each rank's k-th process is in the k-th.
            members.sort_by_key(|(_, member)| member.row.start_unix_ns);
            let (first, mut seen) = (worlds.len(), vec![0; size as usize]);
            for (rank, member) in members {
                let at = first + seen[rank as usize];
                seen[rank as usize] += 1;
                if at == worlds.len() {
                    places += size as usize;
                    let why = format!("over {MOST_MISSING} ranks of its job left no files");
                    ensure!(
                        places <= run.processes().len() + MOST_MISSING,
                        run.damaged(&PROCESSES, &member.process, why)
                    );
                    worlds.push(Self { ranks: vec![None; size as usize] });
                }
                worlds[at].ranks[rank as usize] = Some(member);
            }
        }
        worlds.sort_by_key(|world| world.present().map(|(_, rank)| rank.row.start_unix_ns).min());
        Ok(worlds)
    }

    /// The number of ranks, with those that left no files.
    pub fn size(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// Whether it was made from another tool's trace.
    pub fn is_imported(&self) -> bool {
        self.present().all(|(_, rank)| rank.row.clock == crate::imported::CLOCK)
    }

    /// The ranks that left files.
    pub fn present(&self) -> impl Iterator<Item = (u32, &Rank)> {
        (0..).zip(&self.ranks).filter_map(|(number, rank)| Some((number, rank.as_ref()?)))
    }
}

/// Whether a call without a name is damage. Otherwise the rank's calls end there, for now.
pub fn has_all_names(run: &Run, rank: &Rank) -> bool {
    run.has_finished(&rank.process) && !run.is_cut(&NAMES, &rank.process).unwrap_or(false)
}
