//! `laggard io ingest`: adds logs and runs to a store, a batch at a time.

use std::num::NonZeroUsize;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use laggard_dump::Run;
use rustc_hash::FxHashSet;
use serde::Serialize;

use super::centre::{self, Centre};
use super::inputs::{Input, Inputs};
use super::store::rows::{self, Entry};
use super::store::{Batch, Store, Writer, tables};
use super::{Reader, from_run};
use crate::draft::Interruption;
use crate::progress::Progress;
use crate::terminal::{plural, print, print_json, say};

/// A batch ends with this many rows, which bounds memory, or after that long, which bounds what a
/// kill can cost.
const BATCH_ROWS: usize = 100_000;
const BATCH_TIME: Duration = Duration::from_secs(30);

#[derive(clap::Args)]
pub struct Arguments {
    /// Darshan logs, runs, and directories that hold them at any depth
    #[arg(required_unless_present_any = ["sacct", "lmt"], value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    /// The store, which is created or added to
    #[arg(short, long, value_name = "STORE", visible_alias = "store")]
    output: PathBuf,
    /// How many to read at once [default: one for each CPU]
    #[arg(long, value_name = "N")]
    threads: Option<NonZeroUsize>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    centre: centre::Arguments,
    #[command(flatten)]
    reader: Reader,
}

/// The fields are the keys of the JSON.
#[derive(Default, Serialize)]
struct Outcome {
    added: u64,
    known: u64,
    skipped: Vec<String>,
    with_slurm: u64,
    with_lmt: u64,
    jobs: u64,
}

struct Work<'a> {
    arguments: &'a Arguments,
    centre: Centre,
    interruption: Interruption,
}

pub fn main(arguments: &Arguments) -> Result<ExitCode> {
    let (inputs, centre) = (Inputs::under(&arguments.inputs)?, Centre::read(&arguments.centre)?);
    ensure!(
        arguments.inputs.is_empty() || inputs.all.len() + inputs.errors.len() > 0,
        "found no run, and no file named *.darshan"
    );
    let work = Work { arguments, centre, interruption: Interruption::watch()? };
    let outcome = work.add(inputs);
    let outcome =
        outcome.with_context(|| format!("cannot add to {}", arguments.output.display()))?;
    let Outcome { added, known, skipped, with_slurm, with_lmt, jobs } = &outcome;
    if arguments.json {
        print_json(&outcome)?;
    } else {
        let (added, skipped) = (plural(*added, "job"), skipped.len());
        print(&format!(
            "Added {added}; {known} known already, {skipped} skipped. The store has {jobs}.\n"
        ))?;
        if !work.centre.slurm.is_empty() {
            print(&format!("Found {} in sacct's output.\n", plural(*with_slurm, "job")))?;
        }
        if work.centre.lmt.is_some() {
            print(&format!("Found the servers' load for {}.\n", plural(*with_lmt, "job")))?;
        }
    }
    ensure!(!work.interruption.has_come(), "interrupted; the same command goes on from here");
    ensure!(skipped.is_empty() || added + known > 0, "nothing could be read");
    Ok(ExitCode::SUCCESS)
}

impl Work<'_> {
    fn add(&self, Inputs { mut all, errors, .. }: Inputs) -> Result<Outcome> {
        errors.iter().for_each(|error| say(error));
        let mut writer = Writer::open(&self.arguments.output)?;
        let mut outcome = Outcome { skipped: errors, ..Outcome::default() };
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
        Ok(Outcome { jobs: keys.len() as u64, ..outcome })
    }

    /// Gives the jobs that are there already what the centre's files say about them.
    fn join(&self, store: &Store, outcome: &mut Outcome) -> Result<()> {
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
                    .inspect_err(|error| say(error));
                let count = entry.as_ref().map_or(1, |it| it.rows.iter().map(Vec::len).sum());
                rows.fetch_add(count, Relaxed);
                read.push((at, entry));
                progress.advance(1);
            }
            read
        };
        let threads = self.arguments.threads.or(std::thread::available_parallelism().ok());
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
            return Ok(Entry::of(&self.arguments.reader.log(path)?, path, &[], &self.centre));
        }
        let run = Run::open(path)?;
        let is_over = crate::liveness::running(&run)?.is_empty();
        ensure!(is_over, "{} is still running; add it when it has ended", path.display());
        let (job, report) = (from_run::read(&run)?, crate::report::in_full(&run)?);
        Ok(Entry::of(&job, path, &report.origins, &self.centre))
    }
}
