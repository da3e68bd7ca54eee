//! What the report says about a job. The JSON keys are a promise; `docs/report.md` describes each.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{COMMUNICATIONS, PENDING};
use laggard_origins::{Key, Origin, Outcome};
use laggard_record::{Communication, Operation};
use serde::Serialize;

use super::Catalogue;
use super::reader::State;
use super::stuck::{Standing, awaited};
use crate::ranks::Rank;
use crate::resolve::Resolver;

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

#[derive(Clone, Serialize)]
pub struct Job {
    pub ranks: u32,
    pub missing_ranks: Vec<u32>,
    pub damaged_ranks: Vec<u32>,
    pub elapsed_ns: u64,
    pub messages: u64,
    /// Told as part of the run's usage.
    #[serde(skip)]
    pub sent_bytes: u64,
    pub collectives: u64,
    pub unmatched_messages: u64,
    pub unmatched_collectives: u64,
    pub lost: u64,
    /// Whether steps, and so `lateness_ns` and `groups`, come from forced cuts.
    pub approximate: bool,
    pub wait_ns: u64,
    pub structural_ns: u64,
    pub tool_ns: u64,
    pub unsure_ns: u64,
    pub efficiency: Option<Efficiency>,
    pub critical_path: Vec<PathShare>,
    pub groups: Vec<Group>,
    pub by_rank: Vec<RankRow>,
    pub clocks: Vec<ClockRow>,
    pub stuck: Vec<Stuck>,
}

#[derive(Clone, Serialize)]
pub struct Efficiency {
    pub parallel: f64,
    pub load_balance: f64,
    pub serialisation: f64,
    pub transfer: f64,
}

#[derive(Clone, Serialize)]
pub struct PathShare {
    pub site: String,
    pub call: String,
    pub rank: Option<u32>,
    pub compute_ns: u64,
    pub mpi_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct Group {
    pub ranks: Vec<u32>,
    pub lateness_ns: u64,
}

#[derive(Clone, Serialize)]
pub struct RankRow {
    pub rank: u32,
    pub host: String,
    pub compute_ns: u64,
    pub wait_ns: u64,
    pub lateness_ns: Option<u64>,
}

#[derive(Clone, Serialize)]
pub struct ClockRow {
    pub host: String,
    pub ranks: Vec<u32>,
    pub offset_ns: i64,
    pub drift_ppm: f64,
    pub error_ns: Option<u64>,
}

/// A thread of an unfinished rank, as of its last flush.
#[derive(Clone, Serialize)]
pub struct Stuck {
    pub rank: u32,
    /// False for a rank that others wait for, and that is not in MPI. The call is then its last.
    pub in_call: bool,
    pub call: String,
    pub site: String,
    pub duration_ns: u64,
    pub waits_for: Vec<u32>,
    pub any_source: bool,
    /// Whether it may need only some of those.
    pub uncertain: bool,
}

pub fn summarise<'a>(
    run: &Run,
    resolver: &mut Resolver,
    state: &'a mut State,
    outcome: Outcome,
) -> Result<Summary<'a>> {
    let stuck = stuck(run, resolver, state)?;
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
    let job = Job {
        ranks: world.size(),
        missing_ranks: (0..world.size())
            .filter(|&rank| world.ranks[rank as usize].is_none())
            .collect(),
        damaged_ranks: damage.iter().map(|(rank, _)| *rank).collect(),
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
        efficiency: outcome.efficiency.map(
            |laggard_origins::Efficiency { load_balance, serialisation, transfer }| Efficiency {
                parallel: load_balance * serialisation * transfer,
                load_balance,
                serialisation,
                transfer,
            },
        ),
        critical_path: (outcome.critical_path.iter())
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

fn stuck(run: &Run, resolver: &mut Resolver, state: &mut State) -> Result<Vec<Stuck>> {
    const LASTING_NS: u64 = 100_000_000;
    let State { world, ranks, catalogue, functions, .. } = state;
    let now_ns = |rank: u32| {
        world.ranks[rank as usize]
            .as_ref()
            .map_or(0, |it| it.row.start_ns.saturating_add(it.row.duration_ns))
    };
    let mut pending: Vec<Vec<Communication>> = vec![Vec::new(); ranks.len()];
    for (number, rank) in world.present().filter(|(_, rank)| !rank.row.complete) {
        let Some(state) = &mut ranks[number as usize] else { continue };
        let mut calls = run.read(&PENDING, &rank.process)?;
        // The rows may be newer than the list of pending calls.
        calls.retain(|call| {
            state
                .outstanding
                .last
                .is_none_or(|last| last.timeline != call.timeline || last.start_ns < call.start_ns)
        });
        calls.extend(
            state
                .outstanding
                .polling(now_ns(number))
                .filter(|polls| calls.is_empty() && polls.duration_ns >= LASTING_NS),
        );
        for call in &calls {
            state.names.need(call.context, run, &rank.process, resolver, catalogue, functions)?;
        }
        pending[number as usize] = calls;
    }
    let standing: Vec<_> = ranks
        .iter()
        .zip(pending)
        .map(|(rank, calls)| {
            let rank = rank.as_ref()?;
            let function = |call: &Communication| {
                Some(catalogue.describe(rank.names.nodes.get(call.context.index())?.site?).0)
            };
            let functions = calls
                .iter()
                .map(|call| function(call).map(|name| name.trim_end_matches("_c").to_owned()))
                .collect();
            Some(Standing { outstanding: &rank.outstanding, calls, functions })
        })
        .collect();
    let entry = |rank: u32, call: &Communication| {
        let (call_name, site) = catalogue
            .describe(ranks[rank as usize].as_ref()?.names.nodes.get(call.context.index())?.site?);
        Some(Stuck {
            rank,
            in_call: true,
            call: call_name,
            site,
            duration_ns: call.duration_ns,
            waits_for: Vec::new(),
            any_source: false,
            uncertain: false,
        })
    };
    let (mut stuck, mut wanted) = (Vec::new(), BTreeSet::new());
    for (rank, own) in (0..).zip(&standing) {
        for call in own.iter().flat_map(|own| &own.calls) {
            // Past its limit, a rank's rows no longer say what it has begun.
            let is_known = matches!(call.operation, Operation::Send | Operation::Post)
                || world.present().all(|(_, rank)| rank.row.communicated_ns.is_none());
            let (waits_for, any_source) =
                if is_known { awaited(rank, call, &standing) } else { Default::default() };
            wanted.extend(&waits_for);
            let uncertain =
                waits_for.len() > 1 && matches!(call.operation, Operation::Done | Operation::Poll);
            stuck.extend(entry(rank, call).map(|it| Stuck {
                waits_for: waits_for.into_iter().collect(),
                any_source,
                uncertain,
                ..it
            }));
        }
    }
    stuck.extend(wanted.into_iter().filter_map(|rank: u32| {
        let last = standing
            .get(rank as usize)?
            .as_ref()
            .filter(|it| it.calls.is_empty())?
            .outstanding
            .last?;
        Some(Stuck {
            in_call: false,
            duration_ns: now_ns(rank).saturating_sub(last.end_ns()),
            ..entry(rank, &last)?
        })
    }));
    Ok(stuck)
}
