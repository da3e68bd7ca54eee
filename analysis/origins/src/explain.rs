//! Why one timeline entered a call later than another.

use std::rc::Rc;

use laggard_stream::scale;
use smallvec::SmallVec;

use crate::debt::{Debt, Delay, Entry};
use crate::stretch::Stretch;
use crate::timeline::{Mark, Timeline};

/// A rank that computes one over this of what another does has another role.
const IDLE: u64 = 64;

/// A delay, with the part of the lateness that it explains.
pub(crate) struct Share {
    pub entry: Entry,
    /// How large the delay itself was, seen from the waiter.
    pub delay_ns: u64,
    /// Whether it was found by comparing the two, and so is in nobody's debt.
    pub is_new: bool,
}

pub(crate) type Shares = SmallVec<[Share; 8]>;

/// Two timelines, as each entered its call.
pub(crate) struct Pair<'a> {
    pub late: &'a Mark,
    pub waiter: &'a Mark,
    pub timelines: &'a [Timeline],
    pub outlook: Outlook,
}

/// What else is known about the waiter.
#[derive(Clone, Copy, Default)]
pub(crate) struct Outlook {
    /// What it computes once it has waited, and the site of the call after that.
    pub next: Option<(u64, u32)>,
    /// Whether it receives from several ranks at this site.
    pub has_many_senders: bool,
}

impl Pair<'_> {
    /// Divides up to `late_ns`. What no share covers is structural.
    pub fn explain(&self, late_ns: u64) -> Shares {
        let mut shares = self.owed();
        let mut left_ns = late_ns;
        // What happened since the waiter was last in step comes first, so that an old debt cannot
        // take the blame for a new delay.
        for is_fresh in [true, false] {
            let is_due = |share: &Share| (share.entry.end > self.waiter.in_step) == is_fresh;
            let owed_ns =
                total(shares.iter().filter(|share| is_due(share)).map(|share| share.delay_ns));
            let paid_ns = owed_ns.min(left_ns);
            shares
                .iter_mut()
                .filter(|share| is_due(share))
                .for_each(|share| share.entry.ns = scale(paid_ns, share.delay_ns, owed_ns));
            left_ns -= paid_ns;
        }
        shares.retain(|share| share.entry.ns > 0);
        let left_ns = left_ns.saturating_sub(self.late.lag_ns.saturating_sub(self.waiter.lag_ns));
        if left_ns > late_ns / 16 && !self.waiter.is_doubtful {
            self.compare(left_ns, &mut shares);
        }
        shares
    }

    /// The late one's debt, less what the waiter has too: the same delay, or one at the same site.
    fn owed(&self) -> Shares {
        let mut own: SmallVec<[(&Entry, u64); 8]> =
            self.waiter.debt.entries().iter().map(|entry| (entry, entry.ns)).collect();
        let theirs = self.late.debt.entries().iter().rev();
        let mut shares: Shares = theirs
            .map(|entry| Share { entry: entry.clone(), delay_ns: entry.ns, is_new: false })
            .collect();
        let is_same = |a: &Entry, b: &Entry| Rc::ptr_eq(&a.delay, &b.delay);
        let is_fresh = |entry: &Entry| entry.end > self.waiter.in_step;
        let is_alike = |a: &Entry, b: &Entry| {
            a.delay.key.site == b.delay.key.site && is_fresh(a) == is_fresh(b)
        };
        for cancels in [&is_same as &dyn Fn(&Entry, &Entry) -> bool, &is_alike] {
            for share in &mut shares {
                for (_, own_ns) in own.iter_mut().filter(|(entry, _)| cancels(entry, &share.entry))
                {
                    let common_ns = share.delay_ns.min(*own_ns);
                    (share.delay_ns, *own_ns) = (share.delay_ns - common_ns, *own_ns - common_ns);
                }
            }
        }
        shares.retain(|share| {
            let (delay, waiter) = (&share.entry.delay, self.waiter.timeline);
            let is_against_server = self.outlook.has_many_senders
                && delay.only_peer.get() == Some(waiter)
                && delay.usual_ns < share.delay_ns / IDLE;
            share.delay_ns > 0 && delay.timeline != waiter && !is_against_server
        });
        shares
    }

    /// Under lasting imbalance, and where ranks run different code, nothing is beyond the usual.
    /// The baseline is then what the waiter itself computed since it was last in step.
    fn compare(&self, left_ns: u64, shares: &mut Shares) {
        let [late, waiter] = [self.late, self.waiter].map(|mark| &self.timelines[mark.timeline]);
        let from = self.waiter.in_step.max(late.remembered_from()).max(waiter.remembered_from());
        let mut sites = by_site(late, from, self.late.time);
        let own = by_site(waiter, from, self.waiter.time);
        let [theirs_ns, own_ns] =
            [&sites, &own].map(|sites| total(sites.iter().map(|site| site.ns)));
        let mut more_ns = theirs_ns.saturating_sub(own_ns);

        // In a pipeline the waiter does the same work, only afterwards.
        let is_like = |next_ns: u64| more_ns / 3 * 2 <= next_ns && next_ns / 3 * 2 <= more_ns;
        let is_unshared = sites
            .iter()
            .max_by_key(|site| site.ns)
            .is_some_and(|most| own.iter().all(|site| site.longest.site != most.longest.site));
        // A rank that serves several workers is no measure for them, and would single out the first.
        let is_idle = waiter.times.compute_ns < late.times.compute_ns / IDLE;
        let is_foreign = || {
            sites.iter().max_by_key(|site| site.ns).is_some_and(|most| {
                waiter.executions.keys().all(|(_, site)| *site != most.longest.site)
            })
        };
        if self.outlook.has_many_senders && (is_idle || is_foreign()) {
            return;
        }
        let is_same = |site| {
            sites.iter().max_by_key(|site| site.ns).is_some_and(|most| most.longest.site == site)
        };
        if let Some((next_ns, site)) = self.outlook.next
            && is_unshared
            && own_ns < theirs_ns / 2
            && (is_same(site) || is_like(next_ns))
        {
            more_ns = more_ns.saturating_sub(next_ns);
        }

        let peer = |site: &SiteTime| own.iter().find(|own| own.longest.site == site.longest.site);
        let paid = |site: &SiteTime| {
            let is_here = |Share { entry, .. }: &&Share| {
                entry.end > from
                    && (entry.delay.timeline, entry.delay.key.site)
                        == (late.index, site.longest.site)
            };
            total(shares.iter().filter(is_here).map(|share| share.entry.ns))
        };
        for site in &mut sites {
            site.paid_ns = paid(site);
            site.ns = site
                .ns
                .saturating_sub(peer(site).map_or(0, |own| own.ns))
                .saturating_sub(site.paid_ns);
            more_ns = more_ns.saturating_sub(site.paid_ns);
        }
        let (more_ns, beyond_ns) = (more_ns.min(left_ns), total(sites.iter().map(|site| site.ns)));
        for site in &sites {
            // Each of the site's stretches takes its part, unless it is slight beside the longest.
            let is_here =
                |it: &&Stretch| it.site == site.longest.site && it.ns >= site.longest.ns / 8;
            let here = || between(late, from, self.late.time).filter(is_here);
            let (site_ns, here_ns) = (
                scale(more_ns.min(beyond_ns), site.ns, beyond_ns),
                total(here().map(|it| it.ns_after(from))),
            );
            for stretch in here() {
                let part = |ns| scale(ns, stretch.ns_after(from), here_ns);
                let (ns, delay_ns) = (part(site_ns), part(site.paid_ns.saturating_add(site_ns)));
                if ns > 0 {
                    let key = || stretch.key(peer(site).map(|own| own.longest), delay_ns);
                    let delay = stretch.delay.get_or_init(|| {
                        let delay = Delay::new(key(), stretch, stretch.ns.saturating_sub(delay_ns));
                        delay
                            .why
                            .set(stretch.why_beyond(peer(site).map(|own| own.longest), delay_ns));
                        delay.tool_ns.set(stretch.tool_beyond(peer(site).map(|own| own.longest)));
                        delay
                    });
                    shares.push(Share {
                        entry: Entry { delay: delay.clone(), ns, end: stretch.end },
                        delay_ns,
                        is_new: true,
                    });
                }
            }
        }
    }
}

/// The debt of a timeline that has waited for `late`, and so is exactly as late as that.
pub(crate) fn inherited(late: &Mark, shares: &[Share]) -> Debt {
    let mut debt = late.debt.clone();
    shares.iter().filter(|share| share.is_new).for_each(|share| debt.add(share.entry.clone()));
    debt
}

fn total(amounts: impl Iterator<Item = u64>) -> u64 {
    amounts.fold(0, u64::saturating_add)
}

struct SiteTime<'a> {
    ns: u64,
    paid_ns: u64,
    longest: &'a Stretch,
}

/// What a timeline computed between two times, by the call that followed.
fn by_site(timeline: &Timeline, from: i64, to: i64) -> SmallVec<[SiteTime<'_>; 8]> {
    let mut sites: SmallVec<[SiteTime; 8]> = SmallVec::new();
    for stretch in between(timeline, from, to) {
        let ns = stretch.ns_after(from);
        match sites.iter_mut().find(|site| site.longest.site == stretch.site) {
            Some(site) => {
                site.ns = site.ns.saturating_add(ns);
                if stretch.ns > site.longest.ns {
                    site.longest = stretch;
                }
            }
            None => sites.push(SiteTime { ns, paid_ns: 0, longest: stretch }),
        }
    }
    sites
}

fn between(timeline: &Timeline, from: i64, to: i64) -> impl Iterator<Item = &Stretch> {
    let recent =
        timeline.history.iter().rev().take_while(move |it| it.end > from || it.start >= from);
    recent.filter(move |it| it.end <= to).map(|it| &**it)
}
