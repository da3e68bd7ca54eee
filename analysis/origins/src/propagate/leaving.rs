//! The exit from a call: charging its wait, and what it takes over from those that it waited for.

use std::rc::Rc;

use laggard_blame::{Sharing, lower_median, median_hides, scale};

use super::delay::Debt;
use super::explain::{Pair, inherited};
use super::partners::Partners;
use super::timeline::{Mark, Snapshot};
use super::{Awaited, Inside, Pass, Subject};
use crate::window::Outlook;
use crate::{Blamed, Wait, add, since, total};

/// What came of charging a wait.
#[derive(Default)]
struct Charged {
    /// The waiter's debt from now on.
    debt: Debt,
    /// The part of the lateness that no delay explains.
    structural_ns: u64,
    /// The delay that got most of the wait.
    origin: Option<Blamed>,
}

/// The judgement of a collective that none left before all had entered.
pub(super) struct Verdict {
    last: Rc<Snapshot>,
    /// That of the last member.
    charged: Charged,
    /// When each member came, in order, and what the last was charged for a member that came then.
    arrivals: Vec<(i64, u64)>,
    /// All that it was charged.
    share_ns: u64,
}

impl Verdict {
    /// The last member's delay, as the cause of another member's wait.
    fn origin(&self, &Mark { time, timeline, .. }: &Mark) -> Option<Blamed> {
        let origin = self.charged.origin.clone().filter(|it| it.rank != timeline.rank)?;
        let (_, own_ns) = self.arrivals.get(self.arrivals.partition_point(|it| it.0 < time))?;
        Some(Blamed { wait_ns: scale(*own_ns, origin.wait_ns, self.share_ns), ..origin })
    }
}

impl Pass<'_> {
    /// Has one of a rank's threads leave its call, if one's has ended by now.
    pub(super) fn leave_one(&mut self, rank: u32) -> bool {
        let inside = &mut self.job.ranks[rank as usize].inside;
        let Some(at) = inside.iter().position(|it| it.exit <= self.now) else { return false };
        let call = inside.remove(at);
        // It is not to go on to its next call while the others catch up.
        let next_entry = self.next_entries[rank as usize].take();
        let ready = match self.verdict(&call.awaited) {
            Some((verdict, size, ideal_ns)) => self.leave_together(&call, &verdict, size, ideal_ns),
            None => self.leave_alone(&call),
        };
        self.next_entries[rank as usize] = next_entry;
        // What MPI does after the last rank has finalized is no part of the run.
        let exit = if call.is_finalize { ready } else { call.exit };
        self.job.timeline_mut(call.mark.timeline).leave(call.entry, ready, exit);
        true
    }

    /// For a blocking collective in which all members met; with its size and its ideal time.
    fn verdict(&mut self, awaited: &[Awaited]) -> Option<(Rc<Verdict>, u32, u64)> {
        let [Awaited { subject: Subject::Collective(shared, needs), .. }] = awaited else {
            return None;
        };
        if !needs.may_meet {
            return None;
        }
        if shared.borrow().verdict.is_none() {
            let members =
                Some(shared.borrow()).filter(|it| it.is_whole()).map(|it| it.members.clone());
            let verdict = members.and_then(|members| self.charge_all(members));
            shared.borrow_mut().verdict = Some(verdict.map(Rc::new));
        }
        let collective = shared.borrow();
        Some((collective.verdict.clone()??, collective.size, collective.ideal_ns))
    }

    /// Returns when the last member came.
    fn leave_together(
        &mut self,
        call: &Inside,
        verdict: &Verdict,
        size: u32,
        ideal_ns: u64,
    ) -> i64 {
        let (Verdict { last, charged, .. }, ranks) = (verdict, self.job.ranks.len());
        let standing = &mut self.job.timeline_mut(call.mark.timeline).standing;
        // Once all ranks are in step, nobody is late.
        (standing.debt, standing.lag_ns) = match size as usize >= ranks {
            true => (Debt::default(), 0),
            false => {
                let lag_ns = standing.lag_ns.saturating_add(charged.structural_ns);
                (charged.debt.clone(), lag_ns.max(last.mark.lag_ns))
            }
        };
        standing.path.follow(&last.trail);
        (standing.ideal_ns, standing.in_step) = (ideal_ns, Some(call.exit));
        self.note_wait(call, call.mark.time, &last.mark, || verdict.origin(&call.mark));
        last.mark.time.max(call.mark.time)
    }

    /// Returns when the last partner that the call waited for came.
    fn leave_alone(&mut self, call: &Inside) -> i64 {
        for Awaited { subject, .. } in &call.awaited {
            if let Subject::Message(message, side) = subject {
                let partner = message.borrow().party(side.other()).rank;
                self.catch_up(partner);
            }
        }
        let (mark, partners) = (&call.mark, Partners::of(&call.awaited));
        if partners.is_partial {
            self.job.timeline_mut(mark.timeline).unjudge();
        }
        let (mut ideal_ns, mut ready) = (partners.ideal_ns, mark.time);
        for late in partners.waited_for(mark.time, call.exit) {
            let until = late.mark.time.min(call.exit);
            let charged = self.charge(&late.mark, mark, since(ready, until), call.outlook);
            self.note_wait(call, ready, &late.mark, || charged.origin.clone());
            let standing = &mut self.job.timeline_mut(mark.timeline).standing;
            standing.lag_ns = mark.lag_ns.saturating_add(charged.structural_ns);
            standing.debt = charged.debt;
            standing.path.follow(&late.trail);
            (ideal_ns, ready) = (ideal_ns.max(late.ideal_ns), until);
        }
        let standing = &mut self.job.timeline_mut(mark.timeline).standing;
        standing.ideal_ns = standing.ideal_ns.max(ideal_ns);
        ready
    }

    fn note_wait(
        &mut self,
        call: &Inside,
        start: i64,
        late: &Mark,
        origin: impl Fn() -> Option<Blamed>,
    ) {
        if let wait_ns @ 1.. = since(start, late.time.min(call.exit)) {
            self.waits.push(Wait {
                rank: call.mark.timeline.rank,
                thread: call.thread,
                context: call.context,
                start,
                wait_ns,
                partner: late.timeline.rank,
                origin: origin(),
            });
        }
    }

    /// Charges `wait_ns` for `late` having come after `waiter`.
    fn charge(&mut self, late: &Mark, waiter: &Mark, wait_ns: u64, outlook: Outlook) -> Charged {
        let late_ns = since(waiter.time, late.time);
        add(&mut self.job.ledger.waiting.total_ns, wait_ns);
        let clock = |mark: &Mark| self.job.clocks[mark.timeline.rank as usize];
        let doubt_ns = clock(late).doubt_ns(clock(waiter));
        if late_ns == 0 || doubt_ns.is_none_or(|doubt_ns| late_ns <= doubt_ns) {
            add(&mut self.job.ledger.waiting.unsure_ns, if late_ns == 0 { 0 } else { wait_ns });
            return Charged { debt: late.debt.clone(), structural_ns: late_ns, origin: None };
        }
        let timelines = [late, waiter].map(|mark| self.job.timeline(mark.timeline));
        let pair = Pair::new(late, waiter, timelines, outlook);
        let (shares, is_serving) = (pair.explain(late_ns), pair.is_serving());
        // Booking closes a delay, which must first have been joined by all that came before now.
        shares.iter().for_each(|share| self.catch_up(share.owed.delay.timeline.rank));
        // A master's waiting holds nobody up. If its workers then wait for it, they take over the debt.
        add(&mut self.job.ledger.waiting.serving_ns, if is_serving { wait_ns } else { 0 });
        Charged {
            origin: if is_serving {
                None
            } else {
                self.job.ledger.charge(&shares, late_ns, wait_ns)
            },
            debt: inherited(late, &shares),
            structural_ns: late_ns.saturating_sub(total(shares.iter().map(|share| share.ns))),
        }
    }

    /// Charges the waiting of all members of a collective, each against one baseline member.
    fn charge_all(&mut self, mut members: Vec<Rc<Snapshot>>) -> Option<Verdict> {
        let last = members.last()?.clone();
        members.sort_by_key(|member| member.mark.time);
        let (size, time) = (members.len(), |at: usize| members[at].mark.time);
        let before_last = |at| since(time(at), time(size - 1));
        let median = lower_median(size);
        let baseline = if median_hides(before_last(median), before_last(0)) { 0 } else { median };

        let (mut sharing, mut share_ns, mut charged) = (Sharing::default(), 0, Charged::default());
        charged.debt = members[size - 1].mark.debt.clone();
        for at in 1..size {
            share_ns = sharing.add(since(time(at - 1), time(at)), at, size - at);
            let (late, usual) = (&members[at].mark, &members[baseline].mark);
            charged = self.charge(late, usual, share_ns, Outlook::default());
        }
        let mut arrivals: Vec<(i64, u64)> = (0..size).map(|at| (time(at), 0)).collect();
        let mut of_one = Sharing::default();
        for at in (0..size - 1).rev() {
            arrivals[at].1 = of_one.add(since(time(at), time(at + 1)), 1, size - 1 - at);
        }
        Some(Verdict { last, charged, arrivals, share_ns })
    }
}
