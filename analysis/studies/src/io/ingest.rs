//! Adds logs and runs to a store, a batch at a time.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, ensure};
use laggard_dump::Run;
use laggard_progress::{Progress, remark};
use laggard_report::Report;
use laggard_run::draft::Interruption;
use laggard_run::liveness;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::centre::Centre;
use super::inputs::{Input, Inputs};
use super::store::rows::{self, Entry};
use super::store::{Batch, Store, Writer, tables};
use super::{Reader, from_run};

/// A batch ends with this many rows, which bounds memory, or after that long, which bounds what a
/// kill can cost.
const BATCH_ROWS: usize = 100_000;
const BATCH_TIME: Duration = Duration::from_secs(30);

/// What was added. The fields are the keys of the JSON.
#[derive(Default, Serialize)]
pub struct Ingested {
    /// The jobs that are new.
    pub added: u64,
    /// The inputs that the store had already.
    pub known: u64,
    /// Why, for each that could not be read.
    pub skipped: Vec<String>,
    /// The jobs that were found in the output of `sacct`.
    pub with_slurm: u64,
    /// Those whose servers' load was found.
    pub with_lmt: u64,
    /// All that the store now has.
    pub jobs: u64,
}

/// How jobs are added to a store.
pub struct Ingestion {
    /// What reads each log.
    pub reader: Reader,
    /// What is joined to every job, earlier ones too.
    pub centre: Centre,
    /// How many are read at once. By default, one for each CPU.
    pub threads: Option<NonZeroUsize>,
    /// It ends the work after the present batch.
    pub interruption: Interruption,
}

impl Ingestion {
    /// Creates the store if need be. An input that cannot be read is skipped, with a remark.
    pub fn add(&self, Inputs { mut all, errors, .. }: Inputs, store: &Path) -> Result<Ingested> {
        errors.iter().for_each(|error| remark(error));
        let mut writer = Writer::open(store)?;
        let mut outcome = Ingested { skipped: errors, ..Ingested::default() };
        let mut keys = FxHashSet::default();
        rows::sources(&writer.store, |input, key| {
            outcome.known += u64::from(all.remove(&input));
            keys.insert(key);
        })?;
        self.join(&writer.store, &mut outcome)?;

        let inputs: Vec<Input> = all.into_iter().collect();
        let progress = Progress::start("reading logs", Some(inputs.len() as u64));
        let mut rest = &inputs[..];
        while !rest.is_empty() && !self.interruption.has_come() {
            let (read, mut batch) = (self.read_some(rest, &progress), Batch::default());
            let (done, later) = rest.split_at(read.len());
            for (input, entry) in done.iter().zip(read) {
                let entry = match entry {
                    Ok(entry) => entry,
                    Err(error) => {
                        outcome.skipped.push(error);
                        continue;
                    }
                };
                // A path that is not text is never recognised, and would be listed each time.
                if input.path.to_str().is_some() || !keys.contains(&entry.key) {
                    batch.sources.push(rows::source(input, &entry.key));
                }
                if keys.insert(entry.key) {
                    outcome.added += 1;
                    outcome.with_slurm += u64::from(entry.found[0]);
                    outcome.with_lmt += u64::from(entry.found[1]);
                    batch.add(entry.date, entry.rows);
                } else {
                    outcome.known += 1;
                }
            }
            writer.commit(batch)?;
            rest = later;
        }
        Ok(Ingested { jobs: keys.len() as u64, ..outcome })
    }

    /// Gives the jobs that are there already what the centre's files say about them.
    fn join(&self, store: &Store, outcome: &mut Ingested) -> Result<()> {
        if self.centre.slurm.is_empty() && self.centre.lmt.is_none() {
            return Ok(());
        }
        let parts = store.parts(&tables::JOBS)?;
        let progress = Progress::start("joining earlier jobs", Some(parts.len() as u64));
        for part in parts.iter().take_while(|_| !self.interruption.has_come()) {
            tables::JOBS.update(part, |job| {
                let [slurm, lmt] = rows::join(job, &self.centre);
                outcome.with_slurm += u64::from(slurm);
                outcome.with_lmt += u64::from(lmt);
            })?;
            progress.advance(1);
        }
        Ok(())
    }

    /// Reads the first inputs, until there are enough for a batch. They come back in order.
    fn read_some(&self, inputs: &[Input], progress: &Progress) -> Vec<Result<Entry, String>> {
        let (next, rows, start) = (AtomicUsize::new(0), AtomicUsize::new(0), Instant::now());
        let worker = || {
            let mut read = Vec::new();
            while rows.load(Relaxed) < BATCH_ROWS
                && start.elapsed() < BATCH_TIME
                && !self.interruption.has_come()
            {
                let at = next.fetch_add(1, Relaxed);
                let Some(input) = inputs.get(at) else { break };
                let entry = catch_unwind(AssertUnwindSafe(|| self.read(input)))
                    .unwrap_or_else(|_| Err(anyhow!("internal error in {}", input.path.display())))
                    .map_err(|error| format!("{error:#}"))
                    .inspect_err(|error| remark(error));
                let count = entry.as_ref().map_or(1, |it| it.rows.iter().map(Vec::len).sum());
                rows.fetch_add(count, Relaxed);
                read.push((at, entry));
                progress.advance(1);
            }
            read
        };
        let threads = self.threads.or(std::thread::available_parallelism().ok());
        let threads = threads.map_or(1, usize::from).min(inputs.len());
        let mut read = std::thread::scope(|scope| {
            // Where no more threads may start, fewer do the work.
            let start = |_| std::thread::Builder::new().spawn_scoped(scope, worker).ok();
            let others: Vec<_> = (1..threads).map_while(start).collect();
            let mut read = worker();
            read.extend(others.into_iter().flat_map(|it| it.join().expect("panics are caught")));
            read
        });
        read.sort_unstable_by_key(|(at, _)| *at);
        read.into_iter().map(|(_, entry)| entry).collect()
    }

    fn read(&self, Input { path, .. }: &Input) -> Result<Entry> {
        if !path.is_dir() {
            return Ok(Entry::of(&self.reader.log(path)?, path, &[], &self.centre));
        }
        let run = Run::open(path)?;
        let is_over = liveness::running(&run)?.is_empty();
        ensure!(is_over, "{} is still running; add it when it has ended", path.display());
        let (job, report) = (from_run::read(&run)?, Report::of_delays(&run)?);
        Ok(Entry::of(&job, path, &report.origins, &self.centre))
    }
}
