//! Takes the ranks' communication, in rounds after each of which the analysts exchange it.

use laggard_analysts::{Analyst, Blocks, Broken};
use laggard_matching::{Envelope, Membership, Side};

use crate::pairing::{Pairing, Step};
use crate::{Clocks, Layout, sane, solve};

/// Times that may wait for a partner's, over all ranks; and the bounds of one rank's part of that.
const MOST_WAITING: u64 = 1 << 16;
const LEAST_DEPTH: u64 = 64;
const MOST_DEPTH: u64 = 1024;
/// Tags and communicators are lumped into this many channels between two ranks.
const LUMPS: u64 = 4093;

#[derive(Clone, Copy, Default)]
struct Rank {
    /// Its times that wait for a partner's.
    waiting: u64,
    has_ended: bool,
}

/// Takes the communication of one analyst's ranks, each in its own order, with any interleaving of them. The
/// nearer they keep to one another the less is forgotten, which [`pull`](Self::pull) sees to.
pub struct Estimator<'a> {
    analyst: &'a Analyst,
    blocks: Blocks,
    layout: Layout,
    pairing: Pairing,
    /// By analyst.
    steps: Vec<Vec<Step>>,
    all_steps: u64,
    ranks: Vec<Rank>,
    all_waiting: u64,
}

/// Estimates the clocks. `feed` gives an estimator the analyst's whole recording, from its start: not at all
/// for one host of Laggard's own, and twice where a trace's host has to be split.
pub fn estimate<E: From<Broken>>(
    analyst: &Analyst,
    layout: Layout,
    mut feed: impl FnMut(&mut Estimator) -> Result<(), E>,
) -> Result<Clocks, E> {
    let mut estimator = Estimator::new(analyst, layout);
    if estimator.layout.is_claimed || estimator.layout.priors.len() > 1 {
        feed(&mut estimator)?;
        estimator.exchange()?;
        estimator.forget();
    }
    let contradicted = analyst.share(estimator.pairing.evidence.contradicted.clone())?;
    let contradicted: Vec<bool> =
        (0..contradicted[0].len()).map(|at| contradicted.iter().any(|it| it[at])).collect();
    if estimator.layout.is_claimed && contradicted.contains(&true) {
        estimator = Estimator::new(analyst, estimator.layout.split(&contradicted));
        feed(&mut estimator)?;
    }
    Ok(estimator.finish()?)
}

fn depth_for(ranks: u64) -> u64 {
    (MOST_WAITING / ranks.max(1)).clamp(LEAST_DEPTH, MOST_DEPTH)
}

impl<'a> Estimator<'a> {
    /// Ranks that are not in `layout`, or are another analyst's, are ignored.
    pub fn new(analyst: &'a Analyst, layout: Layout) -> Self {
        let blocks = analyst.blocks(layout.domains.len() as u32);
        Self {
            analyst,
            blocks,
            pairing: Pairing::new(layout.priors.len()),
            steps: analyst.letters(),
            all_steps: 0,
            ranks: vec![Rank::default(); blocks.own().len()],
            all_waiting: 0,
            layout,
        }
    }

    /// Reads a whole recording. `read(estimator, rank)` feeds a few more of that rank's events, and
    /// returns whether it has more. A rank is read while few of its times wait.
    pub fn pull<E: From<Broken>>(
        &mut self,
        mut read: impl FnMut(&mut Self, u32) -> Result<bool, E>,
    ) -> Result<(), E> {
        let (blocks, size) = (self.blocks, u64::from(self.blocks.ranks()));
        let (mut ready, mut quota): (Vec<u32>, _) = (blocks.own().collect(), depth_for(size));
        let mut unfinished = ready.len() as u64;
        loop {
            for &rank in &ready {
                let (end, mut has_more) = (self.all_steps + quota, true);
                while has_more && self.all_steps < end {
                    has_more = read(self, rank)?;
                }
                self.ranks[blocks.place(rank)].has_ended = !has_more;
                unfinished -= u64::from(!has_more);
            }
            ready.extend(self.exchange()?);
            ready.sort_unstable();
            ready.dedup();
            ready.retain(|&rank| matches!(self.ranks[blocks.place(rank)], Rank { has_ended: false, waiting } if waiting < depth_for(size)));

            let counts = self.analyst.share([unfinished, ready.len() as u64, self.all_waiting])?;
            let [all_unfinished, mut all_ready, all_waiting] =
                [0, 1, 2].map(|at| counts.iter().map(|it| it[at]).sum());
            if all_unfinished == 0 {
                return Ok(());
            } else if all_ready == 0 || all_waiting > 4 * size * depth_for(size) {
                self.forget();
                ready = blocks
                    .own()
                    .filter(|&rank| !self.ranks[blocks.place(rank)].has_ended)
                    .collect();
                all_ready = all_unfinished;
            }
            quota = depth_for(all_ready);
        }
    }

    /// A send, with the time at which its call began.
    pub fn send(&mut self, rank: u32, to: Envelope, enter_ns: i64) {
        self.ends(rank, to, Side::Send, 1, Some(sane(enter_ns)));
    }

    /// A receive, with the time at which the call that completed it ended.
    pub fn receive(&mut self, rank: u32, from: Envelope, exit_ns: i64) {
        self.ends(rank, from, Side::Receive, 1, Some(sane(exit_ns)));
    }

    /// Sends whose records were lost. Leaving them out would pair later ones wrongly.
    pub fn skip_sends(&mut self, rank: u32, to: Envelope, count: u64) {
        self.ends(rank, to, Side::Send, count, None);
    }

    /// Receives whose records were lost.
    pub fn skip_receives(&mut self, rank: u32, from: Envelope, count: u64) {
        self.ends(rank, from, Side::Receive, count, None);
    }

    /// A collective of `size` members, none of which can leave before all have entered.
    pub fn synchronise(
        &mut self,
        rank: u32,
        communicator: u64,
        size: u32,
        enter_ns: i64,
        exit_ns: i64,
    ) {
        self.cover(rank, enter_ns);
        self.cover(rank, exit_ns);
        let member = Membership { rank, communicator, size };
        self.post(
            rank,
            self.host_of(communicator),
            Step::Member(member, sane(enter_ns), sane(exit_ns.max(enter_ns))),
        );
    }

    /// Collectives that were lost, or that do not synchronise.
    pub fn skip_collectives(&mut self, rank: u32, communicator: u64, count: u64) {
        self.post(
            rank,
            self.host_of(communicator),
            Step::Skipped(Membership { rank, communicator, size: 0 }, count),
        );
    }

    /// Makes the error bound hold at this time too. Every time given elsewhere is covered already.
    pub fn cover(&mut self, rank: u32, ns: i64) {
        if let Some(&domain) = self.layout.domains.get(rank as usize) {
            self.pairing.evidence.cover(domain, sane(ns));
        }
    }

    /// The estimate from what all analysts have been fed.
    pub fn finish(mut self) -> Result<Clocks, Broken> {
        self.exchange()?;
        self.forget();
        let Self { analyst, layout, pairing, .. } = self;
        let merged = analyst.gather(pairing.evidence)?.into_iter().reduce(|mut all, more| {
            all.merge(more);
            all
        });
        let solved = merged.map(|mut evidence| {
            evidence.thin();
            solve::clocks(&layout, &evidence)
        });
        Ok(analyst.share(solved)?.swap_remove(0).unwrap_or_default())
    }

    /// `count` ends that were lost, or one that has a time.
    fn ends(&mut self, rank: u32, envelope: Envelope, side: Side, count: u64, ns: Option<i64>) {
        ns.into_iter().for_each(|ns| self.cover(rank, ns));
        let domain = |rank: u32| self.layout.domains.get(rank as usize).copied();
        let (Some(own), Some(other)) = (domain(rank), domain(envelope.peer)) else { return };
        if rank == envelope.peer || (own == other && !self.layout.is_claimed) {
            return;
        }
        let lump = (envelope.communicator % LUMPS * 1021 + u64::from(envelope.tag)) % LUMPS;
        let channel =
            Envelope { communicator: 0, tag: lump as u32, ..envelope }.channel(rank, side);
        let step =
            ns.map_or(Step::LostEnds(channel, side, count), |ns| Step::End(channel, side, ns));
        self.post(rank, self.blocks.analyst_of(channel.receiver), step);
    }

    /// The last has `MPI_COMM_WORLD`, since the first has most else to do.
    fn host_of(&self, communicator: u64) -> usize {
        self.steps.len() - 1 - (communicator % self.steps.len() as u64) as usize
    }

    fn post(&mut self, rank: u32, analyst: usize, step: Step) {
        if self.blocks.own().contains(&rank) {
            let waits = u64::from(matches!(step, Step::End(..) | Step::Member(..)));
            self.ranks[self.blocks.place(rank)].waiting += waits;
            (self.all_waiting, self.all_steps) = (self.all_waiting + waits, self.all_steps + 1);
            self.steps[analyst].push(step);
        }
    }

    /// Has the steps so far paired. Returns the ranks of which few enough times now wait.
    fn exchange(&mut self) -> Result<Vec<u32>, Broken> {
        let steps =
            self.analyst.exchange(std::mem::replace(&mut self.steps, self.analyst.letters()))?;
        let mut released: Vec<Vec<u32>> = self.analyst.letters();
        for step in steps.into_iter().flatten() {
            self.pairing.take(step, &self.layout.domains, |rank| {
                released[self.blocks.analyst_of(rank)].push(rank)
            });
        }
        let mut released = self.analyst.exchange(released)?.concat();
        self.all_waiting -= released.len() as u64;
        let depth = depth_for(self.blocks.ranks().into());
        released.retain(|&rank| {
            let waiting = &mut self.ranks[self.blocks.place(rank)].waiting;
            *waiting -= 1;
            *waiting + 1 == depth
        });
        Ok(released)
    }

    fn forget(&mut self) {
        self.pairing.forget(&self.layout.domains);
        self.ranks.iter_mut().for_each(|rank| rank.waiting = 0);
        self.all_waiting = 0;
    }
}
