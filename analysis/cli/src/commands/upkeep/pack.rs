//! `laggard pack`: merges a run into one compressed file for each table.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Context, Result, bail};
use laggard_dump::Run;
use laggard_dump::upkeep::{self, Lock, Packing};
use laggard_progress::Progress;
use laggard_run::draft::{Draft, Interruption};
use laggard_run::{liveness, resolve};
use laggard_units::bytes;
use laggard_words::plural;

use crate::terminal::say;

#[derive(clap::Args)]
pub struct Arguments {
    /// The run directory
    run: PathBuf,
    /// Make a packed copy here, and leave the run as it is
    #[arg(short, long, value_name = "RUN")]
    output: Option<PathBuf>,
}

pub fn main(Arguments { run: path, output }: &Arguments) -> Result<ExitCode> {
    let run = super::open(path)?;
    let _lock = Lock::take(&run)?;
    if let Some(running) = super::still_running(&liveness::running(&run)?) {
        bail!("cannot pack {}: {running}", path.display());
    }
    let Packing { before, after, kept } = match output {
        None => {
            // Source locations cannot be added to a process's rows once those are packed.
            resolve::store(&run)?;
            upkeep::pack(&run, &mut watcher(Interruption::watch()?))?
        }
        Some(output) => {
            let failure = || format!("cannot write {}", output.display());
            let draft = Draft::new(output).with_context(failure)?;
            let mut progress = watcher(draft.interruption.clone());
            let mut packing = upkeep::pack_into(&run, draft.path(), &mut progress)?;
            resolve::store(&Run::open(draft.path())?)?;
            packing.after = upkeep::pack(&Run::open(draft.path())?, &mut progress)?.after;
            draft.publish().with_context(failure)?;
            packing
        }
    };
    kept.iter().for_each(|why| say(&format!("a table was kept as it is, because {why}")));
    say(&format!(
        "packed {} of {} into {} of {} in {}",
        plural(before.0, "file"),
        bytes(before.1),
        after.0,
        bytes(after.1),
        output.as_ref().unwrap_or(path).display()
    ));
    Ok(ExitCode::SUCCESS)
}

/// Shows the table that is being packed, and says whether to go on.
fn watcher(interruption: Interruption) -> impl FnMut(&str, usize, usize) -> bool {
    let mut shown: Option<(String, usize, Progress)> = None;
    move |table, done, all| {
        shown.take_if(|(name, before, _)| name != table || done < *before);
        let (_, before, progress) = shown.get_or_insert_with(|| {
            (table.into(), 0, Progress::start(format!("packing {table}"), Some(all as u64)))
        });
        progress.advance((done - std::mem::replace(before, done)) as u64);
        !interruption.has_come()
    }
}
