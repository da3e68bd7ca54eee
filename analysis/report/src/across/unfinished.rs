//! The calls that unfinished ranks were in, at their last flush.

use std::collections::BTreeSet;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::{CALL_GAPS, PENDING};
use laggard_record::{Communication, Operation, PENDING_NS};
use laggard_run::ranks::Rank;

use super::Across;
use super::model::Stuck;
use super::stuck::{Awaited, Outstanding, Standing, awaited};
use crate::names::Names;

fn flushed_ns(rank: &Rank) -> u64 {
    rank.row.start_ns.saturating_add(rank.row.duration_ns)
}

/// The calls that a rank's threads are in.
fn pending(run: &Run, rank: &Rank, outstanding: &Outstanding) -> Result<Vec<Communication>> {
    if rank.row.complete {
        return Ok(Vec::new());
    }
    let mut calls = run.read(&PENDING, &rank.process)?;
    // The rows may be newer than the list of pending calls.
    let last = outstanding.last;
    calls.retain(|call| {
        last.is_none_or(|it| it.timeline != call.timeline || it.start_ns < call.start_ns)
    });
    let polls = outstanding.polling(flushed_ns(rank));
    calls.extend(polls.filter(|polls| calls.is_empty() && polls.duration_ns >= PENDING_NS));
    Ok(calls)
}

/// Who waits for whom. `standing` is by rank. `is_cut` says whether some rank's rows end early, and `has_gaps` whether
/// some calls were only counted.
pub(super) fn stuck(
    standing: &[Option<Box<Standing>>],
    is_cut: bool,
    has_gaps: bool,
) -> Vec<Stuck> {
    let are_all_counted = !is_cut && standing.iter().flatten().all(|it| !it.is_in_gap);
    let (mut stuck, mut wanted) = (Vec::new(), BTreeSet::new());
    for own in standing.iter().flatten() {
        for (call, entry) in own.calls.iter().zip(&own.entries) {
            let is_known = match call.operation {
                Operation::Send | Operation::Post => true,
                // Requests are not counted.
                Operation::Done | Operation::Poll => !is_cut && !has_gaps,
                _ => are_all_counted,
            };
            let Awaited { ranks: waits_for, takes_any: any_source } =
                if is_known { awaited(own, call, standing) } else { Awaited::default() };
            wanted.extend(&waits_for);
            let is_for_several = matches!(call.operation, Operation::Done | Operation::Poll);
            let uncertain = is_for_several && waits_for.len() > 1;
            let waits_for = waits_for.into_iter().collect();
            stuck.extend(entry.clone().map(|it| Stuck { waits_for, any_source, uncertain, ..it }));
        }
    }
    stuck.extend(
        wanted
            .into_iter()
            .filter_map(|rank: u32| standing.get(rank as usize)?.as_ref()?.outside.clone()),
    );
    stuck
}

impl Across {
    /// That of each of its ranks, unless the job has finished.
    pub(super) fn standing(&self, run: &Run, names: &Names) -> Result<Vec<Option<Box<Standing>>>> {
        let standing = self.world.blocks.own().map(|rank| self.standing_of(run, names, rank));
        let mut standing: Vec<_> = standing.collect::<Result<_>>()?;
        for (channel, count) in
            self.engine.unreceived().filter(|(it, _)| self.world.rank(it.receiver).is_some())
        {
            if let Some(receiver) = &mut standing[self.world.blocks.place(channel.receiver)] {
                receiver.unreceived.push((channel, count));
            }
        }
        Ok(standing)
    }

    fn standing_of(&self, run: &Run, names: &Names, number: u32) -> Result<Option<Box<Standing>>> {
        let reading = self.readings[self.world.blocks.place(number)].as_ref();
        let outstanding = reading.and_then(|reading| reading.outstanding.clone());
        let (Some(rank), Some(outstanding)) = (self.world.rank(number), outstanding) else {
            return Ok(None);
        };
        let calls = pending(run, rank, &outstanding)?;
        let entries = calls.iter().map(|call| self.entry(names, number, call)).collect();
        let outside = outstanding.last.filter(|_| calls.is_empty()).and_then(|last| {
            let duration_ns = flushed_ns(rank).saturating_sub(last.end_ns());
            Some(Stuck { in_call: false, duration_ns, ..self.entry(names, number, &last)? })
        });
        let last_gap = run.read(&CALL_GAPS, &rank.process)?.pop();
        let is_in_gap = last_gap.is_some_and(|gap| {
            outstanding.last.is_none_or(|last| last.end_ns().saturating_add(1) < gap.end_ns)
        });
        Ok(Some(Box::new(Standing {
            is_in_gap,
            outstanding,
            calls,
            entries,
            outside,
            unreceived: Vec::new(),
        })))
    }

    /// A rank that is in a call, and waits for nobody in particular.
    fn entry(&self, names: &Names, rank: u32, row: &Communication) -> Option<Stuck> {
        let nodes = names.nodes(&self.world.rank(rank)?.process);
        let (call, site) = names.catalogue.describe(nodes.get(row.context.index())?.site?);
        Some(Stuck {
            rank,
            in_call: true,
            call,
            site,
            duration_ns: row.duration_ns,
            waits_for: Vec::new(),
            any_source: false,
            uncertain: false,
        })
    }
}
