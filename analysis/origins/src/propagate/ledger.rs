//! The running totals of each origin.

use laggard_blame::scale;
use rustc_hash::FxHashMap;

use super::delay::{Booked, Delay};
use super::explain::Share;
use crate::window::Round;
use crate::work::Why;
use crate::{Blamed, Key, Origin, Waiting, Where, add};

/// The largest delay of any rank in each execution of a site.
#[derive(Default)]
pub(super) struct Site {
    pub delay_counts: Vec<u64>,
    /// The latest execution, and its largest delay so far.
    round: Round,
    largest_ns: u64,
}

#[derive(Default)]
pub(super) struct Ledger {
    pub origins: Vec<(Key, Origin)>,
    places: FxHashMap<Key, usize>,
    pub sites: FxHashMap<u32, Site>,
    pub waiting: Waiting,
}

impl Ledger {
    /// Charges `wait_ns` of others' waiting for a lateness of `late_ns`, as far as `shares` explain it.
    /// Returns the delay that gets most.
    pub fn charge(&mut self, shares: &[Share], late_ns: u64, wait_ns: u64) -> Option<Blamed> {
        let mut largest: Option<Blamed> = None;
        for &Share { ref owed, ns, delay_ns, .. } in shares {
            let (delay, wait_ns) = (&*owed.delay, scale(ns, wait_ns, late_ns));
            if delay.key.within == Where::Tool {
                add(&mut self.waiting.tool_ns, wait_ns);
                continue;
            }
            let booked = delay.booked.get().unwrap_or_else(|| self.open(delay.key));
            add(&mut self.waiting.charged_ns, wait_ns);
            add(&mut self.origins[booked.origin].1.wait_ns, wait_ns);
            // Many may wait for one delay. It counts once, at the most that any of them saw.
            if delay_ns > booked.delay_ns {
                self.book(delay, booked, delay_ns);
            }
            if wait_ns > largest.as_ref().map_or(0, |largest| largest.wait_ns) {
                let (origin, rank, start) = (booked.origin as u32, delay.key.rank, delay.start);
                let delay_ns = delay_ns.div_ceil(delay.count.get());
                let why = delay.why.as_ref().map(|why| Box::new(why.spent.scaled_to(delay_ns)));
                largest = Some(Blamed { origin, rank, start, delay_ns, wait_ns, why });
            }
        }
        largest
    }

    fn open(&mut self, key: Key) -> Booked {
        let origin = *self.places.entry(key).or_insert_with(|| {
            self.origins.push((key, Origin { id: self.origins.len() as u32, ..Origin::default() }));
            self.origins.len() - 1
        });
        Booked { origin, ..Booked::default() }
    }

    /// Raises what an origin has of a delay to `delay_ns`.
    fn book(&mut self, delay: &Delay, old: Booked, delay_ns: u64) {
        let (origin, count) = (&mut self.origins[old.origin].1, delay.count.get());
        // A stretch that was first compared with its own past may prove longer still against a waiter.
        let rest_ns = if count == 1 { delay.first_ns.saturating_sub(delay_ns) } else { u64::MAX };
        let new = Booked { delay_ns, usual_ns: delay.usual_ns.min(rest_ns), ..old };
        delay.booked.set(Some(new));

        let weight = |booked: Booked| booked.usual_ns as f64 * booked.delay_ns as f64;
        let usual_sum = origin.usual_ns * origin.delay_ns as f64 - weight(old) + weight(new);
        add(&mut origin.delay_ns, delay_ns - old.delay_ns);
        origin.usual_ns = (usual_sum / origin.delay_ns as f64).max(0.0);
        add(&mut origin.tool_ns, delay.tool_ns.take());

        let (old_each_ns, each_ns) = (old.delay_ns.div_ceil(count), delay_ns.div_ceil(count));
        let is_worst = each_ns > origin.worst_ns;
        if is_worst {
            (origin.worst_ns, origin.worst_start) = (each_ns, delay.start);
        }
        delay.why.iter().for_each(|why| add_causes(origin, why, delay_ns - old.delay_ns, is_worst));
        recount(&mut origin.delay_counts, (old_each_ns, count), (each_ns, count));
        recount(&mut origin.delay_sums_ns, (old_each_ns, old.delay_ns), (each_ns, delay_ns));

        let site = self.sites.entry(delay.key.site).or_default();
        let counted_ns = if site.round == delay.round { site.largest_ns } else { 0 };
        if each_ns > counted_ns {
            recount(&mut site.delay_counts, (counted_ns, count), (each_ns, count));
            (site.round, site.largest_ns) = (delay.round, each_ns);
        }
    }
}

/// Splits `more_ns` of delay as its first stretch's excess was.
fn add_causes(origin: &mut Origin, why: &Why, more_ns: u64, is_worst: bool) {
    let more = why.spent.scaled_to(more_ns);
    origin.causes.add(more.causes);
    if why.spent.io_ns > 0 {
        add(&mut origin.io_ns, more.io_ns);
        if origin.file.is_none() || (is_worst && why.spent.io_ns > why.spent.work_ns / 2) {
            origin.file = why.file.or(origin.file);
        }
    }
}

/// Takes an amount from under the power of two of `old_ns`, unless that is 0, and adds one under
/// that of `new_ns`.
fn recount(counts: &mut Vec<u64>, (old_ns, taken): (u64, u64), (new_ns, added): (u64, u64)) {
    let new = new_ns.ilog2() as usize;
    if new >= counts.len() {
        counts.resize(new + 1, 0);
    }
    add(&mut counts[new], added);
    if let Some(old) = old_ns.checked_ilog2().and_then(|old| counts.get_mut(old as usize)) {
        *old = old.saturating_sub(taken);
    }
}
