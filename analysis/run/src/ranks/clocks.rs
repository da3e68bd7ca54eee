//! Puts the times of a world's hosts on one clock.

use anyhow::Result;
use laggard_clocks::{Channel, Estimator, Layout};
use laggard_dump::Run;
use laggard_progress::Progress;
use laggard_record::{Communication, Operation};

use super::{Calls, Deadline, Rank, World};

/// Each rank's clock, against that of a reference host.
pub struct Clocks(pub laggard_clocks::Clocks);

impl Clocks {
    /// Aligns the clocks by the recorded communication, or else by the hosts' times of day. That
    /// takes a pass over the calls, unless Laggard recorded them all on one clock.
    pub fn estimate(run: &Run, world: &World) -> Result<Self> {
        Ok(Self::estimate_by(run, world, &mut Deadline::default())?.0)
    }

    /// The same, from the calls that there is time for. Also the time up to which the clocks hold.
    pub fn estimate_by(run: &Run, world: &World, deadline: &mut Deadline) -> Result<(Self, i64)> {
        // A rank that left no files has no times, and so needs no clock of its own.
        let anyone = world.present().next().map(|(_, rank)| rank);
        let rows = world.ranks.iter().filter_map(|rank| Some(&rank.as_ref().or(anyone)?.row));
        let layout = match world.is_imported() {
            true => Layout::of_trace(rows.map(|row| &row.host)),
            false => Layout::of_hosts(rows.map(|row| {
                ((&row.host, &row.clock_id), row.start_ns.wrapping_sub(row.start_unix_ns) as i64)
            })),
        };
        let _progress = Progress::start("comparing clocks", None);
        // For each rank with calls that are unread, the end of the last that was read.
        let mut reached_ns: Vec<_> =
            world.ranks.iter().map(|rank| Some(rank.as_ref()?.row.start_ns)).collect();
        let mut is_cut = false;
        let clocks = laggard_clocks::estimate(layout, |estimator| {
            let open = |rank: &Rank| Calls::new(&rank.process, world.size()).up_to_damage();
            let mut ranks: Vec<_> =
                world.ranks.iter().map(|rank| rank.as_ref().map(open)).collect();
            estimator.pull(|estimator, rank| {
                let Some(calls) = &mut ranks[rank as usize] else { return anyhow::Ok(false) };
                let Some(rows) = calls.next(run)? else {
                    reached_ns[rank as usize] = None;
                    return Ok(false);
                };
                if !deadline.allows_step() {
                    is_cut = true;
                    return Ok(false);
                }
                reached_ns[rank as usize] = rows.last().map(Communication::end_ns);
                rows.iter().for_each(|row| _ = feed(estimator, rank, row));
                Ok(true)
            })
        });
        let clocks = Self(clocks?);
        let reached =
            (0..).zip(reached_ns).filter_map(|(rank, ns)| Some(clocks.correct(rank, ns?)));
        let until = reached.min().filter(|_| is_cut).unwrap_or(i64::MAX);
        Ok((clocks, until))
    }

    /// One of a rank's times, on the common clock.
    #[inline]
    pub fn correct(&self, rank: u32, time_ns: u64) -> i64 {
        self.0.correct(rank, time_ns as i64)
    }

    /// The same for the ranks that share a clock.
    pub fn domain(&self, rank: u32) -> u32 {
        self.0.domain(rank).map_or(0, |domain| domain.first_rank)
    }

    /// How far a rank's corrected times may be from the common clock, if that is known.
    pub fn error_ns(&self, rank: u32) -> Option<u64> {
        self.0.error_ns(rank)
    }
}

/// `None` for a row that says nothing about clocks.
fn feed(estimator: &mut Estimator, rank: u32, row: &Communication) -> Option<()> {
    let (communicator, enter, exit) = (row.communicator?, row.start_ns as i64, row.end_ns() as i64);
    let channel = || Some(Channel { peer: row.peer?.0, communicator, tag: row.tag? as u32 });
    match (row.operation, row.lost) {
        (Operation::Send, None) => estimator.send(rank, channel()?, enter),
        (Operation::Send, Some(count)) => estimator.skip_sends(rank, channel()?, count),
        (Operation::Receive, None) => estimator.receive(rank, channel()?, exit),
        (Operation::Receive, Some(count)) => estimator.skip_receives(rank, channel()?, count),
        // One with a request returns before the others have entered.
        (Operation::Synchronise, None) if row.request.is_none() => {
            estimator.synchronise(rank, communicator, row.size? as u32, enter, exit);
        }
        (operation, lost) if operation.is_collective() => {
            estimator.skip_collectives(rank, communicator, lost.unwrap_or(1));
        }
        _ => return None,
    }
    if row.lost.is_none() {
        estimator.cover(rank, enter);
        estimator.cover(rank, exit);
    }
    Some(())
}
