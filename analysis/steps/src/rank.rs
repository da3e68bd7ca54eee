//! From one rank's actions to its events, and the groups that they start in.

use std::ops::Range;

use laggard_matching::{Membership, Side};
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use crate::matching::Matching;
use crate::queue::{Event, Queue};
use crate::receives::{Received, Receives};
use crate::{Action, Callers, EventKind, Function, Loss, Row};

struct Frame {
    function: Function,
    enter: i64,
    /// The innermost qualifying invocation, this one included.
    invocation: Option<u64>,
    /// Where its own actions start in `actions`.
    first_action: usize,
}

#[derive(Default)]
pub(crate) struct Rank {
    pub queue: Queue,
    pub is_finished: bool,
    /// How many of its events have been emitted.
    pub emitted: u64,
    pub receives: Receives,
    stack: Vec<Frame>,
    actions: Vec<Action>,
    invocations: u64,
    last_invocation: Option<u64>,
    /// Whether the last event is a run of `MPI_Isend` that the next may extend.
    is_coalescing: bool,
    /// The number of the first event of the send group that is forming.
    group: Option<u64>,
    outstanding: FxHashSet<u64>,
}

impl Rank {
    pub fn push(
        &mut self,
        rank: u32,
        action: Action,
        matching: &mut Matching,
        callers: Option<&Callers>,
    ) {
        match action {
            Action::Enter(function, enter) => {
                self.invocations += 1;
                let own = callers
                    .is_some_and(|callers| callers.qualifies(function.id))
                    .then_some(self.invocations);
                let invocation = own.or(self.stack.last().and_then(|caller| caller.invocation));
                self.stack.push(Frame {
                    function,
                    enter,
                    invocation,
                    first_action: self.actions.len(),
                });
            }
            Action::Leave(exit) => {
                let Some(frame) = self.stack.pop() else { return };
                let mut actions = std::mem::take(&mut self.actions);
                self.call(
                    rank,
                    &frame,
                    exit.max(frame.enter),
                    &actions[frame.first_action..],
                    matching,
                );
                actions.truncate(frame.first_action);
                self.actions = actions;
                self.settle();
            }
            Action::Lost(loss, count) => self.lose(rank, loss, count, matching),
            _ if self.stack.is_empty() => {}
            _ => self.actions.push(action),
        }
    }

    pub fn whole_call(
        &mut self,
        rank: u32,
        function: Function,
        times: Range<i64>,
        actions: &[Action],
        matching: &mut Matching,
    ) {
        let frame = Frame { function, enter: times.start, invocation: None, first_action: 0 };
        self.call(rank, &frame, times.end.max(times.start), actions, matching);
        self.settle();
    }

    fn settle(&mut self) {
        // The last event stays open to a later one that shares its invocation.
        let end = self.queue.end() - u64::from(self.last_invocation.is_some());
        self.queue.settled = self.group.map_or(end, |first| first.min(end));
    }

    fn lose(&mut self, rank: u32, loss: Loss, count: u64, matching: &mut Matching) {
        // The call that would have ended the group may be among those lost.
        self.abandon_group();
        match loss {
            Loss::Send(envelope) => matching.lose_messages(rank, envelope, Side::Send, count),
            Loss::Receive(envelope) => {
                self.receives.complete(Received::Lost(envelope, count), None);
                self.number_receives(rank, matching, false);
            }
            Loss::Collective { communicator, size } => {
                matching.lose_collectives(Membership { rank, communicator, size }, count);
            }
        }
    }

    fn abandon_group(&mut self) {
        (self.group, self.is_coalescing) = (None, false);
        self.outstanding.clear();
        self.settle();
    }

    /// Gives up on a group whose start a forced cut took. Its requests may have been freed.
    pub fn recover_from_forced_cut(&mut self) {
        if !self.is_finished && self.group.is_some_and(|first| first < self.queue.first) {
            self.abandon_group();
        }
    }

    pub fn finish(&mut self, rank: u32, matching: &mut Matching) {
        self.is_finished = true;
        self.queue.settled = self.queue.end();
        self.number_receives(rank, matching, true);
        matching.finish(rank);
    }

    fn call(
        &mut self,
        rank: u32,
        frame: &Frame,
        exit: i64,
        actions: &[Action],
        matching: &mut Matching,
    ) {
        let has = |wanted: fn(&Action) -> bool| actions.iter().any(wanted);
        let sends = has(|action| matches!(action, Action::Send(..)));
        let receives = has(|action| matches!(action, Action::Receive(..)));
        let row = |kind, exit| Row {
            rank,
            function: frame.function.id,
            kind,
            enter: frame.enter,
            exit,
            ..Row::default()
        };
        let was_coalescing =
            std::mem::replace(&mut self.is_coalescing, sends && frame.function.is_isend);
        if sends {
            // A call that also receives sends at its entry.
            let exit = if receives { frame.enter } else { exit };
            match self
                .queue
                .get_mut(self.queue.end().wrapping_sub(1))
                .filter(|_| was_coalescing && self.is_coalescing)
            {
                Some(run) => run.row.exit = exit,
                None => {
                    self.group.get_or_insert(self.queue.end());
                    self.add_event(
                        row(EventKind::Send, exit),
                        frame.invocation.filter(|_| !frame.function.is_isend),
                    );
                }
            }
            self.add_sends(rank, actions, matching);
        }

        let had_outstanding = !self.outstanding.is_empty();
        for action in actions {
            if let Action::SendDone(request) | Action::Cancel(request) = action {
                self.outstanding.remove(request);
            }
        }
        let joins = has(|action| matches!(action, Action::Collective { .. }));
        if self.outstanding.is_empty() && (had_outstanding || frame.function.waits_for_all) {
            self.merge_group();
        } else if self.outstanding.is_empty() && (receives || joins) {
            self.group = None;
        }

        if receives {
            self.add_event(row(EventKind::Receive, exit), frame.invocation);
        }
        self.note_postings(actions);
        self.number_receives(rank, matching, false);
        for action in actions {
            if let Action::Collective { communicator, size } = *action {
                let link = matching.collective((rank, self.queue.end()), communicator, size);
                self.add_event(row(EventKind::Collective, exit), frame.invocation).links.push(link);
            }
        }
    }

    fn add_event(&mut self, row: Row, invocation: Option<u64>) -> &mut Event {
        let joins_previous = invocation.is_some() && invocation == self.last_invocation;
        self.last_invocation = invocation;
        self.queue.push(Event { row, links: SmallVec::new(), unnumbered: 0, joins_previous });
        self.queue.get_mut(self.queue.end() - 1).expect("just pushed")
    }

    fn add_sends(&mut self, rank: u32, actions: &[Action], matching: &mut Matching) {
        let number = self.queue.end() - 1;
        for action in actions {
            if let (&Action::Send(envelope, request), Some(event)) =
                (action, self.queue.get_mut(number))
            {
                event.links.push(matching.message((rank, number), envelope, Side::Send));
                event.row.messages += 1;
                self.outstanding.extend(request);
            }
        }
    }

    fn merge_group(&mut self) {
        let first = self.group.take().unwrap_or(self.queue.end());
        for number in (first + 1).max(self.queue.first)..self.queue.end() {
            if let Some(event) = self.queue.get_mut(number) {
                event.joins_previous = true;
            }
        }
    }

    fn note_postings(&mut self, actions: &[Action]) {
        let number = self.queue.end().wrapping_sub(1);
        for action in actions {
            match *action {
                Action::Post(request) => self.receives.post(request),
                Action::Cancel(request) => self.receives.cancel(request),
                Action::Receive(envelope, request) => {
                    self.receives.complete(Received::By(envelope, number), request);
                    if let Some(event) = self.queue.get_mut(number) {
                        event.row.messages += 1;
                        event.unnumbered += 1;
                    }
                }
                _ => {}
            }
        }
    }

    /// Matches the receives that no earlier posting holds up, or with `all` every one.
    pub fn number_receives(&mut self, rank: u32, matching: &mut Matching, all: bool) {
        while let Some(received) = self.receives.pop(all) {
            match received {
                Received::Lost(envelope, count) => {
                    matching.lose_messages(rank, envelope, Side::Receive, count)
                }
                Received::By(envelope, number) => {
                    if let Some(event) = self.queue.get_mut(number) {
                        event.links.push(matching.message((rank, number), envelope, Side::Receive));
                        event.unnumbered -= 1;
                    }
                }
            }
        }
    }
}
