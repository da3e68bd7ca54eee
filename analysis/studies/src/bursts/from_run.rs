//! A run's bursts: from its counters if it has them, and otherwise from its spans.

use std::collections::BTreeMap;

use anyhow::Result;
use laggard_dump::tables::{BURST_COUNTERS, BurstCount, GAPS, SPANS, WINDOWS};
use laggard_dump::{Place, Row, Run, Table};
use laggard_progress::Progress;
use laggard_record::{GapKind, Kind, TimelineId};
use laggard_run::source::call_at;
use laggard_run::survey::{Member, Named, Survey};
use rustc_hash::FxHashMap;

use super::sampled::Sampled;
use super::stretches::{Boundary, Stretch, Sweep};
use super::table::{Bursts, DURATION, Lane, UNKNOWN_SITE};
use crate::sheet::Words;

/// As in the table of counters.
const SHORTEST_NS: u64 = 10_000;
/// More events than a run can count are a damaged table's.
const MOST_METRICS: usize = 64;

/// How far a process has been read.
#[derive(Default)]
struct Progression {
    place: Place,
    sweeps: FxHashMap<TimelineId, Sweep>,
    lanes: FxHashMap<TimelineId, u32>,
}

/// Reads a run that may still be growing.
#[derive(Default)]
pub struct Reader {
    pub bursts: Bursts,
    /// Whether some process had more rows than were read.
    pub is_partial: bool,
    processes: FxHashMap<String, Progression>,
    sites: Words,
    spoiled: u64,
    is_sampled: bool,
}

/// All the bursts of the surveyed processes, or those in the first `most_rows` of each.
pub fn read(survey: &mut Survey, most_rows: usize) -> Result<Bursts> {
    let mut reader = Reader::default();
    reader.read(survey, most_rows)?;
    reader.bursts.coverage =
        coverage(survey, &reader.bursts).filter(|_| !reader.is_partial && !reader.is_sampled);
    let (run, notes) = (survey.run, &mut reader.bursts.notes);
    if survey.members.len() < run.processes().len() || reader.is_partial {
        notes.push("Only a part of this large run was read; `laggard bursts` reads all.".into());
    }
    if reader.spoiled > 0 {
        notes.push(format!("{} bursts are left out, as records were dropped.", reader.spoiled));
    }
    if reader.is_sampled {
        notes.push("To keep to the budget, short bursts in teams were only sampled, and those outside teams are left out; `--mode trace` keeps all.".into());
    }
    if survey.members.iter().any(|it| it.row.kept_spans.is_some()) {
        notes.push("Recording was triggered, so only its windows have bursts.".into());
    }
    if survey.members.iter().any(|it| !run.has_finished(it.process) || it.row.traced_ns.is_some()) {
        notes.push("The trace is incomplete, so its last bursts are missing.".into());
    }
    Ok(reader.bursts)
}

/// A thread's time is from its first burst to its last. In each process, one has all of the process's.
fn coverage(survey: &Survey, bursts: &Bursts) -> Option<f64> {
    let (durations, mut periods) =
        (bursts.metric(DURATION)?, vec![(u64::MAX, 0); bursts.lanes.len()]);
    for ((&lane, &start_ns), &ns) in bursts.lane.iter().zip(&bursts.start_ns).zip(&*durations) {
        let period = &mut periods[lane as usize];
        *period = (period.0.min(start_ns), period.1.max(start_ns.saturating_add(ns as u64)));
    }
    let (mut longest, mut all_ns) = (FxHashMap::<&str, u64>::default(), 0.0);
    for (lane, (from, to)) in bursts.lanes.iter().zip(periods) {
        let most = longest.entry(&lane.process).or_default();
        (*most, all_ns) = ((to - from).max(*most), all_ns + (to - from) as f64);
    }
    let rest = |it: &Member| Some(it.row.duration_ns.saturating_sub(*longest.get(it.process)?));
    all_ns += survey.members.iter().filter_map(rest).map(|ns| ns as f64).sum::<f64>();
    Some(durations.iter().sum::<f64>() / all_ns).filter(|it| it.is_finite())
}

fn site_name(named: Option<&Named>) -> String {
    match named {
        Some(Named { kind: Kind::Mpi, name, site }) => call_at(name, site),
        Some(Named { kind: Kind::Parallel, name, .. }) => format!("{name} (parallel)"),
        Some(Named { kind: Kind::Root, .. }) => "the thread's end".into(),
        Some(named) => named.name.clone(),
        None => UNKNOWN_SITE.into(),
    }
}

/// Passes on about `most` more rows. Returns whether that was all there is.
fn each_row<R: Row>(
    (run, table, process): (&Run, &Table<R>, &str),
    place: &mut Place,
    most: usize,
    mut take: impl FnMut(R),
) -> Result<bool> {
    let mut count = 0;
    while count < most {
        let rows = run.more(table, process, place, 1 << 16)?;
        if rows.is_empty() {
            return Ok(true);
        }
        count += rows.len();
        rows.into_iter().for_each(&mut take);
    }
    Ok(false)
}

/// A count, scaled up if the event was multiplexed.
fn estimate(row: &BurstCount) -> f64 {
    let scale = match row.enabled_ns.zip(row.running_ns) {
        Some((enabled, running)) if running < enabled => enabled as f64 / running as f64,
        _ => 1.0,
    };
    row.count.map(|it| it as f64 * scale).filter(|it| it.is_finite()).unwrap_or(f64::NAN)
}

/// The bursts of one process, while they are being added.
struct Adder<'a> {
    bursts: &'a mut Bursts,
    lanes: &'a mut FxHashMap<TimelineId, u32>,
    lane: Lane,
    /// What takes its clock to the run's.
    offset_ns: f64,
    site_of: &'a mut dyn FnMut(usize) -> u32,
}

impl Adder<'_> {
    fn add(&mut self, timeline: TimelineId, stretch: &Stretch) {
        let bursts = &mut *self.bursts;
        let lane = *self.lanes.entry(timeline).or_insert_with(|| {
            bursts.lanes.push(Lane { timeline: timeline.0, ..self.lane.clone() });
            bursts.lanes.len() as u32 - 1
        });
        bursts.len += 1;
        bursts.lane.push(lane);
        bursts.site.push((self.site_of)(stretch.context.index()));
        bursts.time.push(stretch.start_ns as f64 + self.offset_ns);
        bursts.thread.push(stretch.thread);
        bursts.start_ns.push(stretch.start_ns);
        bursts.metrics[0].1.push((stretch.end_ns - stretch.start_ns) as f64);
        bursts.metrics[1..].iter_mut().for_each(|(_, values)| values.push(f64::NAN));
    }

    /// A burst's rows are adjacent.
    fn add_count(&mut self, row: BurstCount) {
        let BurstCount { timeline, thread, context, start_ns, .. } = row;
        let is_same = self.bursts.start_ns.last() == Some(&start_ns)
            && self.bursts.lane.last() == self.lanes.get(&timeline);
        if !is_same {
            let end_ns = start_ns + row.duration_ns;
            self.add(timeline, &Stretch { start_ns, end_ns, context, thread });
        }
        let Bursts { metrics, len, .. } = self.bursts;
        if metrics.len() < MOST_METRICS && metrics.iter().all(|it| it.0 != row.event) {
            metrics.push((row.event.clone(), vec![f64::NAN; *len]));
        }
        if let Some((_, values)) = metrics[1..].iter_mut().find(|it| it.0 == row.event) {
            values[*len - 1] = estimate(&row);
        }
    }
}

impl Reader {
    /// Adds the bursts in about `most_rows` further rows of each process.
    pub fn read(&mut self, survey: &mut Survey, most_rows: usize) -> Result<()> {
        let (run, count) = (survey.run, survey.members.len());
        let progress = Progress::start("reading bursts", Some(count as u64));
        if self.bursts.metrics.is_empty() {
            (self.bursts.metrics, self.bursts.is_in_ns) = (vec![(DURATION.into(), vec![])], true);
        }
        self.is_partial = false;
        for at in 0..count {
            let names = survey.names(survey.members[at].process)?;
            let member = &survey.members[at];
            let process = member.process;
            let Progression { place, sweeps, lanes } =
                self.processes.entry(process.into()).or_default();
            let mut sites = FxHashMap::default();
            let mut adder = Adder {
                bursts: &mut self.bursts,
                lanes,
                lane: Lane { process: process.into(), rank: member.rank, timeline: 0 },
                offset_ns: survey.start_of(&member.row) as f64 - member.row.start_ns as f64,
                site_of: &mut |context| {
                    *sites
                        .entry(context)
                        .or_insert_with(|| self.sites.id(&site_name(names.get(context))))
                },
            };
            // Once spans have been read, `place` is theirs.
            if sweeps.is_empty() && run.has(&BURST_COUNTERS, process) {
                let from = (run, &BURST_COUNTERS, process);
                self.is_partial |= !each_row(from, place, most_rows, |row| adder.add_count(row))?;
            } else {
                let mut threads: BTreeMap<TimelineId, Vec<Boundary>> = BTreeMap::new();
                self.is_partial |= !each_row((run, &SPANS, process), place, most_rows, |span| {
                    let kind = names.get(span.context.index()).map(|it| it.kind);
                    let boundary = kind.and_then(|kind| Boundary::of(&span, kind));
                    threads.entry(span.timeline).or_default().extend(boundary);
                })?;
                let gaps = gaps(run, process)?;
                let windows = member.row.kept_spans.map(|_| windows(run, process)).transpose()?;
                let is_kept = |it: &&Stretch| {
                    windows.as_ref().is_none_or(|all| {
                        let next = all.partition_point(|window| window.1 < it.end_ns);
                        all.get(next).is_some_and(|window| window.0 <= it.start_ns)
                    })
                };
                let sampled = member
                    .row
                    .skipped
                    .and_then(|_| Sampled::of(run, process, &names).transpose())
                    .transpose()?;
                self.is_sampled |= sampled.is_some();
                for (timeline, boundaries) in threads {
                    let mut found = Vec::new();
                    sweeps.entry(timeline).or_default().advance(boundaries, &mut found);
                    sampled.iter().for_each(|sampled| sampled.keep_whole(timeline, &mut found));
                    let gaps = gaps.get(&timeline).map_or(&[][..], Vec::as_slice);
                    for it in found
                        .iter()
                        .filter(|it| it.end_ns - it.start_ns >= SHORTEST_NS)
                        .filter(is_kept)
                    {
                        let next = gaps.partition_point(|gap| gap.1 < it.start_ns);
                        match gaps.get(next).is_some_and(|gap| gap.0 <= it.end_ns) {
                            true => self.spoiled += 1,
                            false => adder.add(timeline, it),
                        }
                    }
                }
            }
            progress.advance(1);
        }
        self.bursts.sites.clone_from(&self.sites.distinct);
        Ok(())
    }
}

/// Each thread's periods of lost records, in order. A lost call would join two bursts.
fn gaps(run: &Run, process: &str) -> Result<FxHashMap<TimelineId, Vec<(u64, u64)>>> {
    let mut periods: FxHashMap<_, Vec<_>> = FxHashMap::default();
    for gap in run.rows(&GAPS, process)? {
        let gap = gap?.row;
        if gap.kind != GapKind::Stall {
            periods
                .entry(gap.timeline)
                .or_default()
                .push((gap.start_ns, gap.start_ns + gap.duration_ns));
        }
    }
    Ok(periods)
}

/// The unbroken periods that a triggered process kept, in order. A burst that leaves one may hide
/// any number of calls.
fn windows(run: &Run, process: &str) -> Result<Vec<(u64, u64)>> {
    let rows = run.read(&WINDOWS, process)?.into_iter();
    let mut periods: Vec<_> =
        rows.map(|it| (it.start_ns, it.start_ns.saturating_add(it.duration_ns))).collect();
    periods.sort_unstable();
    periods.dedup_by(|later, earlier| {
        let touches = later.0 <= earlier.1.saturating_add(1);
        if touches {
            earlier.1 = earlier.1.max(later.1);
        }
        touches
    });
    Ok(periods)
}
