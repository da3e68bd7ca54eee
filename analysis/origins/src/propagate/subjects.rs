//! Messages and collectives: the places where those who take part leave word for one another.
//!
//! Joining notes in them when each call was made. Propagation then adds the state in which it was
//! entered, but only where somebody may have waited for that.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_matching::{Channel, Side};
use laggard_record::Operation;

use super::leaving::Verdict;
use super::timeline::Snapshot;
use crate::join::Role;
use crate::{End, Visit};

/// Something that a call begins or completes, from the caller's side.
#[derive(Clone)]
pub(crate) enum Subject {
    Message(Rc<RefCell<Message>>, Side),
    Collective(Rc<RefCell<Collective>>, Needs),
}

pub(crate) struct Message {
    send: Party,
    receive: Party,
    /// Whether a probe may wait for the send.
    pub is_probed: bool,
}

/// One end of a message.
#[derive(Default)]
pub(super) struct Party {
    pub rank: u32,
    /// When the call that began it was entered.
    entry: Option<i64>,
    /// From when the call that completes it may have waited, and until when.
    waiting: Option<(i64, i64)>,
    /// Set once propagation has reached its beginning.
    pub ideal_ns: Option<u64>,
    pub begun: Option<Rc<Snapshot>>,
    /// If another call completes it.
    pub completing: Option<Rc<Snapshot>>,
}

impl Message {
    pub fn on(channel: Channel) -> Rc<RefCell<Self>> {
        let party = |rank| Party { rank, ..Party::default() };
        let (send, receive) = (party(channel.sender), party(channel.receiver));
        Rc::new(RefCell::new(Self { send, receive, is_probed: false }))
    }

    pub(super) fn party(&self, side: Side) -> &Party {
        if side == Side::Send { &self.send } else { &self.receive }
    }

    fn party_mut(&mut self, side: Side) -> &mut Party {
        if side == Side::Send { &mut self.send } else { &mut self.receive }
    }

    /// Returns whether that makes it whole.
    pub fn note_entry(&mut self, side: Side, enter: i64) -> bool {
        self.party_mut(side).entry = Some(enter);
        self.party(side.other()).entry.is_some()
    }

    pub fn is_sent(&self) -> bool {
        self.send.entry.is_some()
    }
}

#[derive(Default)]
pub(crate) struct Collective {
    pub(super) size: u32,
    /// When each member entered, in no order.
    pub entries: Vec<i64>,
    /// The last of those, and the first exit of a member that needs all.
    last_entry: Option<i64>,
    first_exit: Option<i64>,
    /// Those that propagation has reached, in order of entry.
    pub(super) members: Vec<Rc<Snapshot>>,
    pub(super) root: Option<Rc<Snapshot>>,
    /// The last member to enter the call that completes it, if that is another.
    pub(super) completing: Option<Rc<Snapshot>>,
    /// The latest of the members'.
    pub(super) ideal_ns: u64,
    /// Set at the first exit, and `None` inside unless all had entered by then.
    pub(super) verdict: Option<Option<Rc<Verdict>>>,
}

impl Collective {
    pub fn of(size: u32) -> Rc<RefCell<Self>> {
        Rc::new(RefCell::new(Self { size, ..Self::default() }))
    }

    pub fn note_entry(&mut self, enter: i64) {
        self.entries.push(enter);
        self.last_entry = self.last_entry.max(Some(enter));
    }

    pub(super) fn is_whole(&self) -> bool {
        self.members.len() >= self.size as usize
    }
}

/// Whom a member cannot leave a collective without.
#[derive(Clone, Copy)]
pub(crate) struct Needs {
    pub(super) all: bool,
    pub(super) root: bool,
    is_root: bool,
    /// Whether it blocks and has no root, so that its members may all meet in it.
    pub(super) may_meet: bool,
}

impl Needs {
    pub fn of(rank: u32, end: &End) -> Self {
        let (is_root, operation) = (end.peer == Some(rank), end.operation);
        let has_root = matches!(operation, Operation::FromRoot | Operation::ToRoot);
        Self {
            all: operation == Operation::Synchronise || (operation == Operation::ToRoot && is_root),
            root: operation == Operation::FromRoot,
            is_root,
            may_meet: end.request.is_none() && !has_root,
        }
    }
}

impl Subject {
    /// Notes the call that completes it.
    #[inline]
    pub fn note_waiting(&self, visit: &Visit) {
        match self {
            Self::Message(message, side) => {
                let earliest = visit.approach(visit.if_polled.is_some());
                let from = earliest.map_or(visit.enter, |approach| approach.arrival);
                message.borrow_mut().party_mut(*side).waiting = Some((from, visit.exit));
            }
            Self::Collective(collective, needs) if needs.all => {
                let first = &mut collective.borrow_mut().first_exit;
                *first = Some(first.map_or(visit.exit, |first| first.min(visit.exit)));
            }
            Self::Collective(..) => {}
        }
    }

    /// Whether it ended somewhere before it had begun elsewhere, as only clocks that disagree can make it.
    #[inline]
    pub fn runs_backwards(&self) -> bool {
        let (begun, ended) = match self {
            Self::Message(message, _) => {
                let message = message.borrow();
                (message.send.entry, message.receive.waiting.map(|(_, exit)| exit))
            }
            Self::Collective(collective, _) => {
                let collective = collective.borrow();
                (collective.last_entry, collective.first_exit)
            }
        };
        begun.zip(ended).is_some_and(|(begun, ended)| ended < begun)
    }

    /// When the last of the others began their part, of those that had by `time`.
    pub fn last_entry_by(&self, time: i64) -> Option<i64> {
        match self {
            Self::Message(message, side) => {
                message.borrow().party(side.other()).entry.filter(|entry| *entry <= time)
            }
            Self::Collective(collective, _) => {
                let Collective { entries, last_entry, .. } = &*collective.borrow();
                let is_by = |entry: &i64| *entry <= time;
                last_entry.filter(is_by).or_else(|| entries.iter().copied().filter(is_by).max())
            }
        }
    }

    /// Notes that a timeline has entered a call that plays this role, having stopped work at `arrival`.
    #[inline]
    pub(super) fn enter(
        &self,
        role: Role,
        visit: &Visit,
        arrival: i64,
        ideal_ns: u64,
        snapshot: impl FnOnce() -> Rc<Snapshot>,
    ) {
        match (self, role) {
            (_, Role::Probes) => {}
            (Self::Message(message, side), _) => {
                let message = &mut *message.borrow_mut();
                let waiting = message.party(side.other()).waiting;
                let may_be_awaited = message.is_probed
                    || waiting.is_none_or(|(from, until)| from < arrival && visit.enter <= until);
                let (party, snapshot) = (message.party_mut(*side), may_be_awaited.then(snapshot));
                match role {
                    Role::Completes => party.completing = snapshot,
                    _ => (party.ideal_ns, party.begun) = (Some(ideal_ns), snapshot),
                }
            }
            (Self::Collective(collective, _), Role::Completes) => {
                collective.borrow_mut().completing = Some(snapshot());
            }
            (Self::Collective(collective, needs), _) => {
                let (collective, snapshot) = (&mut *collective.borrow_mut(), snapshot());
                collective.ideal_ns = collective.ideal_ns.max(ideal_ns);
                if needs.is_root {
                    collective.root = Some(snapshot.clone());
                }
                collective.members.push(snapshot);
            }
        }
    }
}
