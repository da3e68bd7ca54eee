//! Gathers the trials of many processes and runs, by loop and case.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use laggard_dump::Run;
use laggard_dump::tables::{POLICY_FEATURES, POLICY_LOOPS, POLICY_TRIALS, PolicyMix, SETTINGS};
use laggard_learn::policies::{Case, Loop};
use laggard_learn::statistics::median;
use laggard_policy::{MAX_FEATURES, MAX_POLICIES, Signature};
use laggard_progress::Progress;
use laggard_run::resolve::Resolver;
use laggard_symbols::CLASSES;
use laggard_words::{plural, shorten};

/// Each process's trials, by the bits of their features.
type ByFeatures = BTreeMap<Vec<u64>, Vec<Case>>;

const MOST_CASES: usize = 100_000;
const THREADS: &str = "OMP_NUM_THREADS";
/// A median of fewer trials follows the noise.
const FEWEST_TRIALS: u64 = 5;

pub struct Trials {
    pub runs: usize,
    /// In order of name, with their cases in order of size. A mix has the number of instructions,
    /// and then the share of each other class.
    pub loops: Vec<Loop>,
    pub warnings: Vec<String>,
}

#[derive(Default)]
struct Gathered {
    /// Each loop without its cases, and each case as every process found it.
    loops: BTreeMap<Signature, (Loop, ByFeatures)>,
    cases: usize,
    /// The cases in which a process did not get to every policy.
    unfinished: u64,
    /// The values of `OMP_NUM_THREADS`.
    threads: BTreeSet<String>,
    resolver: Resolver,
}

impl Trials {
    /// Fails unless there is something to learn from.
    pub fn of_all(paths: &[PathBuf]) -> Result<Self> {
        let (paths, mut gathered) = (laggard_run::runs::named(paths)?, Gathered::default());
        let progress = Progress::start("reading runs", Some(paths.len() as u64));
        let mut without = Vec::new();
        for path in &paths {
            without.extend((!gathered.add(&Run::open(path)?)?).then_some(path.display()));
            progress.advance(1);
        }
        let lack = without.first().map(|first| match without.len() - 1 {
            0 => format!("{first} has no trials"),
            more => format!("{first} and {} have no trials", plural(more as u64, "other run")),
        });
        let mut trials = gathered.finish(paths.len() - without.len());
        match lack {
            Some(lack) if trials.runs == 0 => {
                bail!(
                    "{lack}; record a program whose loops declare policies with `laggard run --explore`"
                )
            }
            _ if trials.loops.is_empty() => bail!(
                "no loop ran often enough at one size to try all its policies; run more steps, or declare fewer policies"
            ),
            _ => trials.warnings.extend(lack),
        }
        Ok(trials)
    }

    pub fn of_one(run: &Run) -> Result<Option<Self>> {
        let mut gathered = Gathered::default();
        Ok(gathered.add(run)?.then(|| gathered.finish(1)))
    }

    pub fn has_mixes(&self) -> bool {
        self.loops.iter().any(|it| !it.mix.is_empty())
    }
}

impl Gathered {
    /// Returns whether the run has trials.
    fn add(&mut self, run: &Run) -> Result<bool> {
        let mut has_trials = false;
        for process in run.processes().iter().filter(|it| run.has(&POLICY_TRIALS, it)) {
            self.add_process(run, process)?;
            has_trials = true;
        }
        Ok(has_trials)
    }

    fn add_process(&mut self, run: &Run, process: &str) -> Result<()> {
        // In this order, so that a process that is still running has every case and loop.
        let trials = run.read(&POLICY_TRIALS, process)?;
        let features = run.read(&POLICY_FEATURES, process)?;
        let loops = run.read(&POLICY_LOOPS, process)?;
        let mixes = self.resolver.mixes(run, process)?;
        let threads = run.read(&SETTINGS, process)?.into_iter().find(|it| it.name == THREADS);
        self.threads.insert(threads.map_or("unset".into(), |it| shorten(it.value.trim(), 20)));
        let features: HashMap<_, _> = features
            .chunk_by(|a, b| a.case_id == b.case_id)
            .map(|it| (it[0].case_id, it))
            .collect();
        let mixes: HashMap<_, _> =
            mixes.chunk_by(|a, b| a.loop_id == b.loop_id).map(|it| (it[0].loop_id, it)).collect();
        let loops: HashMap<_, _> = loops.iter().map(|it| (it.loop_id, it)).collect();
        let impossible = || run.damaged(&POLICY_TRIALS, process, "it has a case that cannot be");
        // A name must stay one line of the model's file.
        let line = |name: &String| name.replace(char::is_control, "\u{fffd}");

        for rows in trials.chunk_by(|a, b| a.case_id == b.case_id) {
            let features = features.get(&rows[0].case_id).copied().unwrap_or_default();
            let is_sound = rows.len() <= MAX_POLICIES
                && features.len() <= MAX_FEATURES
                && features.iter().all(|it| it.value.is_finite());
            let own = loops.get(&rows[0].loop_id).filter(|_| is_sound).ok_or_else(impossible)?;
            if rows.iter().any(|it| it.latest_ns.is_empty()) {
                // A forked child has its parent's cases, with no trials.
                self.unfinished += u64::from(rows.iter().any(|it| it.count > 0));
                continue;
            }
            let usual = |all: &[u64]| median(all.iter().map(|&ns| ns.max(1) as f64));
            let case = Case {
                features: features.iter().map(|it| it.value).collect(),
                times_ns: rows.iter().map(|it| usual(&it.latest_ns)).collect(),
                executions: rows.iter().fold(0, |sum, it| it.count.max(1).saturating_add(sum)),
            };
            let signature = Signature {
                name: line(&own.name),
                policies: rows.iter().map(|it| line(&it.policy)).collect(),
                features: features.iter().map(|it| line(&it.feature)).collect(),
            };
            let (known, cases) = self.loops.entry(signature).or_default();
            known.loop_type.clone_from(&own.loop_type);
            if known.mix.is_empty() {
                known.mix = mixes.get(&own.loop_id).map_or(Vec::new(), |rows| shares(rows));
            }
            let found = cases.entry(case.size()).or_default();
            self.cases += usize::from(found.is_empty());
            ensure!(self.cases <= MOST_CASES, "the runs have over {MOST_CASES} cases; name fewer");
            found.push(case);
        }
        Ok(())
    }

    fn finish(self, runs: usize) -> Trials {
        let loops = self.loops.into_iter().map(|(signature, (known, cases))| {
            let mut cases: Vec<Case> = cases.values().map(|it| Case::merged(it)).collect();
            cases.sort_by(|a, b| {
                a.features.partial_cmp(&b.features).unwrap_or(std::cmp::Ordering::Equal)
            });
            Loop { signature, cases, ..known }
        });
        let (loops, mut warnings) = (loops.collect::<Vec<_>>(), Vec::new());
        if self.threads.len() > 1 {
            let values = Vec::from_iter(self.threads).join(", ");
            warnings.push(format!(
                "{THREADS} differs between the trials ({values}), and a model suits one value; train on each apart, or declare it as a feature"
            ));
        }
        if self.unfinished > 0 {
            let cases = plural(self.unfinished, "case");
            warnings.push(format!("{cases} left out, having run too seldom to try every policy"));
        }
        let is_thin = |it: &&Case| it.executions < FEWEST_TRIALS * it.times_ns.len() as u64;
        let thin = loops.iter().flat_map(|it| &it.cases).filter(is_thin).count();
        if thin > 0 {
            let cases = plural(thin as u64, "case");
            warnings.push(format!(
                "{cases} had under {FEWEST_TRIALS} trials of each policy, so noise may decide the best"
            ));
        }
        let undecoded = loops.iter().filter(|it| it.mix.is_empty()).count();
        if undecoded > 0 {
            warnings.push(format!(
                "the instruction mix of {} is unknown; it needs a function in the declaration, and the x86-64 program that ran, with its symbols",
                plural(undecoded as u64, "loop")
            ));
        }
        Trials { runs, loops, warnings }
    }
}

fn shares(rows: &[PolicyMix]) -> Vec<f64> {
    let count = |class| rows.iter().find(|it| it.class == class).map_or(0, |it| it.instructions);
    let all = count(CLASSES[0]);
    let others = CLASSES[1..].iter().map(|class| count(class) as f64 / all.max(1) as f64);
    std::iter::once(all as f64).chain(others).collect()
}
