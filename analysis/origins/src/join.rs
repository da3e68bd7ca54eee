//! The second stage: gives each end its message or collective, which it shares with the other ends.

use std::cell::RefCell;
use std::rc::Rc;

use laggard_matching::{Channel, Collectives, Ends, Membership, Messages, Side};
use laggard_record::Operation;
use rustc_hash::FxHashMap;

use crate::propagate::{Collective, Message, Needs, Subject};
use crate::{End, Unmatched, Visit, Window, add, since, total};

/// Requests of one rank that may be outstanding. More are from a program that never completes them.
const MAX_REQUESTS: usize = 1 << 17;
/// The messages, and the members of collectives, that may be under way in the whole job: the least,
/// and what each rank adds to it. Past this they only keep their places.
const MAX_UNDER_WAY: usize = 1 << 18;
const UNDER_WAY_PER_RANK: usize = 256;

/// What a call does to a message or a collective.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Begins,
    Completes,
    /// Both at once.
    Blocks,
    /// It waits for the message to be sent, and leaves it to a receive.
    Probes,
}

pub(crate) struct Link {
    /// The call, by its place in the rank's part of the window.
    pub visit: u32,
    pub role: Role,
    pub subject: Subject,
}

/// One rank's part of a window, joined.
#[derive(Default)]
pub(crate) struct Links {
    /// In order of visit.
    pub links: Vec<Link>,
    /// The visits whose slow polls were a wait, in order.
    polled: Vec<u32>,
}

impl Links {
    #[inline]
    pub fn has_polled(&self, visit: usize) -> bool {
        !self.polled.is_empty() && self.polled.binary_search(&(visit as u32)).is_ok()
    }

    /// Slow polls were a wait if they spent longer before the last partner came than after.
    fn judge_polls(&mut self, visits: &[Visit]) {
        for links in self.links.chunk_by(|a, b| a.visit == b.visit) {
            let visit = &visits[links[0].visit as usize];
            let Some(polls) = &visit.if_polled else { continue };
            let awaited = links.iter().filter(|link| link.role != Role::Begins);
            let came = awaited.filter_map(|link| link.subject.last_entry_by(visit.enter)).max();
            if came.is_some_and(|came| since(polls.arrival, came) > since(came, visit.enter)) {
                self.polled.push(links[0].visit);
            }
        }
    }
}

pub(crate) struct Join {
    messages: Messages<Rc<RefCell<Message>>>,
    /// A probe takes the place of the receive that will follow it, which finds it here.
    probed: FxHashMap<Channel, Rc<RefCell<Message>>>,
    collectives: Collectives<Rc<RefCell<Collective>>>,
    /// For each rank, by request and side.
    requests: Vec<FxHashMap<(u32, Side), Subject>>,
    /// The messages that were sent to ranks which have ended.
    abandoned: FxHashMap<Channel, u64>,
    under_way: usize,
    most_under_way: usize,
    pub whole_messages: u64,
    pub whole_collectives: u64,
    pub runs_backwards: bool,
    unmatched: Unmatched,
}

impl Join {
    pub fn new(ranks: usize) -> Self {
        Self {
            messages: Messages::default(),
            probed: FxHashMap::default(),
            collectives: Collectives::default(),
            requests: vec![FxHashMap::default(); ranks],
            abandoned: FxHashMap::default(),
            under_way: 0,
            most_under_way: MAX_UNDER_WAY.max(UNDER_WAY_PER_RANK * ranks),
            whole_messages: 0,
            whole_collectives: 0,
            runs_backwards: false,
            unmatched: Unmatched::default(),
        }
    }

    /// By rank.
    pub fn link(&mut self, window: &Window) -> Vec<Links> {
        let (mut all, mut polling) = (Vec::with_capacity(window.ranks.len()), Vec::new());
        let mut runs_backwards = false;
        for (rank, own) in (0..).zip(&window.ranks) {
            let (mut links, mut has_polls) = (Vec::with_capacity(own.ends.len()), false);
            for (at, visit) in (0..).zip(&own.visits) {
                let ends = own.ends(visit);
                if visit.lost > 0 {
                    ends.iter().for_each(|end| self.lose(rank, end, visit.lost));
                } else if visit.approach.is_some() {
                    self.link_call(rank, visit, ends, |role, subject| {
                        runs_backwards |= subject.runs_backwards();
                        links.push(Link { visit: at, role, subject });
                    });
                    has_polls |= visit.if_polled.is_some();
                }
            }
            polling.extend(has_polls.then_some(all.len()));
            all.push(Links { links, polled: Vec::new() });
        }
        polling.into_iter().for_each(|rank| all[rank].judge_polls(&window.ranks[rank].visits));
        self.runs_backwards |= runs_backwards;
        self.abandon(window);
        all
    }

    #[inline]
    fn link_call(
        &mut self,
        rank: u32,
        visit: &Visit,
        ends: &[End],
        mut link: impl FnMut(Role, Subject),
    ) {
        let has =
            |operation| ends.iter().any(|end| end.operation == operation && end.peer.is_some());
        // Such as `MPI_Mprobe`, which claims its message.
        let is_matching_probe = ends.len() > 1 && has(Operation::Probe) && has(Operation::Post);
        for end in ends {
            let side = match end.operation {
                Operation::Post | Operation::Receive => Side::Receive,
                _ => Side::Send,
            };
            let completes = matches!(end.operation, Operation::Done | Operation::Receive);
            let requests = &mut self.requests[rank as usize];
            let request = end.request.filter(|_| completes);
            if let Some(subject) = request.and_then(|request| requests.remove(&(request, side))) {
                subject.note_waiting(visit);
                link(Role::Completes, subject);
                continue;
            }
            let subject = match end.operation {
                Operation::Probe if !is_matching_probe => {
                    link(Role::Probes, Subject::Message(self.probe(rank, end), Side::Receive));
                    continue;
                }
                Operation::Post if end.peer.is_none() => continue,
                Operation::Send | Operation::Post | Operation::Receive => {
                    self.message(rank, end, side, visit)
                }
                // Ranks leave the job together, or nearly.
                operation if operation.is_collective() || operation == Operation::Finalize => {
                    self.collective(rank, end, visit)
                }
                _ => continue,
            };
            let request = end.request.filter(|_| !completes);
            request.inspect(|&request| self.keep_request(rank, (request, side), subject.clone()));
            if request.is_none() || is_matching_probe {
                subject.note_waiting(visit);
                link(Role::Blocks, subject);
            } else {
                link(Role::Begins, subject);
            }
        }
    }

    fn keep_request(&mut self, rank: u32, key: (u32, Side), subject: Subject) {
        let requests = &mut self.requests[rank as usize];
        if requests.len() == MAX_REQUESTS {
            add(&mut self.unmatched.excess, requests.drain().count() as u64);
        }
        requests.insert(key, subject);
    }

    #[inline]
    fn message(&mut self, rank: u32, end: &End, side: Side, visit: &Visit) -> Subject {
        let channel = end.envelope().channel(rank, side);
        let may_be_probed = side == Side::Receive && !self.probed.is_empty();
        let probed = may_be_probed.then(|| self.probed.remove(&channel)).flatten();
        let message = probed.unwrap_or_else(|| self.take_place(channel, side));
        self.whole_messages += u64::from(message.borrow_mut().note_entry(side, visit.enter));
        Subject::Message(message, side)
    }

    fn probe(&mut self, rank: u32, end: &End) -> Rc<RefCell<Message>> {
        let channel = end.envelope().channel(rank, Side::Receive);
        if let Some(message) = self.probed.get(&channel) {
            return message.clone();
        }
        let message = self.take_place(channel, Side::Receive);
        message.borrow_mut().is_probed = true;
        self.probed.insert(channel, message.clone());
        message
    }

    #[inline]
    fn take_place(&mut self, channel: Channel, side: Side) -> Rc<RefCell<Message>> {
        let (mut own, has_room) = (None, self.under_way < self.most_under_way);
        let leave = || has_room.then(|| own.insert(Message::on(channel)).clone());
        match self.messages.meet(channel, side, leave) {
            Some(Ends::Known(message)) => {
                self.under_way -= 1;
                return message;
            }
            Some(_) => {}
            None if has_room => self.under_way += 1,
            None => self.unmatched.excess += 1,
        }
        own.unwrap_or_else(|| Message::on(channel))
    }

    fn collective(&mut self, rank: u32, end: &End, visit: &Visit) -> Subject {
        let member = Membership { rank, communicator: end.communicator, size: end.detail };
        let mut joined = None;
        let new = || Collective::of(end.detail);
        let whole = self.collectives.join(member, new, |shared| joined = Some(shared.clone()));
        self.whole_collectives += u64::from(whole.is_some());
        let collective = joined.unwrap_or_else(new);
        collective.borrow_mut().note_entry(visit.enter);
        Subject::Collective(collective, Needs::of(rank, end))
    }

    fn lose(&mut self, rank: u32, end: &End, count: u64) {
        let side = match end.operation {
            Operation::Send => Side::Send,
            Operation::Receive => Side::Receive,
            operation if operation.is_collective() => {
                let member = Membership { rank, communicator: end.communicator, size: end.detail };
                self.collectives.skip(member, count);
                return add(&mut self.unmatched.lost, count);
            }
            _ => return,
        };
        add(&mut self.unmatched.lost, count);
        let channel = end.envelope().channel(rank, side);
        // A receive has its place already if it was posted or probed for.
        let mut was_posted =
            |request| self.requests[rank as usize].remove(&(request, side)).is_some();
        let has_place = side == Side::Receive
            && (end.request.is_some_and(&mut was_posted) || self.probed.remove(&channel).is_some());
        self.messages.lose(channel, side, count - u64::from(has_place), |partners| {
            self.under_way -= usize::from(matches!(partners, Ends::Known(_)));
        });
    }

    /// Lets go of what will never be whole.
    fn abandon(&mut self, window: &Window) {
        let is_gone = |rank: u32| window.ranks.get(rank as usize).is_none_or(|it| it.are_last);
        let gone = window.ranks.iter().filter(|rank| rank.are_last).count();
        if gone > 0 {
            let room = self.most_under_way - self.abandoned.len();
            let sent = sends(&self.messages).filter(|(channel, _)| is_gone(channel.receiver));
            sent.take(room)
                .for_each(|(it, count)| add(self.abandoned.entry(it).or_default(), count));
            self.messages.abandon(is_gone, |channel, ends| {
                if let Ends::Known(_) = ends {
                    self.under_way -= 1;
                    self.unmatched.add_messages(channel, 1);
                }
            });
        }
        let running = window.ranks.len() - gone;
        self.collectives.abandon(is_gone, running, |_, _| self.unmatched.collectives += 1);
        let members = self.collectives.under_way().map(|it| it.borrow().entries.len());
        if members.sum::<usize>() > self.most_under_way {
            self.unmatched.collectives += self.collectives.forget().len() as u64;
        }
    }

    pub fn unreceived(&self) -> impl Iterator<Item = (Channel, u64)> {
        sends(&self.messages).chain(self.abandoned.iter().map(|(it, count)| (*it, *count)))
    }

    /// With what is merely under way.
    pub fn unmatched(&self) -> Unmatched {
        let mut unmatched = self.unmatched.clone();
        for (channel, _, ends) in self.messages.under_way() {
            let known = ends.iter().filter(|ends| matches!(ends, Ends::Known(_)));
            unmatched.add_messages(channel, known.count() as u64);
        }
        for (channel, message) in &self.probed {
            unmatched.add_messages(*channel, message.borrow().is_sent().into());
        }
        unmatched.collectives += self.collectives.under_way().len() as u64;
        unmatched
    }
}

/// How many messages wait for their receives, on each channel that has any.
fn sends<T>(messages: &Messages<T>) -> impl Iterator<Item = (Channel, u64)> {
    let sent = messages.under_way().filter(|(_, side, _)| *side == Side::Send);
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
