//! Pairs the ends of messages and collectives by counting, so that times play no part.
//!
//! By the time a channel's k-th receive has completed, k of its sends have begun. That holds
//! whichever send it truly matched, so posting order does not matter, and channels may be lumped.

use laggard_matching::{Collectives, Ends, Envelope, Membership, Messages, Side};
use rustc_hash::FxHashMap;

use crate::evidence::{Evidence, Visit};
use crate::{Clocks, Layout, sane, solve};

/// Times that may wait for a partner's, over all ranks.
const MOST_WAITING: usize = 1 << 17;
/// Tags and communicators are lumped into this many channels between two ranks.
const LUMPS: u64 = 4093;

/// Takes each rank's communication in that rank's order, with any interleaving of ranks. The
/// nearer they keep to one another the less is forgotten, which [`pull`](Self::pull) sees to.
pub struct Estimator {
    layout: Layout,
    evidence: Evidence,
    /// Each end leaves its time.
    messages: Messages<i64>,
    /// The members so far, each with its entry and exit.
    collectives: Collectives<Vec<Visit>>,
    hubs: FxHashMap<u64, Vec<u32>>,
    /// By rank: its times that wait for a partner's.
    waiting: Vec<usize>,
    all_waiting: usize,
}

/// Estimates the clocks. `feed` gives an estimator the whole recording, from its start: not at all
/// for one host of Laggard's own, and twice where a trace's host has to be split.
pub fn estimate<E>(
    layout: Layout,
    mut feed: impl FnMut(&mut Estimator) -> Result<(), E>,
) -> Result<Clocks, E> {
    let mut estimator = Estimator::new(layout);
    if estimator.layout.is_claimed || estimator.layout.priors.len() > 1 {
        feed(&mut estimator)?;
        estimator.forget();
    }
    if estimator.layout.is_claimed && estimator.evidence.contradicted.contains(&true) {
        estimator = Estimator::new(estimator.layout.split(&estimator.evidence.contradicted));
        feed(&mut estimator)?;
    }
    Ok(estimator.finish())
}

impl Estimator {
    /// Ranks that are not in `layout` are ignored.
    pub fn new(layout: Layout) -> Self {
        Self {
            evidence: Evidence::new(layout.priors.len()),
            messages: Messages::default(),
            collectives: Collectives::default(),
            hubs: FxHashMap::default(),
            waiting: vec![0; layout.domains.len()],
            all_waiting: 0,
            layout,
        }
    }

    /// Reads a whole recording. `read(estimator, rank)` feeds a few more of that rank's events, and
    /// returns whether it has more.
    pub fn pull<E>(
        &mut self,
        mut read: impl FnMut(&mut Self, u32) -> Result<bool, E>,
    ) -> Result<(), E> {
        let depth = (MOST_WAITING / 2 / self.waiting.len().max(1)).clamp(8, 1024);
        let mut unfinished: Vec<u32> = (0..self.waiting.len() as u32).collect();
        while !unfinished.is_empty() {
            if unfinished.iter().all(|&rank| self.waiting[rank as usize] >= depth) {
                self.forget();
            }
            for rank in std::mem::take(&mut unfinished) {
                let mut has_more = true;
                while has_more && self.waiting[rank as usize] < depth {
                    has_more = read(self, rank)?;
                }
                unfinished.extend(has_more.then_some(rank));
            }
        }
        Ok(())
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
        if rank as usize >= self.waiting.len() {
            return;
        }
        self.cover(rank, enter_ns);
        self.cover(rank, exit_ns);
        let visit = (rank, sane(enter_ns), sane(exit_ns.max(enter_ns)));
        self.waiting[rank as usize] += 1;
        self.all_waiting += 1;
        let member = Membership { rank, communicator, size };
        if let Some(members) = self.collectives.join(member, Vec::new, |all| all.push(visit)) {
            self.close(communicator, members);
        }
        self.forget_if_full();
    }

    /// Collectives that were lost, or that do not synchronise.
    pub fn skip_collectives(&mut self, rank: u32, communicator: u64, count: u64) {
        self.collectives.skip(Membership { rank, communicator, size: 0 }, count);
    }

    /// Makes the error bound hold at this time too. Every time given elsewhere is covered already.
    pub fn cover(&mut self, rank: u32, ns: i64) {
        if let Some(&domain) = self.layout.domains.get(rank as usize) {
            self.evidence.cover(domain, sane(ns));
        }
    }

    /// The estimate from what has been fed.
    pub fn finish(mut self) -> Clocks {
        self.forget();
        solve::clocks(&self.layout, &self.evidence)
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
        let mut taken = 0;
        match ns {
            None => self.messages.lose(channel, side, count, |partners| {
                taken += usize::from(matches!(partners, Ends::Known(_)));
            }),
            Some(ns) => match self.messages.meet(channel, side, || Some(ns)) {
                Some(Ends::Known(other_ns)) => {
                    taken = 1;
                    match side {
                        Side::Send => self.evidence.precedes((own, ns), (other, other_ns)),
                        Side::Receive => self.evidence.precedes((other, other_ns), (own, ns)),
                    }
                }
                Some(_) => {}
                None => {
                    self.waiting[rank as usize] += 1;
                    self.all_waiting += 1;
                }
            },
        }
        self.waiting[envelope.peer as usize] -= taken;
        self.all_waiting -= taken;
        self.forget_if_full();
    }

    fn close(&mut self, communicator: u64, mut members: Vec<Visit>) {
        self.all_waiting -= members.len();
        for (rank, ..) in &mut members {
            self.waiting[*rank as usize] -= 1;
            *rank = self.layout.domains[*rank as usize];
        }
        self.evidence.synchronised(members, self.hubs.entry(communicator).or_default());
    }

    fn forget_if_full(&mut self) {
        if self.all_waiting > MOST_WAITING + 64 * self.waiting.len() {
            self.forget();
        }
    }

    /// Drops the times that wait, and keeps the counts. Some of a collective's members say as much
    /// about one another as all would.
    fn forget(&mut self) {
        for (communicator, members) in self.collectives.forget() {
            self.close(communicator, members);
        }
        self.messages.forget(|_| true);
        self.waiting.fill(0);
        self.all_waiting = 0;
    }
}
