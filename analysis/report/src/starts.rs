//! When each process and each job began. All of a report's times count from the first.

use std::collections::HashMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_run::ranks::World;

use crate::across::Summary;

#[derive(Default)]
pub struct Starts(HashMap<String, u64>);

impl Starts {
    /// By the hosts' times of day.
    pub fn of(run: &Run) -> Result<Self> {
        let start = |process: &String| Ok((process.clone(), run.process(process)?.0.start_unix_ns));
        let mut starts: HashMap<String, u64> =
            run.processes().iter().map(start).collect::<Result<_>>()?;
        let first_ns = starts.values().min().copied().unwrap_or(0);
        starts.values_mut().for_each(|start_ns| *start_ns -= first_ns);
        Ok(Self(starts))
    }

    pub fn of_process(&self, process: &str) -> u64 {
        self.0.get(process).copied().unwrap_or(0)
    }

    /// Places a job's ranks by its common clock, which is better. Returns when the job began.
    pub fn align(&mut self, world: &World, summary: &Summary) -> u64 {
        let job_ns = world.present().map(|(_, it)| self.of_process(&it.process)).min().unwrap_or(0);
        for ((_, rank), row) in world.present().zip(&summary.job.by_rank) {
            self.0.insert(rank.process.clone(), job_ns.saturating_add(row.start_ns));
        }
        job_ns
    }
}
