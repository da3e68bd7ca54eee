//! The analysis across a job's ranks, which can follow their files as they grow.
//!
//! Each window of calls is read once, by all cores. Two threads then take it side by side, one for
//! the origins and one for the steps, while the next is being read.

mod lateness;
mod model;
mod pauses;
mod reader;
mod stuck;
mod summary;
mod unfinished;
mod warnings;

use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::{Sender, bounded};
use laggard_dump::Run;
use laggard_origins::{Clock, Engine, Wait, Window, Windows};
use laggard_progress::Progress;
use laggard_run::ranks::{Calls, Clocks, Deadline, Rank, World};
use laggard_steps::Function;

use crate::processes::Names;
use lateness::Lateness;
pub use model::{ClockRow, Efficiency, Group, Job, PathShare, RankRow, Stuck};
use reader::{IfPresent, Reader, Reading};
pub(crate) use summary::Summary;

pub(crate) struct Across {
    world: World,
    pub clocks: Clocks,
    /// The clocks are aligned up to this time.
    aligned_until: i64,
    is_on_trust: bool,
    /// Whether some calls were only counted.
    has_gaps: bool,
    /// By rank. `None` for one that left no files.
    readings: Vec<Option<Reading>>,
    windows: Windows,
    engine: Engine,
    lateness: Lateness,
}

/// One look at a job's files.
pub(crate) struct Look<'a> {
    pub run: &'a Run,
    pub names: &'a Names,
    /// Says which ranks may still write more.
    pub is_running: &'a dyn Fn(u32) -> bool,
    pub deadline: &'a mut Deadline,
    /// Takes each window's waits.
    pub take_waits: &'a mut (dyn FnMut(Vec<Wait>) + Send),
}

impl Across {
    /// With the clocks that there is time to estimate.
    pub fn new(run: &Run, world: World, deadline: &mut Deadline) -> Result<Self> {
        let (clocks, aligned_until) = Clocks::estimate_by(run, &world, deadline)?;
        Ok(Self { aligned_until, ..Self::with_clocks(world, clocks) })
    }

    /// For a trace whose times are most likely right as they are, which saves a pass over its calls. The
    /// analysis stops if they [prove wrong](Self::has_wrong_clocks).
    pub fn on_trust(world: &World) -> Option<Self> {
        let clocks = Clocks::as_claimed(world)?;
        Some(Self { is_on_trust: true, ..Self::with_clocks(world.clone(), clocks) })
    }

    pub fn has_wrong_clocks(&self) -> bool {
        self.is_on_trust && self.engine.runs_backwards()
    }

    fn with_clocks(world: World, clocks: Clocks) -> Self {
        let clock = |rank| Clock { domain: clocks.domain(rank), error_ns: clocks.error_ns(rank) };
        let (size, is_finished) =
            (world.size(), world.present().all(|(_, rank)| rank.row.complete));
        let reading = |rank: &Rank| Reading {
            calls: Calls::new(&rank.process, size).up_to_damage(),
            outstanding: (!is_finished).then(Default::default),
            sent_bytes: 0,
            pauses: Default::default(),
        };
        Self {
            readings: world.ranks.iter().map(|rank| rank.as_ref().map(reading)).collect(),
            windows: Windows::new(size),
            engine: Engine::new((0..size).map(clock).collect()),
            lateness: Lateness::new(size),
            world,
            clocks,
            aligned_until: i64::MAX,
            is_on_trust: false,
            has_gaps: false,
        }
    }

    /// Reads what is new, as far as there is time. `world` is the same job, as of now.
    pub fn update(&mut self, world: World, look: Look) -> Result<Summary> {
        self.world = world;
        let (run, names) = (look.run, look.names);
        let gaps = pauses::gaps(run, &self.world, &self.clocks)?;
        self.windows.set_gaps(&gaps, self.clocks.start_of(&self.world));
        self.has_gaps = !gaps.is_empty();
        let changes = gaps.iter().flat_map(|gap| [gap.start, gap.end]).collect();
        for ((number, rank), reading) in
            self.world.present().zip(self.readings.iter_mut().flatten())
        {
            reading.pauses.read(
                run,
                rank,
                |time_ns| self.clocks.correct(number, time_ns),
                &changes,
            )?;
        }
        let is_whole = self.advance(look)?;
        self.summarise(run, names, !is_whole)
    }

    /// Returns whether there was time for all.
    fn advance(
        &mut self,
        Look { run, names, is_running, deadline, take_waits }: Look,
    ) -> Result<bool> {
        let Self {
            world,
            clocks,
            aligned_until,
            is_on_trust,
            readings,
            windows,
            engine,
            lateness,
            ..
        } = self;
        let ranks = (0..).zip(&world.ranks).zip(readings);
        let mut readers: Vec<_> = ranks
            .map(|((number, rank), reading)| {
                IfPresent(rank.as_ref().zip(reading.as_mut()).map(|(rank, reading)| {
                    let (nodes, is_running) = (names.nodes(&rank.process), is_running(number));
                    Reader { run, clocks, number, rank, nodes, is_running, reading }
                }))
            })
            .collect();
        let sites = (0..).zip(names.catalogue.sites.all());
        let functions: Vec<_> = sites.map(|(id, (name, ..))| Function::new(id, name)).collect();

        let (for_origins, origins_inbox) = bounded::<Arc<Window>>(1);
        let (for_steps, steps_inbox) = bounded::<Arc<Window>>(1);
        let (for_waits, waits_inbox) = bounded(2);
        std::thread::scope(|scope| {
            let takers = [for_origins, for_steps];
            let reading =
                scope.spawn(|| read(windows, &mut readers, *aligned_until, deadline, takers));
            scope.spawn(|| steps_inbox.into_iter().for_each(|it| lateness.add(&it, &functions)));
            scope.spawn(|| waits_inbox.into_iter().for_each(take_waits));
            for window in origins_inbox {
                let _ = for_waits.send(engine.add(&window));
                if *is_on_trust && engine.runs_backwards() {
                    break;
                }
            }
            drop(for_waits);
            reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }
}

/// Hands each window to all takers. Returns whether those were all the calls.
fn read(
    windows: &mut Windows,
    readers: &mut [IfPresent],
    aligned_until: i64,
    deadline: &mut Deadline,
    takers: [Sender<Arc<Window>>; 2],
) -> Result<bool> {
    let progress = Progress::start("matching MPI calls", None);
    while let Some(window) = windows.next(readers)? {
        let calls = window.ranks.iter().map(|rank| rank.visits.len() as u64).sum();
        if window.until > aligned_until || !deadline.allows(calls) {
            return Ok(false);
        }
        progress.advance(calls);
        let window = Arc::new(window);
        // A taker that is gone has ended the analysis.
        if takers.iter().any(|taker| taker.send(window.clone()).is_err()) {
            return Ok(false);
        }
    }
    Ok(true)
}
