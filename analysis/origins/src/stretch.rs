//! The computation between two calls, and what is usual for it.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::rc::Rc;

use laggard_record::Causes;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::debt::{Delay, Why};
use crate::{Key, Part, Where};

/// The peers sampled for one execution of a site, and the executions that are remembered.
const PEERS: usize = 7;
const ROUNDS: usize = 16;

pub(crate) struct Stretch {
    pub timeline: usize,
    pub rank: u32,
    pub thread: u32,
    pub site: u32,
    /// The call before it, and how many stretches the timeline has had between the two.
    pub round: (u32, u64),
    pub start: i64,
    pub end: i64,
    /// Without time inside MPI or Laggard.
    pub ns: u64,
    pub parts: Vec<(Part, u64)>,
    pub around: Option<u32>,
    /// Set once it has been found long, so that it is only counted once.
    pub delay: OnceCell<Rc<Delay>>,
}

impl Stretch {
    fn time_in(&self, wanted: impl Fn(Part) -> bool) -> u64 {
        self.parts
            .iter()
            .filter(|(part, _)| wanted(*part))
            .fold(0, |sum, (_, ns)| sum.saturating_add(*ns))
    }

    fn time_in_region(&self, region: Option<u32>) -> u64 {
        let rest_ns = self.ns.saturating_sub(self.time_in(|part| matches!(part, Part::Region(_))));
        self.time_in(|part| Some(part) == region.map(Part::Region))
            .saturating_add(if region == self.around { rest_ns } else { 0 })
    }

    /// The part of it, in proportion, that lies after `time`.
    pub fn ns_after(&self, time: i64) -> u64 {
        if time <= self.start {
            self.ns
        } else {
            laggard_stream::scale(self.ns, since(time, self.end), since(self.start, self.end))
        }
    }

    fn causes(&self) -> Causes {
        Causes::new(std::array::from_fn(|at| self.time_in(|part| part == Part::Cause(at))))
    }

    fn io_ns(&self) -> u64 {
        self.time_in(|part| matches!(part, Part::Io(_)))
    }

    /// Why it was `excess_ns` longer than a peer's stretch.
    pub fn why_beyond(&self, peer: Option<&Self>, excess_ns: u64) -> Why {
        let io_ns = self.io_ns().saturating_sub(peer.map_or(0, Self::io_ns)).min(excess_ns);
        let causes = self.causes().beyond(
            peer.map(Self::causes).unwrap_or_default(),
            peer.map_or(0, |peer| peer.ns.saturating_sub(peer.io_ns())),
            excess_ns - io_ns,
        );
        let file =
            self.parts.iter().find_map(|it| if let Part::Io(file) = it.0 { file } else { None });
        Why { excess_ns, causes, io_ns, file }
    }

    /// How much more of it Laggard took than of a peer's.
    pub fn tool_beyond(&self, peer: Option<&Self>) -> u64 {
        let tool_ns = |stretch: &Self| stretch.time_in(|part| part == Part::Tool);
        tool_ns(self).saturating_sub(peer.map_or(0, tool_ns))
    }

    /// Where it lost `excess_ns` against a peer's stretch.
    pub fn key(&self, peer: Option<&Self>, excess_ns: u64) -> Key {
        let beyond = |time: &dyn Fn(&Self) -> u64| time(self).saturating_sub(peer.map_or(0, time));
        let most = |id: fn(Part) -> Option<u32>| {
            let lost = |&(part, _): &(Part, u64)| {
                Some((beyond(&|it| it.time_in(|other| other == part)), id(part)?))
            };
            self.parts.iter().filter_map(lost).max()
        };
        let is_half = |lost_ns: u64| lost_ns >= excess_ns.div_ceil(2);
        // Every rank's team may have a late thread, and not always the same one.
        let threads_ns = beyond(&|it| it.time_in(|part| matches!(part, Part::Thread(_))));
        let within = match most(|part| if let Part::Thread(id) = part { Some(id) } else { None }) {
            Some((_, thread)) if is_half(threads_ns) => Where::Thread(thread),
            _ => {
                let named = self.parts.iter().filter_map(|(part, _)| {
                    if let Part::Region(id) = part { Some(Some(*id)) } else { None }
                });
                let region = named
                    .chain([self.around])
                    .max_by_key(|&region| beyond(&|it| it.time_in_region(region)))
                    .flatten();
                let team = most(|part| if let Part::Team(id) = part { Some(id) } else { None });
                Where::Own {
                    region,
                    team: team.filter(|(lost_ns, _)| is_half(*lost_ns)).map(|(_, id)| id),
                }
            }
        };
        Key { rank: self.rank, thread: self.thread, site: self.site, within }
    }
}

/// The time from `earlier` to `later`, or 0.
pub(crate) fn since(earlier: i64, later: i64) -> u64 {
    if later > earlier { later.abs_diff(earlier) } else { 0 }
}

#[derive(Default)]
struct Round {
    samples: SmallVec<[Rc<Stretch>; PEERS]>,
    seen: u64,
}

#[derive(Default)]
struct Rounds {
    first: u64,
    rounds: VecDeque<Round>,
}

/// Each rank's k-th stretch between two calls is compared with the other ranks' k-th. So a phase
/// that is long on all ranks is no excess. A late rank comes last, when its peers are known.
#[derive(Default)]
pub(crate) struct Usual {
    sites: FxHashMap<(u32, u32), Rounds>,
}

impl Usual {
    /// Takes a stretch, and returns the usual one, and whether it had only one peer.
    pub fn compare(&mut self, stretch: &Rc<Stretch>) -> (Rc<Stretch>, bool) {
        let (before, round) = stretch.round;
        let Rounds { first, rounds } = self.sites.entry((before, stretch.site)).or_default();
        if round >= *first + rounds.len() as u64 {
            rounds.push_back(Round::default());
            if rounds.len() > ROUNDS {
                rounds.pop_front();
                *first += 1;
            }
        }
        let at = (round.saturating_sub(*first) as usize).min(rounds.len() - 1);
        let mut samples = rounds[at].samples.clone();
        // A rank that runs code of its own is compared with its own past.
        if samples.is_empty() {
            let is_alone =
                |round: &&Round| round.seen == 1 && round.samples[0].timeline == stretch.timeline;
            samples.extend(
                rounds
                    .range(..at)
                    .rev()
                    .take_while(is_alone)
                    .take(PEERS - 1)
                    .map(|round| round.samples[0].clone()),
            );
        }
        if round >= *first {
            rounds[at].add(stretch);
        }
        samples.push(stretch.clone());
        let median = (samples.len() - 1) / 2;
        (
            samples.select_nth_unstable_by_key(median, |sample| sample.ns).1.clone(),
            samples.len() == 2,
        )
    }
}

impl Round {
    /// Reservoir sampling, with a fixed sequence.
    fn add(&mut self, stretch: &Rc<Stretch>) {
        self.seen += 1;
        let slot = (self.seen.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) % self.seen;
        if self.samples.len() < PEERS {
            self.samples.push(stretch.clone());
        } else if let Some(sample) = self.samples.get_mut(slot as usize) {
            *sample = stretch.clone();
        }
    }
}
