//! The report in words, on one screen: the finding first, then the evidence.

mod anomalies;
mod causes;

pub(crate) mod explain;
mod files;
pub(crate) mod job;
mod late;
pub(crate) mod locality;
mod long_run;
pub(crate) mod losses;
mod machine;
pub(crate) mod notes;
pub(crate) mod overhead;
mod plain_threads;
mod tasks;
pub(crate) mod usage;
pub(crate) mod verdict;

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use laggard_record::Kind;
use laggard_report::{Finding, Region, Report};
use laggard_units::{duration, percent};
use laggard_words::{Grid, plural, shorten, width, wrap};

use explain::explain;
use notes::notes;
use overhead::marked;
use verdict::verdict;

const REGIONS: Grid = Grid { names: 41, figures: &[9, 8, 8, 8] };
const SCREEN_LINES: usize = 23;
const OTHER_FINDINGS: usize = 3;
const FEWEST_REGIONS: usize = 3;

/// The text of `laggard report`. Unless `all`, it keeps to one screen.
pub fn render(report: &Report, all: bool) -> String {
    let job = report.mpi.iter().max_by_key(|job| job.elapsed_ns).filter(|job| job.ranks > 1);
    let lead = report.findings.iter().find(|finding| finding.is_worth_fixing());
    let mut out = match report.mpi.iter().rfind(|job| !job.stuck.is_empty()) {
        Some(job) => {
            format!("At the last flush, ranks were waiting in MPI:\n{}\n", job::stuck(job, all))
        }
        None => String::new(),
    };
    out.extend(overhead::distortion(&report.run).map(|text| wrap("", &text) + "\n"));
    out.extend(verdict(report).map(|text| wrap("", &text)));
    out.extend(lead.map(|lead| explain(report, lead).text()));
    notes(report).iter().for_each(|note| out += &wrap("Note: ", note));

    let ledger = losses::ledger(report, all).map(|parts| wrap("Time           ", &parts));
    let overview =
        ledger.unwrap_or_default() + &job.map(|job| job::overview(job, all)).unwrap_or_default();
    if !overview.is_empty() {
        out += &format!("\n{overview}");
    }

    // Those about memory stand with their evidence.
    let is_costed = |finding: &&Finding| finding.cost_ns.is_some();
    let is_lead = |finding: &Finding| lead.is_some_and(|lead| std::ptr::eq(lead, finding));
    let others: Vec<&Finding> =
        report.findings.iter().filter(is_costed).filter(|it| !is_lead(it)).collect();
    let shown = if all {
        others.len()
    } else {
        others.len().min(if job.is_some() { OTHER_FINDINGS - 1 } else { OTHER_FINDINGS })
    };
    if shown > 0 {
        let title = format!(
            "{}{}",
            if lead.is_some() { "Also lost" } else { "Slight losses" },
            more(shown, others.len())
        );
        out += &format!("\n{}", losses::table(report, &title, &others[..shown]));
        if all {
            let worth = others.iter().filter(|it| it.is_worth_fixing());
            worth.for_each(|finding| out += &format!("\n{}", explain(report, finding).text()));
        }
    }

    out += &plain_threads::render(&report.threads, all);
    out += &tasks::render(&report.tasks, all);
    out += &locality::render(report, all, lead.is_some_and(|lead| lead.cost_ns.is_none()));
    out += &files::render(&report.files, all);
    out += &files::tuned(&report.tuned, all);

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
    let rows: Vec<_> =
        regions.iter().take(if all { usize::MAX } else { room }).map(|it| region_row(it)).collect();
    let table = |shown: usize| {
        let title = format!("Time, over all threads{}", more(shown, report.regions.len()));
        format!(
            "\n{}",
            REGIONS.table(&title, &["count", "total", "median", "p99"], &rows[..shown], all)
        )
    };
    // A long name takes two lines.
    let fits = |table: &String| all || table.lines().count() <= room + 2;
    out.extend((1..=rows.len()).rev().map(table).find(fits));
    out + "\n" + &footer
}

fn more(shown: usize, of: usize) -> String {
    if shown < of { format!(" ({shown} of {of}; --all)") } else { String::new() }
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

fn region_row(region: &Region) -> (String, Vec<String>) {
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
    let (total, median, p99) = (time(region.total_ns), known(region.p50_ns), known(region.p99_ns));
    (name, vec![region.count.to_string(), total, median, p99])
}

/// Whether the table of times has more spans for some site than that made tasks.
fn has_resumed_tasks(report: &Report) -> bool {
    let mut tasks: HashMap<String, u64> = HashMap::new();
    for site in report.tasks.iter().flat_map(|graph| &graph.sites) {
        let count = tasks.entry(format!("{} ({})", site.site, Kind::Task.name())).or_default();
        *count = count.saturating_add(site.tasks);
    }
    report.regions.iter().any(|it| tasks.get(&it.name).is_some_and(|&tasks| it.count > tasks))
}

fn footer(report: &Report) -> String {
    let run = &report.run;
    let mut out: String =
        report.warnings.iter().map(|warning| wrap("Warning: ", warning)).collect();
    if has_resumed_tasks(report) {
        out += &wrap("", "An untied task is counted and timed anew each time that it is resumed.");
    }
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
            shorten(command, width().saturating_sub(facts.len() + 2).max(12))
        );
    }
    out
}
