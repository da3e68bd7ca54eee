//! The page's sections on I/O: findings, the timeline with its covering set, and other jobs.

use std::path::Path;

use anyhow::Result;
use laggard_dump::Run;
use laggard_dump::tables::IO_FILES;
use laggard_io::sweep::Interval;
use laggard_studies::io::{Centre, Outcome, Peer, job_of_run, ns, rate};
use laggard_units::bytes;
use laggard_words::{plural, shorten};
use serde_json::{Value, json};

use super::words::{self, facts};
use crate::document::{Axis, Block, Mark, Section, Series, Unit};

/// The timeline keeps the longest intervals.
const MOST_SPANS: usize = 3000;
const MOST_JOBS: usize = 4000;
const MIB: f64 = (1 << 20) as f64;

/// Those of a run's report.
pub fn of_run(run: &Run, store: Option<&Path>) -> Result<Vec<Section>> {
    if !run.processes().iter().any(|it| run.has(&IO_FILES, it)) {
        let (why, command) = ("No file I/O was recorded.", "laggard run --io -- ./app");
        return Ok(vec![Section {
            id: "io",
            title: "I/O",
            blocks: vec![Block::Empty { why, command }],
        }]);
    }
    sections(&Outcome::of(job_of_run(run)?, &Centre::default(), store)?)
}

/// Those of `laggard io diagnose --html`.
pub fn sections(outcome: &Outcome) -> Result<Vec<Section>> {
    let it = &outcome.diagnosis;
    let figures = vec![
        ("I/O time", ns(it.io_time_s).into(), Unit::Ns, "in which any process read or wrote"),
        ("Moved", bytes(it.factors.bytes()).into(), Unit::Text, "read and written"),
        ("Bandwidth", it.bandwidth.map(rate).into(), Unit::Text, "in that time"),
        ("Phases", it.phases.len().into(), Unit::Count, "stretches without a pause"),
    ];
    // A run's page has a heading of its own.
    let is_told = outcome.job.log.is_none() && outcome.slurm.is_none();
    let facts = (!is_told).then(|| facts(&outcome.job, outcome.slurm.as_ref()).join(". "));
    let mut blocks = Vec::from_iter(facts.map(|it| Block::note(&it)));
    blocks.push(Block::Figures { figures });
    blocks.extend(Block::notes(&outcome.notes));
    blocks.extend(words::blocks(outcome));
    if !it.intervals.is_empty() {
        blocks.extend(timeline(outcome));
        blocks.extend(tables(outcome));
    }
    Ok(vec![
        Section { id: "io", title: "I/O", blocks },
        Section { id: "jobs", title: "Other jobs", blocks: jobs(outcome)? },
    ])
}

fn timeline(Outcome { job, diagnosis, .. }: &Outcome) -> Vec<Block> {
    let series = |name: &str, look, mut spans: Vec<(f64, f64, i64)>| {
        spans.sort_by(|a, b| (b.1 - b.0).total_cmp(&(a.1 - a.0)));
        spans.truncate(MOST_SPANS);
        let points = spans.iter().flat_map(|&(start, end, rank)| {
            [(Some(ns(start)), Some(rank)), (Some(ns(end)), Some(rank)), (None, None)]
        });
        (!spans.is_empty()).then(|| Series::new(name, Mark::Spans, look, points))
    };
    let span =
        |it: &Interval| (it.start, it.end, job.records[it.record].rank.map_or(-1, i64::from));
    let mut all =
        Vec::from_iter(series("All I/O", None, diagnosis.intervals.iter().map(span).collect()));
    let place = |path| diagnosis.bottlenecks.iter().position(|it| it.path == path);
    for look in 0..=diagnosis.bottlenecks.len() {
        let file = diagnosis.bottlenecks.get(look);
        let own = diagnosis
            .covering_set
            .iter()
            .filter(|it| place(it.path.clone()) == file.and(Some(look)));
        let name = file.and_then(|it| it.path.rsplit('/').next()).unwrap_or("Other covering files");
        let spans = own.map(|it| (it.start_s, it.end_s, it.rank)).collect();
        all.extend(series(&shorten(name, 40), Some(look), spans));
    }
    let is_shared = diagnosis.intervals.iter().any(|it| span(it).2 < 0);
    let ranks = Axis::new(if is_shared { "Rank (-1: all together)" } else { "Rank" }, Unit::Count);
    let title = "Reading and writing, with the covering set in colour";
    let plot = Block::plot(title, Axis::new("Time", Unit::Ns), ranks, all);
    let count = diagnosis.intervals.len();
    let note = format!("The timeline has the longest {MOST_SPANS} of {count} intervals.");
    [plot].into_iter().chain((count > MOST_SPANS).then(|| Block::note(&note))).collect()
}

fn tables(Outcome { diagnosis, .. }: &Outcome) -> [Block; 2] {
    use Unit::*;
    let columns = [
        ("File", Text),
        ("Covers", Ns),
        ("MiB", Number),
        ("Up to 1 KiB", Share),
        ("Not consecutive", Share),
        ("Ranks for a target", Ratio),
        ("Collective", Share),
        ("Metadata", Ns),
        ("Busiest rank", Share),
        ("Slow targets", Text),
        ("Server load", Share),
    ];
    let mut files = Vec::from_iter(&diagnosis.bottlenecks);
    files.sort_by(|a, b| b.time_s.total_cmp(&a.time_s));
    let files = files.into_iter().map(|file| {
        let it = &file.factors;
        json!([
            file.path,
            ns(file.time_s),
            it.bytes() as f64 / MIB,
            it.small_share,
            it.nonconsecutive_share,
            it.ranks_per_target,
            it.collective_share,
            ns(it.metadata_s),
            it.busiest_share,
            file.slow_targets.iter().map(u32::to_string).collect::<Vec<_>>().join(", "),
            file.server_load.and_then(|it| it.oss_cpu),
        ])
    });
    let mut covering = Vec::from_iter(&diagnosis.covering_set);
    covering.sort_by(|a, b| (b.end_s - b.start_s).total_cmp(&(a.end_s - a.start_s)));
    let covering = covering.into_iter().map(|it| {
        let rank = if it.rank < 0 { "all".into() } else { Value::from(it.rank) };
        json!([it.path, rank, it.direction, ns(it.start_s), ns(it.end_s - it.start_s)])
    });
    let titles = [("File", Text), ("Rank", Count), ("Direction", Text), ("From", Ns), ("For", Ns)];
    [
        Block::table("Bottleneck files", &columns, files),
        Block::table("The covering set, longest first", &titles, covering),
    ]
}

/// A column of the store, its title, its scale, and whether that is logarithmic.
const AXES: [(&str, &str, f64, bool); 9] = [
    ("nprocs", "Ranks", 1.0, true),
    ("bytes", "MiB", 1.0 / MIB, true),
    ("small_share", "Small, %", 100.0, false),
    ("nonconsecutive_share", "Not consecutive, %", 100.0, false),
    ("ranks_per_target", "Ranks for a target", 1.0, true),
    ("collective_share", "Collective, %", 100.0, false),
    ("metadata_share", "Metadata, %", 100.0, false),
    ("busiest_share", "Busiest rank, %", 100.0, false),
    ("bandwidth", "MiB/s", 1.0 / MIB, true),
];

fn jobs(Outcome { job, diagnosis, store, .. }: &Outcome) -> Result<Vec<Block>> {
    let Some(store) = store else {
        let why = "No other jobs were given, from a store of `laggard io ingest`.";
        let command = match job.log {
            Some(_) => "laggard io diagnose LOG --store STORE --html jobs.html",
            None => "laggard report RUN --store STORE --html jobs.html",
        };
        return Ok(vec![Block::Empty { why, command }]);
    };
    let columns = AXES.map(|(column, ..)| column);
    let (others, count) = store.sample(&columns, MOST_JOBS)?;
    let own = Peer::of(job, diagnosis, &columns);
    let line = |Peer { program, job_id, values, .. }: &Peer| {
        let name = job_id.map_or(program.clone(), |id| format!("{program}, job {id}"));
        let values = values.iter().zip(AXES).map(|(it, (_, _, scale, _))| Some((*it)? * scale));
        (name, values.collect())
    };
    let lines = [&own].into_iter().chain(others.iter().filter(|it| it.key != own.key)).map(line);
    let axes = AXES.map(|(name, title, _, is_log)| {
        Axis::new(title, if name == "nprocs" { Unit::Count } else { Unit::Number }).log_if(is_log)
    });
    let all = plural(count as u64, "job");
    let shown = if others.len() < count { format!("{} of ", others.len()) } else { String::new() };
    let title = format!("This job among {shown}the store's {all} with I/O");
    Ok(vec![Block::parallel(&title, axes.into(), lines)])
}
