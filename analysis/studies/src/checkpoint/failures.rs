//! How often a job fails: as it was given, or from Slurm's records.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use laggard_io::slurm;
use laggard_units::long_time;
use laggard_words::{plural, shorten};
use serde::Serialize;

use super::{Options, units};

/// The failures that need one level.
#[derive(Clone, Copy)]
pub enum Failures {
    /// For each second of the job.
    Job(f64),
    /// The same, for each of its nodes.
    Node(f64),
    /// Of all.
    Share(f64),
}

impl Failures {
    /// `None` if `key` is not about failures.
    pub fn parse(key: &str, field: &str, text: &str) -> Option<Result<Self>> {
        Some(match key {
            "rate" => units::rate(field, text).map(Self::Job),
            "mtbf" => units::rate_of_mtbf(field, text).map(Self::Job),
            "node-rate" => units::rate(field, text).map(Self::Node),
            "node-mtbf" => units::rate_of_mtbf(field, text).map(Self::Node),
            "share" => units::share(field, text).map(Self::Share),
            _ => return None,
        })
    }

    /// The job's rate at each level. `all` is what the shares are of.
    pub fn rates(
        levels: &[Option<Self>],
        all: Option<Self>,
        nodes: Option<f64>,
    ) -> Result<Vec<f64>> {
        let absolute = |it| match it {
            Self::Job(rate) | Self::Share(rate) => anyhow::Ok(rate),
            Self::Node(rate) => {
                Ok(rate * nodes.context("--nodes is needed, as failures are given for one node")?)
            }
        };
        let whole = all.map(absolute).transpose()?;
        let mut shares = None;
        let rate = |(level, number): (&Option<Self>, usize)| match (*level, whole) {
            (Some(Self::Share(share)), Some(whole)) => {
                *shares.get_or_insert(0.0) += share;
                Ok(share * whole)
            }
            (Some(Self::Share(_)), None) => {
                bail!("level {number}: share needs --mtbf, --node-mtbf or --sacct")
            }
            (Some(_), Some(_)) => bail!(
                "level {number}: rate or mtbf is given twice; with --mtbf, --node-mtbf or --sacct, a level has only its share"
            ),
            (Some(own), None) => absolute(own),
            (None, Some(whole)) if levels.len() == 1 => Ok(whole),
            (None, Some(_)) => bail!(
                "level {number}: share is missing: the part of all failures that need this level, as in --level share=85% --level share=15%"
            ),
            (None, None) => bail!(
                "level {number}: rate is missing; give its rate or mtbf, as in --level mtbf=36h, or use --sacct"
            ),
        };
        let rates = levels.iter().zip(1..).map(rate).collect::<Result<_>>()?;
        let sum = shares.unwrap_or(1.0);
        ensure!(
            (0.989..=1.011).contains(&sum),
            "share must add up to 100% over the levels, not {:.1}%",
            sum * 100.0
        );
        Ok(rates)
    }
}

/// What `sacct` says of a machine.
#[derive(Clone, Serialize)]
pub struct History {
    /// Those that ran.
    pub jobs: u64,
    /// Those that ended in a state that counts.
    pub failures: u64,
    /// The time of all, on each of their nodes.
    pub node_seconds: f64,
}

impl History {
    /// Each job that ran is exposed for its time on each of its nodes. Steps lie inside their jobs.
    pub(super) fn read(path: &Path, given: &Options, warnings: &mut Vec<String>) -> Result<Self> {
        let Options { states, sacct_format, .. } = given;
        let options = slurm::Options { format: sacct_format.clone(), ..Default::default() };
        let accounts = slurm::read(path, &options)?;
        warnings.extend(accounts.note(path));
        let (rows, shown) = (accounts.rows, path.display());
        let known = |it: &String| {
            let shown = shorten(it, 40);
            slurm::known_state(it)
                .with_context(|| format!("states: Slurm has no state \"{shown}\""))
        };
        let states = states.iter().map(known).collect::<Result<Vec<_>>>()?;
        ensure!(
            rows.is_empty() || rows.iter().any(|row| row.step.is_none()),
            "{shown} has only steps, whose ids have a point, and no job; use sacct -X"
        );
        let (mut history, mut vague) = (Self { jobs: 0, failures: 0, node_seconds: 0.0 }, 0);
        for row in rows.iter().filter(|row| row.step.is_none()) {
            match (row.state.as_deref().and_then(slurm::known_state), row.elapsed_s, row.nodes) {
                (Some(state), Some(seconds), Some(nodes)) => {
                    let is_failure = states.contains(&state);
                    history.jobs += u64::from(seconds > 0 || is_failure);
                    history.failures += u64::from(is_failure);
                    history.node_seconds += seconds as f64 * f64::from(nodes);
                }
                // It never ran.
                (_, Some(0), _) => {}
                (Some("PENDING"), ..) => {}
                _ => vague += 1,
            }
        }
        ensure!(
            history.node_seconds > 0.0,
            "{shown} has no job with a state, a time and nodes; use sacct -aXDP -o JobID,State,Start,Elapsed,NNodes"
        );
        ensure!(
            history.failures > 0,
            "{shown} has no {} in {} of node time, so the rate is unknown; --node-mtbf {} is a cautious guess",
            states.join(" or "),
            long_time(history.node_seconds),
            // No failure would be seen one time in twenty.
            long_time(history.node_seconds / 3.0).replace(' ', "")
        );
        if vague > 0 {
            warnings.push(format!(
                "{} left out for lack of a known state, a time or nodes",
                plural(vague, "job")
            ));
        }
        if history.failures < 10 {
            let failures = plural(history.failures, "failure");
            warnings.push(format!(
                "the rate rests on {failures}, and may be wrong by a factor of 2 or more"
            ));
        }
        Ok(history)
    }

    pub(super) fn rate(&self) -> Failures {
        Failures::Node(self.failures as f64 / self.node_seconds)
    }
}
