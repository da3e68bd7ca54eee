//! A run in another tool's format. `docs/guides/exports.md` describes each.

mod arrows;
mod hatchet;
mod nesting;
mod otf2;
mod packets;
mod parquet;
mod perfetto;

mod sorter;
mod source;
mod threads;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use laggard_dump::Run;
use laggard_progress::{Progress, remark};
use laggard_run::draft::Draft;

use source::Source;

/// What to write.
#[derive(Clone, Copy, PartialEq)]
#[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
pub enum Format {
    /// A directory of every table, partitioned by run
    Parquet,
    /// A file of timelines with message arrows, for ui.perfetto.dev
    Perfetto,
    /// A directory that holds traces.otf2
    Otf2,
    /// A JSON file of the call tree by rank, for GraphFrame.from_json
    Hatchet,
}

/// Makes `output`, which must not exist, and returns the file or directory to open. What it lacks is
/// told in remarks. Only Parquet takes several runs, and only OTF2 a `world`, from 1 for the earliest.
pub fn write(
    runs: &[PathBuf],
    format: Format,
    output: &Path,
    world: Option<usize>,
) -> Result<PathBuf> {
    let cannot_make = || format!("cannot make {}", output.display());
    let draft = match format {
        Format::Parquet | Format::Otf2 => Draft::new(output),
        Format::Perfetto | Format::Hatchet => Draft::of_file(output),
    };
    let draft = draft.with_context(cannot_make)?;
    for (path, name) in runs.iter().zip(parquet::run_names(runs)?) {
        let _progress = Progress::start(format!("exporting {name}"), None);
        let run = Run::open(path)?;
        let mut source = Source::new(&run, &draft)?;
        match format {
            Format::Parquet => parquet::write(&mut source, &name),
            Format::Perfetto => perfetto::write(&mut source),
            Format::Otf2 => otf2::write(&mut source, world),
            Format::Hatchet => hatchet::write(&mut source),
        }
        .with_context(cannot_make)?;
        for warning in source.finish()? {
            remark(&if runs.len() > 1 { format!("{name}: {warning}") } else { warning });
        }
    }
    draft.check_signals().and_then(|()| draft.publish()).with_context(cannot_make)?;
    Ok(if format == Format::Otf2 { output.join("traces.otf2") } else { output.into() })
}
