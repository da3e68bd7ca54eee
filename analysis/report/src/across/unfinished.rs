//! The calls that unfinished ranks were in, at their last flush.

use std::collections::BTreeSet;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::PENDING;
use laggard_record::{Communication, Operation};
use laggard_run::ranks::Rank;

use super::Across;
use super::model::Stuck;
use super::stuck::{Awaited, Outstanding, Standing, awaited};
use crate::processes::Names;

/// Polling that has lasted this long counts as a call that has not returned.
const LASTING_NS: u64 = 100_000_000;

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
    calls.extend(polls.filter(|polls| calls.is_empty() && polls.duration_ns >= LASTING_NS));
    Ok(calls)
}

impl Across {
    pub(super) fn stuck(&self, run: &Run, names: &Names) -> Result<Vec<Stuck>> {
        let standing = (0..self.world.size()).map(|rank| self.standing(run, names, rank));
        let mut standing: Vec<Option<Standing>> = standing.collect::<Result<_>>()?;
        for (channel, count) in self.engine.unreceived() {
            if let Some(Some(receiver)) = standing.get_mut(channel.receiver as usize) {
                receiver.unreceived.push((channel, count));
            }
        }
        // Past its limit, a rank's rows no longer say what it has begun.
        let are_all_whole = !self.has_gaps
            && self.world.present().all(|(_, rank)| rank.row.communicated_ns.is_none());
        let (mut stuck, mut wanted) = (Vec::new(), BTreeSet::new());
        for (rank, own) in (0..).zip(&standing).filter_map(|(rank, it)| Some((rank, it.as_ref()?)))
        {
            for call in &own.calls {
                let is_known =
                    are_all_whole || matches!(call.operation, Operation::Send | Operation::Post);
                let Awaited { ranks: waits_for, takes_any: any_source } =
                    if is_known { awaited(own, call, &standing) } else { Awaited::default() };
                wanted.extend(&waits_for);
                let is_for_several = matches!(call.operation, Operation::Done | Operation::Poll);
                let uncertain = is_for_several && waits_for.len() > 1;
                let waits_for = waits_for.into_iter().collect();
                let entry = self.entry(names, rank, call);
                stuck.extend(entry.map(|it| Stuck { waits_for, any_source, uncertain, ..it }));
            }
        }
        let outside_mpi = |rank: u32| {
            let own = standing.get(rank as usize)?.as_ref().filter(|it| it.calls.is_empty())?;
            let (last, now_ns) =
                (own.outstanding.last?, flushed_ns(self.world.ranks[rank as usize].as_ref()?));
            let duration_ns = now_ns.saturating_sub(last.end_ns());
            Some(Stuck { in_call: false, duration_ns, ..self.entry(names, rank, &last)? })
        };
        stuck.extend(wanted.into_iter().filter_map(outside_mpi));
        Ok(stuck)
    }

    fn standing(&self, run: &Run, names: &Names, number: u32) -> Result<Option<Standing<'_>>> {
        let reading = self.readings[number as usize].as_ref();
        let outstanding = reading.and_then(|reading| reading.outstanding.as_ref());
        let (Some(rank), Some(outstanding)) = (&self.world.ranks[number as usize], outstanding)
        else {
            return Ok(None);
        };
        let calls = pending(run, rank, outstanding)?;
        let function =
            |call| Some(self.entry(names, number, call)?.call.trim_end_matches("_c").to_owned());
        let functions = calls.iter().map(function).collect();
        Ok(Some(Standing { outstanding, calls, functions, unreceived: Vec::new() }))
    }

    /// A rank that is in a call, and waits for nobody in particular.
    fn entry(&self, names: &Names, rank: u32, row: &Communication) -> Option<Stuck> {
        let nodes = names.nodes(&self.world.ranks[rank as usize].as_ref()?.process);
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
