//! Puts the times of a world's hosts on one clock.

use std::hash::BuildHasher;

use anyhow::Result;
use laggard_analysts::Analyst;
use laggard_clocks::{Domain, Envelope, Estimator, Layout};
use laggard_dump::derived::{Derived, Stamp};
use laggard_dump::tables::{CLOCKS, RankClock};
use laggard_dump::{Run, process_id};
use laggard_progress::Progress;
use laggard_record::{Communication, OneSided, Operation};
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::{Calls, Deadline, Rank, World};

/// Each rank's clock, against that of a reference host.
pub struct Clocks(pub laggard_clocks::Clocks);

impl Clocks {
    /// Those that are stored in the run, if they still hold; or else [estimated](Self::estimate_by).
    pub fn of(run: &Run, world: &World) -> Result<Self> {
        let stored = Derived::open(run.path(), Stamp::of(run));
        match stored.and_then(|(tables, _)| Self::stored(&tables, world)) {
            Some(clocks) => Ok(clocks),
            None => {
                Ok(Self::estimate_by(&Analyst::alone(), run, world, &mut Deadline::default())?.0)
            }
        }
    }

    /// `None` if the table is damaged.
    pub fn stored(tables: &Derived, world: &World) -> Option<Self> {
        let rows = tables.rows(&CLOCKS).ok()?.map(|row| row.ok().map(|row| (row.process, row)));
        let rows: FxHashMap<u64, RankClock> = rows.collect::<Option<_>>()?;
        let rows = members(world).map(|rank| rows.get(&process_id(&rank.process)));
        let rows: Vec<&RankClock> = rows.collect::<Option<_>>()?;
        let domain =
            |&&RankClock { clock, since_ns, offset_ns, drift, error_ns, .. }: &&RankClock| Domain {
                first_rank: clock,
                since_ns,
                offset_ns,
                drift,
                error_ns,
            };
        let (common, domains) = (rows.iter().find(|row| row.is_common)?, rows.iter().map(domain));
        let domains: Vec<Domain> = domains.collect();
        Some(Self(laggard_clocks::Clocks::of_ranks(&domains, common.clock, common.slack_ns)))
    }

    /// The rows of that table. `job` is the world's number.
    pub fn rows(&self, world: &World, job: u32) -> impl Iterator<Item = RankClock> {
        world.present().filter_map(move |(rank, member)| {
            let &Domain { first_rank: clock, since_ns, offset_ns, drift, error_ns } =
                self.0.domain(rank)?;
            let is_common = self.0.reference().is_some_and(|it| it.first_rank == clock);
            let (process, slack_ns) = (process_id(&member.process), self.0.slack_ns());
            Some(RankClock {
                process,
                rank,
                job,
                clock,
                is_common,
                since_ns,
                offset_ns,
                drift,
                error_ns,
                slack_ns,
            })
        })
    }

    /// For another tool's trace: its times as they are, which is right unless they
    /// contradict themselves.
    pub fn as_claimed(analyst: &Analyst, world: &World) -> Result<Option<Self>> {
        if analyst.any(!world.is_imported())? {
            return Ok(None);
        }
        let on_one_clock = Layout::of_trace((0..world.size()).map(|_| ()));
        Ok(Some(Self(Estimator::new(analyst, on_one_clock).finish()?)))
    }

    /// Aligns the clocks by the recorded communication, or else by the hosts' times of day. That takes a
    /// pass over the calls that there is time for, unless Laggard recorded them all on one clock. Also
    /// returns the time up to which the clocks hold.
    pub fn estimate_by(
        analyst: &Analyst,
        run: &Run,
        world: &World,
        deadline: &mut Deadline,
    ) -> Result<(Self, i64)> {
        let _progress = Progress::start("comparing clocks", None);
        // For each rank with calls that are unread, the end of the last that was read.
        let mut reached_ns: Vec<_> =
            world.ranks.iter().map(|rank| Some(rank.as_ref()?.row.start_ns)).collect();
        let mut is_cut = false;
        let clocks = laggard_clocks::estimate(analyst, layout(analyst, world)?, |estimator| {
            let open = |rank: &Rank| Calls::new(&rank.process, world.size()).up_to_damage();
            let mut ranks: Vec<_> =
                world.ranks.iter().map(|rank| rank.as_ref().map(open)).collect();
            estimator.pull(|estimator, rank| {
                let place = world.blocks.place(rank);
                let Some(calls) = &mut ranks[place] else { return anyhow::Ok(false) };
                let Some(rows) = calls.next(run)? else {
                    reached_ns[place] = None;
                    return Ok(false);
                };
                if !deadline.allows(1) {
                    is_cut = true;
                    return Ok(false);
                }
                reached_ns[place] = rows.last().map(Communication::end_ns);
                rows.iter().for_each(|row| _ = feed(estimator, rank, row));
                Ok(true)
            })
        });
        let clocks = Self(clocks?);
        let reached = world
            .blocks
            .own()
            .zip(reached_ns)
            .filter_map(|(rank, ns)| Some(clocks.correct(rank, ns?)));
        let until = analyst.least(reached.min().filter(|_| is_cut))?.unwrap_or(i64::MAX);
        Ok((clocks, until))
    }

    /// One of a rank's times, on the common clock.
    #[inline]
    pub fn correct(&self, rank: u32, time_ns: u64) -> i64 {
        self.0.correct(rank, time_ns as i64)
    }

    /// When the first process of a world, or of an analyst's part of it, started, on the common clock.
    pub fn start_of(&self, world: &World) -> Option<i64> {
        world.present().map(|(number, rank)| self.correct(number, rank.row.start_ns)).min()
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

/// By rank. One that left no files has no times, and so needs no clock of its own.
fn members(world: &World) -> impl Iterator<Item = &Rank> {
    let anyone = world.present().next().map(|(_, rank)| rank);
    world.ranks.iter().filter_map(move |rank| rank.as_ref().or(anyone))
}

fn layout(analyst: &Analyst, world: &World) -> Result<Layout> {
    let is_imported = !analyst.any(!world.is_imported())?;
    let clock = |Rank { row, .. }: &Rank| {
        let host = FxBuildHasher.hash_one((&row.host, &row.clock_id));
        (host, row.start_ns.wrapping_sub(row.start_unix_ns) as i64)
    };
    let own: Vec<_> = world.ranks.iter().map(|rank| rank.as_ref().map(clock)).collect();
    let all = analyst.share(own)?.concat();
    let anyone = all.iter().copied().flatten().next();
    let clocks = all.into_iter().filter_map(|clock| clock.or(anyone));
    Ok(if is_imported {
        Layout::of_trace(clocks.map(|(host, _)| host))
    } else {
        Layout::of_hosts(clocks)
    })
}

/// `None` for a row that says nothing about clocks.
fn feed(estimator: &mut Estimator, rank: u32, row: &Communication) -> Option<()> {
    let (communicator, enter, exit) = (row.communicator?, row.start_ns as i64, row.end_ns() as i64);
    let envelope = || Some(Envelope { peer: row.peer?.0, communicator, tag: row.tag? as u32 });
    match (row.operation, row.lost) {
        // An origin may be done before its target has exposed the window.
        _ if row.tag == Some(OneSided::Exposed as u64) => return None,
        (Operation::Send, None) => estimator.send(rank, envelope()?, enter),
        (Operation::Send, Some(count)) => estimator.skip_sends(rank, envelope()?, count),
        (Operation::Receive, None) => estimator.receive(rank, envelope()?, exit),
        (Operation::Receive, Some(count)) => estimator.skip_receives(rank, envelope()?, count),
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
