//! The third stage: compares each rank's k-th stretch between two sites with the other ranks' k-th.
//!
//! So a phase that is long on all ranks is no excess. A stretch is compared with those that ended
//! before it. A late rank comes last, when its peers are known, and no window need wait for another.
//!
//! Of many peers, those with the lowest *lots* are the sample. So an analyst need only tell the others of
//! the few stretches that get into a sample of its own ranks.

use std::cell::OnceCell;
use std::collections::VecDeque;

use laggard_analysts::{Analyst, Blocks, Broken};
use laggard_blame::lower_median;
use laggard_blame::thresholds::{PEERS, RANK_JITTER_PART, ROUNDS};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::join::Links;
use crate::window::{TimelineId, Window};
use crate::work::Work;

/// What a stretch was longer than, by more than jitter.
pub(crate) struct Usual {
    /// The call that ends the long one, by its place in its rank's part of the window.
    pub visit: u32,
    pub work: Work,
    /// Whose it is, if there was no other to choose from.
    pub only_peer: Option<TimelineId>,
}

/// The end of a stretch. They are ordered by time.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Ending {
    enter: i64,
    rank: u32,
    visit: u32,
    timeline: u32,
    round: u64,
    is_repeated: bool,
    /// That of its [`Work`], which has mostly left the cache when this is compared.
    work_ns: u64,
}

impl Ending {
    fn timeline(&self) -> TimelineId {
        TimelineId { rank: self.rank, index: self.timeline }
    }

    /// It looks random, and differs from round to round.
    fn lot(&self) -> u64 {
        let mix = |word: u64| (word ^ word >> 31).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        mix(mix(mix(self.round) ^ (u64::from(self.timeline) << 32 | u64::from(self.rank))))
    }
}

/// The sites before and after a stretch.
type Sites = (u32, u32);

struct Sample {
    timeline: TimelineId,
    lot: u64,
    work: Work,
}

/// Some ranks' stretches in one execution.
#[derive(Default)]
struct Round {
    samples: Vec<Sample>,
    /// The place in `samples` that [`usual_among`] gives, once that has been needed.
    usual: OnceCell<usize>,
    /// That of the highest lot, once they are full.
    highest: usize,
}

/// The last executions of one stretch.
#[derive(Default)]
struct Rounds {
    first: u64,
    rounds: VecDeque<Round>,
}

/// The stretches between two sites.
struct Compared {
    sites: Sites,
    of_all: Rounds,
    /// Those of this analyst's ranks alone.
    of_own: Rounds,
    /// How many ended in the last window.
    ended: usize,
}

#[derive(Default)]
pub(crate) struct Baselines {
    /// The place in `stretches` of each pair of sites.
    places: FxHashMap<Sites, usize>,
    stretches: Vec<Compared>,
}

/// By place in [`Baselines::stretches`].
type Arrivals<'a> = Vec<Vec<(Ending, &'a Work)>>;

impl Baselines {
    /// For each of the analyst's ranks, the stretches that ran long, in order.
    pub fn compare(
        &mut self,
        analyst: &Analyst,
        blocks: Blocks,
        window: &Window,
        links: &[Links],
    ) -> Result<Vec<Vec<Usual>>, Broken> {
        let mut arrivals = self.by_sites(blocks, window, links);
        let mut sampled =
            analyst.share(if analyst.is_alone() { Vec::new() } else { self.sample(&arrivals) })?;
        sampled.remove(analyst.number());
        for (sites, ending, work) in sampled.iter().flatten() {
            let place = self.place(*sites, &mut arrivals);
            arrivals[place].push((*ending, work));
        }
        let mut ranks: Vec<Vec<Usual>> = window.ranks.iter().map(|_| Vec::new()).collect();
        for (Compared { of_all, ended, .. }, mut arrivals) in
            self.stretches.iter_mut().zip(arrivals)
        {
            *ended = arrivals.len();
            if !analyst.is_alone() {
                arrivals.sort_by_key(|(ending, _)| *ending);
            }
            for (ending, work) in arrivals {
                let at = of_all.reach(ending.round);
                if blocks.own().contains(&ending.rank) {
                    ranks[blocks.place(ending.rank)].extend(of_all.exceeded(at, ending));
                }
                of_all.add(at, ending, work);
            }
        }
        ranks.iter_mut().for_each(|rank| rank.sort_unstable_by_key(|usual| usual.visit));
        Ok(ranks)
    }

    #[inline]
    fn place(&mut self, sites: Sites, arrivals: &mut Arrivals) -> usize {
        *self.places.entry(sites).or_insert_with(|| {
            self.stretches.push(Compared {
                sites,
                of_all: Rounds::default(),
                of_own: Rounds::default(),
                ended: 0,
            });
            arrivals.push(Vec::new());
            arrivals.len() - 1
        })
    }

    /// Each list is in order.
    fn by_sites<'a>(
        &mut self,
        blocks: Blocks,
        window: &'a Window,
        links: &[Links],
    ) -> Arrivals<'a> {
        let mut arrivals: Arrivals =
            self.stretches.iter().map(|it| Vec::with_capacity(it.ended * 5 / 4)).collect();
        for ((rank, own), links) in blocks.own().zip(&window.ranks).zip(links) {
            for (at, visit) in own.visits.iter().enumerate() {
                let approach = visit.approach(links.polled.has(at));
                let Some(stretch) = approach.and_then(|it| it.stretch.as_ref()) else { continue };
                let place = self.place((stretch.round.before, visit.site), &mut arrivals);
                let (enter, timeline, round) = (visit.enter, visit.timeline, stretch.round.number);
                arrivals[place].push((
                    Ending {
                        enter,
                        rank,
                        visit: at as u32,
                        timeline,
                        round,
                        is_repeated: stretch.round.is_repeated,
                        work_ns: stretch.work.ns,
                    },
                    &stretch.work,
                ));
            }
        }
        arrivals.iter_mut().for_each(|all| all.sort_by_key(|(ending, _)| ending.enter));
        arrivals
    }

    /// The stretches that may get into a sample of all ranks.
    fn sample(&mut self, arrivals: &Arrivals) -> Vec<(Sites, Ending, Work)> {
        let mut sampled = Vec::new();
        for (Compared { sites, of_own, .. }, arrivals) in self.stretches.iter_mut().zip(arrivals) {
            for &(ending, work) in arrivals {
                let at = of_own.reach(ending.round);
                sampled
                    .extend(of_own.add(at, ending, work).then(|| (*sites, ending, work.clone())));
            }
        }
        sampled
    }
}

/// Which of some peers is the lower median, once a stretch that is longer than it joins them.
fn usual_among<'a>(peers: impl Iterator<Item = &'a Sample>) -> usize {
    let mut order: SmallVec<[(u64, usize); 8]> = peers.map(|it| it.work.ns).zip(0..).collect();
    order.sort_unstable();
    order[lower_median(order.len() + 1)].1
}

/// That one, and how many they are.
fn usual_of<'a>(peers: impl Iterator<Item = &'a Sample>) -> Option<(&'a Sample, usize)> {
    let peers: SmallVec<[&Sample; 8]> = peers.collect();
    (!peers.is_empty()).then(|| (peers[usual_among(peers.iter().copied())], peers.len()))
}

impl Rounds {
    /// The place of a round, or of the oldest if it is older still.
    #[inline]
    fn reach(&mut self, number: u64) -> usize {
        if number >= self.first + self.rounds.len() as u64 {
            self.begin_round();
        }
        (number.saturating_sub(self.first) as usize).min(self.rounds.len() - 1)
    }

    #[inline]
    fn exceeded(&self, at: usize, ending: Ending) -> Option<Usual> {
        let (peer, peers) = match ending.is_repeated {
            true => usual_of(
                self.rounds[at].samples.iter().filter(|it| it.timeline != ending.timeline()),
            ),
            false => self.usual(at, ending.timeline()),
        }?;
        (ending.work_ns.saturating_sub(peer.work.ns) > RANK_JITTER_PART.of(peer.work.ns)).then(
            || Usual {
                visit: ending.visit,
                work: peer.work.clone(),
                only_peer: (peers == 1).then_some(peer.timeline),
            },
        )
    }

    /// Returns whether it gets into its round's sample.
    #[inline]
    fn add(&mut self, at: usize, ending: Ending, work: &Work) -> bool {
        ending.round >= self.first && !ending.is_repeated && self.rounds[at].add(ending, work)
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
        match &round.samples[..] {
            [] => {}
            [only] => return Some((only, 1)),
            all => {
                return Some((
                    &all[*round.usual.get_or_init(|| usual_among(all.iter()))],
                    all.len(),
                ));
            }
        }
        // A rank that runs code of its own is compared with its own past.
        let is_own =
            |round: &&Round| matches!(&round.samples[..], [only] if only.timeline == timeline);
        let past = self.rounds.range(..at).rev().take_while(is_own).take(PEERS.get() - 1);
        usual_of(past.map(|round| &round.samples[0]))
    }
}

impl Round {
    #[inline]
    fn add(&mut self, ending: Ending, work: &Work) -> bool {
        let lot = ending.lot();
        let sample = || Sample { timeline: ending.timeline(), lot, work: work.clone() };
        if self.samples.len() < PEERS.get() {
            self.samples.push(sample());
        } else if lot < self.samples[self.highest].lot {
            self.samples[self.highest] = sample();
        } else {
            return false;
        }
        self.usual.take();
        if self.samples.len() == PEERS.get() {
            self.highest =
                (0..self.samples.len()).max_by_key(|&at| self.samples[at].lot).unwrap_or(0);
        }
        true
    }
}
