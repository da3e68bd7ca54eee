//! Sums up a job that has been read.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::COMMUNICATIONS;
use laggard_origins::{Key, Origin, Outcome};
use laggard_run::ranks::Rank;
use laggard_run::resolve::Resolver;

use super::Catalogue;
use super::model::{ClockRow, Efficiency, Group, Job, PathShare, RankRow};
use super::reader::State;
use super::unfinished::stuck;

/// Ranks are told apart from one over this of the time between two calls.
const NOISE: u64 = 10;

pub struct Summary<'a> {
    pub job: Job,
    pub origins: Vec<(Key, Origin)>,
    pub site_delay_counts: Vec<(u32, Vec<u64>)>,
    pub catalogue: &'a Catalogue,
    /// When its first process started, on the clock of `origins`.
    pub start: i64,
    /// The time from then to the last flush of any.
    pub duration_ns: u64,
    /// Whether it is another tool's trace.
    pub is_imported: bool,
    pub warnings: Vec<String>,
}

pub fn summarise<'a>(
    run: &Run,
    resolver: &mut Resolver,
    state: &'a mut State,
    outcome: Outcome,
    is_hurried: bool,
) -> Result<Summary<'a>> {
    // Whom a rank waited for in the end depends on all its calls.
    let stuck = if is_hurried { Vec::new() } else { stuck(run, resolver, state)? };
    let State { world, clocks, catalogue, behaviours, .. } = &*state;
    let Outcome { waiting, unmatched, ranks: times, .. } = &outcome;
    let damage = |(number, rank): (u32, &Rank)| {
        let cut = || {
            let is_cut = rank.row.complete && run.is_cut(&COMMUNICATIONS, &rank.process).ok()?;
            let path = laggard_dump::table_path(run.path(), COMMUNICATIONS.name, &rank.process);
            is_cut.then(|| format!("{} is damaged: it is cut short", path.display()))
        };
        Some((
            number,
            state.ranks[number as usize].as_ref()?.calls.damage.clone().flatten().or_else(cut)?,
        ))
    };
    let damage: Vec<(u32, String)> = world.present().filter_map(damage).collect();
    let doubts = state.steps.doubts();
    let elapsed_ns = times.iter().map(|times| times.elapsed_ns).max().unwrap_or(0);
    let is_cut = is_hurried || world.present().any(|(_, rank)| rank.row.communicated_ns.is_some());
    let job = Job {
        ranks: world.size(),
        missing_ranks: (0..world.size())
            .filter(|&rank| world.ranks[rank as usize].is_none())
            .collect(),
        damaged_ranks: damage.iter().map(|(rank, _)| *rank).collect(),
        is_cut,
        is_hurried,
        elapsed_ns,
        messages: outcome.messages,
        sent_bytes: state.sent_bytes,
        collectives: outcome.collectives,
        unmatched_messages: unmatched.messages,
        unmatched_collectives: unmatched.collectives,
        lost: unmatched.lost,
        approximate: doubts.forced_events + doubts.cycles + doubts.misordered > 0,
        wait_ns: waiting.total_ns,
        structural_ns: [waiting.charged_ns, waiting.tool_ns, waiting.unsure_ns]
            .into_iter()
            .fold(waiting.total_ns, u64::saturating_sub),
        tool_ns: waiting.tool_ns,
        unsure_ns: waiting.unsure_ns,
        efficiency: outcome.efficiency.filter(|_| !is_cut).map(
            |laggard_origins::Efficiency { load_balance, serialisation, transfer }| Efficiency {
                parallel: load_balance * serialisation * transfer,
                load_balance,
                serialisation,
                transfer,
            },
        ),
        critical_path: (outcome.critical_path.iter().filter(|_| !is_hurried))
            .map(|share| {
                let (call, site) = catalogue.describe(share.site);
                PathShare {
                    site,
                    call,
                    rank: share.rank,
                    compute_ns: share.compute_ns,
                    mpi_ns: share.mpi_ns,
                }
            })
            .collect(),
        groups: (behaviours
            .groups(elapsed_ns / behaviours.most_events().max(1) / NOISE)
            .into_iter())
        .map(|group| Group { ranks: group.ranks, lateness_ns: group.lateness_ns })
        .collect(),
        by_rank: (world.present())
            .map(|(rank, process)| {
                let (compute_ns, wait_ns) =
                    (times[rank as usize].compute_ns, times[rank as usize].wait_ns);
                RankRow {
                    rank,
                    host: process.row.host.clone(),
                    compute_ns,
                    wait_ns,
                    lateness_ns: behaviours.lateness_ns(rank),
                    elapsed_ns: times[rank as usize].elapsed_ns,
                }
            })
            .collect(),
        clocks: clock_rows(state),
        stuck,
    };
    let start = world
        .present()
        .map(|(number, rank)| clocks.correct(number, rank.row.start_ns))
        .min()
        .unwrap_or(0);
    let ends = world.present().map(|(number, rank)| {
        clocks.correct(number, rank.row.start_ns.saturating_add(rank.row.duration_ns))
    });
    Ok(Summary {
        warnings: super::warnings::warnings(
            run,
            world,
            &job,
            unmatched,
            damage.first().map(|(_, why)| &**why),
        )?,
        job,
        origins: outcome.origins,
        site_delay_counts: outcome.site_delay_counts,
        catalogue,
        start,
        duration_ns: ends.max().map_or(0, |end| end.saturating_sub(start).max(0) as u64),
        is_imported: world.is_imported(),
    })
}

fn clock_rows(State { world, clocks, .. }: &State) -> Vec<ClockRow> {
    let mut rows: BTreeMap<u32, ClockRow> = BTreeMap::new();
    for (number, rank) in world.present() {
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
