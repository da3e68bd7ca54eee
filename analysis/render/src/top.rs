//! One screen of a running job: a hang, its findings, the current origins, its clusters, and each rank's lateness.

use std::cmp::Reverse;

use laggard_report::across::Job;
use laggard_report::follow::{Look, RECENT_LOOKS};
use laggard_report::{Level, Origin, Report};
use laggard_run::source::call_at;
use laggard_studies::bursts::Phases;
use laggard_units::{duration, percent};
use laggard_words::{Grid, beside, plural, shorten, width, wrap};

use crate::report::{job, losses};
use crate::{bursts, document};

/// The height of a view that is not on a terminal.
pub const LINES: usize = 24;
const LATE: Grid = Grid { names: 54, figures: &[9, 13] };
const RANKS: Grid = Grid { names: 30, figures: &[9, 10, 0] };
const FINDINGS: usize = 2;
const ORIGINS: usize = 4;
const CLUSTERS: usize = 4;
const BAR: u64 = 24;
/// A call that has lasted this long is shown as a possible hang.
const HANG_NS: u64 = 1_000_000_000;

/// One view of `laggard top`, for a screen of so many lines.
pub fn render(look: &Look, phases: Option<&Phases>, lines: usize) -> String {
    let (report, job) = (&*look.report, look.report.mpi.last());
    let Some(command) = &report.run.command else {
        return if look.is_over {
            "Nothing was recorded; the run is incomplete.\n"
        } else {
            "Waiting for the program's first record.\n"
        }
        .into();
    };
    let state = match (look.is_over, report.complete) {
        (false, _) => "running",
        (true, true) => "finished",
        (true, false) => "killed or stopped",
    };
    let ranks = job.map_or(String::new(), |job| format!(", {}", plural(job.ranks.into(), "rank")));
    let facts = format!("{state}, {}{ranks}", duration(report.run.duration_ns));
    let mut out =
        format!("{}: {facts}\n", shorten(command, width().saturating_sub(facts.len() + 2).max(12)));

    if let Some(job) =
        job.filter(|job| job.stuck.iter().any(|it| it.in_call && it.duration_ns >= HANG_NS))
    {
        out += "\nWaiting now\n";
        out += &job::stuck(job, false);
    }
    out += &findings(report);
    out += &origins(look);
    let warnings = report
        .warnings
        .iter()
        .filter(|text| look.is_over || !text.starts_with("the run is incomplete"));
    let warnings: String = warnings.take(2).map(|text| wrap("Warning: ", text)).collect();
    let for_ranks = job.map_or(0, |job| job.by_rank.len().min(4) + 4);
    let room = lines.saturating_sub(out.lines().count() + warnings.lines().count() + for_ranks + 4);
    if let Some(phases) = phases.filter(|it| room > 0 && !it.clusters.is_empty()) {
        out += &clusters(phases, room.min(CLUSTERS));
    }
    if let Some(job) = job {
        out += &lateness(
            job,
            lines.saturating_sub(out.lines().count() + warnings.lines().count() + 4).max(2),
        );
    }
    out + if warnings.is_empty() { "" } else { "\n" } + &warnings
}

fn findings(report: &Report) -> String {
    let worth: Vec<_> =
        report.findings.iter().filter(|it| it.is_worth_fixing()).take(FINDINGS).collect();
    if worth.is_empty() {
        String::new()
    } else {
        format!("\n{}", losses::table(report, "Lost so far", &worth))
    }
}

fn origins(look: &Look) -> String {
    let identity = |it: &Origin| {
        (
            it.rank,
            it.thread,
            it.outer_thread,
            it.site.clone(),
            it.call.clone(),
            it.region.clone(),
            it.parallel.clone(),
        )
    };
    let earlier: std::collections::HashMap<_, _> = look
        .earlier
        .iter()
        .flat_map(|report| &report.origins)
        .map(|it| (identity(it), it.wait_ns))
        .collect();
    let recent = |origin: &Origin| {
        origin.wait_ns.saturating_sub(earlier.get(&identity(origin)).copied().unwrap_or(0))
    };
    let mut origins: Vec<&Origin> = look.report.origins.iter().collect();
    if origins.is_empty() {
        return "\nIn the calls that have returned, nobody was late enough to matter.\n".into();
    }
    let has_recent = look.earlier.is_some() && !look.is_over;
    origins.sort_by_key(|origin| Reverse(if has_recent { recent(origin) } else { 0 }));
    let title = if has_recent { format!("last {RECENT_LOOKS} views") } else { String::new() };
    let mut rows = Vec::new();
    for origin in origins.into_iter().take(ORIGINS) {
        let rank = if look.report.mpi.is_empty() {
            String::new()
        } else {
            format!("rank {} ", origin.rank)
        };
        let (who, place) = match (origin.level, &origin.call) {
            (Level::Rank, Some(call)) => (format!("{rank}before"), call_at(call, &origin.site)),
            _ => (format!("{rank}thread {} in", origin.thread), origin.site.clone()),
        };
        let recent = if has_recent { duration(recent(origin)) } else { String::new() };
        rows.push((format!("{who} {place}"), vec![duration(origin.wait_ns), recent]));
    }
    format!("\n{}", LATE.table("Late", &["waited", &title], &rows, false))
}

fn clusters(phases: &Phases, room: usize) -> String {
    let rows = phases.clusters.iter().take(room).map(bursts::words::row);
    let table =
        document::text(&[bursts::words::clusters("time", rows, bursts::words::CLUSTERS.into())]);
    let (recent, sampled) = (phases.recent, phases.sampled);
    format!("\nThe latest {recent} bursts, in clusters found among {sampled}\n{table}")
}

/// Every rank if they fit, and otherwise the latest.
fn lateness(job: &Job, room: usize) -> String {
    let mut ranks: Vec<_> = job.by_rank.iter().collect();
    let mut title = "Rank".to_owned();
    if ranks.len() > room {
        ranks.sort_by_key(|rank| Reverse(rank.lateness_ns));
        ranks.truncate(room);
        title = format!("Rank (the latest {room} of {})", job.by_rank.len());
    }
    let stuck = job.stuck.iter().filter(|it| it.in_call);
    let stuck_ns: std::collections::HashMap<u32, f64> =
        stuck.map(|it| (it.rank, it.duration_ns as f64)).collect();
    let longest_ns = stuck_ns.values().copied().fold(0.0, f64::max);
    let most_ns = ranks.iter().filter_map(|rank| rank.lateness_ns).max().unwrap_or(0).max(1);
    let mut out = format!("\n{}", RANKS.heading(&title, &["waiting", "mean late"]));
    for rank in ranks {
        let now_ns = stuck_ns.get(&rank.rank).copied().unwrap_or(0.0);
        let waiting =
            percent((rank.wait_ns as f64 + now_ns) / (job.elapsed_ns.max(1) as f64 + longest_ns));
        let (late, bar) = rank.lateness_ns.map_or(("unknown".into(), 0), |ns| {
            (duration(ns), laggard_blame::scale(BAR, ns, most_ns))
        });
        let name = beside(&rank.rank.to_string(), 6, &shorten(&rank.host, 23));
        out += &RANKS.row(&name, &[waiting, late, "#".repeat(bar as usize)]);
    }
    out
}
