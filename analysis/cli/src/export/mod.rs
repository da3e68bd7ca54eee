//! `laggard export`: a run in another tool's format. `docs/exports.md` describes each.

mod arrows;
mod hatchet;
mod nesting;
mod otf2;
mod parquet;
mod perfetto;
mod protobuf;
mod sorter;
mod source;
mod times;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::error::ErrorKind;

use crate::draft::Draft;
use crate::progress::Progress;
use crate::terminal::say;
use source::Source;

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// A directory of every table, partitioned by run
    Parquet,
    /// A file of timelines with message arrows, for ui.perfetto.dev
    Perfetto,
    /// A directory that holds traces.otf2
    Otf2,
    /// A JSON file of the call tree by rank, for GraphFrame.from_json
    Hatchet,
}

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory; for Parquet, any number of them
    #[arg(required = true, value_name = "RUN")]
    runs: Vec<PathBuf>,
    /// What to write
    #[arg(long, ignore_case = true)]
    format: Format,
    /// The file or directory to make. Nothing is overwritten
    #[arg(short, long, value_name = "PATH")]
    output: PathBuf,
    /// For OTF2, which of a run's MPI jobs, from 1 for the earliest
    #[arg(long, value_name = "N")]
    world: Option<usize>,
}

pub fn main(Arguments { runs, format, output, world }: &Arguments) -> Result<ExitCode> {
    let refuse = |why| clap::Error::raw(ErrorKind::ArgumentConflict, why).exit();
    if runs.len() > 1 && *format != Format::Parquet {
        refuse("only --format parquet takes more than one run\n");
    }
    if world.is_some() && *format != Format::Otf2 {
        refuse("only --format otf2 takes --world; the others hold all of a run's jobs\n");
    }
    let cannot_make = || format!("cannot make {}", output.display());
    let draft = match format {
        Format::Parquet | Format::Otf2 => Draft::new(output),
        Format::Perfetto | Format::Hatchet => Draft::of_file(output),
    };
    let draft = draft.with_context(cannot_make)?;
    for (path, name) in runs.iter().zip(parquet::run_names(runs)?) {
        let _progress = Progress::start(format!("exporting {name}"), None);
        let mut source = Source::open(path, &draft)?;
        match format {
            Format::Parquet => parquet::write(&mut source, &name),
            Format::Perfetto => perfetto::write(&mut source),
            Format::Otf2 => otf2::write(&mut source, *world),
            Format::Hatchet => hatchet::write(&mut source),
        }
        .with_context(cannot_make)?;
        for warning in source.finish()? {
            say(&if runs.len() > 1 { format!("{name}: {warning}") } else { warning });
        }
    }
    draft.check_signals().and_then(|()| draft.publish()).with_context(cannot_make)?;
    let made = if *format == Format::Otf2 { output.join("traces.otf2") } else { output.clone() };
    say(&format!("exported to {}", made.display()));
    Ok(ExitCode::SUCCESS)
}
