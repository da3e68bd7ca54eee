//! The running totals of each origin.

use laggard_stream::scale;
use rustc_hash::FxHashMap;

use crate::debt::Delay;
use crate::explain::Share;
use crate::{Key, Origin, Waiting, Where};

/// The largest delay of any rank in each execution of a site.
#[derive(Default)]
pub(crate) struct Site {
    pub delay_counts: Vec<u64>,
    /// The latest execution, and its largest delay so far.
    latest: ((u32, u64), u64),
}

#[derive(Default)]
pub(crate) struct Ledger {
    pub origins: FxHashMap<Key, Origin>,
    pub sites: FxHashMap<u32, Site>,
    pub waiting: Waiting,
}

impl Ledger {
    /// Charges `wait_ns` of others' waiting for a lateness of `late_ns`, as far as `shares` explain it.
    pub fn charge(&mut self, shares: &[Share], late_ns: u64, wait_ns: u64) {
        for share in shares {
            let (delay, wait_ns) = (&share.entry.delay, scale(wait_ns, share.entry.ns, late_ns));
            if delay.key.within == Where::Tool {
                self.waiting.tool_ns = self.waiting.tool_ns.saturating_add(wait_ns);
                continue;
            }
            self.waiting.charged_ns = self.waiting.charged_ns.saturating_add(wait_ns);
            let origin = self.origins.entry(delay.key).or_default();
            origin.wait_ns = origin.wait_ns.saturating_add(wait_ns);
            // Many may wait for one delay. It counts once, at the most that any of them saw.
            if share.delay_ns > delay.booked_ns.get() {
                book(origin, self.sites.entry(delay.key.site).or_default(), delay, share.delay_ns);
            }
        }
    }
}

fn book(origin: &mut Origin, site: &mut Site, delay: &Delay, delay_ns: u64) {
    let (booked_ns, count) = (delay.booked_ns.replace(delay_ns), delay.count.get());
    let (before_ns, each_ns) = (origin.delay_ns, delay_ns.div_ceil(count));
    origin.delay_ns = before_ns.saturating_add(delay_ns - booked_ns);
    let why = delay.why.get();
    origin.causes.add(why.causes.scaled(delay_ns - booked_ns, why.excess_ns));
    if why.io_ns > 0 {
        let io_ns = laggard_stream::scale(delay_ns - booked_ns, why.io_ns, why.excess_ns);
        origin.io_ns = origin.io_ns.saturating_add(io_ns);
        if origin.file.is_none() || (why.io_ns > why.excess_ns / 2 && each_ns > origin.worst_ns) {
            origin.file = why.file.or(origin.file);
        }
    }
    origin.tool_ns = origin.tool_ns.saturating_add(delay.tool_ns.take());
    // A stretch that was first compared with its own past may prove longer still against a waiter.
    let rest_ns = if count == 1 { delay.first_ns.saturating_sub(delay_ns) } else { u64::MAX };
    let (usual_ns, old_ns) = (delay.usual_ns.min(rest_ns), delay.booked_usual_ns.get());
    delay.booked_usual_ns.set(usual_ns);
    let total = origin.usual_ns * before_ns as f64 - old_ns as f64 * booked_ns as f64
        + usual_ns as f64 * delay_ns as f64;
    origin.usual_ns = (total / origin.delay_ns as f64).max(0.0);
    recount(&mut origin.delay_counts, (booked_ns.div_ceil(count), count), (each_ns, count));
    recount(&mut origin.delay_sums_ns, (booked_ns.div_ceil(count), booked_ns), (each_ns, delay_ns));
    if each_ns > origin.worst_ns {
        (origin.worst_ns, origin.worst_start) = (each_ns, delay.start);
    }
    let counted_ns = if site.latest.0 == delay.round { site.latest.1 } else { 0 };
    if each_ns > counted_ns {
        recount(&mut site.delay_counts, (counted_ns, count), (each_ns, count));
        site.latest = (delay.round, each_ns);
    }
}

/// Takes an amount from under the power of two of `old_ns`, unless that is 0, and adds one under
/// that of `new_ns`.
fn recount(counts: &mut Vec<u64>, (old_ns, taken): (u64, u64), (new_ns, added): (u64, u64)) {
    let new = new_ns.ilog2() as usize;
    counts.resize(counts.len().max(new + 1), 0);
    counts[new] = counts[new].saturating_add(added);
    if let Some(old) = old_ns.checked_ilog2().and_then(|old| counts.get_mut(old as usize)) {
        *old = old.saturating_sub(taken);
    }
}
