//! The first stage, in which each rank is by itself: reads its calls, and cuts them into windows.

mod ahead;
mod polling;
mod threads;

use std::ops::Range;

use rayon::prelude::*;

use crate::sample::{self, Edge};
use crate::{Source, Visits, Window};
use ahead::Ahead;
use threads::Threads;

/// About so many calls make a window. They stay in the cache, and take milliseconds to analyse.
const CALLS: usize = 1 << 13;
/// With many ranks it is larger, up to a point, so that each is fetched into the cache for this many.
const DEEP: usize = 48;
const MOST_CALLS: usize = 1 << 16;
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

impl Windows {
    /// For a job of so many ranks.
    pub fn new(ranks: u32) -> Self {
        let count = ranks as usize;
        Self::of_size(ranks, (DEEP * count).clamp(CALLS, MOST_CALLS).max(FEWEST * count))
    }

    /// The same, with about `calls` in each.
    pub fn of_size(ranks: u32, calls: usize) -> Self {
        let least = FEWEST.min(calls);
        let rank = |rank| Rank {
            ahead: Ahead::new(rank, ranks),
            threads: Threads::default(),
            quota: least,
        };
        let ranks = (0..ranks).map(rank).collect();
        Self {
            ranks,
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

    /// The next window, or `None` once the sources, which are by rank, have given all that they have.
    /// Call it again when running ranks may have more.
    pub fn next<S: Source>(&mut self, sources: &mut [S]) -> Result<Option<Window>, S::Error> {
        if std::mem::take(&mut self.has_caught_up) {
            self.ranks.iter_mut().for_each(|rank| rank.ahead.ask_again());
            return Ok(None);
        }
        self.each_rank(sources, |rank, source| rank.ahead.fill(source, rank.quota))?;
        let full = self.ranks.iter().filter_map(|rank| rank.ahead.entry_at(rank.quota - 1)).min();
        let written = self.ranks.iter().filter_map(|rank| rank.ahead.written_until()).min();
        let until = full.into_iter().chain(written).min().unwrap_or(i64::MAX);
        let edge = self.edges.pop_if(|(time, _)| *time <= until);
        self.has_caught_up = edge.is_none() && full.is_none_or(|full| full > until);
        let until = edge.map_or(until, |(time, _)| time);
        self.until = until;

        let first = || self.ranks.iter().filter_map(|rank| rank.ahead.entry_at(0)).min();
        self.start = self.start.or_else(first);
        let (start, most) = (self.start.unwrap_or(0), self.calls.max(CALLS));
        let ranks =
            self.each_rank(sources, |rank, source| rank.take(source, start, until, most))?;
        self.share_quotas(&ranks);
        Ok(Some(Window { until, ranks, edge: edge.map(|(_, edge)| edge) }))
    }

    /// The error is that of the lowest rank, whichever thread failed first.
    fn each_rank<S: Source, T: Send>(
        &mut self,
        sources: &mut [S],
        work: impl Fn(&mut Rank, &mut S) -> Result<T, S::Error> + Sync,
    ) -> Result<Vec<T>, S::Error> {
        let ranks = self.ranks.par_iter_mut().zip(sources);
        let done: Vec<_> = ranks.map(|(rank, source)| work(rank, source)).collect();
        done.into_iter().collect()
    }

    /// A master may make thousands of calls for each one of a worker's.
    fn share_quotas(&mut self, given: &[Visits]) {
        let all: usize = given.iter().map(|rank| rank.visits.len()).sum();
        if all < self.ranks.len() {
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
