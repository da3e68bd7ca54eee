//! A message: the place where its two ends leave word for one another.
//!
//! Joining notes in it when each call was made. Propagation then adds the state in which that was
//! entered, but only where the other end may have waited for it.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_matching::{Channel, Side};

use crate::propagate::Snapshot;
use crate::window::Stay;

pub(crate) struct Message {
    send: Party,
    receive: Party,
    /// The first call that probed for it.
    pub(super) probe: Option<Box<Stay>>,
}

/// One end of a message.
#[derive(Default)]
pub(crate) struct Party {
    pub rank: u32,
    /// When the call that began it was entered.
    pub entry: Option<i64>,
    /// The call that completes it, and whether that is another.
    pub stay: Option<Stay>,
    pub is_completed_apart: bool,
    /// Set once propagation has reached its beginning.
    pub ideal_ns: Option<u64>,
    pub begun: Option<Rc<Snapshot>>,
    /// If another call completes it.
    pub completing: Option<Rc<Snapshot>>,
    /// Whether its rank is held up until there is word from the other end.
    pub is_listening: bool,
}

impl Message {
    pub(super) fn on(channel: Channel) -> Rc<RefCell<Self>> {
        let party = |rank| Party { rank, ..Party::default() };
        let (send, receive) = (party(channel.sender), party(channel.receiver));
        Rc::new(RefCell::new(Self { send, receive, probe: None }))
    }

    #[inline]
    pub fn party(&self, side: Side) -> &Party {
        if side == Side::Send { &self.send } else { &self.receive }
    }

    #[inline]
    pub fn party_mut(&mut self, side: Side) -> &mut Party {
        if side == Side::Send { &mut self.send } else { &mut self.receive }
    }

    /// Whether it was received before it was sent, as only clocks that disagree can make it.
    #[inline]
    pub(super) fn runs_backwards(&self) -> bool {
        self.send.entry.zip(self.receive.stay).is_some_and(|(sent, received)| received.exit < sent)
    }

    /// Whether one side may be waiting at a time. Only calls that were entered by then count, since a window may end
    /// there. But a rank that has ever polled may be polling, and make its call later.
    #[inline]
    pub fn may_wait(&self, side: Side, time: i64, first_polls: &[i64]) -> bool {
        let (party, is_entered) = (self.party(side), |stay: &Stay| stay.enter <= time);
        let probe =
            self.probe.as_deref().copied().filter(|it| side == Side::Receive && is_entered(it));
        probe.is_some_and(|it| it.covers(time))
            || match party.stay.filter(is_entered) {
                Some(stay) => stay.covers(time),
                None => first_polls.get(party.rank as usize).is_some_and(|first| *first < time),
            }
    }
}
