//! The first stage, in which each rank is by itself: reads its calls, and cuts them into windows.

mod ahead;
mod polling;
mod threads;

use std::ops::Range;

use laggard_analysts::{Analyst, Blocks};
use serde::{Deserialize, Serialize};

use crate::sample::{self, Edge};
use crate::window::Visits;
use crate::{Source, Window};
use ahead::Ahead;
use threads::Threads;

/// About so many calls make a window. They stay in the second-level cache, and take a millisecond to analyse.
const CALLS: usize = 1 << 11;
/// With many ranks it is larger, up to a point, so that each is fetched into the cache for this many.
const DEEP: usize = 48;
const MOST_CALLS: usize = 1 << 16;
/// A rank whose clock stands still may give so many to one window.
const MOST_AT_ONCE: usize = 1 << 13;
/// What every rank is asked for, at least and at most, beyond its share of those.
const FEWEST: usize = 8;
const MOST: usize = 256;

struct Rank {
    ahead: Ahead,
    threads: Threads,
    /// How many calls it may give to the next window.
    quota: usize,
}

/// Cuts a job into windows.
pub struct Windows {
    /// The size of the job, and this analyst's part of it.
    size: usize,
    ranks: Vec<Rank>,
    calls: usize,
    /// The least quota. It grows while ranks take turns, and so make windows small.
    least: usize,
    /// When the first call of all began.
    start: Option<i64>,
    /// Whether the last window went as far as the sources allowed.
    has_caught_up: bool,
    /// Those that are still to come, last first.
    edges: Vec<(i64, Edge)>,
    /// The end of the last window.
    until: i64,
}

/// How far some ranks let a window reach.
#[derive(Default, Serialize, Deserialize)]
struct Reach {
    /// The first of their calls.
    first: Option<i64>,
    /// When one has used its quota, and when a running one has no more for now.
    full: Option<i64>,
    written: Option<i64>,
}

impl Reach {
    fn and(self, other: Self) -> Self {
        let least = |one: Option<i64>, other| one.into_iter().chain(other).min();
        Self {
            first: least(self.first, other.first),
            full: least(self.full, other.full),
            written: least(self.written, other.written),
        }
    }
}

impl Windows {
    /// For one analyst's ranks.
    pub fn new(blocks: Blocks) -> Self {
        let count = blocks.ranks() as usize;
        Self::of_size(blocks, (DEEP * count).clamp(CALLS, MOST_CALLS).max(FEWEST * count))
    }

    /// The same, with about `calls` of the whole job in each.
    pub fn of_size(blocks: Blocks, calls: usize) -> Self {
        let least = FEWEST.min(calls);
        let rank = |rank| Rank {
            ahead: Ahead::new(rank, blocks.ranks()),
            threads: Threads::default(),
            quota: least,
        };
        Self {
            size: blocks.ranks() as usize,
            ranks: blocks.own().map(rank).collect(),
            calls,
            least,
            start: None,
            has_caught_up: false,
            edges: Vec::new(),
            until: i64::MIN,
        }
    }

    /// Tells of all the times so far in which the calls of a job that began at `start` were only counted.
    /// They are in order, and apart.
    pub fn set_gaps(&mut self, gaps: &[Range<i64>], start: i64) {
        self.edges = sample::edges(gaps, start);
        self.edges.retain(|&(time, _)| time > self.until);
        self.edges.reverse();
    }

    /// The next window, or `None` once the sources, which are in order of rank, have given all that they have.
    /// Call it again when running ranks may have more.
    pub fn next<S: Source>(
        &mut self,
        analyst: &Analyst,
        sources: &mut [S],
    ) -> Result<Option<Window>, S::Error> {
        if std::mem::take(&mut self.has_caught_up) {
            self.ranks.iter_mut().for_each(|rank| rank.ahead.ask_again());
            return Ok(None);
        }
        let mut own = Reach::default();
        for (Rank { ahead, quota, .. }, source) in self.ranks.iter_mut().zip(&mut *sources) {
            ahead.fill(source, *quota)?;
            let (first, full) = (ahead.entry_at(0), ahead.entry_at(*quota - 1));
            own = own.and(Reach { first, full, written: ahead.written_until() });
        }
        let Reach { first, full, written } =
            analyst.share(own)?.into_iter().fold(Reach::default(), Reach::and);
        let until = full.into_iter().chain(written).min().unwrap_or(i64::MAX);
        let edge = self.edges.pop_if(|(time, _)| *time <= until);
        self.has_caught_up = edge.is_none() && full.is_none_or(|full| full > until);
        let until = edge.map_or(until, |(time, _)| time);
        (self.until, self.start) = (until, self.start.or(first));

        let (start, most) = (self.start.unwrap_or(0), self.calls.max(MOST_AT_ONCE));
        let ranks = self
            .ranks
            .iter_mut()
            .zip(sources)
            .map(|(rank, source)| rank.take(source, start, until, most));
        let ranks: Vec<Visits> = ranks.collect::<Result<_, _>>()?;
        let calls = analyst.sum(ranks.iter().map(|rank| rank.visits.len() as u64).sum())?;
        self.share_quotas(&ranks, calls as usize);
        Ok(Some(Window { until, calls, start, ranks, edge: edge.map(|(_, edge)| edge) }))
    }

    /// A master may make thousands of calls for each one of a worker's.
    fn share_quotas(&mut self, given: &[Visits], all: usize) {
        if all < self.size {
            self.least = (2 * self.least).min(MOST).min(self.calls);
        }
        for (rank, given) in self.ranks.iter_mut().zip(given) {
            rank.quota = self.least.max(self.calls * given.visits.len() / all.max(1));
        }
    }
}

impl Rank {
    /// The calls that it entered up to a time. Only a clock that stands still makes them over `most`.
    fn take<S: Source>(
        &mut self,
        source: &mut S,
        start: i64,
        until: i64,
        most: usize,
    ) -> Result<Visits, S::Error> {
        let mut taken = Visits::default();
        if self.ahead.entry_at(0).is_some_and(|enter| enter <= until) {
            taken.visits.reserve_exact(self.quota);
            taken.ends.reserve_exact(2 * self.quota);
        }
        while taken.visits.len() < most
            && let Some(read) = self.ahead.first(source, until)?
        {
            self.threads.visit(read, start, &mut taken);
            self.ahead.drop_first();
        }
        taken.are_last = self.ahead.is_drained();
        Ok(taken)
    }
}
