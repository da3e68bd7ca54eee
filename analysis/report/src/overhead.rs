//! What Laggard cost the run.

use laggard_dump::tables::Process;

use crate::across::Summary;
use crate::add;

/// Sums over the processes that give an estimate. Earlier releases and other tools do not.
#[derive(Default)]
pub struct Overhead {
    added_ns: u64,
    lived_ns: u64,
}

impl Overhead {
    pub fn add(&mut self, process: &Process) {
        if let Some(added_ns) = process.overhead_ns {
            add(&mut self.added_ns, added_ns);
            add(&mut self.lived_ns, process.duration_ns);
        }
    }

    /// A rank loses its own part, and waits for other ranks while they lose theirs.
    pub fn share(&self, run_ns: u64, jobs: &[Summary]) -> Option<f64> {
        let waited_ns: f64 = jobs.iter().map(|it| it.job.tool_ns as f64).sum();
        let share = (self.added_ns as f64 + waited_ns) / self.lived_ns.max(run_ns) as f64;
        (self.lived_ns > 0).then_some(share.min(1.0))
    }
}
