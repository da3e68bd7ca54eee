//! Comparing a late timeline directly with its waiter.
//!
//! Under lasting imbalance, and where ranks run different code, nothing is beyond the usual. The
//! baseline is then what the waiter itself computed since it was last in step.

use std::borrow::Cow;
use std::rc::Rc;

use laggard_blame::scale;
use laggard_blame::thresholds::{IDLE_PART, SLIGHT_PART, STAGE_PART};
use smallvec::SmallVec;

use super::delay::{Delay, Owed};
use super::explain::{Pair, Share, Shares};
use super::history::{Past, after, remembered_from};
use super::timeline::Executions;
use crate::work::Work;
use crate::{add, total};

/// What a timeline computed before the calls of one site.
struct SiteTime<'a> {
    site: u32,
    ns: u64,
    longest: &'a Past,
}

/// What a timeline computed since some time.
struct Computed<'a> {
    sites: SmallVec<[SiteTime<'a>; 8]>,
    total_ns: u64,
}

impl<'a> Computed<'a> {
    fn new(recent: &'a [Past], from: i64) -> Self {
        let (mut sites, mut total_ns) = (SmallVec::<[SiteTime; 8]>::new(), 0);
        for past in after(recent, from) {
            let ns = past.ns_after(from);
            add(&mut total_ns, ns);
            match sites.iter_mut().find(|known| known.site == past.site) {
                Some(known) => {
                    add(&mut known.ns, ns);
                    if past.work.ns > known.longest.work.ns {
                        known.longest = past;
                    }
                }
                None => sites.push(SiteTime { site: past.site, ns, longest: past }),
            }
        }
        Self { sites, total_ns }
    }

    fn at(&self, site: u32) -> Option<&SiteTime<'a>> {
        self.sites.iter().find(|known| known.site == site)
    }

    /// The site with most of it.
    fn main_site(&self) -> Option<u32> {
        self.sites.iter().max_by_key(|known| known.ns).map(|known| known.site)
    }
}

/// How the late one's time at a site stands against the waiter's.
struct Surplus<'a> {
    site: &'a SiteTime<'a>,
    peer: Option<&'a Past>,
    /// What its debt has explained of that already, and the rest.
    paid_ns: u64,
    unpaid_ns: u64,
}

fn are_as_long(a_ns: u64, b_ns: u64) -> bool {
    a_ns.abs_diff(b_ns) <= STAGE_PART.of(a_ns.max(b_ns))
}

/// A timeline's stretches, and the time from which those are all that it had.
fn all_known<'a>(
    with_older: &'a Option<(Vec<Past>, i64)>,
    recent: &'a [Past],
) -> (&'a [Past], i64) {
    with_older.as_ref().map_or((recent, remembered_from(recent)), |(all, from)| (all, *from))
}

impl Pair<'_> {
    /// Adds shares for up to `left_ns`, as far as the late one computed more.
    pub(super) fn compare_directly(&self, left_ns: u64, shares: &mut Shares) {
        let [late, waiter] =
            [self.late, self.waiter].map(|it| it.history.with_older(self.waiter.in_step));
        let (late_past, late_from) = all_known(&late, self.late_past);
        let (waiter_past, waiter_from) = all_known(&waiter, self.waiter_past);
        let from = self.waiter.in_step.max(late_from).max(waiter_from);
        Pair { late_past, waiter_past, ..*self }.compare_from(from, left_ns, shares);
    }

    fn compare_from(&self, from: i64, left_ns: u64, shares: &mut Shares) {
        let (late, waiter) = (self.late_past, self.waiter_past);
        let theirs = Computed::new(late, from);
        let own = Computed::new(waiter, self.own_from(from, &theirs));
        let Some(main_site) = theirs.main_site().filter(|_| theirs.total_ns > own.total_ns) else {
            return;
        };
        if self.is_master_of_others(main_site) {
            return;
        }
        let more_ns = (theirs.total_ns - own.total_ns)
            .saturating_sub(self.next_stage_ns(main_site, &theirs, &own));

        let surpluses: SmallVec<[Surplus; 8]> =
            theirs.sites.iter().map(|site| self.surplus(site, &own, from, shares)).collect();
        let paid_ns = total(surpluses.iter().map(|it| it.paid_ns));
        let unpaid_ns = total(surpluses.iter().map(|it| it.unpaid_ns));
        let explained_ns = more_ns.saturating_sub(paid_ns).min(left_ns).min(unpaid_ns);
        for surplus in &surpluses {
            if let site_ns @ 1.. = scale(explained_ns, surplus.unpaid_ns, unpaid_ns) {
                self.share_among_stretches(surplus, site_ns, from, shares);
            }
        }
    }

    /// The late one's history may begin inside a stretch of the waiter's. That counts whole if the late
    /// one has its like, which it may only have begun later.
    fn own_from(&self, from: i64, theirs: &Computed) -> i64 {
        let has_its_like =
            |own: &Past| theirs.sites.iter().any(|it| are_as_long(it.longest.work.ns, own.work.ns));
        if from == self.waiter.in_step {
            return from;
        }
        let oldest = after(self.waiter_past, from).last();
        oldest.filter(|it| it.count == 1 && has_its_like(it)).map_or(from, |it| it.start.min(from))
    }

    /// Whether a delay is only work that the waiter does before another call, as when a master works
    /// before its sends and the others before their receives. Each is long beside the other's nothing.
    pub(super) fn is_done_elsewhere(&self, delay: &Delay) -> bool {
        let is_its_like = |own: &Executions| {
            are_as_long(own.mean_ns(), delay.first_ns)
                && delay.idle_sites.binary_search(&own.site).is_ok()
        };
        !delay.idle_sites.is_empty()
            && delay.timeline == self.late.timeline
            && self.executions.iter().any(is_its_like)
    }

    /// Whether the waiter is a master that does next to nothing but serve several workers.
    pub(super) fn is_serving(&self) -> bool {
        let Some(job) = self.late_past.last().filter(|_| self.outlook.has_many_senders) else {
            return false;
        };
        let meanwhile = || after(self.waiter_past, job.start).map(|it| it.ns_after(job.start));
        // In a halo exchange both receive from several, at the same sites.
        let has_other_role = !self.late.has_many_senders || self.runs_other_code(job.site);
        has_other_role && (self.is_idle() || total(meanwhile()) < IDLE_PART.of(job.work.ns))
    }

    /// A rank that serves several workers is no measure for them, and would single out the first.
    fn is_master_of_others(&self, main_site: u32) -> bool {
        self.outlook.has_many_senders && (self.is_idle() || self.runs_other_code(main_site))
    }

    fn is_idle(&self) -> bool {
        self.waiter.compute_ns < IDLE_PART.of(self.late.compute_ns)
    }

    fn runs_other_code(&self, site: u32) -> bool {
        self.executions.iter().all(|it| it.site != site)
    }

    /// In a pipeline the waiter does the same work, only afterwards. Returns how much that is.
    fn next_stage_ns(&self, main_site: u32, theirs: &Computed, own: &Computed) -> u64 {
        let Some((next_ns, next_site)) = self.outlook.next else { return 0 };
        let more_ns = theirs.total_ns - own.total_ns;
        let has_yet_to_work = own.at(main_site).is_none() && own.total_ns < theirs.total_ns / 2;
        let is_as_long = are_as_long(more_ns, next_ns);
        if has_yet_to_work && (next_site == main_site || is_as_long) { next_ns } else { 0 }
    }

    fn surplus<'a>(
        &self,
        site: &'a SiteTime<'a>,
        own: &Computed<'a>,
        from: i64,
        shares: &[Share],
    ) -> Surplus<'a> {
        let is_here = |Share { owed: Owed { delay, end }, .. }: &&Share| {
            *end > from && delay.key.site == site.site && delay.timeline == self.late.timeline
        };
        let (peer, paid_ns) =
            (own.at(site.site), total(shares.iter().filter(is_here).map(|it| it.ns)));
        let unpaid_ns = site.ns.saturating_sub(peer.map_or(0, |it| it.ns)).saturating_sub(paid_ns);
        Surplus { site, peer: peer.map(|it| it.longest), paid_ns, unpaid_ns }
    }

    /// Each of a site's stretches takes its part of `site_ns`, unless it is slight beside the longest.
    fn share_among_stretches(
        &self,
        surplus: &Surplus,
        site_ns: u64,
        from: i64,
        shares: &mut Shares,
    ) {
        let (late, &SiteTime { site, longest, .. }) = (self.late.timeline, surplus.site);
        let counts = |it: &&Past| it.site == site && it.work.ns >= SLIGHT_PART.of(longest.work.ns);
        // The ledger takes them oldest first, since it remembers only the newest.
        let first = self.late_past.len() - after(self.late_past, from).count();
        let stretches = || self.late_past[first..].iter().filter(counts);
        let all_ns = total(stretches().map(|it| it.ns_after(from)));
        let nothing = Work::default();
        let peer = surplus.peer.map_or(&nothing, |peer| &peer.work);
        for past in stretches() {
            let part_of = |ns| scale(ns, past.ns_after(from), all_ns);
            let (ns, mut delay_ns) =
                (part_of(site_ns), part_of(site_ns.saturating_add(surplus.paid_ns)));
            if ns == 0 {
                continue;
            }
            let mut past = Cow::Borrowed(past);
            if past.count > 1 {
                let all = past.only_after(from, 0).count;
                past = Cow::Owned(past.only_after(from, self.count_in_debt(&past, shares)));
                delay_ns = scale(delay_ns, past.count.into(), all.into());
            }
            let delay = past.delay.clone().unwrap_or_else(|| {
                let each_ns = delay_ns.div_ceil(past.count.into());
                let key = past.key(late, past.work.where_beyond(peer, each_ns));
                Rc::new(Delay::against(key, late, &past, peer, each_ns))
            });
            let owed = Owed { delay, end: past.end };
            shares.push(Share { owed, ns, delay_ns, is_new: true });
        }
    }

    /// How many of the stretches in a sum have shares of their own already.
    fn count_in_debt(&self, sum: &Past, shares: &[Share]) -> u64 {
        let owed = shares.iter().filter(|it| !it.is_new && it.owed.end <= sum.end);
        let is_its = |it: &&Delay| {
            (it.timeline, it.key.site, it.round.before)
                == (self.late.timeline, sum.site, sum.round.before)
                && it.start >= sum.start
        };
        total(owed.map(|it| &*it.owed.delay).filter(is_its).map(|it| it.count.get()))
    }
}
