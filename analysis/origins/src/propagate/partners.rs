//! Whom a call waited for.

use std::rc::Rc;

use laggard_matching::Side;

use super::post::Post;
use super::timeline::Snapshot;
use super::{Awaited, Inside};
use crate::join::{Apart, Party, Plan, Seat, Subject, Word};
use crate::since;

/// Who entered during a call, and may have held it up.
#[derive(Default)]
pub(super) struct Partners {
    /// The last of those without whom it cannot end.
    needed: Latest,
    /// The last of those who hold it up only under some protocols or algorithms.
    possible: Latest,
    /// The time at which it could end if MPI itself took none.
    pub ideal_ns: u64,
    /// Whether the record of one that it needs is missing.
    pub is_partial: bool,
}

#[derive(Default)]
struct Latest(Option<Rc<Snapshot>>);

impl Latest {
    fn offer(&mut self, other: Option<&Rc<Snapshot>>) {
        let is_later =
            |other: &&Rc<Snapshot>| self.0.as_ref().is_none_or(|it| it.mark.time < other.mark.time);
        if let Some(other) = other.filter(is_later) {
            self.0 = Some(other.clone());
        }
    }
}

impl Inside {
    /// Whether it may have waited for something that came at this time.
    #[inline]
    fn covers(&self, time: Option<i64>) -> bool {
        time.is_some_and(|time| self.from < time && time <= self.exit)
    }

    #[inline]
    fn outlasts_entry_of(&self, other: &Party) -> bool {
        other.entry.is_some_and(|entry| entry <= self.exit)
    }

    #[inline]
    fn covers_completion_by(&self, other: &Party) -> bool {
        other.is_completed_apart && self.covers(other.stay.map(|stay| stay.enter))
    }
}

/// Whether the other end of a message has left all the word that a call at one side needs.
#[inline]
pub(super) fn is_settled(other: &Party, side: Side, is_probe: bool, call: &Inside) -> bool {
    let has_beginning = match side {
        Side::Receive => other.ideal_ns.is_some() || !call.outlasts_entry_of(other),
        Side::Send => other.begun.is_some() || !call.covers(other.entry),
    };
    has_beginning && (is_probe || other.completing.is_some() || !call.covers_completion_by(other))
}

impl Partners {
    #[inline]
    pub fn of(call: &Inside, post: &Post) -> Self {
        let mut partners = Self::default();
        for Awaited { subject, is_probe } in &call.awaited {
            match subject {
                Subject::Message(message, side) => {
                    partners.add_other_end(
                        message.borrow().party(side.other()),
                        *side,
                        *is_probe,
                        call,
                    );
                }
                Subject::Collective(seat) => {
                    match seat.and_then(|seat| Some((seat, post.plan(seat)?))) {
                        Some((seat, Plan::Apart(plan))) => partners.add_members(seat, plan, post),
                        _ => partners.is_partial |= !is_probe,
                    }
                }
            }
        }
        partners
    }

    #[inline]
    fn add_other_end(&mut self, other: &Party, side: Side, is_probe: bool, call: &Inside) {
        let begun = other.begun.as_ref().filter(|_| call.covers(other.entry));
        if side == Side::Receive {
            let ideal_ns = other.ideal_ns.filter(|_| call.outlasts_entry_of(other));
            self.needed.offer(begun);
            self.ideal_ns = self.ideal_ns.max(ideal_ns.unwrap_or(0));
            self.is_partial |= ideal_ns.is_none() && !is_probe;
        } else {
            // A send waits for its receiver only if it is large or synchronous. It did if nothing else can
            // have kept the call until then.
            (if call.awaited.len() == 1 { &mut self.needed } else { &mut self.possible })
                .offer(begun);
        }
        // Either side may need the other to be inside MPI again before data moves.
        self.possible.offer(
            other.completing.as_ref().filter(|_| !is_probe && call.covers_completion_by(other)),
        );
    }

    fn add_members(&mut self, seat: Seat, plan: Apart, post: &Post) {
        let snapshot = |word: Option<Word>| post.snapshot(seat, word?);
        let needed = snapshot(plan.needed);
        let ideal_ns = if plan.analysts > 0 {
            post.ideal_ns(seat)
        } else {
            needed.map_or(0, |root| root.ideal_ns)
        };
        self.needed.offer(needed);
        self.ideal_ns = self.ideal_ns.max(ideal_ns);
        self.is_partial |= plan.is_partial;
        plan.possible.into_iter().for_each(|word| self.possible.offer(snapshot(word)));
    }

    /// Those that a call from `arrival` to `exit` waited for, in order. A possible partner counts
    /// only if the call ended sooner after its entry than it had waited for that.
    pub fn waited_for(self, arrival: i64, exit: i64) -> impl Iterator<Item = Rc<Snapshot>> {
        let needed = self.needed.0.filter(|it| it.mark.time > arrival);
        let from = needed.as_ref().map_or(arrival, |it| it.mark.time);
        let held_up = |it: &Rc<Snapshot>| since(it.mark.time, exit) < since(from, it.mark.time);
        needed.into_iter().chain(self.possible.0.filter(held_up))
    }
}
