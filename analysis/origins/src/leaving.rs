//! The exit from a call: whom it waited for, and what it takes over from them.

use std::cmp::Reverse;

use laggard_record::Operation;

use crate::Call;
use crate::debt::Debt;
use crate::engine::{Engine, Entered, Rank};
use crate::explain::Outlook;
use crate::feed::LOOKAHEAD;
use crate::stretch::since;
use crate::timeline::Mark;
use crate::waits::{Awaited, Court, Partners, Passed};

impl Engine {
    pub(crate) fn exit(&mut self, rank: u32, thread: u32) {
        let Rank { feed, last_in_team, .. } = &mut self.ranks[rank as usize];
        let (Some(mut call), Some(queue)) = (feed.pop(thread), feed.queues.get(&thread)) else {
            return;
        };
        let next = queue.calls.front().map(|next| next.enter.max(call.exit));
        self.events.extend(next.map(|enter| Reverse((enter, false, rank, thread))));
        let Some(Entered { mark, mut awaited }) = self.entered.remove(&queue.timeline) else {
            return;
        };
        if call.is_in_team {
            *last_in_team = Some(mark.timeline);
        }
        let senders = self.timelines[mark.timeline].senders.entry(call.site);
        let later = queue.calls.iter().take(LOOKAHEAD).filter(|later| later.site == call.site);
        let mut peers = [&call]
            .into_iter()
            .chain(later)
            .flat_map(|it| &it.ends)
            .filter(|end| end.operation == Operation::Receive)
            .map(|end| end.peer);
        let has_many_senders = peers.next().is_some_and(|first| {
            let known = senders.or_insert(first);
            *known = known.filter(|_| *known == first && peers.all(|peer| peer == first));
            known.is_none()
        });
        drop(peers);
        let outlook = Outlook {
            next: queue.calls.front().map(|next| (since(call.exit, next.enter), next.site)),
            has_many_senders,
        };
        if awaited.is_empty() {
            let probes = call.ends.iter().filter(|end| end.operation == Operation::Probe);
            awaited.extend(
                probes.filter_map(|end| self.matching.peek(rank, end)).map(Awaited::Sender),
            );
        }
        let ready = match self.leave_together(&call, &awaited, mark.timeline) {
            Some(ready) => ready,
            None => self.leave_alone(&call, &awaited, &mark, outlook),
        };
        // What MPI does after the last rank has finalized is no part of the run.
        if call.ends.iter().any(|end| end.operation == Operation::Finalize) {
            call.exit = ready.max(mark.time);
        }
        self.timelines[mark.timeline].leave(&call, mark.time, ready.max(mark.time));
    }

    /// Leaves a blocking collective, if all members met in it. Returns when the last came.
    fn leave_together(&mut self, call: &Call, awaited: &[Awaited], timeline: usize) -> Option<i64> {
        let [Awaited::Collective(collective, end)] = awaited else { return None };
        if end.request.is_some() || matches!(end.operation, Operation::FromRoot | Operation::ToRoot)
        {
            return None;
        }
        let collective = &mut *collective.borrow_mut();
        let is_whole = collective.is_whole();
        let mut court =
            Court { timelines: &self.timelines, clocks: &self.clocks, ledger: &mut self.ledger };
        let Passed { debt, structural_ns } = collective
            .verdict
            .get_or_insert_with(|| is_whole.then(|| court.charge_all(&collective.marks)))
            .as_ref()?;
        let (last, timeline) = (collective.marks.last()?, &mut self.timelines[timeline]);
        // Once all ranks are in step, nobody is late.
        (timeline.debt, timeline.lag_ns) = if collective.size as usize >= self.ranks.len() {
            (Debt::default(), 0)
        } else {
            (debt.clone(), last.lag_ns.max(timeline.lag_ns.saturating_add(*structural_ns)))
        };
        (timeline.path, timeline.ideal_ns, timeline.in_step) =
            (last.path.clone(), collective.ideal_ns, call.exit);
        Some(last.time)
    }

    /// Returns when the last partner that the call waited for came.
    fn leave_alone(
        &mut self,
        call: &Call,
        awaited: &[Awaited],
        mark: &Mark,
        outlook: Outlook,
    ) -> i64 {
        let partners = Partners::of(awaited, mark.rank);
        if partners.is_partial {
            self.timelines[mark.timeline].unjudge();
        }
        let (mut ideal_ns, mut ready) = (partners.ideal_ns, mark.time);
        for late in partners.waited_for(mark.time, call.exit) {
            let until = late.time.min(call.exit);
            let mut court = Court {
                timelines: &self.timelines,
                clocks: &self.clocks,
                ledger: &mut self.ledger,
            };
            let Passed { debt, structural_ns } = court.charge(
                &late,
                mark,
                since(mark.time, late.time),
                since(ready, until),
                outlook,
            );
            let timeline = &mut self.timelines[mark.timeline];
            timeline.lag_ns = mark.lag_ns.saturating_add(structural_ns);
            (timeline.debt, timeline.path, ideal_ns, ready) =
                (debt, late.path.clone(), ideal_ns.max(late.ideal_ns), until);
        }
        let timeline = &mut self.timelines[mark.timeline];
        timeline.ideal_ns = timeline.ideal_ns.max(ideal_ns);
        ready
    }
}
