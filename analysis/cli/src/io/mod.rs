//! `laggard io`: from Darshan logs and recorded runs to the cause of slow I/O, and to a store of jobs.

mod centre;
mod diagnose;
mod from_run;
mod ingest;
mod inputs;
pub mod page;
mod store;
mod summary;
mod text;
mod words;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use laggard_dump::Run;
use laggard_io::{Job, darshan};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print the totals of a Darshan log or a run
    Summary(summary::Arguments),
    /// Find the files that kept a job waiting, why, and what to try
    Diagnose(diagnose::Arguments),
    /// Add Darshan logs and runs to a Parquet store, for questions about many jobs
    Ingest(ingest::Arguments),
}

pub fn main(command: &Command) -> Result<ExitCode> {
    match command {
        Command::Summary(arguments) => summary::main(arguments),
        Command::Diagnose(arguments) => diagnose::main(arguments),
        Command::Ingest(arguments) => ingest::main(arguments),
    }
}

#[derive(clap::Args)]
struct Reader {
    /// Refuse a log that needs more memory than this
    #[arg(long, value_name = "MIB", default_value_t = (darshan::MOST_BYTES >> 20) as u32)]
    max_memory: u32,
}

impl Reader {
    fn log(&self, path: &Path) -> Result<Job> {
        darshan::read(path, (self.max_memory as usize) << 20)
    }

    /// A log, or a run that has recorded I/O.
    fn job(&self, path: &Path) -> Result<Job> {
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
