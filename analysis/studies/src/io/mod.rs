//! From Darshan logs and recorded runs to the cause of slow I/O, and to a store of jobs.

mod centre;
mod diagnose;
mod from_run;
mod ingest;
mod inputs;
mod requests;
mod store;
mod totals;
pub mod tuning;
mod words;

use std::path::Path;

use anyhow::Result;
use laggard_dump::Run;
use laggard_io::{Job, darshan};

pub use centre::{Centre, Sources};
pub use diagnose::Outcome;
pub use from_run::read as job_of_run;
pub use ingest::{Ingested, Ingestion};
pub use inputs::Inputs;
pub use store::{Peer, Store};
pub use totals::Totals;
pub use words::{Words, advice, ns, rate, sharing, time};

/// Reads jobs.
pub struct Reader {
    /// A log that needs more memory than this is refused.
    pub most_bytes: usize,
}

impl Reader {
    fn log(&self, path: &Path) -> Result<Job> {
        darshan::read(path, self.most_bytes)
    }

    /// A log, or a run that has recorded I/O.
    pub fn job(&self, path: &Path) -> Result<Job> {
        if !path.is_dir() {
            return self.log(path);
        }
        let is_log = |it: std::fs::DirEntry| inputs::is_log(&it.path());
        anyhow::ensure!(
            !path.read_dir().into_iter().flatten().flatten().any(is_log)
                || path.join(laggard_dump::JOB_FILE).exists(),
            "{} is a directory of logs; name one, or put them all in a store with `laggard io ingest`",
            path.display()
        );
        let job = from_run::read(&Run::open(path)?)?;
        let path = path.display();
        anyhow::ensure!(
            !job.records.is_empty(),
            "{path} has no I/O; record with `laggard run --io`"
        );
        Ok(job)
    }
}
