//! Waiting that matters, although nobody ran long.

use laggard_record::Kind;
use laggard_report::{Region, Report};
use laggard_units::{duration, percent};
use laggard_words::shorten;

use super::WORTH_FIXING;

/// Such waiting gets a note from this share of the time.
const WORTH_A_NOTE: f64 = 0.05;

pub fn notes(report: &Report) -> Vec<String> {
    let waiting = &report.waiting;
    let share = |part_ns: u64| {
        let of_run = part_ns as f64
            / (f64::from(report.run.threads.unwrap_or(1)) * report.run.duration_ns.max(1) as f64);
        let of_teams = part_ns as f64 / waiting.parallel_ns.max(1) as f64;
        (of_teams >= WORTH_A_NOTE && of_run >= WORTH_FIXING && part_ns >= 10_000_000)
            .then(|| percent(of_teams))
    };
    let is_wait = |region: &&Region| {
        [Kind::LockWait, Kind::CriticalWait].iter().any(|kind| kind.name() == region.kind)
    };
    let locks =
        share(waiting.lock_ns).zip(report.regions.iter().find(is_wait)).map(|(share, most)| {
            format!(
                "threads spent {share} of their time waiting for locks, most at {}.",
                shorten(&most.name, 70)
            )
        });
    let turns = report.regions.iter().find(|region| region.kind == Kind::OrderedWait.name());
    let starts = share(waiting.structural_ns.saturating_sub(waiting.mpi_ns)).map(|share| {
        if let Some(turns) = turns.filter(|turns| turns.total_ns > waiting.structural_ns / 4) {
            return format!(
                "threads spent {share} of their time waiting while ordered sections ran in turn, most at {}. Try moving work out of them.",
                shorten(&turns.name, 70)
            );
        }
        format!("threads spent {share} of their time waiting for others to start, wake or find a task. Try fewer, longer parallel regions, and a core for each thread.")
    });
    let tool = share(waiting.tool_ns).map(|share| {
        format!("threads spent {share} of their time waiting because of Laggard, which is blamed on nobody. Try --mode auto, or fewer annotations.")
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
    // Waiting for a rank whose calls have ended looks structural.
    let chains = report.mpi.iter().filter(|job| !job.is_cut).find_map(|job| {
        let share =
            job.structural_ns as f64 / (f64::from(job.ranks) * job.elapsed_ns.max(1) as f64);
        let is_serial = job.efficiency.as_ref().is_some_and(|it| it.serialisation < 0.9);
        let advice = if is_serial {
            "They work in turn, as in a pipeline: try overlapping its stages"
        } else {
            "They wait on messages: try fewer, or overlapping them with work"
        };
        (share >= 2.0 * WORTH_A_NOTE && job.structural_ns >= 10_000_000).then(|| {
            format!(
                "ranks spent {} of their time waiting for others that had no more work. {advice}.",
                percent(share)
            )
        })
    });
    let is_blind = |region: &&Region| {
        let calls = ["lock", "unlock", "flush", "start", "complete", "wait", "test"];
        region
            .name
            .strip_prefix("MPI_Win_")
            .is_some_and(|call| calls.iter().any(|start| call.starts_with(start)))
    };
    let inside = report.regions.iter().find(is_blind).and_then(|most| {
        let share = most.total_ns as f64
            / report
                .mpi
                .iter()
                .map(|job| f64::from(job.ranks) * job.elapsed_ns as f64)
                .sum::<f64>();
        (share.is_finite() && share >= WORTH_A_NOTE && most.total_ns >= 10_000_000).then(|| {
            format!(
                "ranks spent {} of their time in {}. Whom they waited for there cannot be seen.",
                percent(share),
                shorten(&most.name, 40)
            )
        })
    });
    [hurried.or(cut), locks, super::tasks::note(report).or(starts), tool, inside.or(chains)]
        .into_iter()
        .flatten()
        .collect()
}
