//! Whom a call waited for.

use std::rc::Rc;

use laggard_matching::Side;

use super::subjects::{Collective, Needs, Party};
use super::timeline::Snapshot;
use super::{Awaited, Subject};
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

impl Partners {
    pub fn of(awaited: &[Awaited]) -> Self {
        let mut partners = Self::default();
        for Awaited { subject, is_probe } in awaited {
            match subject {
                Subject::Message(message, side) => {
                    let message = message.borrow();
                    let other = message.party(side.other());
                    match side {
                        _ if *is_probe => partners.need_sender(other),
                        Side::Receive => partners.add_sender(other),
                        Side::Send => partners.add_receiver(other, awaited.len() == 1),
                    }
                }
                Subject::Collective(collective, needs) => {
                    partners.add_members(&collective.borrow(), *needs);
                }
            }
        }
        partners
    }

    fn need_sender(&mut self, sender: &Party) {
        self.needed.offer(sender.begun.as_ref());
        self.ideal_ns = self.ideal_ns.max(sender.ideal_ns.unwrap_or(0));
    }

    /// Either side may need the other to be inside MPI again before data moves.
    fn add_sender(&mut self, sender: &Party) {
        self.need_sender(sender);
        self.is_partial |= sender.ideal_ns.is_none();
        self.possible.offer(sender.completing.as_ref());
    }

    /// A send waits for its receiver only if it is large or synchronous. It did if nothing else can
    /// have kept the call until then.
    fn add_receiver(&mut self, receiver: &Party, is_alone: bool) {
        let latest = if is_alone { &mut self.needed } else { &mut self.possible };
        latest.offer(receiver.begun.as_ref());
        self.possible.offer(receiver.completing.as_ref());
    }

    fn add_members(&mut self, collective: &Collective, needs: Needs) {
        if needs.all && collective.is_whole() {
            self.needed.offer(collective.members.last());
            self.ideal_ns = self.ideal_ns.max(collective.ideal_ns);
        } else if needs.root
            && let Some(root) = &collective.root
        {
            self.needed.offer(Some(root));
            self.ideal_ns = self.ideal_ns.max(root.ideal_ns);
        }
        self.is_partial |= needs.all && !collective.is_whole();
        self.possible.offer(collective.members.last());
        self.possible.offer(collective.completing.as_ref());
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
