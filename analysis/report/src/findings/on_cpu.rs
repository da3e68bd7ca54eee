//! What only samples tell of time on a CPU: that it was in the kernel, or spun.

use anyhow::Result;
use laggard_blame::thresholds::{MATTERS, SURE_DEVIATIONS};

use super::Late;
use super::functions::beyond_peers;
use super::samples::{MOST, SAMPLE_NS, Samples, Sides, sum};
use crate::causes::Cause;
use crate::ledger::Account;
use crate::model::{Level, Origin, Pattern};

/// Moves a process's spinning out of its useful time.
pub(super) fn book_spinning(samples: &mut Samples, account: &mut Account) -> Result<()> {
    let Account { times, ledger, spun_ns, .. } = account;
    *spun_ns = samples.spun_ns(times)?.min(ledger.useful_ns);
    ledger.useful_ns -= *spun_ns;
    crate::add(&mut ledger.dependence_ns, *spun_ns);
    Ok(())
}

/// Moves both out of the first origins' work.
pub(super) fn explain(
    samples: &mut Samples,
    origins: &mut [Origin],
    accounts: &[Account],
) -> Result<()> {
    for at in 0..origins.len().min(MOST) {
        let own = accounts.iter().filter(|it| it.times.rank == origins[at].rank);
        let kernel_ns =
            own.clone().map(|it| it.times.without_io(it.times.sampled.kernel.most_ns)).max();
        let kernel_ns = kernel_ns.filter(|&ns| ns >= MATTERS.ns());
        // Samples are of all its stretches there, so they tell of spinning only if it is late in most.
        let may_spin = origins[at].level == Level::Thread
            && origins[at].pattern == Pattern::Lasting
            && own.clone().any(|it| it.spun_ns > 0);
        // A site's late tasks have an origin for each thread, but their samples together.
        let is_task = origins[at].level == Level::Task;
        if is_task || origins[at].cause != Cause::Work || kernel_ns.is_none() && !may_spin {
            continue;
        }
        let sides = samples.of_late(&Late::of(origins, &[at]), accounts)?;
        let origin = &mut origins[at];
        if let Some((most_ns, more_ns)) = kernel_ns.zip(more_in_kernel(&sides)) {
            origin.causes.set_kernel_ns(more_ns.min(most_ns));
        }
        if may_spin {
            explain_spinning(samples, &sides, origin)?;
        }
        origin.cause = origin.causes.largest();
        origin.has_few_faults = origin.cause == Cause::PageFaults;
    }
    Ok(())
}

/// The late one's time there beyond its peers', unless chance could give that. The faults that a thread
/// counts are too few to show time on huge pages, and none shows a system call.
fn more_in_kernel(Sides { own, others, peers }: &Sides) -> Option<u64> {
    let kernel_ns = sum(own, |it| it.kernel_ns);
    let more_ns = kernel_ns.saturating_sub(sum(others, |it| it.kernel_ns) / *peers.max(&1) as u64);
    let sample_ns = SAMPLE_NS.max(sum(own, |it| it.running_ns) / sum(own, |it| it.samples).max(1));
    let deviation_ns = (kernel_ns as f64 * sample_ns as f64).sqrt();
    (more_ns as f64 >= SURE_DEVIATIONS.get() as f64 * deviation_ns).then_some(more_ns)
}

fn explain_spinning(samples: &mut Samples, sides: &Sides, origin: &mut Origin) -> Result<()> {
    let (own, others) = (samples.spinning(&sides.own)?, samples.spinning(&sides.others)?);
    let loops = beyond_peers(&own, &others, sides.peers);
    let Some(first) = loops.first() else { return Ok(()) };
    let spun_ns: f64 = loops.iter().map(|it| it.ns as f64).sum();
    let share = spun_ns / sum(&sides.own, |it| it.running_ns) as f64;
    let stretch_ns = origin.usual_ns as f64 + origin.typical_ns as f64;
    origin.causes.set_spun_share(share * stretch_ns / origin.typical_ns.max(1) as f64);
    (origin.spun_in, origin.spun_ns) = (first.place(), spun_ns as u64);
    Ok(())
}
