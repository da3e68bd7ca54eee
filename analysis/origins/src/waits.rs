//! Whom a call waited for, and charging that.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_record::Operation;
use smallvec::SmallVec;

use crate::debt::Debt;
use crate::explain::{Outlook, Pair, inherited};
use crate::ledger::Ledger;
use crate::matching::{Collective, Message, RECEIVER, SENDER};
use crate::stretch::since;
use crate::timeline::{Mark, Timeline};
use crate::{Clock, End};

/// Something that a call completes.
#[derive(Clone)]
pub(crate) enum Awaited {
    /// With the caller's side.
    Message(Message, usize),
    Collective(Rc<RefCell<Collective>>, End),
    /// The send that a probe found.
    Sender(Rc<Mark>),
}

/// Who entered during a call, and may have held it up.
#[derive(Default)]
pub(crate) struct Partners {
    /// The last of those without whom it cannot end.
    needed: Option<Rc<Mark>>,
    /// The last of those who hold it up only under some protocols or algorithms.
    possible: Option<Rc<Mark>>,
    /// The time at which it could end if MPI itself took none.
    pub ideal_ns: u64,
    /// Whether the record of one that it needs is missing.
    pub is_partial: bool,
}

fn keep_later(kept: &mut Option<Rc<Mark>>, mark: Option<&Rc<Mark>>) {
    if let Some(mark) = mark.filter(|mark| kept.as_ref().is_none_or(|kept| kept.time < mark.time)) {
        *kept = Some(mark.clone());
    }
}

impl Partners {
    pub fn of(awaited: &[Awaited], rank: u32) -> Self {
        let mut partners = Self::default();
        for one in awaited {
            match one {
                Awaited::Sender(mark) => partners.need(Some(mark)),
                Awaited::Message(message, side) => {
                    let [begun, completing] = &message.borrow()[1 - side];
                    // A send waits for its receiver only if it is large or synchronous, and either
                    // side may need the other to be inside MPI again before data moves.
                    match (*side, awaited.len()) {
                        (RECEIVER, _) => {
                            partners.need(begun.as_ref());
                            partners.is_partial |= begun.is_none();
                        }
                        (SENDER, 1) => keep_later(&mut partners.needed, begun.as_ref()),
                        _ => keep_later(&mut partners.possible, begun.as_ref()),
                    }
                    keep_later(&mut partners.possible, completing.as_ref());
                }
                Awaited::Collective(collective, end) => {
                    let collective = collective.borrow();
                    let needs_all = end.operation == Operation::Synchronise
                        || (end.operation, end.peer) == (Operation::ToRoot, Some(rank));
                    if needs_all && collective.is_whole() {
                        partners.need(collective.marks.last());
                        partners.ideal_ns = partners.ideal_ns.max(collective.ideal_ns);
                    } else if end.operation == Operation::FromRoot {
                        partners.need(collective.root.as_ref());
                    }
                    partners.is_partial |= needs_all && !collective.is_whole();
                    keep_later(&mut partners.possible, collective.marks.last());
                    keep_later(&mut partners.possible, collective.completing.as_ref());
                }
            }
        }
        partners
    }

    /// When the last of them came.
    pub fn last(&self) -> Option<i64> {
        self.needed.iter().chain(&self.possible).map(|mark| mark.time).max()
    }

    fn need(&mut self, mark: Option<&Rc<Mark>>) {
        keep_later(&mut self.needed, mark);
        self.ideal_ns = self.ideal_ns.max(mark.map_or(0, |mark| mark.ideal_ns));
    }

    /// Those that a call from `entered` to `exit` waited for, in order. A possible partner counts
    /// only if the call ended sooner after its entry than it had waited for that.
    pub fn waited_for(self, entered: i64, exit: i64) -> SmallVec<[Rc<Mark>; 2]> {
        let needed = self.needed.filter(|mark| mark.time > entered);
        let from = needed.as_ref().map_or(entered, |mark| mark.time);
        let possible = self.possible.filter(|mark| since(mark.time, exit) < since(from, mark.time));
        needed.into_iter().chain(possible).collect()
    }
}

/// What a waiter takes from a wait.
#[derive(Clone, Default)]
pub(crate) struct Passed {
    pub debt: Debt,
    /// The part of the lateness that no delay explains.
    pub structural_ns: u64,
}

/// What charging needs.
pub(crate) struct Court<'a> {
    pub timelines: &'a [Timeline],
    pub clocks: &'a [Clock],
    pub ledger: &'a mut Ledger,
}

impl Court<'_> {
    /// Charges `wait_ns` for `late` being `late_ns` behind `waiter`.
    pub fn charge(
        &mut self,
        late: &Mark,
        waiter: &Mark,
        late_ns: u64,
        wait_ns: u64,
        outlook: Outlook,
    ) -> Passed {
        let waiting = &mut self.ledger.waiting;
        waiting.total_ns = waiting.total_ns.saturating_add(wait_ns);
        let doubt_ns = self.clocks[late.rank as usize].doubt_ns(self.clocks[waiter.rank as usize]);
        if doubt_ns.is_none_or(|doubt_ns| late_ns <= doubt_ns) && late_ns > 0 {
            waiting.unsure_ns = waiting.unsure_ns.saturating_add(wait_ns);
            return Passed { debt: late.debt.clone(), structural_ns: late_ns };
        }
        let shares = Pair { late, waiter, timelines: self.timelines, outlook }.explain(late_ns);
        self.ledger.charge(&shares, late_ns, wait_ns);
        let structural_ns =
            shares.iter().fold(late_ns, |left_ns, share| left_ns.saturating_sub(share.entry.ns));
        Passed { debt: inherited(late, &shares), structural_ns }
    }

    /// Charges the waiting of all members of a collective that none left before all had entered.
    /// While several are still to come they share it equally. Returns what the last one passes on.
    pub fn charge_all(&mut self, marks: &[Rc<Mark>]) -> Passed {
        let mut marks: Vec<&Mark> = marks.iter().map(|mark| &**mark).collect();
        marks.sort_by_key(|mark| mark.time);
        let (size, Some(&last)) = (marks.len(), marks.last()) else { return Passed::default() };
        // The lower median, unless most members are late and it would hide that.
        let median = marks[(size - 1) / 2];
        let baseline = if since(median.time, last.time) >= since(marks[0].time, last.time) / 2 {
            median
        } else {
            marks[0]
        };
        let (mut share_ns, mut passed) =
            (0u64, Passed { debt: last.debt.clone(), structural_ns: 0 });
        for (waiting, pair) in (1..).zip(marks.windows(2)) {
            share_ns = share_ns.saturating_add(
                since(pair[0].time, pair[1].time).saturating_mul(waiting) / (size as u64 - waiting),
            );
            passed = self.charge(
                pair[1],
                baseline,
                since(baseline.time, pair[1].time),
                share_ns,
                Outlook::default(),
            );
        }
        passed
    }
}
