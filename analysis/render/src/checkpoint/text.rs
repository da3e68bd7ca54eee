//! The advice in words.

use std::fmt::Write;

use laggard_studies::checkpoint::{Advice, LevelRow, Plan, Point};
use laggard_units::{in_full, long_time};
use laggard_words::{Grid, WIDTH, plural, wrap};

use crate::report::checkpoints;

pub fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

pub fn counts(plan: &Plan) -> String {
    plan.counts.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

pub fn verdict(it: &Advice) -> String {
    let Plan { efficiency, interval_s, counts } = &it.plan;
    let mut words = format!("Checkpoint after every {} of computing", long_time(*interval_s));
    for (count, level) in counts.iter().zip(1..) {
        // A level that is written in the background copies a checkpoint of the one below.
        let is_copied = it.levels[level].latency_s.is_some();
        let _ = match count {
            0 if is_copied => write!(words, ", and copy each of level {level} in the background"),
            _ if is_copied => {
                write!(words, ", and copy one in {} of level {level} in the background", count + 1)
            }
            0 => write!(words, ", never at level {level}"),
            _ => write!(words, ", {count} at level {level} before each higher one"),
        };
    }
    let _ = write!(words, ". Expect {} of the time to be useful", percent(*efficiency));
    if let Some((current, gain)) = it.current.as_ref().zip(it.gain) {
        let (now, gain) = (percent(current.efficiency), in_full(gain));
        let _ = write!(words, ", against {now} as the run does it: {gain} times the work");
    }
    words += ".";
    if *efficiency < 0.01 {
        words += " The job would hardly advance between failures.";
    }
    words
}

/// The answer, and what it is compared with.
pub fn plans(it: &Advice) -> impl Iterator<Item = (&'static str, &Plan, String)> {
    let own = if it.best.is_some() { "As given" } else { "The best" };
    let all = [
        (own, Some(&it.plan)),
        ("The best", it.best.as_ref()),
        ("The run", it.current.as_ref()),
        ("Young's interval", it.young.as_ref()),
        ("Daly's interval", it.daly.as_ref()),
        ("The best that waits for each flush", it.synchronous.as_ref()),
    ];
    all.into_iter().filter_map(|(name, plan)| Some((name, plan?, counts(plan?))))
}

pub fn history(advice: &Advice) -> Option<String> {
    let it = advice.sacct.as_ref()?;
    Some(format!(
        "sacct has {} in {} and {} of node time: one in {} for each of {}.",
        plural(it.failures, "failure"),
        plural(it.jobs, "job"),
        long_time(it.node_seconds),
        long_time(it.node_seconds / it.failures as f64),
        plural(advice.nodes? as u64, "node")
    ))
}

/// Its MTBF, cost, latency, restart and period.
pub fn level_cells(it: &LevelRow) -> [String; 5] {
    let latency = it.latency_s.map_or("-".into(), long_time);
    [
        long_time(it.rate_per_s.recip()),
        long_time(it.cost_s),
        latency,
        long_time(it.restart_s),
        long_time(it.every_s),
    ]
}

/// The text of `laggard checkpoint`.
pub fn render(it: &Advice) -> String {
    let mut out = wrap("", &verdict(it));
    let mut line = |name: &str, cells: &[String]| {
        let grid = Grid { names: WIDTH - 3 - 12 * cells.len(), figures: &[11; 5] };
        out += &match name.strip_prefix('\n') {
            Some(title) => format!(
                "\n{}",
                grid.heading(title, &cells.iter().map(String::as_str).collect::<Vec<_>>())
            ),
            None => grid.row_in_full(name.trim_start(), cells),
        };
    };
    line("\nLevel", &["MTBF", "cost", "latency", "restart", "every"].map(String::from));
    for (level, number) in it.levels.iter().zip(1..) {
        line(&format!("  {number}"), &level_cells(level));
    }
    let head = if it.levels.len() > 1 { "counts" } else { "" };
    line("\nSchedule", &[head, "interval", "efficiency"].map(String::from));
    for (name, plan, counts) in plans(it) {
        line(&format!("  {name}"), &[counts, long_time(plan.interval_s), percent(plan.efficiency)]);
    }
    let mut sweep = |title: &str, points: &[Point], value: fn(f64) -> String| {
        line(title, &[head, "interval", "efficiency", "unchanged"].map(String::from));
        for Point { factor, value: own, best, unchanged_efficiency } in points {
            let own = own.map_or(String::new(), |it| format!(": {}", value(it)));
            let unchanged = unchanged_efficiency.map_or("-".into(), percent);
            let cells =
                [counts(best), long_time(best.interval_s), percent(best.efficiency), unchanged];
            line(&format!("  x{}{own}", in_full(*factor)), &cells);
        }
    };
    if let Some(sweeps) = &it.sweeps {
        sweep("\nFailure rate", &sweeps.failure_rate, |it| format!("MTBF {}", long_time(it)));
        sweep("\nThe last level's cost", &sweeps.cost, long_time);
        sweep("\nNodes", &sweeps.nodes, |it| it.to_string());
    }
    if !it.measured.is_empty() {
        out += &format!("\n{}", checkpoints::table(&it.measured));
    }
    let warnings = it.warnings.iter().map(|it| wrap("Warning: ", it));
    let notes: String = history(it).iter().map(|it| wrap("", it)).chain(warnings).collect();
    if notes.is_empty() { out } else { format!("{out}\n{notes}") }
}
