//! Sums up a job that has been read.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::COMMUNICATIONS;
use laggard_origins::{Key, Origin, Outcome};
use laggard_run::ranks::Rank;

use super::Across;
use super::model::{ClockRow, Efficiency, Group, Job, PathShare, RankRow};
use crate::processes::Names;

/// Ranks are told apart from one over this of the time between two calls.
const NOISE: u64 = 10;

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

impl Across {
    pub(super) fn summarise(&self, run: &Run, names: &Names, is_hurried: bool) -> Result<Summary> {
        let Self { world, clocks, .. } = self;
        let mut outcome = self.engine.outcome();
        let left_out = self.readings.iter().flatten().map(|reading| reading.pauses.left_out);
        outcome.unmatched.lost = left_out.fold(outcome.unmatched.lost, u64::saturating_sub);
        let damage = |(number, rank)| Some((number, self.damage(run, number, rank)?));
        let damage: Vec<(u32, String)> = world.present().filter_map(damage).collect();
        let job = Job {
            damaged_ranks: damage.iter().map(|(rank, _)| *rank).collect(),
            // Whom a rank waited for in the end depends on all its calls.
            stuck: if is_hurried { Vec::new() } else { self.stuck(run, names)? },
            ..self.job(&outcome, names, is_hurried)
        };
        let first_damage = damage.first().map(|(_, why)| &**why);
        let ends = world.present().map(|(number, rank)| {
            clocks.correct(number, rank.row.start_ns.saturating_add(rank.row.duration_ns))
        });
        let start = clocks.start_of(world);
        for (_, origin) in &mut outcome.origins {
            origin.worst_start = origin.worst_start.saturating_sub(start).max(0);
        }
        Ok(Summary {
            warnings: super::warnings::warnings(
                run,
                world,
                &job,
                &outcome.unmatched,
                first_damage,
            )?,
            job,
            origins: outcome.origins,
            site_delay_counts: outcome.site_delay_counts,
            duration_ns: ends.max().map_or(0, |end| end.saturating_sub(start).max(0) as u64),
            is_imported: world.is_imported(),
        })
    }

    /// What ended a rank's calls early, if anything did.
    fn damage(&self, run: &Run, number: u32, rank: &Rank) -> Option<String> {
        let cut = || {
            let is_cut = rank.row.complete && run.is_cut(&COMMUNICATIONS, &rank.process).ok()?;
            let path = laggard_dump::table_path(run.path(), COMMUNICATIONS.name, &rank.process);
            is_cut.then(|| format!("{} is damaged: it is cut short", path.display()))
        };
        self.readings[number as usize].as_ref()?.calls.damage().map(str::to_owned).or_else(cut)
    }

    fn job(&self, outcome: &Outcome, names: &Names, is_hurried: bool) -> Job {
        let (world, behaviours) = (&self.world, &self.lateness.behaviours);
        let Outcome { waiting, unmatched, ranks: times, .. } = outcome;
        let elapsed_ns = times.iter().map(|times| times.elapsed_ns).max().unwrap_or(0);
        let is_cut = is_hurried || world.present().any(|(_, it)| it.row.communicated_ns.is_some());
        let explained_ns = [waiting.charged_ns, waiting.tool_ns, waiting.unsure_ns];
        let efficiency = |laggard_origins::Efficiency { load_balance, serialisation, transfer }| {
            let parallel = load_balance * serialisation * transfer;
            Efficiency { parallel, load_balance, serialisation, transfer }
        };
        let path_share = |&laggard_origins::PathShare { site, compute_ns, mpi_ns, rank }| {
            let (call, site) = names.catalogue.describe(site);
            PathShare { site, call, rank, compute_ns, mpi_ns }
        };
        let group = |laggard_origins::Group { ranks, lateness_ns }| Group { ranks, lateness_ns };
        let start = self.clocks.start_of(world);
        let rank_row = |(rank, process): (u32, &Rank)| {
            let laggard_origins::RankTimes { compute_ns, wait_ns, elapsed_ns } =
                times[rank as usize];
            let (host, lateness_ns) = (process.row.host.clone(), behaviours.lateness_ns(rank));
            let start_ns = self.clocks.correct(rank, process.row.start_ns).abs_diff(start);
            RankRow { rank, host, compute_ns, wait_ns, lateness_ns, elapsed_ns, start_ns }
        };
        let noise_ns = elapsed_ns / behaviours.most_events().max(1) / NOISE;
        let sent_bytes = self.readings.iter().flatten().map(|reading| reading.sent_bytes);
        Job {
            ranks: world.size(),
            missing_ranks: (0..world.size())
                .filter(|&at| world.ranks[at as usize].is_none())
                .collect(),
            damaged_ranks: Vec::new(),
            is_cut,
            is_hurried,
            covered_ns: outcome.seen_ns,
            elapsed_ns,
            messages: outcome.messages,
            sent_bytes: sent_bytes.fold(0, u64::saturating_add),
            collectives: outcome.collectives,
            unmatched_messages: unmatched.messages,
            unmatched_collectives: unmatched.collectives,
            lost: unmatched.lost,
            approximate: self.lateness.is_approximate(),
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
            groups: behaviours.groups(noise_ns).into_iter().map(group).collect(),
            by_rank: world.present().map(rank_row).collect(),
            clocks: self.clock_rows(),
            stuck: Vec::new(),
        }
    }

    fn clock_rows(&self) -> Vec<ClockRow> {
        let (clocks, mut rows) = (&self.clocks, BTreeMap::<u32, ClockRow>::new());
        for (number, rank) in self.world.present() {
            let row = rows.entry(clocks.domain(number)).or_insert_with(|| {
                let (start_ns, length_ns) = (rank.row.start_ns, rank.row.duration_ns.max(1));
                let offset =
                    |time_ns: u64| (time_ns as i64).saturating_sub(clocks.correct(number, time_ns));
                let drift_ns =
                    offset(start_ns.saturating_add(length_ns)).saturating_sub(offset(start_ns));
                ClockRow {
                    host: rank.row.host.clone(),
                    ranks: Vec::new(),
                    offset_ns: offset(start_ns),
                    drift_ppm: drift_ns as f64 * 1e6 / length_ns as f64,
                    error_ns: clocks.error_ns(number),
                }
            });
            row.ranks.push(number);
        }
        rows.into_values().collect()
    }
}
