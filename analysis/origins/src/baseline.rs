//! The third stage: compares each rank's k-th stretch between two sites with the other ranks' k-th.
//!
//! So a phase that is long on all ranks is no excess. A stretch is compared with those that ended
//! before it. A late rank comes last, when its peers are known, and no window need wait for another.

use std::collections::VecDeque;

use laggard_blame::lower_median;
use laggard_blame::thresholds::{PEERS, RANK_JITTER_PART, ROUNDS};
use rayon::prelude::*;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::join::Links;
use crate::window::{Stretch, TimelineId, Window};
use crate::work::Work;

/// What a stretch was longer than, by more than jitter.
pub(crate) struct Usual {
    /// The call that ends the long one, by its rank and its place in the window.
    pub rank: u32,
    pub visit: u32,
    pub work: Work,
    /// Whose it is, if there was no other to choose from.
    pub only_peer: Option<TimelineId>,
}

/// A stretch of this window.
struct Arrival<'a> {
    enter: i64,
    timeline: TimelineId,
    visit: u32,
    stretch: &'a Stretch,
}

struct Sample {
    timeline: TimelineId,
    work: Work,
}

/// Some ranks' stretches in one execution.
#[derive(Default)]
struct Round {
    samples: Vec<Sample>,
    seen: u64,
    /// The place in `samples` that [`usual_among`] gives.
    usual: usize,
}

/// The last executions of one stretch.
#[derive(Default)]
struct Rounds {
    first: u64,
    rounds: VecDeque<Round>,
}

#[derive(Default)]
pub(crate) struct Baselines {
    /// The place in `stretches` of each pair of sites.
    places: FxHashMap<(u32, u32), usize>,
    stretches: Vec<Rounds>,
}

impl Baselines {
    /// For each rank, the stretches that ran long, in order.
    pub fn compare(&mut self, window: &Window, links: &[Links]) -> Vec<Vec<Usual>> {
        let arrivals = self.by_sites(window, links);
        let found: Vec<Vec<Usual>> = (self.stretches.par_iter_mut().zip(arrivals))
            .map(|(rounds, mut arrivals)| {
                arrivals.sort_by_key(|arrival| arrival.enter);
                arrivals.iter().filter_map(|arrival| rounds.compare(arrival)).collect()
            })
            .collect();
        let mut ranks: Vec<Vec<Usual>> = window.ranks.iter().map(|_| Vec::new()).collect();
        found.into_iter().flatten().for_each(|usual| ranks[usual.rank as usize].push(usual));
        ranks.iter_mut().for_each(|rank| rank.sort_by_key(|usual| usual.visit));
        ranks
    }

    fn by_sites<'a>(&mut self, window: &'a Window, links: &[Links]) -> Vec<Vec<Arrival<'a>>> {
        let mut arrivals: Vec<Vec<Arrival>> = self.stretches.iter().map(|_| Vec::new()).collect();
        for ((rank, own), links) in (0..).zip(&window.ranks).zip(links) {
            for (at, visit) in own.visits.iter().enumerate() {
                let approach = visit.approach(links.has_polled(at));
                let Some(stretch) = approach.and_then(|it| it.stretch.as_ref()) else { continue };
                let place =
                    self.places.entry((stretch.round.before, visit.site)).or_insert_with(|| {
                        self.stretches.push(Rounds::default());
                        arrivals.push(Vec::new());
                        arrivals.len() - 1
                    });
                let (enter, timeline) = (visit.enter, TimelineId { rank, index: visit.timeline });
                arrivals[*place].push(Arrival { enter, timeline, visit: at as u32, stretch });
            }
        }
        arrivals
    }
}

/// Which of some peers is the lower median, once a stretch that is longer than it joins them.
fn usual_among<'a>(peers: impl Iterator<Item = &'a Sample>) -> usize {
    let mut order: SmallVec<[(u64, usize); 8]> = peers.map(|it| it.work.ns).zip(0..).collect();
    order.sort_unstable();
    order[lower_median(order.len() + 1)].1
}

impl Rounds {
    fn compare(&mut self, &Arrival { timeline, visit, stretch, .. }: &Arrival) -> Option<Usual> {
        let number = stretch.round.number;
        if number >= self.first + self.rounds.len() as u64 {
            self.begin_round();
        }
        let at = (number.saturating_sub(self.first) as usize).min(self.rounds.len() - 1);
        let is_exceeded = |peer: &Sample| {
            stretch.work.ns.saturating_sub(peer.work.ns) > RANK_JITTER_PART.of(peer.work.ns)
        };
        let usual = self.usual(at, timeline).filter(|(peer, _)| is_exceeded(peer));
        let usual = usual.map(|(peer, peers)| Usual {
            rank: timeline.rank,
            visit,
            work: peer.work.clone(),
            only_peer: (peers == 1).then_some(peer.timeline),
        });
        if number >= self.first {
            self.rounds[at].add(timeline, &stretch.work);
        }
        usual
    }

    /// The oldest gives its memory to the new one.
    fn begin_round(&mut self) {
        let oldest = (self.rounds.len() == ROUNDS.get()).then(|| self.rounds.pop_front()).flatten();
        self.first += u64::from(oldest.is_some());
        let mut samples = oldest.unwrap_or_default().samples;
        samples.clear();
        self.rounds.push_back(Round { samples, ..Round::default() });
    }

    /// The usual stretch in a round, and how many it was chosen from.
    fn usual(&self, at: usize, timeline: TimelineId) -> Option<(&Sample, usize)> {
        let round = &self.rounds[at];
        if !round.samples.is_empty() {
            return Some((&round.samples[round.usual], round.samples.len()));
        }
        // A rank that runs code of its own is compared with its own past.
        let is_own = |round: &&Round| round.seen == 1 && round.samples[0].timeline == timeline;
        let past = self.rounds.range(..at).rev().take_while(is_own).take(PEERS.get() - 1);
        let past: SmallVec<[&Sample; 8]> = past.map(|round| &round.samples[0]).collect();
        (!past.is_empty()).then(|| (past[usual_among(past.iter().copied())], past.len()))
    }
}

impl Round {
    /// Reservoir sampling, with a fixed sequence.
    fn add(&mut self, timeline: TimelineId, work: &Work) {
        self.seen += 1;
        let sample = || Sample { timeline, work: work.clone() };
        if self.samples.len() < PEERS.get() {
            self.samples.push(sample());
        } else {
            let slot = (self.seen.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % self.seen;
            let Some(replaced) = self.samples.get_mut(slot as usize) else { return };
            *replaced = sample();
        }
        self.usual = if self.seen == 1 { 0 } else { usual_among(self.samples.iter()) };
    }
}
