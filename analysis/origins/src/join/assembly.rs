//! One collective at its host. Who waited for whom follows from the members' times alone.

use laggard_blame::{Sharing, lower_median, median_hides};
use smallvec::SmallVec;

use super::plan::{Apart, Meeting, Needs, Orders, Plan, Request, Seat, Word};
use crate::since;
use crate::window::Stay;

/// A member, in one of its calls.
#[derive(Clone, Copy)]
pub(super) struct Visitor {
    pub rank: u32,
    pub analyst: u32,
    /// As in its [`Seat`].
    pub index: u32,
    pub needs: Needs,
    pub stay: Stay,
    /// Whether the call completes it, and has no plan yet.
    pub is_unplanned: bool,
}

#[derive(Default)]
pub(super) struct Assembly {
    pub id: u64,
    size: u32,
    /// The calls that begin it, and those that complete it if they are others. Both are sorted before use.
    members: Vec<Visitor>,
    completing: Vec<Visitor>,
    root: Option<Visitor>,
    /// Each analyst with its number of members.
    seats: SmallVec<[(u32, u32); 2]>,
    /// The first exit of a member that needs all, and of one that may meet the others.
    first_exit: Option<i64>,
    first_parting: Option<i64>,
    /// The members that have no plan yet, and those of them whose last call is known.
    unplanned: usize,
    leaving: usize,
    /// Whether it will get no more members.
    pub is_closed: bool,
    /// Whether its host has it among those to look at.
    pub is_listed: bool,
}

/// A word that one analyst is to get of a seat that another has.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Want {
    word: Word,
    analyst: u32,
    index: u32,
    to: u32,
}

type Wanted = SmallVec<[Want; 8]>;

/// The last of some sorted visitors that had entered by a time.
fn last_by(visitors: &[Visitor], time: i64) -> Option<&Visitor> {
    visitors[..visitors.partition_point(|it| it.stay.enter <= time)].last()
}

impl Assembly {
    pub fn new(id: u64, size: u32) -> Self {
        Self { id, size, ..Self::default() }
    }

    pub fn members(&self) -> usize {
        self.members.len()
    }

    /// Gives a new member its seat.
    pub fn enter(&mut self, mut member: Visitor) -> Visitor {
        let known = self.seats.iter().rposition(|(analyst, _)| *analyst == member.analyst);
        let at = known.unwrap_or_else(|| {
            self.seats.push((member.analyst, 0));
            self.seats.len() - 1
        });
        (member.index, self.seats[at].1) = (self.seats[at].1, self.seats[at].1 + 1);
        self.root = self.root.or(Some(member).filter(|it| it.needs.is_root));
        self.members.push(member);
        self.unplanned += 1;
        if member.is_unplanned {
            self.note_exit(member);
        }
        member
    }

    pub fn complete(&mut self, member: Visitor) {
        self.completing.push(member);
        self.note_exit(member);
    }

    /// For a member whose completing call will never be known.
    pub fn give_up_one(&mut self) {
        self.unplanned -= 1;
    }

    fn note_exit(&mut self, Visitor { needs, stay, .. }: Visitor) {
        self.leaving += 1;
        for (first, counts) in
            [(&mut self.first_exit, needs.all), (&mut self.first_parting, needs.may_meet)]
        {
            *first = first.iter().copied().chain(counts.then_some(stay.exit)).min();
        }
    }

    /// Call after the last of a window's steps, and before the rest.
    pub fn sort(&mut self) {
        for visitors in [&mut self.members, &mut self.completing] {
            visitors.sort_by_key(|it| (it.stay.enter, it.rank));
        }
    }

    /// When the last of the members came that had by a time.
    pub fn last_entry_by(&self, time: i64) -> Option<i64> {
        last_by(&self.members, time).map(|it| it.stay.enter)
    }

    /// Whether it ended somewhere before it had begun elsewhere, as only clocks that disagree can make it.
    pub fn runs_backwards(&self) -> bool {
        self.members.last().zip(self.first_exit).is_some_and(|(last, exit)| exit < last.stay.enter)
    }

    pub fn has_calls_to_plan(&self) -> bool {
        self.leaving > 0
    }

    /// Returns whether nothing is left to do, after telling its analysts so.
    pub fn finish(&self, orders: &mut [Orders]) -> bool {
        let is_done = self.is_closed && self.unplanned == 0;
        for (analyst, _) in self.seats.iter().filter(|_| is_done) {
            orders[*analyst as usize].done.push(self.id);
        }
        is_done
    }

    /// Makes plans for the calls that have ended by `until`.
    pub fn plan(&mut self, until: i64, orders: &mut [Orders]) {
        let is_due = |it: &Visitor| it.is_unplanned && it.stay.exit <= until;
        let (mut wanted, mut planned) = (Wanted::new(), 0);
        let meeting = self
            .first_parting
            .filter(|&exit| exit <= until && self.is_whole_by(exit))
            .map(|_| self.meeting());
        let visitors = self.members.iter().chain(&self.completing).enumerate();
        let mut is_served: SmallVec<[bool; 16]> = SmallVec::from_elem(false, orders.len());
        for (at, visitor) in visitors.filter(|(_, it)| is_due(it)) {
            let plan = match meeting.as_ref().filter(|_| visitor.needs.may_meet) {
                Some(Shares { meeting, usual, shares }) => {
                    if !std::mem::replace(&mut is_served[visitor.analyst as usize], true) {
                        want(&mut wanted, visitor, &self.members[shares.len() - 1], Word::Begun);
                        want(&mut wanted, visitor, &self.members[*usual], Word::Usual);
                        self.want_ideal(&mut wanted, visitor);
                    }
                    Plan::Meeting(Meeting {
                        share_ns: shares[at].0,
                        own_ns: shares[at].1,
                        ..*meeting
                    })
                }
                None => Plan::Apart(self.apart(visitor, &mut wanted)),
            };
            orders[visitor.analyst as usize]
                .plans
                .push((Seat { collective: self.id, index: visitor.index }, plan));
            planned += 1;
        }
        self.members
            .iter_mut()
            .chain(&mut self.completing)
            .for_each(|it| it.is_unplanned &= !is_due(it));
        (self.unplanned, self.leaving) = (self.unplanned - planned, self.leaving - planned);

        wanted.sort_unstable();
        wanted.dedup();
        for Want { word, analyst, index, to } in wanted {
            orders[analyst as usize].requests.push(Request {
                seat: Seat { collective: self.id, index },
                word,
                to,
            });
        }
    }

    fn is_whole_by(&self, time: i64) -> bool {
        self.members.len() >= self.size as usize
            && self.members.last().is_some_and(|last| last.stay.enter <= time)
    }

    /// While several members are still to come, they share the others' waiting.
    fn meeting(&self) -> Shares {
        let (size, time) = (self.members.len(), |at: usize| self.members[at].stay.enter);
        let before_last = |at| since(time(at), time(size - 1));
        let median = lower_median(size);
        let usual = if median_hides(before_last(median), before_last(0)) { 0 } else { median };

        let mut shares = SmallVec::<[_; 4]>::from_elem((0, 0), size);
        let (mut of_all, mut of_one) = (Sharing::default(), Sharing::default());
        for at in 1..size {
            shares[at].0 = of_all.add(since(time(at - 1), time(at)), at, size - at);
        }
        for at in (0..size - 1).rev() {
            shares[at].1 = of_one.add(since(time(at), time(at + 1)), 1, size - 1 - at);
        }
        let meeting = Meeting {
            size: self.size,
            analysts: self.seats.len() as u32,
            last: self.members[size - 1].rank,
            usual: self.members[usual].rank,
            share_ns: 0,
            last_share_ns: shares[size - 1].0,
            own_ns: 0,
        };
        Shares { meeting, usual, shares }
    }

    fn apart(&self, visitor: &Visitor, wanted: &mut Wanted) -> Apart {
        let &Visitor { needs, stay, .. } = visitor;
        let mut plan =
            Apart { is_partial: needs.all && !self.is_whole_by(stay.exit), ..Apart::default() };
        let last = last_by(&self.members, stay.exit);
        if needs.all && !plan.is_partial {
            plan.analysts = self.seats.len() as u32;
            self.want_ideal(wanted, visitor);
            plan.needed = last
                .filter(|it| stay.covers(it.stay.enter))
                .map(|it| want(wanted, visitor, it, Word::Begun));
        } else if let Some(root) = self.root.filter(|it| needs.root && it.stay.enter <= stay.exit) {
            plan.needed = Some(want(wanted, visitor, &root, Word::Begun));
        }
        let may_hold_up =
            |it: &&Visitor| since(it.stay.enter, stay.exit) < since(stay.from, it.stay.enter);
        plan.possible = [
            last.filter(may_hold_up).map(|it| want(wanted, visitor, it, Word::Begun)),
            last_by(&self.completing, stay.exit)
                .filter(may_hold_up)
                .map(|it| want(wanted, visitor, it, Word::Completing)),
        ];
        plan
    }

    fn want_ideal(&self, wanted: &mut Wanted, visitor: &Visitor) {
        wanted.extend(self.seats.iter().map(|&(analyst, _)| Want {
            word: Word::Ideal,
            analyst,
            index: 0,
            to: visitor.analyst,
        }));
    }
}

/// Has a visitor's analyst get word of another.
fn want(wanted: &mut Wanted, visitor: &Visitor, other: &Visitor, word: fn(u32) -> Word) -> Word {
    wanted.push(Want {
        word: word(other.rank),
        analyst: other.analyst,
        index: other.index,
        to: visitor.analyst,
    });
    word(other.rank)
}

/// What the plans of a meeting are made from.
struct Shares {
    meeting: Meeting,
    /// The place of the usual member.
    usual: usize,
    /// Each member's [`Meeting::share_ns`] and [`Meeting::own_ns`].
    shares: SmallVec<[(u64, u64); 4]>,
}
