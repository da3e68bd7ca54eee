//! What steps are found in: a trace, or a run.

use anyhow::Result;
use laggard_clocks::Clocks;
use laggard_formats::otf2::Trace;
use laggard_steps::{Action, Function};
use rustc_hash::FxHashMap;

use crate::trace;

pub trait Input {
    fn ranks(&self) -> u32;

    /// The functions' names, by id.
    fn names(&self) -> impl Iterator<Item = &str>;

    /// Passes on a few more of a rank's actions. Returns whether there may be more.
    fn read(&mut self, rank: u32, take: impl FnMut(Action)) -> Result<bool>;

    /// Goes back to the start of every rank.
    fn rewind(&mut self) -> Result<()>;

    /// Estimates the clocks. Nothing has been read, before or after.
    fn clocks(&mut self) -> Result<Clocks>;

    /// The corrected time that is shown as 0.
    fn origin(&self, _clocks: &Clocks) -> Result<i64> {
        Ok(0)
    }
}

pub struct TraceInput {
    trace: Trace,
    functions: Vec<Function>,
}

impl TraceInput {
    pub fn new(trace: Trace) -> Self {
        // One function may be a region for each of its sites.
        let mut ids = FxHashMap::default();
        let regions = (0..).zip(&trace.outline().regions);
        let functions =
            regions.map(|(id, it)| Function::new(*ids.entry(&it.name).or_insert(id), &it.name));
        Self { functions: functions.collect(), trace }
    }
}

impl Input for TraceInput {
    fn ranks(&self) -> u32 {
        self.trace.ranks()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.trace.outline().regions.iter().map(|it| it.name.as_str())
    }

    fn read(&mut self, rank: u32, mut take: impl FnMut(Action)) -> Result<bool> {
        Ok(self.trace.read(rank, 12, |event| {
            event.action(&self.functions).into_iter().for_each(&mut take)
        })?)
    }

    fn rewind(&mut self) -> Result<()> {
        self.trace.rewind();
        Ok(())
    }

    fn clocks(&mut self) -> Result<Clocks> {
        trace::clocks(&mut self.trace)
    }
}
