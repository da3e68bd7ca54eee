//! The exit from a call: charging its wait, and what it takes over from those that it waited for.

use std::rc::Rc;

use laggard_blame::scale;
use laggard_blame::thresholds::LISTENING_PART;

use super::charge::Judgement;
use super::delay::Debt;
use super::partners::Partners;
use super::timeline::{Mark, Snapshot, Timeline};
use super::{Awaited, Inside, Pass};
use crate::join::{Meeting, Plan, Seat, Subject, Word};
use crate::window::Outlook;
use crate::{Blamed, Wait, since};

/// What all members of a meeting need to leave it. Each analyst works it out once.
pub(super) struct Verdict {
    last: Rc<Snapshot>,
    usual: Rc<Snapshot>,
    ideal_ns: u64,
    /// That of the last against the usual, and the delay that gets most of what the last is charged.
    judgement: Judgement,
    origin: Option<Blamed>,
}

impl Pass<'_> {
    #[inline]
    pub(super) fn leave(&mut self, timeline: &mut Timeline, call: &Inside, waits: &mut Vec<Wait>) {
        let ready = match self.meeting(call) {
            Some((meeting, verdict)) => {
                self.leave_together(timeline, call, meeting, &verdict, waits)
            }
            None => self.leave_alone(timeline, call, waits),
        };
        // What MPI does after the last rank has finalized is no part of the run.
        timeline.leave(call.entry, ready, if call.is_finalize { ready } else { call.exit });
    }

    #[inline]
    fn meeting(&mut self, call: &Inside) -> Option<(Meeting, Rc<Verdict>)> {
        let [Awaited { subject: Subject::Collective(Some(seat)), .. }] = call.awaited[..] else {
            return None;
        };
        let Plan::Meeting(meeting) = self.post.plan(seat)? else { return None };
        let known = self.post.gatherings.get(&seat.collective)?.verdict.clone();
        Some((meeting, known.or_else(|| self.judge_meeting(seat, meeting))?))
    }

    fn judge_meeting(&mut self, seat: Seat, meeting: Meeting) -> Option<Rc<Verdict>> {
        let last = self.post.snapshot(seat, Word::Begun(meeting.last))?.clone();
        let usual = self.post.snapshot(seat, Word::Usual(meeting.usual))?.clone();
        let judgement =
            self.books.judge(&last.mark, &usual.mark, &usual.executions, Outlook::default());
        let (origin, ideal_ns) =
            (judgement.origin(meeting.last_share_ns), self.post.ideal_ns(seat));
        let verdict = Rc::new(Verdict { last, usual, ideal_ns, judgement, origin });
        Some(self.post.gatherings.get_mut(&seat.collective)?.verdict.insert(verdict).clone())
    }

    /// Each member is charged its share of the others' waiting, against the usual one. Returns when the last came.
    fn leave_together(
        &mut self,
        timeline: &mut Timeline,
        call: &Inside,
        meeting: Meeting,
        verdict: &Verdict,
        waits: &mut Vec<Wait>,
    ) -> i64 {
        let (Verdict { last, usual, judgement, .. }, mark) = (verdict, &call.mark);
        if mark.timeline.rank == meeting.last {
            self.books.charge(judgement, meeting.share_ns, call);
        } else {
            let own = self.books.judge(mark, &usual.mark, &usual.executions, Outlook::default());
            self.books.charge(&own, meeting.share_ns, call);
        }
        let standing = &mut timeline.standing;
        // Once all ranks are in step, nobody is late.
        (standing.debt, standing.lag_ns) = match meeting.size >= self.books.blocks.ranks() {
            true => (Debt::default(), 0),
            false => {
                let lag_ns = standing.lag_ns.saturating_add(judgement.structural_ns());
                (judgement.inherited(&last.mark), lag_ns.max(last.mark.lag_ns))
            }
        };
        standing.path.follow(&last.trail);
        (standing.ideal_ns, standing.in_step) = (verdict.ideal_ns, Some(call.exit));
        waits.extend(wait(call, mark.time, &last.mark, || {
            let origin = verdict.origin.clone().filter(|it| it.rank != mark.timeline.rank)?;
            Some(Blamed {
                wait_ns: scale(meeting.own_ns, origin.wait_ns, meeting.last_share_ns),
                ..origin
            })
        }));
        last.mark.time.max(mark.time)
    }

    /// Returns when the last partner that the call waited for came.
    #[inline]
    fn leave_alone(
        &mut self,
        timeline: &mut Timeline,
        call: &Inside,
        waits: &mut Vec<Wait>,
    ) -> i64 {
        let (mark, partners) = (&call.mark, Partners::of(call, &self.post));
        if partners.is_partial {
            timeline.unjudge();
        }
        let (mut ideal_ns, mut ready) = (partners.ideal_ns, mark.time);
        for late in partners.waited_for(mark.time, call.exit) {
            let until = late.mark.time.min(call.exit);
            let listening_ns = timeline.listening_ns.saturating_add(since(ready, until));
            let waited_ns = timeline.standing.times.wait_ns.saturating_add(since(mark.time, until));
            if only_listens(mark, &late.mark, waited_ns.max(listening_ns)) {
                (timeline.listening_ns, ready) = (listening_ns, until);
                continue;
            }
            let judgement = self.books.judge(&late.mark, mark, &timeline.executions, call.outlook);
            self.books.charge(&judgement, since(ready, until), call);
            waits.extend(wait(call, ready, &late.mark, || judgement.origin(since(ready, until))));
            let standing = &mut timeline.standing;
            standing.lag_ns = mark.lag_ns.saturating_add(judgement.structural_ns());
            standing.debt = judgement.inherited(&late.mark);
            standing.path.follow(&late.trail);
            (ideal_ns, ready) = (ideal_ns.max(late.ideal_ns), until);
        }
        timeline.standing.ideal_ns = timeline.standing.ideal_ns.max(ideal_ns);
        ready
    }
}

/// A thread that does next to nothing but wait for messages, beside its rank's main one, holds nobody up by that.
#[inline]
fn only_listens(waiter: &Mark, late: &Mark, waited_ns: u64) -> bool {
    waiter.timeline.index > 0
        && waiter.compute_ns < LISTENING_PART.of(late.compute_ns.min(waited_ns))
}

#[inline]
fn wait(
    call: &Inside,
    start: i64,
    late: &Mark,
    origin: impl FnOnce() -> Option<Blamed>,
) -> Option<Wait> {
    let wait_ns = since(start, late.time.min(call.exit));
    (wait_ns > 0).then(|| Wait {
        rank: call.mark.timeline.rank,
        thread: call.thread,
        context: call.context,
        start,
        wait_ns,
        partner: late.timeline.rank,
        origin: origin(),
    })
}
