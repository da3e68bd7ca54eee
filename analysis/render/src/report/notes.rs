//! What a reader must know beside the findings.

use laggard_report::{Evidence, Region, Report};
use laggard_units::{duration, percent};
use laggard_words::abridge;

use super::explain::has_unseen_partners;

/// Waiting gets a note from this share of the time, and this length.
const WORTH_A_NOTE: f64 = 0.05;
const WORTH_A_NOTE_NS: u64 = 10_000_000;

pub fn notes(report: &Report) -> Vec<String> {
    let share = |ns: u64| {
        Some(report.ledger.share(ns))
            .filter(|&share| share >= WORTH_A_NOTE && ns >= WORTH_A_NOTE_NS)
            .map(percent)
    };
    let tool = share(report.ledger.tool_ns).map(|share| {
        let (tool, remedy) = match report.run.is_imported {
            true => ("the tracer wrote its buffer", "a larger one, as with SCOREP_TOTAL_MEMORY"),
            false => ("of Laggard", "--mode auto, or fewer annotations"),
        };
        format!("threads spent {share} of their time waiting because {tool}, which is blamed on nobody. Try {remedy}.")
    });
    let hurried = report.mpi.iter().any(|job| job.is_hurried && job.ranks > 1).then(|| {
        format!(
            "to end soon after the job, this compares ranks only for the first {} of {}. A later delay is not seen, and one that went on cost more than is shown. `laggard report` covers the whole run.",
            duration(report.mpi.iter().fold(0, |sum, job| job.elapsed_ns.saturating_add(sum))),
            duration(report.run.duration_ns)
        )
    });
    let cut = report.mpi.iter().find(|job| job.is_cut && job.ranks > 1).map(|job| {
        format!(
            "ranks were compared only for the first {} of {}. A later delay is not seen, and one that went on cost more than is shown.",
            duration(job.elapsed_ns),
            duration(report.run.duration_ns)
        )
    });
    let sampled = report.mpi.iter().filter(|job| job.ranks > 1).find_map(|job| {
        Some(format!(
            "the MPI calls would not all fit, so ranks were compared in windows spread over the run: {} of {}. Figures across ranks are estimates for all of it, and one short delay between windows is not seen. LAGGARD_COMMUNICATION_LIMIT and LAGGARD_DISK_SHARE set the room.",
            duration(job.covered_ns?),
            duration(job.elapsed_ns)
        ))
    });
    let is_blind = |region: &&Region| has_unseen_partners(&region.name);
    let is_told = report.findings.iter().take(1).any(
        |it| matches!(&it.evidence, Evidence::Calls { call, .. } if has_unseen_partners(call)),
    );
    let inside = report.regions.iter().find(is_blind).filter(|_| !is_told).and_then(|most| {
        Some(format!(
            "ranks spent {} of their time in {}. Whom they waited for there cannot be seen.",
            share(most.total_ns)?,
            abridge(&most.name, 40)
        ))
    });
    let ranks = report.mpi.iter().flat_map(|job| &job.by_rank);
    let listening = ranks.max_by_key(|it| it.listening_ns).and_then(|most| {
        share(most.listening_ns.min(report.ledger.unknown_ns))?;
        Some(format!(
            "a further thread of rank {} did little but wait for messages, for {}. If its main thread slept until they came, as an executor's does, that rank could take on work.",
            most.rank,
            duration(most.listening_ns)
        ))
    });
    let paused = (report.run.paused_ns > 0).then(|| {
        format!(
            "the program paused the recording for {}, which is left out.",
            duration(report.run.paused_ns)
        )
    });
    [hurried.or(cut), sampled, paused, tool, inside, listening].into_iter().flatten().collect()
}
