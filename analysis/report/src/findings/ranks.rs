//! The losses of a job that no late rank explains, and preemption wherever it is.
//!
//! Their cost comes from the replay on an ideal network, so waiting counts only if it holds the job up.

use laggard_blame::scale;

use super::{Books, Evidence, Finding, Loss};
use crate::across::{Job, PathShare};
use crate::ledger::Account;

/// Words in the names of the functions that move or complete messages.
const OF_MESSAGES: [&str; 6] = ["send", "recv", "wait", "test", "probe", "start"];

/// One of each sort, however slight.
pub(super) fn all(books: &Books) -> Vec<Finding> {
    let jobs = || books.report.mpi.iter().filter(|job| job.ranks > 1 && job.is_comparable());
    let preempted_in_mpi = |it: &Account| {
        it.ledger
            .preempted_ns
            .saturating_sub(it.team_preempted_ns)
            .saturating_sub(it.times.sampled.preempted.total_ns)
    };
    let preempted_ns = books.accounts.iter().map(preempted_in_mpi).fold(0, u64::saturating_add);
    let in_mpi_ns = preempted_ns.saturating_add(books.report.ledger.transfer_ns);
    let lost_ns = jobs().map(beyond_ideal_ns).fold(0, u64::saturating_add);
    let by_preemption_ns = scale(lost_ns, preempted_ns, in_mpi_ns);

    let transfer = jobs()
        .max_by_key(|job| beyond_ideal_ns(job))
        .and_then(|job| transfer(books, job, lost_ns - by_preemption_ns));
    let chains = jobs().filter_map(|job| chain(books, job)).max_by_key(|it| it.cost_ns);
    [transfer, chains, preemption(books, by_preemption_ns)].into_iter().flatten().collect()
}

/// The time that the job would save if MPI itself took none.
fn beyond_ideal_ns(job: &Job) -> u64 {
    job.efficiency.as_ref().map_or(0, |it| ((1.0 - it.transfer) * job.elapsed_ns as f64) as u64)
}

fn moves_messages(share: &PathShare) -> bool {
    let name = share.call.to_lowercase();
    OF_MESSAGES.iter().any(|word| name.contains(word)) && !name.starts_with("mpi_win_")
}

fn transfer(books: &Books, job: &Job, cost_ns: u64) -> Option<Finding> {
    let most = job.critical_path.iter().max_by_key(|share| share.mpi_ns)?;
    let of_messages = job.critical_path.iter().filter(|share| moves_messages(share));
    let moving_ns = of_messages.map(|share| share.mpi_ns).fold(0, u64::saturating_add);
    let bytes = job.sent_bytes.checked_div(job.messages).filter(|_| moves_messages(most));
    let rate = (job.sent_bytes / u64::from(job.ranks)) as f64 * 1e9 / moving_ns.max(1) as f64;
    let evidence = Evidence::Calls {
        call: most.call.clone(),
        inside_ns: most.mpi_ns,
        bytes,
        bytes_per_second: bytes.map(|_| rate as u64),
    };
    let kind = if most.call.starts_with("MPI_File_") { Loss::Io } else { Loss::Transfer };
    Some(books.finding(kind, cost_ns, Some(&most.site), evidence))
}

/// Even on an ideal network, the job takes longer than its busiest rank computes.
fn chain(books: &Books, job: &Job) -> Option<Finding> {
    let efficiency = job.efficiency.as_ref()?;
    let in_turn_ns = (1.0 - efficiency.serialisation) * efficiency.transfer * job.elapsed_ns as f64;
    // A delay that moves from rank to rank has the same effect, and has its own findings.
    let waited_ns = job.structural_ns.saturating_sub(job.serving_ns) / u64::from(job.ranks);
    let most = job.critical_path.iter().max_by_key(|share| share.compute_ns)?;
    let evidence = Evidence::Chain { wait_share: waited_ns as f64 / job.elapsed_ns.max(1) as f64 };
    let site = laggard_run::source::call_at(&most.call, &most.site);
    Some(books.finding(Loss::Dependence, waited_ns.min(in_turn_ns as u64), Some(&site), evidence))
}

/// `in_mpi_ns` is what preemption inside MPI has cost the run.
fn preemption(books: &Books, in_mpi_ns: u64) -> Option<Finding> {
    let ledger = &books.report.ledger;
    let outside_ns = books.shared_saving(|it| {
        it.times
            .sampled
            .preempted
            .total_ns
            .saturating_add(it.team_preempted_ns)
            .min(it.ledger.preempted_ns)
    });
    let evidence = Evidence::SharedCpus {
        time_share: ledger.share(ledger.preempted_ns),
        is_in_mpi: in_mpi_ns > outside_ns,
    };
    let cost_ns = in_mpi_ns.saturating_add(outside_ns).min(books.report.run.measured_ns());
    Some(books.finding(Loss::Preempted, cost_ns, None, evidence))
}
