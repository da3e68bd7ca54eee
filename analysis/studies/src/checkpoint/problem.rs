//! From flags, a run and files to one model.

use std::collections::BTreeSet;

use anyhow::{Context, Result, bail, ensure};
use laggard_checkpoint::{Level, MOST_COUNT, Model, Schedule, Storage};
use laggard_dump::Run;
use laggard_report::checkpoints::{self, Found, Measured};
use laggard_words::shorten;

use super::failures::{Failures, History};
use super::{Options, machine, units};

/// A model of a job's failures and checkpoints, and what is fixed of its schedule.
pub struct Problem {
    /// The levels.
    pub model: Model,
    /// Where the levels came from, if from tiers.
    pub storage: Option<Storage>,
    /// The job's, if known.
    pub nodes: Option<f64>,
    /// In seconds, if it was given.
    pub interval: Option<f64>,
    /// If they were given.
    pub counts: Option<Vec<u32>>,
    /// What the run does.
    pub current: Option<Schedule>,
    /// The run's levels.
    pub measured: Vec<Measured>,
    /// Where the rate came from, if from Slurm.
    pub history: Option<History>,
    /// What makes it less sure.
    pub warnings: Vec<String>,
}

/// One `--level`.
#[derive(Clone, Copy, Default)]
struct Given {
    failures: Option<Failures>,
    cost: Option<f64>,
    restart: Option<f64>,
    latency: Option<f64>,
}

impl Given {
    fn parse(fields: &str, number: usize) -> Result<Self> {
        let mut given = Self::default();
        for item in fields.split(',').filter(|item| !item.trim().is_empty()) {
            let (key, text) = item.split_once('=').unwrap_or((item, ""));
            let key = key.trim().to_lowercase().replace('_', "-");
            let field = format!("level {number}: {}", shorten(&key, 40));
            let is_repeated = match (&*key, Failures::parse(&key, &field, text)) {
                (_, Some(failures)) => given.failures.replace(failures?).is_some(),
                ("cost" | "overhead", _) => {
                    given.cost.replace(units::time(&field, text)?).is_some()
                }
                ("restart", _) => given.restart.replace(units::time(&field, text)?).is_some(),
                ("latency", _) => given.latency.replace(units::time(&field, text)?).is_some(),
                _ => bail!(
                    "{field} is not one of rate, mtbf, node-rate, node-mtbf, share, cost, restart and latency"
                ),
            };
            ensure!(!is_repeated, "{field} repeats what an earlier field gave");
        }
        Ok(given)
    }

    /// What was given wins over what was measured.
    fn level(&self, rate: f64, measured: Option<&Measured>, number: usize) -> Result<Level> {
        let measured = measured.cloned().unwrap_or_default();
        let cost = self.cost.or(measured.stop_s).with_context(|| {
            format!("level {number}: cost is missing; give it, or a run that marks checkpoints or has a --region")
        })?;
        let latency = self.latency.or(measured.latency_s);
        let written = self.cost.or(measured.overhead_s).unwrap_or(cost) + latency.unwrap_or(0.0);
        let restart = self.restart.or(measured.restart_s).unwrap_or(written);
        Ok(Level { rate, cost, restart, latency })
    }
}

fn counts(list: &str) -> Result<Vec<u32>> {
    let words = list.split(',').map(str::trim).filter(|word| !word.is_empty());
    words.map(|word| word.parse().ok()).collect::<Option<_>>().with_context(|| {
        format!(
            "counts must be whole numbers from 0 to {MOST_COUNT}, and are \"{}\"",
            shorten(list, 40)
        )
    })
}

/// The run's schedule, given the numbers of the model's levels. `None` if it lacks the last.
fn schedule(found: &Found, numbers: &[u32]) -> Option<Schedule> {
    let count = |number| found.levels.iter().find(|it| it.level == number).map_or(0, |it| it.stops);
    let (last, lower) = numbers.split_last()?;
    let is_copy = found.stops().all(|it| it.level != *last);
    let mut higher = Some(count(*last) as f64).filter(|it| *it > 0.0)?;
    let mut counts = vec![0; lower.len()];
    for (at, number) in lower.iter().enumerate().rev() {
        let copied = if is_copy && at + 1 == lower.len() { higher } else { 0.0 };
        let own = (count(*number) as f64 - copied).max(0.0);
        counts[at] = ((own / higher).round() as u32).min(MOST_COUNT);
        higher += own;
    }
    Some(Schedule { interval: found.interval_s?, counts })
}

impl Problem {
    /// Reads the run and files that the options name.
    pub fn of(options: &Options) -> Result<Self> {
        let (mut warnings, mut nodes) = (Vec::new(), options.nodes.map(f64::from));
        let machine = options.storage.as_ref().map(|it| machine::read(it, nodes)).transpose()?;
        nodes = machine.as_ref().map(|(storage, _)| storage.nodes).or(nodes);
        let mut found = Found::default();
        if let Some(path) = &options.run {
            let is_toml = path.extension().is_some_and(|it| it == "toml") && path.is_file();
            ensure!(!is_toml, "{} is not a run; give it after --storage", path.display());
            let run = Run::open(path)?;
            found = checkpoints::of(&run, &options.regions, &options.restart_regions)?;
            ensure!(
                !found.levels.is_empty(),
                "{} has no checkpoints; mark them with laggard_checkpoint_begin and _end, or name one with --region",
                path.display()
            );
            let hosts = run.processes().iter().map(|it| Ok(run.process(it)?.0.host));
            nodes = nodes.or(Some(hosts.collect::<Result<BTreeSet<_>>>()?.len() as f64));
        }
        let read = |path: &std::path::PathBuf| History::read(path, options, &mut warnings);
        let history = options.sacct.as_ref().map(read).transpose()?;
        let all = [("mtbf", &options.mtbf), ("node-mtbf", &options.node_mtbf)]
            .into_iter()
            .find_map(|(key, text)| Failures::parse(key, key, text.as_ref()?))
            .transpose()?
            .or(history.as_ref().map(History::rate));

        // A run may leave numbers out. Flags that are no more than its levels stand for those.
        let flags = &options.levels;
        let count = machine.as_ref().map_or(flags.len(), |(_, levels)| levels.len());
        let mut numbers: Vec<u32> = found.levels.iter().map(|it| it.level).collect();
        if count > numbers.len() {
            numbers = (1..=(count as u32).max(numbers.last().map_or(0, |last| *last))).collect();
        }
        ensure!(
            !numbers.is_empty(),
            "level is missing; give one, as in --mtbf 36h --cost 5m, or a run, or --storage"
        );
        let (model, storage) = match machine {
            Some((mut storage, failures)) => {
                ensure!(numbers.len() == count, "the run has more levels than the storage file");
                for (scheme, rate) in
                    storage.schemes.iter_mut().zip(Failures::rates(&failures, all, nodes)?)
                {
                    scheme.node_rate = rate / storage.nodes;
                }
                (storage.model()?, Some(storage))
            }
            None => {
                let given = flags.iter().zip(1..).map(|(it, number)| Given::parse(it, number));
                let mut given = given.collect::<Result<Vec<_>>>()?;
                given.resize(numbers.len(), Given::default());
                let failures: Vec<_> = given.iter().map(|it| it.failures).collect();
                let rates = Failures::rates(&failures, all, nodes)?;
                let levels = numbers.iter().enumerate().map(|(at, number)| {
                    given[at].level(
                        rates[at],
                        found.levels.iter().find(|it| it.level == *number),
                        at + 1,
                    )
                });
                (Model::new(levels.collect::<Result<_>>()?)?, None)
            }
        };
        let current = schedule(&found, &numbers);
        if options.run.is_some() && current.is_none() {
            let has_last = |it: &Measured| Some(&it.level) == numbers.last() && it.stops > 0;
            warnings.push(match found.levels.iter().any(has_last) {
                true => "the run's checkpoints fill all its time, so the gain over it is unknown",
                false => "the run took no checkpoint of the last level, so the gain over it is unknown",
            }.into());
        }
        let interval =
            options.interval.as_ref().map(|it| units::time("interval", it)).transpose()?;
        let counts = options.counts.as_deref().map(counts).transpose()?;
        let measured = found.levels;
        Ok(Self { model, storage, nodes, interval, counts, current, measured, history, warnings })
    }
}
