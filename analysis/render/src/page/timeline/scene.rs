//! One picture: the ranks of a job, or the threads or tasks of a process.

use std::cmp::Reverse;
use std::ops::ControlFlow;

use anyhow::Result;
use laggard_progress::Progress;
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::columns;
use super::detail::{Detail, Partners};
use super::event::{Event, Source};
use super::overview::{Grids, Overview};
use super::spans::Spans;
use super::verdicts::Verdicts;
use crate::page::rounded;

/// The windows of detail, and how many of them may go to findings.
const CENTRES: usize = 12;
const FOR_FINDINGS: usize = 8;
/// A delay this many times smaller than the largest is not worth a window.
const SLIGHT: u64 = 64;

#[derive(Serialize)]
pub struct Scene {
    #[serde(flatten)]
    pub outline: Outline,
    total_events: u64,
    last_step: u64,
    /// The steps whose events are kept, and the lanes if those are not all.
    windows: Vec<(u64, u64)>,
    kept_lanes: Option<Vec<u32>>,
    /// Whether those steps had too many events, so that only the nearest in time are kept.
    is_crowded: bool,
    /// For each column of steps with an event: the step, time and size of its largest new delay.
    peaks: Vec<(u64, i64, u64)>,
    /// `None` if every event is kept.
    grids: Option<Grids>,
    events: columns::Events,
    spans: columns::Spans,
    shorter_ns: Option<u64>,
}

#[derive(Clone, Default, Serialize)]
pub struct Outline {
    pub title: String,
    /// Whose threads these are. `None` if the lanes are ranks.
    pub rank: Option<u32>,
    /// Whether the events are executions of tasks.
    pub are_tasks: bool,
    pub lanes: usize,
    /// By lane, for threads: the number in a team.
    pub numbers: Vec<Option<u32>>,
    pub groups: Vec<Vec<u32>>,
    pub period: (i64, i64),
    pub notes: Vec<&'static str>,
}

/// How well an event fits the worst delay of a finding, if at all. Less is better.
pub type Fit<'a> = Box<dyn Fn(&Event) -> Option<u64> + 'a>;

pub struct Scanned {
    overview: Overview,
    /// Its events are by lane, and then by step.
    pub detail: Detail,
    /// By id, the place of each among those.
    pub rows: FxHashMap<u64, usize>,
    /// For each `Fit`, the best event.
    pub found: Vec<Option<(u64, Event)>>,
}

/// Reads the source once, and again, as far as the last window, if not everything fits in `room`.
pub fn scan(
    source: &mut impl Source,
    outline: &Outline,
    fits: &[Option<Fit>],
    partners: impl FnOnce() -> Result<Partners>,
    room: usize,
) -> Result<Scanned> {
    let mut overview = Overview::new(outline.lanes, &outline.groups, outline.period);
    let mut detail = Detail::new(Vec::new(), &Partners::default(), 0, outline.lanes, room);
    let mut found: Vec<Option<(u64, Event)>> = vec![None; fits.len()];
    let fits: Vec<_> =
        fits.iter().enumerate().filter_map(|(at, fit)| Some((at, fit.as_ref()?))).collect();
    let progress = Progress::start("summing the timelines' events", None);
    source.scan(&mut |batch| {
        progress.advance(batch.events.len() as u64);
        detail.add(batch);
        for event in &batch.events {
            overview.add(event);
            for (at, fit) in &fits {
                if let Some(misfit) =
                    fit(event).filter(|&it| found[*at].is_none_or(|best| it < best.0))
                {
                    found[*at] = Some((misfit, *event));
                }
            }
        }
        ControlFlow::Continue(())
    })?;
    if !detail.is_whole {
        let mut worst: Vec<&Event> = overview.worst.iter().flatten().collect();
        worst.sort_by_key(|event| Reverse(event.own_ns));
        let largest_ns = worst.first().map_or(0, |event| event.own_ns);
        worst.retain(|event| event.own_ns >= largest_ns / SLIGHT);
        let findings = found.iter().flatten().map(|(_, event)| event).take(FOR_FINDINGS);
        let centres =
            findings.chain(worst).take(CENTRES).map(|it| (it.step, it.lane, it.start)).collect();
        detail = Detail::new(centres, &partners()?, overview.last_step, outline.lanes, room);
        let progress = Progress::start("keeping the worst delays", Some(overview.events));
        let (mut seen, mut wanted) = (0, overview.events);
        source.scan(&mut |batch| {
            progress.advance(batch.events.len() as u64);
            seen += batch.events.len() as u64;
            let last_step = detail.last_step();
            detail.add(batch);
            if detail.last_step() < last_step {
                wanted = overview.events_through(detail.last_step());
            }
            if seen < wanted { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
    }
    detail.events.sort_unstable_by_key(|it| (it.lane, it.step, it.start));
    let rows = detail.events.iter().map(|it| it.id).zip(0..).collect();
    Ok(Scanned { overview, detail, rows, found })
}

impl Scanned {
    /// For the times of the windows.
    pub fn spans(&self, room: usize) -> Spans {
        let Detail { events, is_whole, .. } = &self.detail;
        let period = |(first, last): (u64, u64)| {
            let inside = || events.iter().filter(|it| (first..=last).contains(&it.step));
            inside().map(|it| it.start).min().zip(inside().map(|it| it.exit).max())
        };
        let periods = match is_whole {
            true => vec![(i64::MIN, i64::MAX)],
            false => self
                .detail
                .windows(self.overview.last_step)
                .into_iter()
                .filter_map(period)
                .collect(),
        };
        Spans::new(periods, events, room)
    }

    /// The row of the best event for a `Fit`, if it is kept.
    pub fn row_of(&self, fit: usize) -> Option<usize> {
        self.rows.get(&self.found[fit]?.1.id).copied()
    }

    pub fn finish(self, outline: Outline, mut spans: Spans, verdicts: Verdicts) -> Scene {
        let Self { overview, detail, rows, .. } = self;
        spans.trim();
        let lanes: Vec<u32> = (0..outline.lanes as u32).filter(|&it| detail.has_lane(it)).collect();
        let (windows, is_crowded) = (detail.windows(overview.last_step), detail.is_crowded());
        let events = columns::Events::new(&detail.events, &rows, &detail.messages, verdicts);
        let peak = |it: &Event| (it.step, it.enter, rounded(it.own_ns));
        Scene {
            total_events: overview.events,
            last_step: overview.last_step,
            windows,
            is_crowded,
            kept_lanes: (lanes.len() < outline.lanes).then_some(lanes),
            peaks: overview.worst.iter().flatten().map(peak).collect(),
            grids: (!detail.is_whole).then(|| overview.grids()),
            events,
            spans: columns::Spans::new(spans.kept),
            shorter_ns: spans.shorter_ns,
            outline,
        }
    }
}
