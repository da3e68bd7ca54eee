//! Queues events, and solves cuts as they close.

use std::ops::Range;

use crate::cut::{self, Adjacency, Cut};
use crate::lateness::{Horizon, Phase};
use crate::matching::{Balance, Matching};
use crate::queue::Queue;
use crate::rank::Rank;
use crate::strides::Order;
use crate::{Action, Callers, Function, Row, Solved, leaps, phases};

/// How to find phases, and in how much memory.
#[derive(Clone)]
pub struct Options {
    /// For the caller merge: the result of a first pass over the whole trace.
    pub callers: Option<Callers>,
    /// Merge phases until each leap covers every rank. Nothing is emitted until every rank has
    /// finished, whatever `most_waiting` is.
    pub leap_merge: bool,
    /// The events that may wait to be emitted. Past this, results are forced out, and counted in
    /// [`Doubts`].
    pub most_waiting: usize,
}

impl Default for Options {
    fn default() -> Self {
        Self { callers: None, leap_merge: false, most_waiting: 100_000 }
    }
}

impl Options {
    /// The default, with room for each rank of a large job.
    pub fn for_ranks(ranks: u32) -> Self {
        let usual = Self::default();
        Self { most_waiting: usual.most_waiting.max(64 * ranks as usize), ..usual }
    }
}

/// Everything that makes the results less than exact. All zero for a whole trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Doubts {
    /// Sends without a receive, and receives without a send.
    pub unmatched_messages: u64,
    /// Collectives that some member never joined.
    pub unmatched_collectives: u64,
    /// Messages and collectives that were solved without an end whose record was lost.
    pub lost_partners: u64,
    /// Events solved in a cut that was not closed.
    pub forced_events: u64,
    /// When the earliest of those began.
    pub forced_since: Option<i64>,
    /// Events whose phase number and global lateness were given before a phase that may change them.
    pub forced_global: u64,
    /// Receives that stayed posted so long that they may be paired with the wrong send.
    pub misordered: u64,
    /// Places where the order of messages and collectives contradicts itself.
    pub cycles: u64,
}

/// The streaming solver.
pub struct Steps {
    options: Options,
    ranks: Vec<Rank>,
    matching: Matching,
    /// For each rank, the lowest step that its next phase can have.
    next_step: Vec<u64>,
    last_lateness: Vec<u64>,
    horizon: Horizon,
    /// Whether splitting send groups was enough last time. The results are in doubt by then, and
    /// short queues are faster.
    splits_early: bool,
    doubts: Doubts,
}

impl Steps {
    /// A solver for ranks `0..ranks`.
    pub fn new(ranks: u32, options: Options) -> Self {
        Self {
            options,
            ranks: (0..ranks).map(|_| Rank::default()).collect(),
            matching: Matching::new(ranks),
            next_step: vec![0; ranks as usize],
            last_lateness: vec![0; ranks as usize],
            horizon: Horizon::default(),
            splits_early: false,
            doubts: Doubts::default(),
        }
    }

    /// Takes a rank's next action. One from a rank that has finished, or is not in the job, is ignored.
    #[inline]
    pub fn push(&mut self, rank: u32, action: Action) {
        if let Some(state) = self.ranks.get_mut(rank as usize).filter(|state| !state.is_finished) {
            state.push(rank, action, &mut self.matching, self.options.callers.as_ref());
        }
    }

    /// Takes a whole call that has none inside it, with what it did. It is in no caller.
    #[inline]
    pub fn call(&mut self, rank: u32, function: Function, times: Range<i64>, actions: &[Action]) {
        if let Some(state) = self.ranks.get_mut(rank as usize).filter(|state| !state.is_finished) {
            state.whole_call(rank, function, times, actions, &mut self.matching);
        }
    }

    /// Notes that a rank has no more, so that nothing waits for it. Do this first for a rank that
    /// was not recorded.
    pub fn finish(&mut self, rank: u32) {
        if let Some(state) = self.ranks.get_mut(rank as usize).filter(|state| !state.is_finished) {
            state.finish(rank, &mut self.matching);
        }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> u32 {
        self.ranks.len() as u32
    }

    /// The number of a rank's events that have not been emitted.
    #[inline]
    pub fn waiting(&self, rank: u32) -> usize {
        self.ranks.get(rank as usize).map_or(0, |rank| (rank.queue.end() - rank.emitted) as usize)
    }

    pub(crate) fn balances(&self) -> Vec<Balance> {
        self.matching.balances()
    }

    pub(crate) fn most_waiting(&self) -> usize {
        if self.options.leap_merge { usize::MAX } else { self.options.most_waiting }
    }

    /// Solves what can be, and emits the rows that are final, each rank's in order. Once every rank
    /// has finished, that is all of them. The cost follows the number of waiting events.
    pub fn solve(&mut self, mut emit: impl FnMut(&Row)) {
        self.solve_phases(|phase| phase.rows.iter().for_each(&mut emit));
    }

    pub(crate) fn solve_phases(&mut self, mut emit: impl FnMut(Solved)) {
        self.matching.close_hopeless();
        if self.ranks.iter().all(|rank| rank.is_finished) {
            self.solve_cut(&self.ranks.iter().map(|rank| rank.queue.end()).collect::<Vec<_>>());
        } else if self.options.leap_merge {
            return;
        } else {
            self.solve_cut(&cut::largest_closed(&self.ranks, &self.matching.links, |queue| {
                queue.settled
            }));
        }
        let most = self.options.most_waiting;
        if self.splits_early && self.queued() > most / 8 {
            self.force_cut(false);
        }
        self.release(usize::MAX, &mut emit);
        if self.queued() + self.horizon.len() > most {
            if self.queued() > most / 2 {
                self.force_cut(true);
            }
            self.release(most / 4, &mut emit);
        }
    }

    fn queued(&self) -> usize {
        self.ranks.iter().map(|rank| rank.queue.len()).sum()
    }

    fn release(&mut self, most_rows: usize, emit: &mut impl FnMut(Solved)) {
        let ranks = self.ranks.iter().zip(&self.next_step);
        let active = ranks.filter(|(rank, _)| !rank.is_finished || rank.queue.len() > 0);
        let next_step = active.map(|(_, step)| *step).min().unwrap_or(u64::MAX);
        self.horizon.release(next_step, most_rows, &mut |phase| {
            phase.rows.iter().for_each(|row| self.ranks[row.rank as usize].emitted += 1);
            emit(phase);
        });
    }

    /// Solves what splitting send groups allows. If that is under a quarter of the queued events,
    /// and it `must`, it splits messages and collectives too.
    fn force_cut(&mut self, must: bool) {
        for (number, rank) in (0..).zip(&mut self.ranks) {
            rank.number_receives(number, &mut self.matching, true);
        }
        let heads = self.ranks.iter().filter_map(|rank| rank.queue.get(rank.queue.first));
        let since = heads.map(|event| event.row.enter).chain(self.doubts.forced_since).min();
        self.doubts.forced_since = since;

        let before = self.queued();
        self.solve_cut(&cut::largest_closed(&self.ranks, &self.matching.links, Queue::end));
        self.splits_early = self.queued() <= before - before / 4;
        if must && !self.splits_early {
            self.solve_cut(&cut::earlier_half(&self.ranks));
        }
        self.doubts.forced_events += (before - self.queued()) as u64;
        self.ranks.iter_mut().for_each(Rank::recover_from_forced_cut);
        self.matching.forget_solved();
    }

    fn solve_cut(&mut self, ends: &[u64]) {
        let cut = Cut::take(&mut self.ranks, &mut self.matching.links, ends);
        let count = cut.rows.len();
        let (mut phase, mut phase_count) = phases::find(&cut, &[]);
        if self.options.leap_merge {
            (phase, phase_count) = phases::find(&cut, &leaps::ties(&cut, &phase, phase_count));
        }
        let senders =
            Adjacency::new(count, cut.messages.iter().map(|&(send, receive)| (receive, send)));
        let members = Adjacency::new(phase_count, phase.iter().copied().zip(0..));
        let order = Order { cut: &cut, phase: &phase, senders: &senders };
        let (stride, cycles) = order.strides();
        self.doubts.cycles += cycles;

        let (mut local, mut place) = (vec![0; count], vec![0; count]);
        let (mut turns, mut earliest) = Default::default();
        for events in (0..phase_count).map(|phase| members.of(phase)) {
            order.assign(events, &stride, &mut local, &mut turns);
            let indices = || events.iter().map(|&event| event as usize);
            indices().zip(0..).for_each(|(event, at)| place[event] = at);
            let first_step = indices()
                .map(|event| self.next_step[cut.rows[event].rank as usize])
                .max()
                .unwrap_or(0);
            let rows: Vec<Row> = indices()
                .map(|event| Row { step: first_step + 2 * local[event], ..cut.rows[event] })
                .collect();
            let last_step = rows.iter().map(|row| row.step).max().unwrap_or(first_step);
            rows.iter().for_each(|row| self.next_step[row.rank as usize] = last_step + 2);
            let place = &place;
            let messages = indices()
                .flat_map(|event| {
                    senders.of(event).iter().map(move |&send| (place[send as usize], place[event]))
                })
                .collect();
            let mut phase = Phase { rows, messages, first_step, last_step };
            phase.measure(&mut self.last_lateness, &mut earliest);
            self.horizon.add(phase);
        }
    }

    /// What is in doubt. An end counts as unmatched once its partner's rank has finished.
    pub fn doubts(&self) -> Doubts {
        let Matching { unmatched_messages, unmatched_collectives, lost_partners, .. } =
            self.matching;
        let misordered = self.ranks.iter().map(|rank| rank.receives.misordered).sum();
        Doubts {
            unmatched_messages,
            unmatched_collectives,
            lost_partners,
            misordered,
            forced_global: self.horizon.forced,
            ..self.doubts
        }
    }
}
