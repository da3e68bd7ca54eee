//! What steps are found in: a trace, or a run.

use anyhow::Result;
use laggard_clocks::Clocks;
use laggard_formats::otf2::Trace;
use laggard_steps::{Action, Function};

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
        let names = (0..).zip(&trace.outline().functions);
        Self { functions: names.map(|(id, name)| Function::new(id, name)).collect(), trace }
    }
}

impl Input for TraceInput {
    fn ranks(&self) -> u32 {
        self.trace.ranks()
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        self.trace.outline().functions.iter().map(String::as_str)
    }

    fn read(&mut self, rank: u32, mut take: impl FnMut(Action)) -> Result<bool> {
        Ok(self.trace.read(rank, 12, |event| take(event.action(&self.functions)))?)
    }

    fn rewind(&mut self) -> Result<()> {
        self.trace.rewind();
        Ok(())
    }

    fn clocks(&mut self) -> Result<Clocks> {
        trace::clocks(&mut self.trace)
    }
}
