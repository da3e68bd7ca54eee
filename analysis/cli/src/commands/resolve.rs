//! `laggard resolve`: stores a run's source locations in it.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use laggard_run::losses::Losses;
use laggard_run::{Run, resolve};

use crate::terminal::say;

/// Less than the library waits for this command, so that there is time left to resolve.
const PATIENCE: Duration = Duration::from_secs(2);

/// Returns once `count` ranks have closed their files and none is open, or patience runs out.
fn await_ranks(path: &Path, count: usize) -> Result<()> {
    let (start, mut closed) = (Instant::now(), HashMap::new());
    while count > 0 && start.elapsed() < PATIENCE {
        let run = Run::open(path)?;
        for process in run.processes() {
            if !closed.contains_key(process) && run.has_finished(process) {
                closed.insert(process.clone(), run.rank(process)?);
            }
        }
        let ranks: HashSet<&u32> = closed.values().collect();
        if ranks.len() >= count && closed.len() == run.processes().len() {
            break;
        }
        std::thread::sleep((start.elapsed() / 8).max(Duration::from_millis(2)));
    }
    Ok(())
}

pub fn main(path: &Path, ranks: usize) -> Result<ExitCode> {
    await_ranks(path, ranks)?;
    let run = Run::open(path)?;
    let resolver = resolve::store(&run)?;
    if run.processes().is_empty() && run.lost().is_empty() {
        say("the run is incomplete: nothing was recorded");
    }
    Losses::of(&run)?.warnings.iter().for_each(|warning| say(warning));
    resolver.warnings.iter().for_each(|warning| say(warning));
    resolver
        .store_error
        .map_or(Ok(()), Err)
        .with_context(|| format!("cannot write to {}", path.display()))?;
    Ok(if resolver.warnings.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
