//! The advice in words and tables.

use std::fmt::Write;

use laggard_report::checkpoints::Measured;
use laggard_studies::checkpoint::{Advice, Plan, Point};
use laggard_units::{bytes, in_full, long_time};
use laggard_words::{Grid, USUAL_WIDTH, plural};
use serde_json::json;

use crate::document::{self, Block, Row, Table, Unit};

fn percent(share: f64) -> String {
    format!("{:.2}%", share * 100.0)
}

fn counts(plan: &Plan) -> String {
    plan.counts.iter().map(u32::to_string).collect::<Vec<_>>().join(",")
}

fn verdict(it: &Advice) -> String {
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
pub fn plans(it: &Advice) -> impl Iterator<Item = (&'static str, &Plan)> {
    let own = if it.best.is_some() { "As given" } else { "The best" };
    let all = [
        (own, Some(&it.plan)),
        ("The best", it.best.as_ref()),
        ("The run", it.current.as_ref()),
        ("Young's interval", it.young.as_ref()),
        ("Daly's interval", it.daly.as_ref()),
        ("The best that waits for each flush", it.synchronous.as_ref()),
    ];
    all.into_iter().filter_map(|(name, plan)| Some((name, plan?)))
}

fn history(advice: &Advice) -> Option<String> {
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

/// Its figures are text, since schedules differ by less than a page's percentages show.
fn table(title: &str, columns: &[&str], rows: impl Iterator<Item = Vec<String>>) -> Block {
    let grid = Grid { names: USUAL_WIDTH + 9 - 12 * columns.len(), figures: &[11; 5] };
    let columns: Vec<_> = columns.iter().map(|&it| (it, Unit::Text)).collect();
    Table::new(title, &columns, rows.map(|it| Row::new(it.into()))).laid_out(grid)
}

fn levels(it: &Advice) -> Block {
    let rows = it.levels.iter().zip(1..).map(|(it, number): (_, u32)| {
        let [mtbf, cost, restart, every] =
            [it.rate_per_s.recip(), it.cost_s, it.restart_s, it.every_s].map(long_time);
        let latency = it.latency_s.map_or("-".into(), long_time);
        vec![number.to_string(), mtbf, cost, latency, restart, every]
    });
    table("Levels", &["Level", "MTBF", "cost", "latency", "restart", "every"], rows)
}

/// The titles of the columns of [`schedule`].
fn titles<'a>(it: &Advice, first: &'a str) -> Vec<&'a str> {
    let counts = (it.levels.len() > 1).then_some("counts");
    [first].into_iter().chain(counts).chain(["interval", "efficiency"]).collect()
}

fn schedule(name: String, plan: &Plan) -> Vec<String> {
    let counts = (!plan.counts.is_empty()).then(|| counts(plan));
    let figures = [long_time(plan.interval_s), percent(plan.efficiency)];
    [name].into_iter().chain(counts).chain(figures).collect()
}

fn sweep(it: &Advice, of: &str, points: &[Point], value: fn(f64) -> String) -> Block {
    let rows = points.iter().map(|point| {
        let own = point.value.map_or(String::new(), |it| format!(": {}", value(it)));
        let mut row = schedule(format!("x{}{own}", in_full(point.factor)), &point.best);
        row.push(point.unchanged_efficiency.map_or("-".into(), percent));
        row
    });
    table("The best for each", &[titles(it, of), vec!["unchanged"]].concat(), rows)
}

/// What a run's checkpoints cost.
pub fn measured(levels: &[Measured]) -> Block {
    let columns = ["Checkpoints", "count", "overhead", "latency", "restart", "size", "bandwidth"];
    let rows = levels.iter().map(|it| {
        let [overhead, latency, restart] =
            [it.overhead_s, it.latency_s, it.restart_s].map(|it| it.map(long_time));
        let (name, speed) =
            (format!("level {}", it.level), it.bytes_per_s.map(|it| bytes(it as u64) + "/s"));

        Row::new(json!([name, it.count, overhead, latency, restart, it.bytes.map(bytes), speed]))
    });
    let grid = Grid { names: 14, figures: &[7, 10, 10, 10, 9, 11] };
    Table::new("Measured", &columns.map(|it| (it, Unit::Text)), rows).laid_out(grid)
}

pub fn blocks(it: &Advice) -> Vec<Block> {
    let schedules = plans(it).map(|(name, plan)| schedule(name.into(), plan));
    let schedules = table("Schedules", &titles(it, "Schedule"), schedules);
    let mut blocks = vec![Block::note(&verdict(it)), levels(it), schedules];
    if let Some(sweeps) = &it.sweeps {
        blocks.extend([
            sweep(it, "Failure rate", &sweeps.failure_rate, |it| format!("MTBF {}", long_time(it))),
            sweep(it, "The last level's cost", &sweeps.cost, long_time),
            sweep(it, "Nodes", &sweeps.nodes, |it| it.to_string()),
        ]);
    }
    blocks.extend((!it.measured.is_empty()).then(|| measured(&it.measured)));
    blocks.extend(history(it).map(|it| Block::note(&it)));
    blocks.extend(Block::warnings(&it.warnings));
    blocks
}

/// The text of `laggard checkpoint`.
pub fn render(it: &Advice) -> String {
    document::text(&blocks(it))
}
