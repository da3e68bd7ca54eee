//! Why one timeline entered a call later than another.

use laggard_blame::scale;
use laggard_blame::thresholds::{IDLE_PART, UNEXPLAINED_PART};
use smallvec::SmallVec;

use super::delay::{Debt, Owed};
use super::history::Past;
use super::timeline::{Executions, Mark};
use crate::total;
use crate::window::Outlook;

/// A delay, as the cause of some lateness.
pub(super) struct Share {
    pub owed: Owed,
    /// The part of the lateness that it explains.
    pub ns: u64,
    /// How large the delay itself was, seen from the waiter.
    pub delay_ns: u64,
    /// Whether it was found by comparing the two directly, and so is in nobody's debt.
    pub is_new: bool,
}

pub(super) type Shares = SmallVec<[Share; 8]>;

/// Two timelines, as each entered its call.
pub(super) struct Pair<'a> {
    pub late: &'a Mark,
    pub waiter: &'a Mark,
    pub late_past: &'a [Past],
    pub waiter_past: &'a [Past],
    /// These two are the waiter's.
    pub executions: &'a [Executions],
    pub outlook: Outlook,
}

impl Pair<'_> {
    /// Divides up to `late_ns` among delays. What no share covers is structural.
    pub fn explain(&self, late_ns: u64) -> Shares {
        let mut shares = self.net_debt();
        // What happened since the waiter was last in step comes first, so that an old debt cannot
        // take the blame for a new delay.
        let mut left_ns = late_ns;
        left_ns -= pay(&mut shares, left_ns, |owed| self.is_fresh(owed));
        left_ns -= pay(&mut shares, left_ns, |owed| !self.is_fresh(owed));
        shares.retain(|share| share.ns > 0);

        let structural_ns = self.late.lag_ns.saturating_sub(self.waiter.lag_ns);
        let left_ns = left_ns.saturating_sub(structural_ns);
        if left_ns > UNEXPLAINED_PART.of(late_ns) && !self.waiter.is_doubtful {
            self.compare_directly(left_ns, &mut shares);
        }
        shares
    }

    fn is_fresh(&self, owed: &Owed) -> bool {
        owed.end > self.waiter.in_step
    }

    /// The late one's debt, newest first, less what the waiter has too: the same delay, or else one at
    /// the same site.
    fn net_debt(&self) -> Shares {
        fn amounts(debt: &Debt) -> Amounts<'_> {
            debt.entries().iter().map(|(owed, ns)| (owed, *ns)).collect()
        }
        let (mut theirs, mut own) = (amounts(&self.late.debt), amounts(&self.waiter.debt));
        theirs.reverse();
        cancel(&mut theirs, &mut own, |a, b| a == b);
        cancel(&mut theirs, &mut own, |a, b| {
            a.delay.key.site == b.delay.key.site && self.is_fresh(a) == self.is_fresh(b)
        });
        let counted = theirs.into_iter().filter(|&(owed, ns)| ns > 0 && self.counts(owed, ns));
        let share = |(owed, delay_ns): (&Owed, u64)| Share {
            owed: owed.clone(),
            ns: 0,
            delay_ns,
            is_new: false,
        };
        counted.map(share).collect()
    }

    /// Nobody waits for their own delay. And a worker is not late for working longer than its master.
    fn counts(&self, Owed { delay, .. }: &Owed, delay_ns: u64) -> bool {
        let is_against_master = self.outlook.has_many_senders
            && delay.only_peer == Some(self.waiter.timeline)
            && delay.usual_ns < IDLE_PART.of(delay_ns);
        delay.timeline != self.waiter.timeline
            && !is_against_master
            && !self.is_done_elsewhere(delay)
    }
}

type Amounts<'a> = SmallVec<[(&'a Owed, u64); 8]>;

/// Takes from both sides what their alike entries have in common.
fn cancel(theirs: &mut Amounts, own: &mut Amounts, are_alike: impl Fn(&Owed, &Owed) -> bool) {
    for (their, their_ns) in theirs.iter_mut().filter(|(_, ns)| *ns > 0) {
        for (_, own_ns) in own.iter_mut().filter(|(own, ns)| *ns > 0 && are_alike(own, their)) {
            let common_ns = (*their_ns).min(*own_ns);
            *their_ns -= common_ns;
            *own_ns -= common_ns;
        }
    }
}

/// Has the delays that are due explain up to `left_ns`, in proportion. Returns how much they do.
fn pay(shares: &mut [Share], left_ns: u64, is_due: impl Fn(&Owed) -> bool) -> u64 {
    let owed_ns = total(shares.iter().filter(|it| is_due(&it.owed)).map(|it| it.delay_ns));
    let paid_ns = owed_ns.min(left_ns);
    for share in shares.iter_mut().filter(|it| is_due(&it.owed)) {
        share.ns = scale(share.delay_ns, paid_ns, owed_ns);
    }
    paid_ns
}
