//! What a run's checkpoints cost, and how often it takes them.

use std::collections::BTreeMap;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};
use laggard_checkpoint::MOST_LEVELS;
use laggard_dump::Run;
use laggard_dump::tables::{CHECKPOINTS, PROFILE};
use laggard_record::Kind;
use serde::Serialize;

use super::units::show;
use crate::report::load;
use crate::terminal::{bytes, shorten};

/// The marks of one process that are read.
const MOST_ROWS: usize = 1 << 20;

/// A level. Its times are means of the slowest process's.
#[derive(Clone, Default, Serialize)]
pub struct Measured {
    pub level: u32,
    pub count: u64,
    /// How long the program stopped.
    pub overhead_s: Option<f64>,
    /// From then until the checkpoint was durable.
    pub latency_s: Option<f64>,
    pub restart_s: Option<f64>,
    /// Of one checkpoint, over all processes.
    pub bytes: Option<u64>,
    pub bytes_per_s: Option<f64>,
}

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

    /// `seconds` hold all checkpoints, and `spare` intervals fewer than there are of those.
    fn spread_over(&mut self, seconds: f64, spare: u64) {
        let stopped = self.levels.iter().map(|it| it.count as f64 * it.overhead_s.unwrap_or(0.0));
        let intervals =
            self.stops().fold(0, |sum, it| it.count.saturating_add(sum)).saturating_sub(spare);
        let interval_s = (seconds - stopped.sum::<f64>()) / intervals as f64;
        self.interval_s = Some(interval_s).filter(|it| it.is_finite() && *it > 0.0);
    }
}

/// From the program's marks. The processes' first checkpoints of a level are one, and so on.
pub fn marked(run: &Run) -> Result<Found> {
    // The longest time and the summed size of each.
    let mut all = BTreeMap::<(u32, String), Vec<(u64, u64)>>::new();
    let mut longest_ns = 0;
    for process in run.processes().iter().filter(|it| run.has(&CHECKPOINTS, it)) {
        let (mut seen, mut period) = (BTreeMap::<_, usize>::new(), (u64::MAX, 0));
        for row in run.rows(&CHECKPOINTS, process)?.take(MOST_ROWS) {
            let row = row?;
            let is_possible = (1..=MOST_LEVELS as u32).contains(&row.level);
            ensure!(is_possible, run.damaged(&CHECKPOINTS, process, "a level is impossible"));
            if row.kind == "checkpoint" {
                period = (period.0.min(row.start_ns), row.start_ns.saturating_add(row.duration_ns));
            }
            let key = (row.level, row.kind);
            let (at, list) = (seen.entry(key.clone()).or_default(), all.entry(key).or_default());
            list.resize(list.len().max(*at + 1), (0, 0));
            let (ns, size) = list[*at];
            list[*at] = (ns.max(row.duration_ns), size.saturating_add(row.bytes.unwrap_or(0)));
            *at += 1;
        }
        longest_ns = longest_ns.max(period.1.saturating_sub(period.0));
    }
    let mut found = Found::default();
    for ((level, kind), list) in all {
        let mean = |part: fn(&(u64, u64)) -> u64| {
            list.iter().map(|it| part(it) as f64).sum::<f64>() / list.len() as f64
        };
        let (level, seconds) = (found.level(level), Some(mean(|it| it.0) / 1e9));
        match &*kind {
            "checkpoint" => {
                (level.count, level.overhead_s) = (list.len() as u64, seconds);
                level.bytes = Some(mean(|it| it.1).round() as u64).filter(|&size| size > 0);
            }
            "flush" => level.latency_s = seconds,
            _ => level.restart_s = seconds,
        }
        let seconds = level.overhead_s.map(|it| it + level.latency_s.unwrap_or(0.0));
        level.bytes_per_s = level.bytes.zip(seconds).map(|(size, seconds)| size as f64 / seconds);
    }
    found.spread_over(longest_ns as f64 / 1e9, 1);
    Ok(found)
}

/// The count and the mean seconds of a region, in the process where that is longest.
fn region(run: &Run, name: &str) -> Result<(u64, f64)> {
    let (mut best, mut others) = (None::<(u64, f64)>, std::collections::BTreeSet::new());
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
        let mean_s = ns / count as f64 / 1e9;
        best = best
            .filter(|it| count == 0 || it.1 >= mean_s)
            .or((count > 0).then_some((count, mean_s)));
    }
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
        level.count = if is_restart { level.count } else { count };
    }
    if !checkpoints.is_empty() || found.interval_s.is_none() {
        let mut longest_ns = 0;
        for process in run.processes() {
            longest_ns = longest_ns.max(run.process(process)?.0.duration_ns);
        }
        let restarts: f64 = found.levels.iter().filter_map(|it| it.restart_s).sum();
        found.spread_over(longest_ns as f64 / 1e9 - restarts, 0);
    }
    Ok(found)
}

pub fn table(levels: &[Measured]) -> String {
    let mut out = String::new();
    let mut line = |name: &str, [a, b, c, d, e, f]: [&str; 6]| {
        let _ = writeln!(out, "{name:<16} {a:>7} {b:>10} {c:>10} {d:>10} {e:>9} {f:>11}");
    };
    line("Checkpoints", ["count", "overhead", "latency", "restart", "size", "bandwidth"]);
    for it in levels {
        let [b, c, d] = [it.overhead_s, it.latency_s, it.restart_s].map(|it| it.map(show));
        let speed = it.bytes_per_s.map(|it| bytes(it as u64) + "/s");
        let cells = [Some(it.count.to_string()), b, c, d, it.bytes.map(bytes), speed];
        line(
            &format!("  level {}", it.level),
            cells.each_ref().map(|it| it.as_deref().unwrap_or("-")),
        );
    }
    out
}
