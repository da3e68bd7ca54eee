//! The two ends of a tuned run: the hints that it is given from a store, and its return to that store.

use std::collections::BTreeMap;
use std::io::{ErrorKind, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, bail};
use laggard_io::darshan::MOST_BYTES;
use laggard_io::hints::{Trial, WITH_GAPS};
use laggard_io::tuning::Choice;
use laggard_record::HintsPlan;
use laggard_run::draft::Interruption;

use super::ingest::Ingestion;
use super::inputs::Inputs;
use super::store::{Busy, Store, is_unused, rows};
use super::{Centre, Reader};

/// A variable has limited room. The files that have been seen most often come first.
const MOST_FILES: usize = 100;
/// How long a run waits for its turn at the store, as when the jobs of an array end together.
const PATIENCE: Duration = Duration::from_secs(2);
/// In the run, while it lasts.
const PLAN_FILE: &str = ".tuning";

fn plans(trials: &[(String, Trial)]) -> Vec<HintsPlan> {
    let (mut by_pattern, mut by_key) =
        (BTreeMap::<_, Vec<_>>::new(), BTreeMap::<_, BTreeMap<_, usize>>::new());
    for (key, trial) in trials {
        by_pattern.entry(&*trial.pattern).or_default().push(trial);
        *by_key.entry(key).or_default().entry(&*trial.pattern).or_default() += 1;
    }
    by_key.retain(|_, patterns| !patterns.keys().any(|it| it.ends_with(WITH_GAPS)));
    let usual = |(key, patterns): (_, BTreeMap<_, usize>)| {
        Some((key, patterns.into_iter().max_by_key(|it| it.1)?))
    };
    let mut files: Vec<_> = by_key.into_iter().filter_map(usual).collect();
    files.sort_by_key(|(_, (_, count))| std::cmp::Reverse(*count));
    let plan = |(key, (pattern, _)): (&String, (&str, usize))| {
        let Choice { hints, untuned_bandwidth } = Choice::after(pattern, &by_pattern[pattern]);
        let hints = hints.iter().map(|it| it.to_string()).collect();
        HintsPlan { key: key.clone(), untuned_bandwidth: untuned_bandwidth.unwrap_or(0.0), hints }
    };
    files.into_iter().take(MOST_FILES).map(plan).filter(|it| !it.hints.is_empty()).collect()
}

/// The value of `LAGGARD_TUNE`. A store that is not there yet has nothing to say.
///
/// Ranks that each have a launcher of their own must get the same, even if the store is changing. So the first to
/// come leaves its answer in the run.
pub fn plan(store: &Path, run: &Path) -> Result<String> {
    let path = run.join(PLAN_FILE);
    if !path.exists() {
        let is_new = !store.exists() || is_unused(store)?;
        let trials = if is_new { Vec::new() } else { rows::trials_by_key(&Store::open(store)?)? };
        let mut draft = tempfile::Builder::new().prefix(PLAN_FILE).tempfile_in(run)?;
        plans(&trials).iter().try_for_each(|plan| writeln!(draft, "{plan}"))?;
        draft.flush()?;
        match draft.persist_noclobber(&path) {
            Err(refusal) if refusal.error.kind() != ErrorKind::AlreadyExists => {
                bail!(refusal.error)
            }
            _ => {}
        }
    }
    Ok(std::fs::read_to_string(path)?)
}

/// Adds a run that has ended to the store, which is made if need be.
pub fn learn(store: &Path, run: &Path) -> Result<()> {
    let _ = std::fs::remove_file(run.join(PLAN_FILE));
    let (reader, centre) = (Reader { most_bytes: MOST_BYTES }, Centre::default());
    let ingestion =
        Ingestion { reader, centre, threads: None, interruption: Interruption::watch()? };
    let start = Instant::now();
    loop {
        match ingestion.add(Inputs::under(&[run.into()])?, store) {
            Err(error) if error.is::<Busy>() && start.elapsed() < PATIENCE => {
                std::thread::sleep(PATIENCE / 100)
            }
            outcome => return outcome.map(drop),
        }
    }
}
