//! Sums up a job that has been read. The first analyst gets a few figures of every rank for that.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_blame::thresholds::GROUP_NOISE_PART;
use laggard_dump::Run;
use laggard_dump::tables::{COMMUNICATIONS, CPUS};
use laggard_origins::{Key, Lateness, Origin, Outcome, RankTimes};
use laggard_run::ranks::Rank;
use serde::{Deserialize, Serialize};

use super::model::{ClockRow, Efficiency, Group, Job, PathShare, RankRow};
use super::{Across, unfinished};
use crate::names::Names;

/// What the report takes from a job. Ids are those of the [`Names`].
pub struct Summary {
    pub job: Job,
    /// Their times count from the start of its first process.
    pub origins: Vec<(Key, Origin)>,
    pub site_delay_counts: Vec<(u32, Vec<u64>)>,
    /// The time from then to the last flush of any.
    pub duration_ns: u64,
    /// Whether it is another tool's trace.
    pub is_imported: bool,
    pub warnings: Vec<String>,
}

/// What one analyst has found.
pub struct Found {
    /// Those of its own ranks.
    pub origins: Vec<(Key, Origin)>,
    /// Only the first has it, and without origins.
    pub summary: Option<Summary>,
}

impl Found {
    /// From those of the first analyst and of any others, in order.
    pub fn summary(all: impl IntoIterator<Item = Self>) -> Option<Summary> {
        let mut all = all.into_iter();
        let Self { mut origins, summary } = all.next()?;
        origins.extend(all.flat_map(|found| found.origins));
        Some(Summary { origins, ..summary? })
    }
}

/// A rank that left files.
#[derive(Serialize, Deserialize)]
pub(super) struct Member {
    pub rank: u32,
    pub host: String,
    /// On its own clock.
    start_ns: u64,
    duration_ns: u64,
    pub is_complete: bool,
    is_imported: bool,
    pub communicated_ns: Option<u64>,
    /// What ended its calls early, if anything did.
    pub damage: Option<String>,
    /// Its host's CPUs, for the first of some neighbours on one host.
    pub cpus: Option<u64>,
    times: RankTimes,
    lateness: Lateness,
    sent_bytes: u64,
    /// The ends that only look lost.
    left_out: u64,
}

impl Across {
    pub(super) fn summarise(
        &self,
        analyst: &Analyst,
        run: &Run,
        names: &Names,
        is_hurried: bool,
    ) -> Result<Found> {
        let mut outcome = self.engine.outcome(analyst)?;
        let mut origins = std::mem::take(&mut outcome.origins);
        for (_, origin) in &mut origins {
            origin.worst_start = origin.worst_start.saturating_sub(self.start).max(0);
        }
        // Whom a rank waited for in the end depends on all its calls.
        let standing = if is_hurried { Vec::new() } else { self.standing(run, names)? };
        let (members, standing): (Vec<_>, Vec<_>) =
            analyst.gather((self.members(run, &outcome)?, standing))?.into_iter().unzip();
        if !analyst.is_first() {
            return Ok(Found { origins, summary: None });
        }
        let members: Vec<Member> = members.into_iter().flatten().collect();
        outcome.unmatched.lost =
            members.iter().map(|it| it.left_out).fold(outcome.unmatched.lost, u64::saturating_sub);
        // Past its limit, a rank's rows no longer say what it has begun.
        let is_cut = members.iter().any(|it| it.communicated_ns.is_some());
        let stuck = unfinished::stuck(
            &Vec::from_iter(standing.into_iter().flatten()),
            is_cut,
            self.has_gaps,
        );
        let job = Job { stuck, ..self.job(&outcome, &members, names, is_hurried) };
        let ends = members
            .iter()
            .map(|it| self.clocks.correct(it.rank, it.start_ns.saturating_add(it.duration_ns)));
        let summary = Summary {
            warnings: super::warnings::warnings(&members, &job, &outcome.unmatched),
            job,
            origins: Vec::new(),
            site_delay_counts: outcome.site_delay_counts,
            duration_ns: ends.max().map_or(0, |end| end.saturating_sub(self.start).max(0) as u64),
            is_imported: members.iter().all(|it| it.is_imported),
        };
        Ok(Found { origins, summary: Some(summary) })
    }

    fn members(&self, run: &Run, outcome: &Outcome) -> Result<Vec<Member>> {
        let mut members: Vec<Member> = Vec::new();
        let ranks = self
            .world
            .blocks
            .own()
            .zip(&self.readings)
            .zip(&outcome.ranks)
            .zip(self.engine.lateness());
        for (((rank, reading), &times), lateness) in ranks {
            let Some((Rank { process, row }, reading)) =
                self.world.rank(rank).zip(reading.as_ref())
            else {
                continue;
            };
            let cut = || {
                let is_cut = row.complete && run.is_cut(&COMMUNICATIONS, process).ok()?;
                is_cut.then(|| {
                    format!(
                        "{} is damaged: it is cut short",
                        run.file(&COMMUNICATIONS, process).display()
                    )
                })
            };
            let is_new_host = members.last().is_none_or(|last| last.host != row.host);
            members.push(Member {
                rank,
                host: row.host.clone(),
                start_ns: row.start_ns,
                duration_ns: row.duration_ns,
                is_complete: row.complete,
                is_imported: row.clock == laggard_run::imported::CLOCK,
                communicated_ns: row.communicated_ns,
                damage: reading.calls.damage().map(str::to_owned).or_else(cut),
                cpus: is_new_host
                    .then(|| run.read(&CPUS, process))
                    .transpose()?
                    .map(|cpus| cpus.len() as u64),
                times,
                lateness,
                sent_bytes: reading.sent_bytes,
                left_out: reading.pauses.left_out,
            });
        }
        Ok(members)
    }

    fn job(&self, outcome: &Outcome, members: &[Member], names: &Names, is_hurried: bool) -> Job {
        let Outcome { waiting, unmatched, .. } = outcome;
        let elapsed_ns = members.iter().map(|it| it.times.elapsed_ns).max().unwrap_or(0);
        let is_cut = is_hurried || members.iter().any(|it| it.communicated_ns.is_some());
        let explained_ns = [waiting.charged_ns, waiting.tool_ns, waiting.unsure_ns];
        let efficiency = |laggard_origins::Efficiency { load_balance, serialisation, transfer }| {
            let parallel = load_balance * serialisation * transfer;
            Efficiency { parallel, load_balance, serialisation, transfer }
        };
        let path_share = |&laggard_origins::PathShare { site, compute_ns, mpi_ns, rank }| {
            let (call, site) = names.catalogue.describe(site);
            PathShare { site, call, rank, compute_ns, mpi_ns }
        };
        let rank_row = |member: &Member| {
            let &Member { rank, times, .. } = member;
            let RankTimes { compute_ns, wait_ns, elapsed_ns, listening_ns } = times;
            let (host, lateness_ns) = (member.host.clone(), member.lateness.mean_ns());
            let start_ns = self.clocks.correct(rank, member.start_ns).abs_diff(self.start);
            RankRow {
                rank,
                host,
                compute_ns,
                wait_ns,
                listening_ns,
                lateness_ns,
                elapsed_ns,
                start_ns,
            }
        };
        let is_missing = |rank: &u32| members.binary_search_by_key(rank, |it| it.rank).is_err();
        Job {
            ranks: self.world.size(),
            missing_ranks: (0..self.world.size()).filter(is_missing).collect(),
            damaged_ranks: members
                .iter()
                .filter(|it| it.damage.is_some())
                .map(|it| it.rank)
                .collect(),
            is_cut,
            is_hurried,
            covered_ns: outcome.seen_ns,
            elapsed_ns,
            messages: outcome.messages,
            sent_bytes: members.iter().map(|it| it.sent_bytes).fold(0, u64::saturating_add),
            collectives: outcome.collectives,
            unmatched_messages: unmatched.messages,
            unmatched_collectives: unmatched.collectives,
            lost: unmatched.lost,
            approximate: is_cut || self.has_gaps,
            wait_ns: waiting.total_ns,
            structural_ns: explained_ns.into_iter().fold(waiting.total_ns, u64::saturating_sub),
            serving_ns: waiting.serving_ns,
            tool_ns: waiting.tool_ns,
            unsure_ns: waiting.unsure_ns,
            efficiency: outcome.efficiency.filter(|_| !is_cut).map(efficiency),
            critical_path: outcome
                .critical_path
                .iter()
                .filter(|_| !is_hurried)
                .map(path_share)
                .collect(),
            groups: groups(members, elapsed_ns, outcome.seen_ns.unwrap_or(elapsed_ns)),
            by_rank: members.iter().map(rank_row).collect(),
            clocks: self.clock_rows(members),
            stuck: Vec::new(),
        }
    }

    fn clock_rows(&self, members: &[Member]) -> Vec<ClockRow> {
        let (clocks, mut rows) = (&self.clocks, BTreeMap::<u32, ClockRow>::new());
        for &Member { rank, ref host, start_ns, duration_ns, .. } in members {
            let row = rows.entry(clocks.domain(rank)).or_insert_with(|| {
                let length_ns = duration_ns.max(1);
                let offset =
                    |time_ns: u64| (time_ns as i64).saturating_sub(clocks.correct(rank, time_ns));
                let drift_ns =
                    offset(start_ns.saturating_add(length_ns)).saturating_sub(offset(start_ns));
                ClockRow {
                    host: host.clone(),
                    ranks: Vec::new(),
                    offset_ns: offset(start_ns),
                    drift_ppm: drift_ns as f64 * 1e6 / length_ns as f64,
                    error_ns: clocks.error_ns(rank),
                }
            });
            row.ranks.push(rank);
        }
        rows.into_values().collect()
    }
}

/// `seen_ns` is the part of the job whose calls were read.
fn groups(members: &[Member], elapsed_ns: u64, seen_ns: u64) -> Vec<Group> {
    let ranks: Vec<_> = members.iter().map(|it| (it.rank, &it.lateness)).collect();
    let stretches = members.iter().map(|it| it.lateness.stretches).max().unwrap_or(0);
    let groups = laggard_origins::groups(
        &ranks,
        elapsed_ns,
        GROUP_NOISE_PART.of(seen_ns / stretches.max(1)),
    );
    groups
        .into_iter()
        .map(|laggard_origins::Group { ranks, lateness_ns }| Group { ranks, lateness_ns })
        .collect()
}
