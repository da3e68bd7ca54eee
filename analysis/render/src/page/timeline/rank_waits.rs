//! Finds the events of a job's waits and delays, which the analysis has stored.

use std::ops::Range;

use anyhow::Result;
use laggard_blame::Spent;
use laggard_dump::derived::Derived;
use laggard_dump::tables::{self, RANK_ORIGINS, WAITS};
use laggard_record::{Causes, ContextId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::event::Event;
use super::verdicts::{Delay, Verdicts, Wait};

/// The ranks that are followed from each rank, among those that it waited for.
const PARTNERS: usize = 3;

/// One job's part of the tables.
#[derive(Clone, Copy)]
pub struct RankWaits<'a> {
    pub tables: &'a Derived,
    pub job: u32,
    /// When it began, in the page's time.
    pub start: i64,
}

/// Events by lane and then by step.
struct Lanes<'a> {
    events: &'a [Event],
    rows: FxHashMap<u32, Range<usize>>,
}

impl<'a> Lanes<'a> {
    fn new(events: &'a [Event]) -> Self {
        let mut rows: FxHashMap<u32, Range<usize>> = FxHashMap::default();
        for (at, event) in events.iter().enumerate() {
            rows.entry(event.lane).or_insert(at..at).end = at + 1;
        }
        Self { events, rows }
    }

    /// The first event of a lane that reaches a time, if it has begun by then.
    fn at(&self, lane: u32, time: i64) -> Option<usize> {
        let rows = self.rows.get(&lane)?.clone();
        let row = rows.start + self.events[rows.clone()].partition_point(|it| it.exit < time);
        (row < rows.end && self.events[row].start <= time).then_some(row)
    }
}

impl RankWaits<'_> {
    fn each(&self, mut take: impl FnMut(tables::Wait)) -> Result<()> {
        Ok(self.tables.each(&WAITS, |row| {
            if row.job == self.job {
                take(row)
            }
        })?)
    }

    fn time(&self, since_start_ns: u64) -> i64 {
        self.start.saturating_add_unsigned(since_start_ns)
    }

    /// For each rank, the few that it waited for most. A newcomer takes the place of the least.
    pub fn partners(&self) -> Result<FxHashMap<u32, Vec<u32>>> {
        let mut ranks: FxHashMap<u32, Vec<(u32, u64)>> = FxHashMap::default();
        self.each(|row| {
            let known = ranks.entry(row.rank).or_default();
            if let Some((_, ns)) = known.iter_mut().find(|(partner, _)| *partner == row.partner) {
                *ns = ns.saturating_add(row.duration_ns);
            } else if known.len() < PARTNERS {
                known.push((row.partner, row.duration_ns));
            } else if let Some(least) = known.iter_mut().min_by_key(|(_, ns)| *ns) {
                *least = (row.partner, least.1.saturating_add(row.duration_ns));
            }
        })?;
        let lanes =
            |known: Vec<(u32, u64)>| known.into_iter().map(|(partner, _)| partner).collect();
        Ok(ranks.into_iter().map(|(rank, known)| (rank, lanes(known))).collect())
    }

    /// `name` gives that of a rank's call.
    pub fn verdicts(
        &self,
        events: &[Event],
        name: impl Fn(u32, ContextId) -> u32,
    ) -> Result<Verdicts> {
        let lanes = Lanes::new(events);
        let mut verdicts = Verdicts { waits: vec![None; events.len()], delays: Vec::new() };
        // By rank and start.
        let mut places: FxHashMap<(u32, u64), usize> = FxHashMap::default();
        self.each(|row| {
            let came = self.time(row.start_ns.saturating_add(row.duration_ns));
            let is_longest =
                |&at: &usize| verdicts.waits[at].is_none_or(|it| it.ns < row.duration_ns);
            let waiter = lanes.at(row.rank, came).filter(is_longest);
            let origin = row.origin_rank.zip(row.origin_start_ns).and_then(|(lane, start_ns)| {
                // The call before a stretch ends as that begins.
                let row = lanes.at(lane, self.time(start_ns).saturating_add(1));
                row.or(waiter)?;
                Some(*places.entry((lane, start_ns)).or_insert_with(|| {
                    verdicts.delays.push(Delay { lane, row, ..Delay::default() });
                    verdicts.delays.len() - 1
                }))
            });
            if let Some(at) = waiter {
                let (ns, name, lane) =
                    (row.duration_ns, name(row.rank, row.context), Some(row.partner));
                verdicts.waits[at] =
                    Some(Wait { ns, name, lane, row: lanes.at(row.partner, came), origin });
            }
        })?;
        self.sum(&mut verdicts.delays, &places)?;
        Ok(verdicts)
    }

    /// Sums all waits for these delays, whether their events are kept or not.
    fn sum(&self, delays: &mut [Delay], places: &FxHashMap<(u32, u64), usize>) -> Result<()> {
        let mut late_threads: FxHashMap<u64, u32> = FxHashMap::default();
        for row in self.tables.rows(&RANK_ORIGINS)? {
            let row = row?;
            late_threads
                .extend(row.late_thread.filter(|_| row.job == self.job).map(|it| (row.origin, it)));
        }
        let mut held = FxHashSet::default();
        self.each(|row| {
            let key = row.origin_rank.zip(row.origin_start_ns);
            let Some(&at) = key.and_then(|key| places.get(&key)) else { return };
            let delay = &mut delays[at];
            delay.held += u64::from(held.insert((at as u32, row.rank)));
            delay.held_ns = delay.held_ns.saturating_add(row.charged_ns.unwrap_or(0));
            if let Some(ns) = row.delay_ns.filter(|&ns| ns > delay.ns) {
                delay.ns = ns;
                delay.late_thread =
                    row.origin.and_then(|origin| late_threads.get(&origin).copied());
                // The calling thread was then only waiting for the late one.
                if delay.late_thread.is_none() {
                    let parts = [row.worked_ns, row.preempted_ns, row.blocked_ns, row.faults_ns];
                    let (causes, io_ns) =
                        (Causes::new(parts.map(|it| it.unwrap_or(0))), row.io_ns.unwrap_or(0));
                    delay.explain(Spent { work_ns: ns, lock_ns: 0, io_ns, causes });
                }
            }
        })
    }
}
