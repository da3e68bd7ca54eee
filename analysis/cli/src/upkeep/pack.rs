//! `laggard pack`: merges a run into one compressed file for each table.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use laggard_dump::Run;
use laggard_dump::upkeep::{self, Lock, Packing};

use crate::draft::{Draft, Interruption};
use crate::terminal::{bytes, plural, say, shorten};
use crate::{liveness, resolve};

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
            let mut line = Line::new(Interruption::watch()?);
            upkeep::pack(&run, &mut |table, done, all| line.show(table, done, all))?
        }
        Some(output) => {
            let failure = || format!("cannot write {}", output.display());
            let draft = Draft::new(output).with_context(failure)?;
            let mut line = Line::new(draft.interruption.clone());
            let mut progress = |table: &str, done, all| line.show(table, done, all);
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

/// A line of progress on a terminal, which is erased at the end.
struct Line {
    interruption: Interruption,
    /// When it is next drawn; never, without a terminal.
    due: Option<Instant>,
    is_drawn: bool,
}

impl Line {
    fn new(interruption: Interruption) -> Self {
        let due = std::io::stderr().is_terminal().then(Instant::now);
        Self { interruption, due, is_drawn: false }
    }

    /// Returns whether to go on.
    fn show(&mut self, table: &str, done: usize, all: usize) -> bool {
        if self.due.is_some_and(|due| due <= Instant::now()) {
            let text =
                format!("\rpacking {}: process {} of {all}\x1b[K", shorten(table, 30), done + 1);
            let _ = std::io::stderr().write_all(text.as_bytes());
            (self.due, self.is_drawn) = (Some(Instant::now() + Duration::from_millis(200)), true);
        }
        !self.interruption.has_come()
    }
}

impl Drop for Line {
    fn drop(&mut self) {
        if self.is_drawn {
            let _ = std::io::stderr().write_all(b"\r\x1b[K");
        }
    }
}
