//! The analysis across a job's ranks, which can follow their files as they grow. Each analyst has one for its
//! block of them.

mod model;
mod pauses;
mod reader;
mod stuck;
mod summary;
mod unfinished;
mod warnings;

use anyhow::Result;
use crossbeam_channel::bounded;
use laggard_analysts::Analyst;
use laggard_dump::Run;
use laggard_origins::{Clock, Engine, Wait, Window, Windows};
use laggard_progress::Progress;
use laggard_run::ranks::{Calls, Clocks, Deadline, Rank, World};

use crate::names::Names;
pub use model::{ClockRow, Efficiency, Group, Job, PathShare, RankRow, Stuck};
use reader::{IfPresent, Reader, Reading};
pub(crate) use summary::{Found, Summary};

pub(crate) struct Across {
    world: World,
    pub clocks: Clocks,
    /// When the job's first process started.
    pub start: i64,
    /// The clocks are aligned up to this time.
    aligned_until: i64,
    is_on_trust: bool,
    /// Whether some calls were only counted.
    has_gaps: bool,
    /// In order of rank. `None` for one that left no files.
    readings: Vec<Option<Reading>>,
    windows: Windows,
    engine: Engine,
}

/// One look at a job's files.
pub(crate) struct Look<'a> {
    pub analyst: &'a Analyst,
    pub run: &'a Run,
    pub names: &'a Names,
    /// Says which ranks may still write more.
    pub is_running: &'a dyn Fn(u32) -> bool,
    pub deadline: &'a mut Deadline,
    /// Takes each window's waits.
    pub take_waits: &'a mut (dyn FnMut(Vec<Wait>) -> Result<()> + Send),
}

impl Across {
    /// With the clocks that there is time to estimate.
    pub fn new(
        analyst: &Analyst,
        run: &Run,
        world: World,
        deadline: &mut Deadline,
    ) -> Result<Self> {
        let (clocks, aligned_until) = Clocks::estimate_by(analyst, run, &world, deadline)?;
        Ok(Self { aligned_until, ..Self::with_clocks(analyst, world, clocks)? })
    }

    /// For a trace whose times are most likely right as they are, which saves a pass over its calls. The
    /// analysis stops if they [prove wrong](Self::has_wrong_clocks).
    pub fn on_trust(analyst: &Analyst, world: &World) -> Result<Option<Self>> {
        let Some(clocks) = Clocks::as_claimed(analyst, world)? else { return Ok(None) };
        Ok(Some(Self { is_on_trust: true, ..Self::with_clocks(analyst, world.clone(), clocks)? }))
    }

    pub fn has_wrong_clocks(&self) -> bool {
        self.is_on_trust && self.engine.runs_backwards()
    }

    fn with_clocks(analyst: &Analyst, world: World, clocks: Clocks) -> Result<Self> {
        let clock = |rank| Clock { domain: clocks.domain(rank), error_ns: clocks.error_ns(rank) };
        let is_unfinished = analyst.any(world.present().any(|(_, rank)| !rank.row.complete))?;
        let reading = |rank: &Rank| Reading {
            calls: Calls::new(&rank.process, world.size()).up_to_damage(),
            outstanding: is_unfinished.then(Default::default),
            sent_bytes: 0,
            pauses: Default::default(),
        };
        Ok(Self {
            readings: world.ranks.iter().map(|rank| rank.as_ref().map(reading)).collect(),
            windows: Windows::new(world.blocks),
            engine: Engine::new(analyst, (0..world.size()).map(clock).collect()),
            start: analyst.least(clocks.start_of(&world))?.unwrap_or(0),
            world,
            clocks,
            aligned_until: i64::MAX,
            is_on_trust: false,
            has_gaps: false,
        })
    }

    /// Reads what is new, as far as there is time. `world` is the same job, as of now.
    pub fn update(&mut self, world: World, look: Look) -> Result<Found> {
        self.world = world;
        let Look { analyst, run, names, .. } = look;
        let gaps = pauses::gaps(analyst, run, &self.world, &self.clocks)?;
        self.windows.set_gaps(&gaps, self.start);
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
        self.summarise(analyst, run, names, !is_whole)
    }

    /// Returns whether there was time for all.
    fn advance(
        &mut self,
        Look { analyst, run, names, is_running, deadline, take_waits }: Look,
    ) -> Result<bool> {
        let Self { world, clocks, aligned_until, is_on_trust, readings, windows, engine, .. } =
            self;
        let ranks = world.blocks.own().zip(&world.ranks).zip(readings);
        let mut readers: Vec<_> = ranks
            .map(|((number, rank), reading)| {
                IfPresent(rank.as_ref().zip(reading.as_mut()).map(|(rank, reading)| {
                    let (nodes, is_running) = (names.nodes(&rank.process), is_running(number));
                    Reader { run, clocks, number, rank, nodes, is_running, reading }
                }))
            })
            .collect();
        let progress = analyst.is_first().then(|| Progress::start("matching MPI calls", None));
        let mut is_whole = true;
        let mut read = || {
            let Some(window) = windows.next(analyst, &mut readers)? else { return Ok(None) };
            is_whole =
                !analyst.any(window.until > *aligned_until || !deadline.allows(window.calls))?;
            progress.iter().for_each(|progress| progress.advance(window.calls));
            Ok(is_whole.then_some(window))
        };
        let mut solve = |window: Window| {
            let waits = engine.add(analyst, &window)?;
            Ok((!(*is_on_trust && engine.runs_backwards())).then_some(waits))
        };
        if analyst.is_alone() && rayon::current_num_threads() > 1 {
            side_by_side(read, solve, take_waits)?;
        } else {
            while let Some(window) = read()?
                && let Some(waits) = solve(window)?
            {
                take_waits(waits)?;
            }
        }
        Ok(is_whole)
    }
}

/// An analyst that is alone reads the next window, and writes the last one's waits, on other threads. `None` ends it.
fn side_by_side(
    mut read: impl FnMut() -> Result<Option<Window>> + Send,
    mut solve: impl FnMut(Window) -> Result<Option<Vec<Wait>>>,
    write: impl FnMut(Vec<Wait>) -> Result<()> + Send,
) -> Result<()> {
    let ((for_solver, windows), (for_writer, waits)) = (bounded(1), bounded(2));
    std::thread::scope(|scope| {
        let reading = scope.spawn(move || {
            while read()?.is_some_and(|window| for_solver.send(window).is_ok()) {}
            Ok(())
        });
        let writing = scope.spawn(|| waits.into_iter().try_for_each(write));
        for window in windows {
            if solve(window)?.is_none_or(|waits| for_writer.send(waits).is_err()) {
                break;
            }
        }
        drop(for_writer);
        [reading, writing]
            .into_iter()
            .try_for_each(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}
