//! Matches the messages that one analyst's ranks send or receive. Each is counted by its receiver's analyst.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_analysts::Blocks;
use laggard_matching::{Channel, Ends, Messages, Side};
use laggard_record::OneSided;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{MAX_UNDER_WAY, Message, Role};
use crate::window::Stay;
use crate::{Unmatched, add, total};

type Shared = Rc<RefCell<Message>>;

/// What a rank did to a message, for the analyst of its other end.
#[derive(Serialize, Deserialize)]
pub(super) enum Act {
    Begin {
        channel: Channel,
        side: Side,
        role: Role,
        request: Option<u32>,
        stay: Stay,
    },
    Complete {
        rank: u32,
        request: u32,
        side: Side,
        stay: Stay,
    },
    /// With the request of a receive that has its place already.
    Lose {
        channel: Channel,
        side: Side,
        count: u64,
        posted: Option<u32>,
    },
    DropRequests {
        rank: u32,
    },
}

/// What another analyst's rank did to a message.
pub(crate) struct ForeignEnd {
    pub message: Shared,
    pub side: Side,
    pub role: Role,
}

pub(super) struct Matcher {
    blocks: Blocks,
    messages: Messages<Shared>,
    /// A probe takes the place of the receive that will follow it, which finds it here.
    probed: FxHashMap<Channel, Shared>,
    /// Those of other analysts' ranks, by rank, request and side.
    foreign_requests: FxHashMap<(u32, u32, Side), Shared>,
    /// The messages that were sent to ranks which have ended.
    abandoned: FxHashMap<Channel, u64>,
    unmatched: Unmatched,
    pub under_way: u64,
    pub whole: u64,
    pub runs_backwards: bool,
}

/// Whether a channel's messages are this analyst's to count.
#[inline]
fn counts(blocks: &Blocks, channel: Channel) -> bool {
    blocks.other_analyst_of(channel.receiver).is_none()
}

impl Matcher {
    pub fn new(blocks: Blocks) -> Self {
        let (messages, probed, foreign_requests, abandoned, unmatched) = Default::default();
        Self {
            blocks,
            messages,
            probed,
            foreign_requests,
            abandoned,
            unmatched,
            under_way: 0,
            whole: 0,
            runs_backwards: false,
        }
    }

    /// Takes the first call of an end, or a probe.
    #[inline]
    pub fn begin(
        &mut self,
        channel: Channel,
        side: Side,
        role: Role,
        has_request: bool,
        stay: Stay,
    ) -> Shared {
        let may_be_probed = side == Side::Receive && !self.probed.is_empty();
        let probed = may_be_probed.then(|| self.probed.remove(&channel)).flatten();
        let shared = probed.unwrap_or_else(|| self.take_place(channel, side));
        let mut message = shared.borrow_mut();
        match role {
            Role::Begins => {}
            Role::Blocks if !has_request => message.party_mut(side).stay = Some(stay),
            _ => _ = message.probe.get_or_insert_with(|| Box::new(stay)),
        }
        if role == Role::Probes {
            self.probed.insert(channel, shared.clone());
        } else {
            message.party_mut(side).entry = Some(stay.enter);
            let is_whole = message.party(side.other()).entry.is_some();
            self.whole += u64::from(
                is_whole && counts(&self.blocks, channel) && OneSided::of(channel.tag).is_none(),
            );
            self.runs_backwards |= message.runs_backwards();
        }
        drop(message);
        shared
    }

    #[inline]
    pub fn complete(&mut self, message: &Shared, side: Side, stay: Stay) {
        let mut message = message.borrow_mut();
        let party = message.party_mut(side);
        (party.stay, party.is_completed_apart) = (Some(stay), true);
        self.runs_backwards |= message.runs_backwards();
    }

    /// A receive has its place already if it was posted or probed for.
    pub fn lose(&mut self, channel: Channel, side: Side, count: u64, was_posted: bool) {
        let has_place =
            was_posted || (side == Side::Receive && self.probed.remove(&channel).is_some());
        self.messages.lose(channel, side, count - u64::from(has_place), |partners| {
            self.under_way -=
                u64::from(matches!(partners, Ends::Known(_)) && counts(&self.blocks, channel));
        });
    }

    /// Does what another analyst has done.
    pub fn repeat(&mut self, act: Act) -> Option<ForeignEnd> {
        match act {
            Act::Begin { channel, side, role, request, stay } => {
                let message = self.begin(channel, side, role, request.is_some(), stay);
                self.foreign_requests
                    .extend(request.map(|it| ((channel.rank(side), it, side), message.clone())));
                return Some(ForeignEnd { message, side, role });
            }
            Act::Complete { rank, request, side, stay } => {
                let message = self.foreign_requests.remove(&(rank, request, side))?;
                self.complete(&message, side, stay);
                return Some(ForeignEnd { message, side, role: Role::Completes });
            }
            Act::Lose { channel, side, count, posted } => {
                posted.and_then(|request| {
                    self.foreign_requests.remove(&(channel.receiver, request, side))
                });
                self.lose(channel, side, count, posted.is_some());
            }
            Act::DropRequests { rank } => self.foreign_requests.retain(|(its, ..), _| *its != rank),
        }
        None
    }

    #[inline]
    fn take_place(&mut self, channel: Channel, side: Side) -> Shared {
        let (mut own, count) = (None, u64::from(counts(&self.blocks, channel)));
        match self.messages.meet(channel, side, || Some(own.insert(Message::on(channel)).clone())) {
            Some(Ends::Known(message)) => {
                self.under_way -= count;
                return message;
            }
            Some(_) => {}
            None => self.under_way += count,
        }
        own.unwrap_or_else(|| Message::on(channel))
    }

    /// Lets go of the ends that wait for a rank that is gone.
    pub fn abandon(&mut self, is_gone: impl Fn(u32) -> bool) {
        let room = (MAX_UNDER_WAY as usize).saturating_sub(self.abandoned.len());
        let sent =
            sends(&self.messages, &self.blocks).filter(|(channel, _)| is_gone(channel.receiver));
        sent.take(room).for_each(|(it, count)| add(self.abandoned.entry(it).or_default(), count));
        self.messages.abandon(is_gone, |channel, ends| {
            if matches!(ends, Ends::Known(_)) && counts(&self.blocks, channel) {
                self.under_way -= 1;
                self.unmatched.add_messages(channel, 1);
            }
        });
    }

    /// Keeps only the places of the messages that have been under way only since a time. Returns how many those are.
    pub fn forget_after(&mut self, time: i64) -> u64 {
        let mut count = 0;
        self.messages.forget(|message| {
            let message = message.borrow();
            let (send, receive) = (message.party(Side::Send), message.party(Side::Receive));
            let is_late = send.entry.or(receive.entry) > Some(time);
            count += u64::from(is_late && self.blocks.other_analyst_of(receive.rank).is_none());
            is_late
        });
        self.under_way -= count;
        count
    }

    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, u64)> {
        sends(&self.messages, &self.blocks)
            .chain(self.abandoned.iter().map(|(it, count)| (*it, *count)))
    }

    pub fn unmatched(&self) -> Unmatched {
        let (mut unmatched, is_own) =
            (self.unmatched.clone(), |channel| counts(&self.blocks, channel));
        for (channel, _, ends) in self.messages.under_way().filter(|(channel, ..)| is_own(*channel))
        {
            let known = ends.iter().filter(|ends| matches!(ends, Ends::Known(_)));
            unmatched.add_messages(channel, known.count() as u64);
        }
        for (&channel, message) in self.probed.iter().filter(|(channel, _)| is_own(**channel)) {
            unmatched
                .add_messages(channel, message.borrow().party(Side::Send).entry.is_some().into());
        }
        unmatched
    }
}

/// How many messages wait for their receives, on each channel that has any.
fn sends(messages: &Messages<Shared>, blocks: &Blocks) -> impl Iterator<Item = (Channel, u64)> {
    let sent = messages
        .under_way()
        .filter(|(channel, side, _)| *side == Side::Send && counts(blocks, *channel));
    sent.map(|(channel, _, ends)| (channel, total(ends.iter().map(Ends::count))))
}

impl Unmatched {
    fn add_messages(&mut self, channel: Channel, count: u64) {
        if count > 0 {
            self.messages += count;
            self.example = Some(self.example.map_or(channel, |known| known.min(channel)));
        }
    }
}
