//! The first line, where no finding is worth fixing or much is unknown. There are four:
//! nothing worth fixing, no single thing to fix, unknown, and nothing to compare.

use laggard_record::Kind;
use laggard_report::{Finding, Report};
use laggard_units::percent;
use laggard_words::plural;

/// Nothing is worth fixing only if this share of the time was not lost.
const NEARLY_ALL: f64 = 0.9;
/// From this share of unknown time, that is said first.
const MUCH: f64 = 0.2;

pub fn verdict(report: &Report) -> Option<String> {
    let ledger = &report.ledger;
    let unknown_share = ledger.share(ledger.unknown_ns);
    if report.findings.iter().any(Finding::is_worth_fixing) {
        return (unknown_share >= MUCH).then(|| {
            format!("Unknown in part: {} of the time was lost in ways that could not be told, so more may be worth fixing.", percent(unknown_share))
        });
    }
    let compared = compared(report);
    if let Some(why) = why_unknown(report, compared.is_empty()) {
        return Some(format!("Unknown: {why}."));
    }
    if compared.is_empty() {
        return Some(format!("Nothing to compare: {}.", why_alone(report)));
    }
    let kept_share = ledger.share(ledger.useful_ns.saturating_add(ledger.serving_ns));
    let is_stuck = report.mpi.iter().any(|job| !job.stuck.is_empty());
    let (compared, lost) = (compared.join(" and "), percent(1.0 - kept_share));
    Some(match () {
        _ if is_stuck => format!("Before that, over {compared}, {lost} of the time was lost."),
        _ if unknown_share >= MUCH => format!(
            "Unknown: {} of the time was lost in ways that could not be told.",
            percent(unknown_share)
        ),
        _ if kept_share >= NEARLY_ALL => {
            format!("Nothing worth fixing: over {compared}, only {lost} of the time was lost.")
        }
        _ => format!(
            "No single thing to fix: over {compared}, {lost} of the time was lost, but no one loss holds the run up for long."
        ),
    })
}

/// The counts of what peers met in.
fn compared(report: &Report) -> Vec<String> {
    let jobs = || report.mpi.iter().filter(|job| job.ranks > 1);
    let shared =
        report.tasks.iter().filter(|graph| graph.threads > 1 && graph.graphs + graph.thinned > 0);
    let counts = [
        (report.waiting.slices, "barrier"),
        (if has_pool(report) { report.threads.len() as u64 } else { 0 }, "thread"),
        (shared.fold(0, |sum, graph| graph.tasks.saturating_add(sum)), "task"),
        (jobs().map(|job| job.messages).sum(), "message"),
        (jobs().map(|job| job.collectives).sum(), "collective"),
    ];
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, noun)| plural(count, noun))
        .collect()
}

/// Whether plain threads worked side by side.
fn has_pool(report: &Report) -> bool {
    !report.threads.is_empty()
        && report.ledger.whole_ns > report.run.measured_ns().saturating_mul(report.run.processes)
}

fn why_unknown(report: &Report, has_compared_none: bool) -> Option<&'static str> {
    let jobs = || report.mpi.iter().filter(|job| job.ranks > 1);
    Some(match () {
        _ if jobs().any(|job| job.is_hurried) => {
            "the job made too many MPI calls to compare them all now, so lateness is not known yet"
        }
        _ if jobs().any(|job| job.is_cut) => {
            "no rank is to blame in the MPI calls that were kept, but those end early"
        }
        _ if jobs().any(|job| !job.is_comparable() || job.unsure_ns > job.wait_ns / 2) => {
            "no recorded rank is to blame, but not all could be compared"
        }
        _ if !has_compared_none => return None,
        _ if jobs().count() > 0 => "no message or collective was recorded whole",
        _ if report.waiting.unknown_slices > 0 => "no barrier was recorded whole",
        _ if report.tasks.iter().any(|graph| graph.unknown > 0) => {
            "no task graph was recorded whole"
        }
        _ => return None,
    })
}

fn why_alone(report: &Report) -> &'static str {
    let has_teams = report.regions.iter().any(|region| region.kind == Kind::Parallel.name())
        || report.waiting.parallel_ns > 0;
    match () {
        _ if report.regions.is_empty() && report.run.has_trials => {
            "only trials of policies were recorded, which `laggard policy` reads"
        }
        _ if !report.threads.is_empty() => "no two threads worked side by side",
        _ if report.regions.is_empty() && report.locality.is_empty() => "nothing was recorded",
        _ if has_teams && !report.mpi.is_empty() => {
            "every team had one thread. Set OMP_NUM_THREADS to 2 or more, and have the launcher give the rank as many cores"
        }
        _ if has_teams => "every team had one thread. Set OMP_NUM_THREADS to 2 or more",
        _ if !report.tasks.is_empty() => "one thread ran every task",
        _ if !report.mpi.is_empty() => "the job had one rank",
        _ => "no OpenMP team was recorded, and no MPI call",
    }
}

#[cfg(test)]
mod tests {
    use laggard_report::{Evidence, Ledger, Loss, Waiting};

    use super::*;

    /// For ten barriers in 100 ns. If the run has a finding, that would save so many of them.
    fn first_line(useful_ns: u64, unknown_ns: u64, saved_ns: Option<u64>) -> Option<String> {
        let finding = |ns| Finding {
            cost_ns: Some(ns),
            cost_share: Some(ns as f64 / 100.0),
            ..Finding::new(
                Loss::Locks,
                None,
                Evidence::Contention { wait_share: 0.1, holder: None },
            )
        };
        let locks_ns = 100 - useful_ns - unknown_ns;
        verdict(&Report {
            ledger: Ledger { whole_ns: 100, useful_ns, unknown_ns, locks_ns, ..Ledger::default() },
            waiting: Waiting { slices: 10, ..Waiting::default() },
            findings: saved_ns.map(finding).into_iter().collect(),
            ..Report::default()
        })
    }

    #[test]
    fn nothing_is_worth_fixing_only_if_nearly_all_was_useful() {
        let begins = |line: Option<String>, start| line.is_some_and(|it| it.starts_with(start));
        assert!(begins(
            first_line(95, 0, None),
            "Nothing worth fixing: over 10 barriers, only 5.0%"
        ));
        assert!(begins(first_line(85, 0, None), "No single thing to fix: over 10 barriers, 15%"));
        assert!(begins(first_line(70, 30, None), "Unknown: 30%"));
        assert!(begins(first_line(40, 30, Some(30)), "Unknown in part: 30%"));
        assert_eq!(first_line(65, 5, Some(30)), None);
    }
}
