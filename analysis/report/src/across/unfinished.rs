//! The calls that unfinished ranks were in, at their last flush.

use std::collections::BTreeSet;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::PENDING;
use laggard_record::{Communication, Operation};
use laggard_run::resolve::Resolver;

use super::model::Stuck;
use super::reader::State;
use super::stuck::{Standing, awaited};

pub fn stuck(run: &Run, resolver: &mut Resolver, state: &mut State) -> Result<Vec<Stuck>> {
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
