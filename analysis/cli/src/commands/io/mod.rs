//! `laggard io`: from Darshan logs and recorded runs to the cause of slow I/O, and to a store of jobs.

mod diagnose;
mod ingest;
mod summary;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use laggard_io::{Zone, darshan};
use laggard_studies::Decimal;
use laggard_studies::io::{Centre, Reader, Sources};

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
struct Limit {
    /// Refuse a log that needs more memory than this
    #[arg(long, value_name = "MIB", default_value_t = (darshan::MOST_BYTES >> 20) as u32)]
    max_memory: u32,
}

impl Limit {
    fn reader(&self) -> Reader {
        Reader { most_bytes: (self.max_memory as usize) << 20 }
    }
}

#[derive(clap::Args)]
#[group(id = "centre")]
struct CentreFiles {
    /// The output of Slurm's sacct. It may be repeated
    #[arg(long, value_name = "FILE")]
    sacct: Vec<PathBuf>,
    /// The columns of sacct's output, if it has no header
    #[arg(long, value_name = "A,B")]
    sacct_format: Option<String>,
    /// LMT's database as SQLite, or one of its tables as CSV. It may be repeated
    #[arg(long, value_name = "FILE")]
    lmt: Vec<PathBuf>,
    /// The zone of the times in those files, such as Europe/Berlin or -07:00 [default: this machine's]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    time_zone: Option<Zone>,
    /// The decimal mark in LMT's CSV files, where they leave it in doubt
    #[arg(long, value_name = "MARK")]
    decimal: Option<Decimal>,
}

impl CentreFiles {
    fn read(&self) -> Result<Centre> {
        Centre::read(&Sources {
            sacct: self.sacct.clone(),
            sacct_format: self.sacct_format.clone(),
            lmt: self.lmt.clone(),
            zone: self.time_zone.clone().unwrap_or_default(),
            decimal: self.decimal,
        })
    }
}
