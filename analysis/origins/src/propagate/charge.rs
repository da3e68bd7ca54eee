//! Divides a wait among delays, and tells the analysts of their ranks.

use std::rc::Rc;

use laggard_analysts::{Analyst, Blocks};
use laggard_blame::scale;
use serde::{Deserialize, Serialize};

use super::Inside;
use super::delay::{Debt, Delay};
use super::explain::{Pair, Share, Shares};
use super::timeline::{Executions, Mark};
use crate::window::Outlook;
use crate::{Blamed, Clock, Waiting, Where, add, since, total};

/// Some waiting, charged to a delay.
#[derive(Serialize, Deserialize)]
pub(crate) struct Charge {
    /// The exit of the call that it is for, and its rank.
    pub time: i64,
    pub rank: u32,
    /// It orders that rank's charges.
    pub serial: u32,
    pub delay: Rc<Delay>,
    pub wait_ns: u64,
    /// How large the delay was, seen from there.
    pub delay_ns: u64,
}

/// Why one timeline came later than another.
#[derive(Default)]
pub(super) struct Judgement {
    late_ns: u64,
    shares: Shares,
    /// Whether what no share explains may only be a difference between their clocks, or come from calls that are missing.
    is_unsure: bool,
    /// A master's waiting holds nobody up. If its workers then wait for it, they take over the debt.
    is_serving: bool,
}

impl Judgement {
    /// The part of the lateness that no delay explains.
    #[inline]
    pub fn structural_ns(&self) -> u64 {
        self.late_ns.saturating_sub(total(self.shares.iter().map(|share| share.ns)))
    }

    /// The debt of a timeline that has waited for `late`, and so is exactly as late as that.
    #[inline]
    pub fn inherited(&self, late: &Mark) -> Debt {
        let mut debt = late.debt.clone();
        for Share { owed, ns, .. } in self.shares.iter().filter(|share| share.is_new) {
            debt.add(owed.delay.clone(), owed.end, *ns);
        }
        debt
    }

    /// Each share with its part of some waiting.
    #[inline]
    fn parts(&self, wait_ns: u64) -> impl Iterator<Item = (&Share, u64)> {
        let shares = self.shares.iter().filter(|_| !self.is_serving);
        shares.map(move |share| (share, scale(share.ns, wait_ns, self.late_ns)))
    }

    /// The delay that gets most of some waiting.
    #[inline]
    pub fn origin(&self, wait_ns: u64) -> Option<Blamed> {
        let parts = self
            .parts(wait_ns)
            .filter(|(it, ns)| *ns > 0 && it.owed.delay.key.within != Where::Tool);
        let (Share { owed, delay_ns, .. }, wait_ns) =
            parts.reduce(|most, it| if it.1 > most.1 { it } else { most })?;
        let (delay, delay_ns) = (&owed.delay, delay_ns.div_ceil(owed.delay.count.get()));
        let why = delay.why.as_ref().map(|why| Box::new(why.spent.scaled_to(delay_ns)));
        Some(Blamed {
            origin: delay.key.id(),
            rank: delay.key.rank,
            start: delay.start,
            delay_ns,
            wait_ns,
            why,
        })
    }
}

/// For one window.
pub(super) struct Books<'a> {
    pub blocks: Blocks,
    clocks: &'a [Clock],
    waiting: &'a mut Waiting,
    /// By analyst.
    pub charges: Vec<Vec<Charge>>,
    serial: u32,
}

impl<'a> Books<'a> {
    pub fn new(
        analyst: &Analyst,
        blocks: Blocks,
        clocks: &'a [Clock],
        waiting: &'a mut Waiting,
    ) -> Self {
        Self { blocks, clocks, waiting, charges: analyst.letters(), serial: 0 }
    }

    /// `executions` and `outlook` are the waiter's.
    #[inline]
    pub fn judge(
        &self,
        late: &Mark,
        waiter: &Mark,
        executions: &[Executions],
        outlook: Outlook,
    ) -> Judgement {
        let late_ns = since(waiter.time, late.time);
        let clock = |mark: &Mark| self.clocks[mark.timeline.rank as usize];
        if late_ns == 0
            || clock(late).doubt_ns(clock(waiter)).is_none_or(|doubt_ns| late_ns <= doubt_ns)
        {
            return Judgement { late_ns, is_unsure: late_ns > 0, ..Judgement::default() };
        }
        let (late_past, waiter_past) = (&*late.history.recent(), &*waiter.history.recent());
        let pair = Pair { late, waiter, late_past, waiter_past, executions, outlook };
        let (shares, is_serving) = (pair.explain(late_ns), pair.is_serving());
        let lacks_past = late.lost_at.max(waiter.lost_at) >= Some(waiter.in_step);
        Judgement { late_ns, is_unsure: lacks_past && !is_serving, shares, is_serving }
    }

    /// Charges `wait_ns`, as `call` is left.
    #[inline]
    pub fn charge(&mut self, judgement: &Judgement, wait_ns: u64, call: &Inside) {
        add(&mut self.waiting.total_ns, wait_ns);
        if judgement.is_unsure {
            add(
                &mut self.waiting.unsure_ns,
                scale(wait_ns, judgement.structural_ns(), judgement.late_ns),
            );
        }
        add(&mut self.waiting.serving_ns, if judgement.is_serving { wait_ns } else { 0 });
        for (&Share { ref owed, delay_ns, .. }, wait_ns) in judgement.parts(wait_ns) {
            if owed.delay.key.within == Where::Tool {
                add(&mut self.waiting.tool_ns, wait_ns);
                continue;
            }
            add(&mut self.waiting.charged_ns, wait_ns);
            self.serial += 1;
            let (time, rank, delay) = (call.exit, call.mark.timeline.rank, owed.delay.clone());
            let analyst = self.blocks.analyst_of(delay.key.rank);
            self.charges[analyst].push(Charge {
                time,
                rank,
                serial: self.serial,
                delay,
                wait_ns,
                delay_ns,
            });
        }
    }
}
