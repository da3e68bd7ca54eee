//! The runs from before, or those from after.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use laggard_dump::Run;
use laggard_progress::Progress;
use laggard_report::{self, Loss, Overview, Report};
use laggard_run::exits;
use laggard_run::survey::Survey;
use laggard_words::plural;

use super::crowding::{Crowding, Load};
use super::figures::{self, Figures, Key};
use super::model::LossChange;

pub struct Measured {
    path: PathBuf,
    real_path: PathBuf,
    pub overview: Overview,
    /// It was killed or lost records, so its totals are too low.
    pub is_partial: bool,
    pub has_finished: bool,
    /// Its MPI calls end early, or those of some rank are missing.
    lacks_calls: bool,
    /// How its command failed, if it did.
    pub failure: Option<String>,
    /// The run time, summed over processes.
    pub processes_ns: f64,
    /// `None` if the kernel did not say.
    pub load: Option<Load>,
    /// What its findings would save, by kind.
    losses: BTreeMap<Loss, u64>,
    pub figures: Figures,
    pub sites: BTreeSet<Key>,
}

pub struct Side(pub Vec<Measured>);

impl Side {
    pub fn read(paths: &[PathBuf]) -> Result<Self> {
        let paths = laggard_run::runs::named(paths)?;
        let progress = Progress::start("reading runs", Some(paths.len() as u64));
        let mut runs: Vec<Measured> = Vec::new();
        for path in paths {
            let run = Run::open(&path)?;
            let real_path = path.canonicalize().with_context(|| path.display().to_string())?;
            if run.processes().is_empty() {
                bail!("{} recorded nothing, so it cannot be compared", path.display());
            }
            let report = Report::of_delays(&run)?;
            let mut survey = Survey::new(&run)?;
            let failure = exits::failure(report.run.status, report.run.signal);
            runs.push(Measured {
                failure,
                path,
                real_path,
                is_partial: !report.complete || report.dropped > 0,
                has_finished: survey.members.iter().all(|it| it.row.complete)
                    && run.lost().is_empty(),
                lacks_calls: report.mpi.iter().any(|job| !job.is_comparable()),
                processes_ns: survey.members.iter().map(|it| it.row.duration_ns as f64).sum(),
                load: Load::of(&survey),
                losses: losses(&report),
                figures: Figures::of(&report),
                sites: figures::sites(&mut survey)?,
                overview: report.run,
            });
            progress.advance(1);
        }
        Ok(Self(runs))
    }

    /// Whether any run did.
    pub fn has_finished(&self) -> bool {
        self.0.iter().any(|run| run.has_finished)
    }

    /// The first run that failed, unless all of the `other` side's end in the same way.
    pub fn failure_beside(&self, other: &Self) -> Option<String> {
        let is_usual = |how| other.0.iter().all(|run| run.failure.as_ref() == Some(how));
        self.0.iter().find_map(|run| {
            let how = run.failure.as_ref().filter(|how| !is_usual(*how))?;
            Some(format!("{} {how}", run.path.display()))
        })
    }

    fn mean_loss_ns(&self, kind: Loss) -> u64 {
        let all = self.0.iter().filter_map(|run| run.losses.get(&kind));
        all.map(|ns| ns / self.0.len() as u64).sum()
    }

    pub fn names(&self) -> Vec<String> {
        self.0.iter().map(|run| run.path.display().to_string()).collect()
    }
}

/// Findings that are too slight to fix are noise, which would add up.
fn losses(report: &Report) -> BTreeMap<Loss, u64> {
    let mut losses = BTreeMap::<_, u64>::new();
    for finding in report.findings.iter().filter(|it| it.is_worth_fixing() && it.cost_ns.is_some())
    {
        let sum = losses.entry(finding.kind).or_default();
        *sum = sum.saturating_add(finding.cost_ns.unwrap_or(0));
    }
    losses
}

/// Largest first.
pub fn loss_changes(before: &Side, after: &Side) -> Vec<LossChange> {
    let kinds: BTreeSet<Loss> =
        before.0.iter().chain(&after.0).flat_map(|run| run.losses.keys().copied()).collect();
    let change = |kind| LossChange {
        kind,
        before_ns: before.mean_loss_ns(kind),
        after_ns: after.mean_loss_ns(kind),
    };
    let mut changes: Vec<_> = kinds.into_iter().map(change).collect();
    changes.sort_by_key(|it| std::cmp::Reverse(it.before_ns.abs_diff(it.after_ns)));
    changes
}

/// Waiting between ranks that was not all seen in some run would look less there. So it is then left out of
/// all. Returns the warning of that.
pub fn leave_out_unseen_waits(before: &mut Side, after: &mut Side) -> Option<String> {
    let lacking = before.0.iter().chain(&after.0).find(|run| run.lacks_calls)?.path.clone();
    for run in before.0.iter_mut().chain(&mut after.0) {
        run.figures.0.retain(|key, _| key.call.is_none());
        run.losses.clear();
    }
    Some(format!(
        "{} lacks some of its MPI calls, so waiting between ranks is not compared; its report says why",
        lacking.display()
    ))
}

/// What makes the runs less than comparable.
pub fn warnings(before: &Side, after: &Side) -> Vec<String> {
    let runs = || before.0.iter().chain(&after.0);
    let mut warnings = Vec::new();
    if let [first, others @ ..] = &runs().filter(|run| run.is_partial).collect::<Vec<_>>()[..] {
        let others = match others.len() {
            0 => String::new(),
            count => format!(" and {}", plural(count as u64, "other run")),
        };
        warnings.push(format!(
            "{}{others} ended early or lost records, so times there are scaled to the others' number of executions",
            first.path.display()
        ));
    }
    if let Some(failure) = before.failure_beside(after) {
        warnings.push(format!("{failure}, and may have skipped work, so nothing is called worse"));
    } else if let Some(how) = before.0.iter().find_map(|run| run.failure.as_ref()) {
        warnings.push(format!("runs on both sides {how}, which is taken as their usual end"));
    }
    for (side, name) in [(before, "before"), (after, "after")] {
        if !side.has_finished() {
            warnings.push(format!("no run from {name} finished, so run time is not compared"));
        }
    }
    if before.0.iter().chain(&after.0).any(|run| run.overview.skipped > 0) {
        warnings.push("to keep to the budget, frequent short events were only sampled, so their times are estimates".into());
    }
    warnings.extend(Crowding::of(before, after).map(|it| it.warning()));
    let mut differ = |what: &str, of: fn(&Overview) -> u64| {
        let counts: BTreeSet<u64> = runs().map(|run| of(&run.overview)).collect();
        if let Some((least, most)) = counts.first().zip(counts.last()).filter(|(a, b)| a != b) {
            warnings.push(format!(
                "the runs have from {least} to {most} {what}, and times are summed over them; --gate time judges by run time alone"
            ));
        }
    };
    differ("processes", |run| run.processes);
    differ("threads", |run| run.threads.unwrap_or(1).into());
    for (side, name) in [(before, "before"), (after, "after")] {
        if side.0.iter().any(|run| run.overview.command != side.0[0].overview.command) {
            warnings.push(format!("the runs from {name} are not all of one command"));
        }
    }
    let is_before = |run: &&Measured| before.0.iter().any(|it| it.real_path == run.real_path);
    if let Some(run) = after.0.iter().find(is_before) {
        warnings.push(format!("{} is on both sides", run.path.display()));
    }
    warnings
}
