//! The k-th send on a channel goes with its k-th posted receive, and each member's k-th collective
//! on a communicator is the same one.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use rustc_hash::FxHashMap;

use crate::timeline::Mark;
use crate::waits::Passed;
use crate::{End, Unmatched};

/// The members' entries that one communicator's unfinished collectives may hold. Past this, the
/// oldest is taken to lack a member for good.
const MAX_MARKS: usize = 1 << 16;

/// Messages under way in the whole job: the least, and what each rank adds to it. Past this, new ones
/// only keep their places.
const MAX_PENDING: usize = 1 << 18;
const PENDING_PER_RANK: usize = 256;

pub(crate) const SENDER: usize = 0;
pub(crate) const RECEIVER: usize = 1;

/// For each side: the call that began it, and the one that completes it, if that is another.
pub(crate) type Message = Rc<RefCell<[[Option<Rc<Mark>>; 2]; 2]>>;

#[derive(Default)]
pub(crate) struct Collective {
    pub size: u32,
    /// In order of entry.
    pub marks: Vec<Rc<Mark>>,
    pub root: Option<Rc<Mark>>,
    /// The last member to enter the call that completes it, if that is another.
    pub completing: Option<Rc<Mark>>,
    pub ideal_ns: u64,
    /// Set at the first exit: if all had entered by then, what the last one passes on.
    pub verdict: Option<Option<Passed>>,
}

impl Collective {
    pub fn is_whole(&self) -> bool {
        self.marks.len() >= self.size as usize
    }
}

#[derive(Default)]
struct Channel {
    counts: [u64; 2],
    /// The messages of the side that is ahead, with their numbers.
    ahead: VecDeque<(u64, Message)>,
}

#[derive(Default)]
struct Communicator {
    /// By rank.
    joined: FxHashMap<u32, u64>,
    /// The unfinished collectives, with their numbers, in order.
    open: VecDeque<(u64, Rc<RefCell<Collective>>)>,
    /// Those below this number are finished or given up.
    closed: u64,
    marks: usize,
}

#[derive(Default)]
pub(crate) struct Matching {
    /// By sender, receiver, communicator and tag.
    channels: FxHashMap<(u32, u32, u64, u32), Channel>,
    communicators: FxHashMap<u64, Communicator>,
    pub messages: u64,
    pub collectives: u64,
    unmatched: Unmatched,
    /// How many more messages the channels may hold.
    room: usize,
}

fn channel(rank: u32, end: &End, side: usize) -> (u32, u32, u64, u32) {
    let peer = end.peer.unwrap_or(u32::MAX);
    let (from, to) = if side == SENDER { (rank, peer) } else { (peer, rank) };
    (from, to, end.communicator, end.detail)
}

impl Matching {
    pub fn new(ranks: usize) -> Self {
        Self { room: MAX_PENDING.max(PENDING_PER_RANK * ranks), ..Self::default() }
    }

    /// Counts operations that are no longer followed.
    pub fn give_up(&mut self, count: usize) {
        self.unmatched.excess += count as u64;
    }

    /// Takes the next place on a channel. Nothing is kept for a peer that `is_gone`.
    pub fn message(&mut self, end: &End, side: usize, mark: &Rc<Mark>, is_gone: bool) -> Message {
        let key = channel(mark.rank, end, side);
        let message = match self.channels.entry(key) {
            Entry::Occupied(mut entry)
                if entry.get().counts[side] < entry.get().counts[1 - side] =>
            {
                let Channel { counts, ahead } = entry.get_mut();
                let is_next = ahead.front().is_some_and(|(number, _)| *number == counts[side]);
                let partner = if is_next { ahead.pop_front() } else { None };
                counts[side] += 1;
                if counts[0] == counts[1] {
                    entry.remove();
                }
                self.messages += u64::from(partner.is_some());
                self.room += usize::from(partner.is_some());
                partner.map(|(_, message)| message).unwrap_or_default()
            }
            _ if is_gone => {
                self.unmatched.messages += 1;
                self.unmatched.example.get_or_insert((key.0, key.1, key.3));
                Message::default()
            }
            entry => {
                let (Channel { counts, ahead }, message) = (entry.or_default(), Message::default());
                match self.room.checked_sub(1) {
                    Some(room) => {
                        ahead.push_back((counts[side], message.clone()));
                        self.room = room;
                    }
                    None => self.unmatched.excess += 1,
                }
                counts[side] += 1;
                message
            }
        };
        message.borrow_mut()[side][0] = Some(mark.clone());
        message
    }

    /// The send that a receive with this envelope would get next.
    pub fn peek(&self, rank: u32, end: &End) -> Option<Rc<Mark>> {
        let Channel { counts, ahead } = self.channels.get(&channel(rank, end, RECEIVER))?;
        let (_, next) = ahead.front().filter(|(number, _)| *number == counts[RECEIVER])?;
        next.borrow()[SENDER][0].clone()
    }

    pub fn lose_messages(&mut self, rank: u32, end: &End, side: usize, count: u64) {
        self.unmatched.lost = self.unmatched.lost.saturating_add(count);
        let key = channel(rank, end, side);
        let Channel { counts, ahead } = self.channels.entry(key).or_default();
        counts[side] = counts[side].saturating_add(count).min(u64::MAX / 2);
        while ahead.front().is_some_and(|(number, _)| *number < counts[0].min(counts[1])) {
            ahead.pop_front();
            self.room += 1;
        }
        if counts[0] == counts[1] {
            self.channels.remove(&key);
        }
    }

    pub fn collective(&mut self, end: &End, mark: &Rc<Mark>) -> Rc<RefCell<Collective>> {
        let Communicator { joined, open, closed, marks } =
            self.communicators.entry(end.communicator).or_default();
        let number = joined.entry(mark.rank).or_default();
        let at = open.partition_point(|(known, _)| known < number);
        let collective = match open.get(at).filter(|(known, _)| known == number) {
            Some((_, collective)) => collective.clone(),
            None => Rc::new(RefCell::new(Collective { size: end.detail, ..Collective::default() })),
        };
        let mut entered = collective.borrow_mut();
        if entered.marks.is_empty() && *number >= *closed {
            open.insert(at, (*number, collective.clone()));
        }
        *marks += usize::from(*number >= *closed);
        *number += 1;
        entered.marks.push(mark.clone());
        entered.ideal_ns = entered.ideal_ns.max(mark.ideal_ns);
        if end.peer == Some(mark.rank) {
            entered.root = Some(mark.clone());
        }
        // Members go in order, so once one is whole, any before it lack a member for good.
        let (is_whole, size) = (entered.is_whole() && *number > *closed, entered.size as usize);
        drop(entered);
        while let Some((first, oldest)) = open.front()
            && ((is_whole && first < number) || *marks > MAX_MARKS.max(4 * size))
        {
            let oldest_is_whole = oldest.borrow().is_whole();
            self.collectives += u64::from(oldest_is_whole);
            self.unmatched.collectives += u64::from(!oldest_is_whole);
            (*marks, *closed) = (*marks - oldest.borrow().marks.len(), first + 1);
            open.pop_front();
        }
        // A program may make communicators without end.
        if open.is_empty() && joined.len() == size && joined.values().all(|joined| joined == closed)
        {
            self.communicators.remove(&end.communicator);
        }
        collective
    }

    pub fn lose_collectives(&mut self, rank: u32, end: &End, count: u64) {
        self.unmatched.lost = self.unmatched.lost.saturating_add(count);
        let joined =
            self.communicators.entry(end.communicator).or_default().joined.entry(rank).or_default();
        *joined = joined.saturating_add(count).min(u64::MAX / 2);
    }

    pub fn unmatched(&self) -> Unmatched {
        let waiting = self.channels.iter().filter(|(_, channel)| !channel.ahead.is_empty());
        Unmatched {
            messages: self.unmatched.messages
                + waiting.clone().map(|(_, channel)| channel.ahead.len() as u64).sum::<u64>(),
            collectives: self.unmatched.collectives
                + self.communicators.values().map(|it| it.open.len() as u64).sum::<u64>(),
            example: self.unmatched.example.or(waiting.map(|(key, _)| (key.0, key.1, key.3)).min()),
            ..self.unmatched
        }
    }
}
