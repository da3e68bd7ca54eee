//! What OTF2 must be told about a process's threads before their events: which of them form each
//! team, and which can share a location.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use anyhow::Result;
use laggard_dump::tables::{COMMUNICATIONS, SPANS, THREADS};
use laggard_record::{ContextId, Kind, TimelineId};
use laggard_run::losses::sampled_trace;
use rustc_hash::FxHashMap;

use super::sorter::{Sorted, Sorter};
use super::source::{Name, Source};

/// Each location takes two files. In a process with more threads, those that follow one another share.
const MOST_APART: usize = 64;

/// A thread's part in a team.
#[derive(Clone, Copy)]
pub struct Part {
    /// Its place in [`Threads::teams`].
    pub team: usize,
    pub thread: u32,
}

#[derive(Default)]
pub struct Threads {
    /// The timelines that are written as another.
    pub lanes: FxHashMap<TimelineId, TimelineId>,
    /// Each distinct team's lanes, in the order of their numbers.
    pub teams: Vec<Vec<u32>>,
    /// Lane, start, the place in `teams`, and the number. `None` if no team is written.
    parts: Option<Sorted<4>>,
}

impl Threads {
    pub fn of(
        source: &mut Source,
        process: &str,
        names: &[(Name, Option<ContextId>)],
    ) -> Result<Self> {
        let mut threads = Self::default();
        if source.run.read(&THREADS, process)?.len() > MOST_APART {
            threads.lanes = lanes(source, process)?;
        }
        if names.iter().any(|(name, _)| name.kind == Kind::Parallel) {
            // A reader pairs teams and barriers by counting them.
            let (row, _) = source.run.process(process)?;
            let has_all = row.kept_spans.is_none() && row.dropped == 0 && row.unwritten == 0;
            match has_all && sampled_trace([&row]).is_none() {
                true => threads.find_teams(source, process, names)?,
                false => source.warn(
                    "OpenMP's teams are not written, since the trace lacks some of their spans",
                ),
            }
        }
        Ok(threads)
    }

    fn find_teams(
        &mut self,
        source: &Source,
        process: &str,
        names: &[(Name, Option<ContextId>)],
    ) -> Result<()> {
        let mut members = Sorter::new(source.draft.path());
        for span in source.run.rows(&SPANS, process)? {
            source.draft.check_signals()?;
            let span = span?;
            let is_parallel =
                names.get(span.context.index()).is_some_and(|it| it.0.kind == Kind::Parallel);
            if let Some(team) = span.team.filter(|_| is_parallel) {
                let lane = self.lanes.get(&span.timeline).unwrap_or(&span.timeline);
                members.push([team.0.get(), span.thread.into(), lane.0.into(), span.start_ns])?;
            }
        }
        let (mut members, mut parts) = (members.finish()?, Sorter::new(source.draft.path()));
        let mut known = FxHashMap::<Vec<u32>, usize>::default();
        while let Some(&[team, ..]) = members.peek() {
            let mut all = Vec::new();
            while members.peek().is_some_and(|it| it[0] == team) {
                all.extend(members.pop()?);
            }
            // After a kill, or at the end of the trace, some may be missing.
            if !all.iter().map(|it| it[1]).eq(0..all.len() as u64) {
                continue;
            }
            let lanes = all.iter().map(|it| it[2] as u32).collect();
            let at = *known.entry(lanes).or_insert_with_key(|lanes| {
                self.teams.push(lanes.clone());
                self.teams.len() - 1
            });
            for [_, thread, lane, start_ns] in all {
                parts.push([lane, start_ns, at as u64, thread])?;
            }
        }
        self.parts = Some(parts.finish()?);
        Ok(())
    }

    /// The team of the parallel region that a lane begins at a time. Ask in order of both.
    pub fn part(&mut self, lane: u32, start_ns: u64) -> Result<Option<Part>> {
        let (Some(parts), key) = (&mut self.parts, [lane.into(), start_ns]) else {
            return Ok(None);
        };
        while parts.peek().is_some_and(|it| it[..2] <= key[..]) {
            if let Some([_, _, team, thread]) = parts.pop()?.filter(|it| it[..2] == key) {
                return Ok(Some(Part { team: team as usize, thread: thread as u32 }));
            }
        }
        Ok(None)
    }
}

/// Each thread takes the lane that has been free longest, if one is. The first keeps its own.
fn lanes(source: &Source, process: &str) -> Result<FxHashMap<TimelineId, TimelineId>> {
    let mut lives = BTreeMap::<TimelineId, (u64, u64)>::new();
    let mut cover = |timeline, start_ns, end_ns| {
        let life = lives.entry(timeline).or_insert((start_ns, end_ns));
        *life = (life.0.min(start_ns), life.1.max(end_ns));
    };
    for span in source.run.rows(&SPANS, process)? {
        span.map(|it| cover(it.timeline, it.start_ns, it.end_ns()))?;
    }
    for row in source.run.rows(&COMMUNICATIONS, process)? {
        row.map(|it| cover(it.timeline, it.start_ns, it.end_ns()))?;
    }
    let mut lives: Vec<_> = lives.into_iter().filter(|(timeline, _)| timeline.0 > 0).collect();
    lives.sort_by_key(|(_, life)| *life);
    let (mut ends, mut lanes) = (BinaryHeap::new(), FxHashMap::default());
    for (timeline, (start_ns, end_ns)) in lives {
        let is_free = ends.peek().is_some_and(|Reverse((end_ns, _))| *end_ns < start_ns);
        let lane =
            is_free.then(|| ends.pop()).flatten().map_or(timeline, |Reverse((_, lane))| lane);
        ends.push(Reverse((end_ns, lane)));
        lanes.insert(timeline, lane);
    }
    Ok(lanes)
}
