//! What a run's checkpoints cost, and how often it takes them.

mod marks;

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use laggard_checkpoint::MOST_LEVELS;
use laggard_dump::Run;
use laggard_dump::tables::{CHECKPOINTS, PROFILE};
use laggard_record::Kind;
use laggard_run::load;
use laggard_words::shorten;
use serde::Serialize;

use marks::Sort;

/// The marks of one process that are read.
const MOST_ROWS: usize = 1 << 20;

/// A level. Its times are means of the slowest process's.
#[derive(Clone, Default, Serialize)]
pub struct Measured {
    /// From 1 for the cheapest.
    pub level: u32,
    /// Its checkpoints.
    pub count: u64,
    /// How long the program stopped.
    pub overhead_s: Option<f64>,
    /// From then until the checkpoint was durable.
    pub latency_s: Option<f64>,
    /// How long reading one took.
    pub restart_s: Option<f64>,
    /// Of one checkpoint, over all processes.
    pub bytes: Option<u64>,
    /// `bytes` over the overhead and the latency together.
    pub bytes_per_s: Option<f64>,
    /// As the models see it: the stops of which it is the highest level, or the copies.
    #[serde(skip)]
    pub stops: u64,
    /// How long those take, with any lower levels that are written along with it.
    #[serde(skip)]
    pub stop_s: Option<f64>,
}

/// A run's checkpoints.
#[derive(Default)]
pub struct Found {
    /// Those that the run used, cheapest first.
    pub levels: Vec<Measured>,
    /// The mean computing time from one checkpoint to the next.
    pub interval_s: Option<f64>,
}

impl Found {
    /// A level that is written in the background copies a checkpoint of the one below.
    pub fn stops(&self) -> impl Iterator<Item = &Measured> {
        let is_stop = |(at, it): &(usize, &Measured)| *at == 0 || it.latency_s.is_none();
        self.levels.iter().enumerate().filter(is_stop).map(|(_, it)| it)
    }

    fn level(&mut self, level: u32) -> &mut Measured {
        let at = self.levels.partition_point(|it| it.level < level);
        if self.levels.get(at).is_none_or(|it| it.level != level) {
            self.levels.insert(at, Measured { level, ..Measured::default() });
        }
        &mut self.levels[at]
    }

    /// So many of the last level's copies came alone. The models take each for a checkpoint of the
    /// level below, and the rest of its time.
    fn add_lone_copies(&mut self, count: u64) {
        if let [.., below, top] = &mut self.levels[..] {
            let below_s = below.stop_s.unwrap_or(0.0) * count as f64 / top.count as f64;
            top.stop_s = top.stop_s.map(|it| (it - below_s).max(0.0));
            below.stops += count;
        }
    }

    /// `seconds` hold all checkpoints, and `spare` intervals fewer than there are of those.
    fn spread_over(&mut self, seconds: f64, spare: u64) {
        let stopped = self.levels.iter().map(|it| it.stops as f64 * it.stop_s.unwrap_or(0.0));
        let intervals =
            self.stops().fold(0, |sum, it| it.stops.saturating_add(sum)).saturating_sub(spare);
        let interval_s = (seconds - stopped.sum::<f64>()) / intervals as f64;
        self.interval_s = Some(interval_s).filter(|it| it.is_finite() && *it > 0.0);
    }
}

/// Processes that lived at the same time, as a job's ranks do. A restart begins another cohort.
struct Cohort<'a> {
    processes: Vec<&'a String>,
    life: (u64, u64),
}

fn cohorts<'a>(run: &Run, processes: impl Iterator<Item = &'a String>) -> Result<Vec<Cohort<'a>>> {
    let alone = |process: &'a String| {
        let (row, _) = run.process(process)?;
        let life = (row.start_unix_ns, row.start_unix_ns.saturating_add(row.duration_ns));
        Ok(Cohort { processes: vec![process], life })
    };
    let mut all = processes.map(alone).collect::<Result<Vec<_>>>()?;
    all.sort_by_key(|it| it.life);
    all.dedup_by(|next, first| {
        let overlaps = next.life.0 <= first.life.1;
        if overlaps {
            first.processes.append(&mut next.processes);
            first.life.1 = first.life.1.max(next.life.1);
        }
        overlaps
    });
    Ok(all)
}

/// By level and sort, the longest time and the summed size of each.
type Tallies = BTreeMap<(u32, Sort), Vec<(u64, u64)>>;

/// The processes' first checkpoints of a level are one, and so on. Also gives the time from the
/// first to the last, if there is any.
fn tally(run: &Run, cohort: &Cohort, copied: &BTreeSet<u32>) -> Result<(Tallies, Option<u64>)> {
    let (mut all, mut longest_ns) = (Tallies::new(), None);
    for process in &cohort.processes {
        let rows =
            run.rows(&CHECKPOINTS, process)?.take(MOST_ROWS).collect::<Result<Vec<_>, _>>()?;
        let is_possible = rows.iter().all(|row| (1..=MOST_LEVELS as u32).contains(&row.level));
        ensure!(is_possible, run.damaged(&CHECKPOINTS, process, "a level is impossible"));
        let marks = marks::of(rows, copied);
        let written = || marks.iter().filter(|it| it.0.1 == Sort::Checkpoint).flat_map(|it| it.1);
        let period = written().map(|it| it.start_ns).min().zip(written().map(|it| it.end_ns).max());
        longest_ns = longest_ns.max(period.map(|(from_ns, to_ns)| to_ns - from_ns));
        for (key, own) in marks {
            let list = all.entry(key).or_default();
            list.resize(list.len().max(own.len()), (0, 0));
            for ((ns, size), it) in list.iter_mut().zip(own) {
                *ns = it.end_ns.saturating_sub(it.start_ns).max(*ns);
                *size = size.saturating_add(it.bytes);
            }
        }
    }
    Ok((all, longest_ns))
}

/// From the program's marks.
pub fn marked(run: &Run) -> Result<Found> {
    let (mut all, mut periods_s) = (Tallies::new(), Vec::new());
    let cohorts = cohorts(run, run.processes().iter().filter(|it| run.has(&CHECKPOINTS, it)))?;
    let mut copied = BTreeSet::new();
    for process in cohorts.iter().flat_map(|it| &it.processes) {
        for row in run.rows(&CHECKPOINTS, process)?.take(MOST_ROWS) {
            copied.extend(Some(row?).filter(|it| it.kind == "flush").map(|it| it.level));
        }
    }
    for cohort in cohorts {
        let (own, period_ns) = tally(run, &cohort, &copied)?;
        own.into_iter().for_each(|(key, list)| all.entry(key).or_default().extend(list));
        periods_s.extend(period_ns.map(|ns| ns as f64 / 1e9));
    }
    let mut found = Found::default();
    for ((number, sort), list) in all {
        let mean = |part: fn(&(u64, u64)) -> u64| {
            list.iter().map(|it| part(it) as f64).sum::<f64>() / list.len() as f64
        };
        let (count, seconds) = (list.len() as u64, Some(mean(|it| it.0) / 1e9));
        let is_lowest = found.levels.iter().all(|it| it.level >= number);
        let level = found.level(number);
        match sort {
            Sort::Checkpoint => {
                (level.count, level.overhead_s, level.stop_s) = (count, seconds, seconds);
                level.bytes = Some(mean(|it| it.1).round() as u64).filter(|&size| size > 0);
            }
            Sort::Flush => {
                (level.latency_s, level.stops) = (seconds, if is_lowest { 0 } else { level.count })
            }
            Sort::Restart => level.restart_s = seconds,
            Sort::Stop => (level.stops, level.stop_s) = (count, seconds),
            Sort::LoneCopy => found.add_lone_copies(count),
        }
    }
    for level in &mut found.levels {
        let seconds = level.overhead_s.map(|it| it + level.latency_s.unwrap_or(0.0));
        level.bytes_per_s = level.bytes.zip(seconds).map(|(size, seconds)| size as f64 / seconds);
    }
    found.spread_over(periods_s.iter().sum(), periods_s.len() as u64);
    Ok(found)
}

/// The count and the mean seconds of a region, in each cohort's process where that is longest.
fn region(run: &Run, name: &str) -> Result<(u64, f64)> {
    let (mut by_process, mut others) = (BTreeMap::new(), BTreeSet::new());
    for process in run.processes() {
        let (contexts, mut count, mut ns) = (load::contexts(run, process)?, 0u64, 0.0);
        for row in run.read(&PROFILE, process)? {
            let Some(own) = contexts.get(row.context.index()).filter(|it| it.kind == Kind::Region)
            else {
                continue;
            };
            if own.name.as_deref() != Some(name) {
                others.extend(own.name.clone().filter(|_| others.len() < 8));
                continue;
            }
            let above = || {
                std::iter::successors(own.parent, |it| contexts[it.index()].parent)
                    .map(|it| &contexts[it.index()])
            };
            let team = above().find(|it| matches!(it.kind, Kind::Parallel | Kind::Single));
            ensure!(
                team.is_none_or(|it| it.kind == Kind::Single),
                "region {name:?} runs inside a parallel region, so its spans are not checkpoints one by one; name a region around that"
            );
            if above().all(|it| it.name != own.name) {
                (count, ns) = (count.saturating_add(row.count), ns + row.total_ns as f64);
            }
        }
        by_process.extend((count > 0).then_some((process, (count, ns / count as f64 / 1e9))));
    }
    let slowest = |cohort: Cohort| {
        cohort.processes.into_iter().map(|it| by_process[it]).max_by(|a, b| a.1.total_cmp(&b.1))
    };
    let each = cohorts(run, by_process.keys().copied())?.into_iter().filter_map(slowest);
    let best = each.reduce(|a, b| {
        let count = a.0.saturating_add(b.0);
        (count, (a.0 as f64 * a.1 + b.0 as f64 * b.1) / count as f64)
    });
    let others: Vec<String> = others.iter().map(|it| shorten(it, 30)).collect();
    let others = if others.is_empty() { "none".into() } else { others.join(", ") };
    best.with_context(|| format!("region {name:?} is not in the run, which has {others}"))
}

/// From the marks, and from regions given as `NAME` or `NAME=LEVEL`.
pub fn of(run: &Run, checkpoints: &[String], restarts: &[String]) -> Result<Found> {
    let mut found = marked(run)?;
    for (words, is_restart) in
        checkpoints.iter().map(|it| (it, false)).chain(restarts.iter().map(|it| (it, true)))
    {
        let numbered = words
            .rsplit_once('=')
            .and_then(|(name, level)| Some((name, level.trim().parse().ok()?)));
        let (name, number) = numbered.unwrap_or((words, 1));
        ensure!(
            (1..=MOST_LEVELS as u32).contains(&number),
            "region {name:?}: level must be from 1 to {MOST_LEVELS}"
        );
        let ((count, seconds), level) = (region(run, name)?, found.level(number));
        let known = if is_restart { &mut level.restart_s } else { &mut level.overhead_s };
        ensure!(
            known.replace(seconds).is_none(),
            "region {name:?}: level {number} has been measured already"
        );
        if !is_restart {
            (level.count, level.stops, level.stop_s) = (count, count, Some(seconds));
        }
    }
    if !checkpoints.is_empty() || found.interval_s.is_none() {
        let lives = cohorts(run, run.processes().iter())?;
        let lived_ns: f64 = lives.iter().map(|it| (it.life.1 - it.life.0) as f64).sum();
        let restarts: f64 = found.levels.iter().filter_map(|it| it.restart_s).sum();
        found.spread_over(lived_ns / 1e9 - restarts, 0);
    }
    Ok(found)
}
