//! The report in words, on one screen: the finding first, then the evidence.

mod anomalies;
mod causes;

pub(crate) mod explain;
mod files;
pub(crate) mod job;
pub(crate) mod locality;
mod long_run;
mod machine;
pub(crate) mod notes;
pub(crate) mod overhead;
mod tasks;
pub(crate) mod usage;

use std::collections::HashSet;
use std::fmt::Write;

use laggard_record::Kind;
use laggard_report::{Finding, Level, Pattern, Region, Report, findings};
use laggard_units::{duration, percent};
use laggard_words::{Grid, plural, rank_list, shorten, wrap};

use explain::explain;
use notes::notes;
use overhead::marked;

/// A finding is worth fixing if that would save this share of the run.
pub(crate) const WORTH_FIXING: f64 = 0.01;

const FINDINGS: Grid = Grid { names: 42, figures: &[8, 9, 9, 6] };
const REGIONS: Grid = Grid { names: 41, figures: &[9, 8, 8, 8] };
const SCREEN_LINES: usize = 23;
const OTHER_FINDINGS: usize = 3;
const FEWEST_REGIONS: usize = 3;

/// The text of `laggard report`. Unless `all`, it keeps to one screen.
pub fn render(report: &Report, all: bool) -> String {
    let findings = findings(&report.origins);
    let job = report.mpi.iter().max_by_key(|job| job.elapsed_ns).filter(|job| job.ranks > 1);
    let with_rank = job.is_some() || report.origins.iter().any(|origin| origin.rank != 0);
    let notes = notes(report);
    let is_quiet = notes.is_empty() && report.locality.iter().all(|it| it.findings.is_empty());
    let lead = findings.iter().position(|finding| finding.share() >= WORTH_FIXING);
    let mut out = match report.mpi.iter().rfind(|job| !job.stuck.is_empty()) {
        Some(job) => {
            format!("At the last flush, ranks were waiting in MPI:\n{}\n", job::stuck(job, all))
        }
        None => String::new(),
    };
    out.extend(overhead::distortion(&report.run).map(|text| wrap("", &text) + "\n"));
    out += &match lead {
        Some(lead) => explain(&findings[lead], with_rank).text(),
        None => wrap("", &no_finding(report, &findings, is_quiet)),
    };
    notes.iter().for_each(|note| out += &wrap("Note: ", note));

    if let Some(overview) = job.map(|job| job::overview(job, all)).filter(|text| !text.is_empty()) {
        out += &format!("\n{overview}");
    }

    let others: Vec<&Finding> = findings
        .iter()
        .enumerate()
        .filter(|(at, _)| Some(*at) != lead)
        .map(|(_, other)| other)
        .collect();
    let shown = if all {
        others.len()
    } else {
        others.len().min(if job.is_some() { 1 } else { OTHER_FINDINGS })
    };
    if shown > 0 {
        let title = format!(
            "{}{}",
            if lead.is_some() { "Also late" } else { "Slightly late" },
            more(shown, others.len())
        );
        out += &format!("\n{}", FINDINGS.heading(&title, &["thread", "pattern", "waited", "cost"]));
        others[..shown].iter().for_each(|finding| out += &finding_row(finding, with_rank));
    }

    out += &tasks::render(&report.tasks, all);
    out += &locality::render(report, all);
    out += &files::render(&report.files, all);

    let footer = footer(report) + &long_run::summary(&report.long_run, all);
    let room = SCREEN_LINES.saturating_sub(out.lines().count() + footer.lines().count() + 1);
    let long_run = long_run::text(&report.long_run, all, room);
    out += &long_run;
    let room = SCREEN_LINES.saturating_sub(out.lines().count() + footer.lines().count() + 1);
    let machine = machine::text(&report.machine, all, room);
    out += &machine;
    let regions =
        if all { report.regions.iter().collect() } else { without_repeats(&report.regions) };
    let room = SCREEN_LINES.saturating_sub(out.lines().count() + footer.lines().count() + 3);
    let is_crowded =
        job.is_some() || !machine.is_empty() || !long_run.is_empty() || !report.tasks.is_empty();
    let room = if is_crowded { room } else { room.max(FEWEST_REGIONS) };
    let shown = if all { regions.len() } else { regions.len().min(room) };
    if shown > 0 {
        let title = format!("Time, over all threads{}", more(shown, report.regions.len()));
        out += &format!("\n{}", REGIONS.heading(&title, &["count", "total", "median", "p99"]));
        regions[..shown].iter().for_each(|region| out += &region_row(region, all));
    }
    out + "\n" + &footer
}

fn more(shown: usize, of: usize) -> String {
    if shown < of { format!(" ({shown} of {of}; --all)") } else { String::new() }
}

pub(crate) fn no_finding(report: &Report, findings: &[Finding], is_quiet: bool) -> String {
    let waiting = &report.waiting;
    let has_teams = report.regions.iter().any(|region| region.kind == Kind::Parallel.name())
        || waiting.parallel_ns > 0;
    let is_stuck = report.mpi.iter().any(|job| !job.stuck.is_empty());
    let start = if is_stuck {
        "Before that, nobody to blame"
    } else if is_quiet {
        "Nothing worth fixing"
    } else {
        "Nobody to blame"
    };
    let jobs = || report.mpi.iter().filter(|job| job.ranks > 1);
    let shared =
        report.tasks.iter().filter(|graph| graph.threads > 1 && graph.graphs + graph.thinned > 0);
    let counts = [
        (waiting.slices, "barrier"),
        (shared.fold(0, |sum, graph| graph.tasks.saturating_add(sum)), "task"),
        (jobs().map(|job| job.messages).sum(), "message"),
        (jobs().map(|job| job.collectives).sum(), "collective"),
    ];
    let counts: Vec<String> = counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| plural(count, noun))
        .collect();
    let (barriers, who) =
        (counts.join(" and "), if jobs().count() > 0 { "rank" } else { "thread" });
    let is_partial = jobs().any(|job| {
        !job.missing_ranks.is_empty()
            || !job.damaged_ranks.is_empty()
            || job.unsure_ns > job.wait_ns / 2
    });
    match findings.iter().map(Finding::share).reduce(f64::max) {
        _ if report.regions.is_empty() && report.run.has_trials => {
            "Only trials of policies were recorded, which `laggard policy` reads.".into()
        }
        _ if report.regions.is_empty() && report.locality.is_empty() => {
            "Nothing was recorded.".into()
        }
        _ if jobs().any(|job| job.is_hurried) => {
            "Lateness is not known yet: the job made too many MPI calls to compare them all now.".into()
        }
        _ if jobs().any(|job| job.is_cut) => {
            "Lateness is unknown: no rank is to blame in the MPI calls that were kept, but those end early.".into()
        }
        _ if is_partial => {
            "Lateness is unknown: no recorded rank is to blame, but not all could be compared."
                .into()
        }
        _ if counts.is_empty() && jobs().count() > 0 => {
            "Lateness is unknown: no message or collective was recorded whole.".into()
        }
        _ if counts.is_empty() && waiting.unknown_slices > 0 => {
            "Lateness is unknown: no barrier was recorded whole.".into()
        }
        _ if counts.is_empty() && report.tasks.iter().any(|graph| graph.unknown > 0) => {
            "Lateness is unknown: no task graph was recorded whole.".into()
        }
        _ if counts.is_empty() && !has_teams && !report.tasks.is_empty() => {
            "Nobody could be late: one thread ran every task.".into()
        }
        _ if counts.is_empty() && has_teams => {
            "Nobody could be late: every team had one thread. Set OMP_NUM_THREADS to 2 or more."
                .into()
        }
        _ if counts.is_empty() && !report.mpi.is_empty() => {
            "Nobody could be late: the job had one rank.".into()
        }
        _ if counts.is_empty() => {
            "Lateness was not measured: no OpenMP team was recorded, and no MPI call.".into()
        }
        Some(share) => format!(
            "{start}: over {barriers}, the largest delay costs {} of the run.",
            percent(share)
        ),
        None => format!("{start}: over {barriers}, no {who} was late enough to matter."),
    }
}

fn finding_row(finding: &Finding, with_rank: bool) -> String {
    let origin = finding.first();
    let pattern = match origin.pattern {
        Pattern::Lasting => "lasting",
        Pattern::Shifting => "shifting",
        Pattern::Sporadic => "sporadic",
        Pattern::Unknown => "unknown",
    };
    let rank = if with_rank { format!("{}: ", rank_list(&finding.ranks())) } else { String::new() };
    let region = origin.region.as_ref().filter(|name| **name != origin.site);
    let region = region.map_or(String::new(), |name| format!("{name}: "));
    let place = format!("{rank}{region}{}", finding.place());
    let threads =
        if origin.level == Level::Rank { String::new() } else { finding.threads().join(",") };
    let waited = marked(duration(finding.sum(|origin| origin.wait_ns)), origin.estimated);
    let threads = shorten(&threads, 8);
    FINDINGS.row(&place, &[threads, pattern.into(), waited, percent(finding.share())])
}

/// A combined construct's loop and join would only repeat its parallel region's row.
fn without_repeats(regions: &[Region]) -> Vec<&Region> {
    let teams = regions.iter().filter(|region| region.kind == Kind::Parallel.name());
    let repeats: HashSet<String> = teams
        .flat_map(|team| ["loop", "barrier"].map(|kind| format!("{} ({kind})", team.name)))
        .collect();
    regions
        .iter()
        .filter(|region| region.kind == Kind::Region.name() || !repeats.contains(&region.name))
        .collect()
}

fn region_row(region: &Region, in_full: bool) -> String {
    let time = |ns: u64| marked(duration(ns), region.estimated);
    let known = |ns: Option<u64>| ns.map_or("unknown".into(), time);
    let name = match &region.sites[..] {
        [only] if *only != region.name => {
            format!(
                "{} ({})",
                region.name,
                only.rsplit(' ').next().filter(|line| line.contains(':')).unwrap_or(only)
            )
        }
        _ => region.name.clone(),
    };
    let name = shorten(&name, if in_full { usize::MAX } else { REGIONS.names });
    let (total, median, p99) = (time(region.total_ns), known(region.p50_ns), known(region.p99_ns));
    REGIONS.row_in_full(&name, &[region.count.to_string(), total, median, p99])
}

fn footer(report: &Report) -> String {
    let run = &report.run;
    let mut out: String =
        report.warnings.iter().map(|warning| wrap("Warning: ", warning)).collect();
    out.extend(overhead::thinning(run).map(|text| wrap("", &text)));
    if let Some(command) = &run.command {
        let cost = run
            .overhead_share
            .map_or(String::new(), |share| format!(", overhead ~{}", percent(share)));
        let threads = run.threads.map_or(String::new(), |threads| format!(", {threads} threads"));
        let processes = if run.processes > 1 {
            format!(", {} processes", run.processes)
        } else {
            String::new()
        };
        let facts = format!(
            "{}{processes}{threads}, {}{cost}",
            duration(run.duration_ns),
            plural(run.records, "record")
        );
        let _ = writeln!(
            out,
            "{}: {facts}",
            shorten(command, 78usize.saturating_sub(facts.len()).max(12))
        );
    }
    out
}
