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

pub use catalogue::Catalogue;
pub use model::{Group, Job, RankRow, Stuck};
pub use summary::Summary;

use crate::progress::Progress;
use crate::ranks::{Clocks, World};
use crate::resolve::Resolver;
use reader::{Reader, State};

pub struct Across {
    engine: Engine,
    state: State,
}

impl Across {
    pub fn new(run: &Run, world: World) -> Result<Self> {
        let clocks = Clocks::estimate(run, &world)?;
        let clock = |rank| Clock { domain: clocks.domain(rank), error_ns: clocks.error_ns(rank) };
        Ok(Self {
            engine: Engine::new((0..world.size()).map(clock).collect()),
            state: State::new(world, clocks),
        })
    }

    /// Reads what is new. `world` is the same job, as of now; `is_running` says which of its ranks
    /// may still write more.
    pub fn update(
        &mut self,
        run: &Run,
        world: World,
        resolver: &mut Resolver,
        is_running: &dyn Fn(u32) -> bool,
    ) -> Result<Summary<'_>> {
        self.state.world = world;
        let (state, progress) = (&mut self.state, Progress::start("matching MPI calls", None));
        self.engine.advance(&mut Reader { run, resolver, is_running, state, progress })?;
        self.state.solve_steps();
        summary::summarise(run, resolver, &mut self.state, self.engine.outcome())
    }
}
