//! The analysis across a job's ranks, which can follow their files as they grow.

mod catalogue;
mod model;
mod reader;
mod stuck;
mod summary;
mod unfinished;
mod warnings;

use anyhow::Result;
use laggard_dump::Run;
use laggard_origins::{Clock, Engine};
use laggard_progress::Progress;
use laggard_run::ranks::{Clocks, Deadline, World};
use laggard_run::resolve::Resolver;

pub(crate) use catalogue::Catalogue;
pub use model::{ClockRow, Efficiency, Group, Job, PathShare, RankRow, Stuck};
use reader::{Reader, State};
pub(crate) use summary::Summary;

pub(crate) struct Across {
    engine: Engine,
    state: State,
    /// The clocks are aligned up to this time.
    aligned_until: i64,
}

impl Across {
    pub fn new(run: &Run, world: World, deadline: &mut Deadline) -> Result<Self> {
        let (clocks, aligned_until) = Clocks::estimate_by(run, &world, deadline)?;
        let clock = |rank| Clock { domain: clocks.domain(rank), error_ns: clocks.error_ns(rank) };
        Ok(Self {
            engine: Engine::new((0..world.size()).map(clock).collect()),
            state: State::new(world, clocks),
            aligned_until,
        })
    }

    /// Reads what is new, as far as there is time. `world` is the same job, as of now; `is_running` says which of its ranks
    /// may still write more.
    pub fn update(
        &mut self,
        run: &Run,
        world: World,
        resolver: &mut Resolver,
        is_running: &dyn Fn(u32) -> bool,
        deadline: &mut Deadline,
    ) -> Result<Summary<'_>> {
        self.state.world = world;
        let (state, progress) = (&mut self.state, Progress::start("matching MPI calls", None));
        let mut reader = Reader { run, resolver, is_running, state, progress };
        let goes_on = |time| time <= self.aligned_until && deadline.allows_step();
        let is_whole = self.engine.advance_while(&mut reader, goes_on)?;
        drop(reader);
        self.state.solve_steps();
        summary::summarise(run, resolver, &mut self.state, self.engine.outcome(), !is_whole)
    }
}
