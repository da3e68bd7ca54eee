//! The longest MPI job as a whole.

use laggard_report::Report;
use laggard_report::across::RankRow;
use laggard_words::rank_list;
use serde_json::json;

use super::Unit::*;
use super::{Block, Section};

/// More ranks than this share a bar with their neighbours.
const MOST_BARS: usize = 512;

pub fn section(report: &Report) -> Option<Section> {
    let jobs = report.mpi.iter().zip(1..).filter(|(job, _)| job.ranks > 1);
    let (job, number) = jobs.max_by_key(|(job, _)| job.elapsed_ns)?;
    let mut blocks = Vec::new();
    if let all @ 2.. = report.mpi.len() {
        let text =
            format!("Of {all} MPI jobs this is job {number}, the longest with several ranks.");
        blocks.push(Block::note(&text));
    }
    if let Some(it) = &job.efficiency {
        let figures = [
            ("Parallel efficiency", it.parallel, "the product of the three"),
            ("Load balance", it.load_balance, "mean computation over the longest"),
            ("Serialisation", it.serialisation, "lowered by working in turn"),
            ("Transfer", it.transfer, "lowered by MPI's own time"),
        ];
        let figures = figures.map(|(title, value, note)| (title, json!(value), Share, note));
        blocks.push(Block::Figures { figures: figures.into() });
    }
    let bars = || job.by_rank.chunks(job.by_rank.len().div_ceil(MOST_BARS).max(1));
    let means = |time: fn(&RankRow) -> u64| -> Vec<u64> {
        let mean = |ranks: &[RankRow]| ranks.iter().map(|it| time(it) / ranks.len() as u64).sum();
        bars().map(mean).collect()
    };
    blocks.push(Block::Bars {
        title: "Where each rank's time went",
        axis: "rank",
        at: bars().map(|ranks| ranks[0].rank).collect(),
        series: vec![
            ("computing", means(|it| it.compute_ns)),
            ("waiting for another rank", means(|it| it.wait_ns)),
            (
                "the rest of MPI's time",
                means(|it| it.elapsed_ns.saturating_sub(it.compute_ns).saturating_sub(it.wait_ns)),
            ),
        ],
    });
    let columns = [
        ("Call", Text),
        ("Site", Text),
        ("Mostly rank", Count),
        ("Before it", Ns),
        ("Inside it", Ns),
    ];
    let rows = job.critical_path.iter().map(|it| {
        let rank = it.rank.map_or(json!("several"), |rank| json!(rank));
        json!([it.call, it.site, rank, it.compute_ns, it.mpi_ns])
    });
    blocks.push(Block::table("Critical path", &columns, rows));
    let columns = [("Group", Text), ("Ranks", Count), ("Mean lateness", Ns)];
    let rows =
        job.groups.iter().map(|it| json!([rank_list(&it.ranks), it.ranks.len(), it.lateness_ns]));
    blocks.push(Block::table("Ranks that behave alike", &columns, rows));
    Some(Section { id: "ranks", title: "Ranks", blocks })
}
