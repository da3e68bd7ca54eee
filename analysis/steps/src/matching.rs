//! Matching: the k-th send on a channel goes with its k-th receive, and each member's k-th
//! collective on a communicator is the same one. Times play no part.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, VecDeque};

use rustc_hash::FxHashMap;

use crate::Envelope;
use crate::channel::{Channel, Places};
use crate::links::{End, LinkId, Links};

/// Past this many communicators, those at rest are forgotten.
const MANY_COMMUNICATORS: usize = 4096;

#[derive(Default)]
struct Communicator {
    size: u32,
    /// How many collectives each member seen so far has joined or lost.
    joined: FxHashMap<u32, u64>,
}

/// About how many messages wait for an end of a rank's, and how many of its own wait for another's.
#[derive(Clone, Copy, Default)]
pub(crate) struct Balance {
    pub owes: usize,
    pub is_owed: usize,
    /// Whether it is in a collective that waits for other members.
    pub is_early: bool,
}

pub(crate) struct Matching {
    pub links: Links,
    /// Messages and collectives that lack an end that is not known to be lost.
    pub unmatched_messages: u64,
    pub unmatched_collectives: u64,
    /// Those that lack an end that was lost.
    pub lost_partners: u64,
    is_finished: Vec<bool>,
    unfinished: usize,
    /// Whether a channel may be waiting for a rank that has finished.
    has_orphans: bool,
    /// By source, destination, tag and communicator. None is empty.
    channels: FxHashMap<(u32, u32, u32, u64), Channel>,
    /// Emptied queues, kept for their allocations.
    spare: Vec<VecDeque<Places>>,
    communicators: FxHashMap<u64, Communicator>,
    most_communicators: usize,
    /// Those that are open, by communicator and ordinal.
    collectives: BTreeMap<(u64, u64), LinkId>,
}

impl Matching {
    pub fn new(ranks: u32) -> Self {
        Self {
            links: Links::default(),
            unmatched_messages: 0,
            unmatched_collectives: 0,
            lost_partners: 0,
            is_finished: vec![false; ranks as usize],
            unfinished: ranks as usize,
            has_orphans: false,
            channels: FxHashMap::default(),
            spare: Vec::new(),
            communicators: FxHashMap::default(),
            most_communicators: MANY_COMMUNICATORS,
            collectives: BTreeMap::new(),
        }
    }

    pub fn message(&mut self, end: End, envelope: Envelope, is_send: bool) -> LinkId {
        let id = match self.channels.entry(key(end.0, envelope, is_send)) {
            Entry::Occupied(mut channel) if channel.get().are_sends != is_send => {
                let partner = channel.get_mut().take(1);
                if channel.get().places.is_empty() {
                    self.spare.push(channel.remove().places);
                }
                self.lost_partners += u64::from(matches!(partner, Places::Lost(_)));
                if let Places::Recorded(id) = partner { id } else { self.links.open() }
            }
            channel => {
                let id = self.links.open();
                let channel = channel.or_insert_with(|| Channel {
                    are_sends: is_send,
                    places: self.spare.pop().unwrap_or_default(),
                });
                channel.places.push_back(Places::Recorded(id));
                self.has_orphans |= is_gone(&self.is_finished, envelope.peer);
                self.links.add_end(id, end, is_send);
                return id;
            }
        };
        self.links.add_end(id, end, is_send);
        self.links.close(id);
        id
    }

    pub fn lose_messages(
        &mut self,
        rank: u32,
        envelope: Envelope,
        are_sends: bool,
        mut count: u64,
    ) {
        let key = key(rank, envelope, are_sends);
        let new = || Channel { are_sends, places: VecDeque::new() };
        let mut channel = self.channels.remove(&key).unwrap_or_else(new);
        while count > 0 && channel.are_sends != are_sends && !channel.places.is_empty() {
            let partners = channel.take(count);
            count -= partners.count();
            if let Places::Recorded(id) = partners {
                self.links.close(id);
            }
            if !matches!(partners, Places::Lost(_)) {
                self.lost_partners += partners.count();
            }
        }
        if count > 0 {
            channel.are_sends = are_sends;
            channel.push(Places::Lost(count));
            self.has_orphans |= is_gone(&self.is_finished, envelope.peer);
        }
        if !channel.places.is_empty() {
            self.channels.insert(key, channel);
        }
    }

    /// Takes a member's next `count` places on a communicator, and returns the first.
    pub fn join(&mut self, rank: u32, communicator: u64, size: u32, count: u64) -> u64 {
        let communicator = self.communicators.entry(communicator).or_default();
        communicator.size = communicator.size.max(size);
        let joined = communicator.joined.entry(rank).or_default();
        std::mem::replace(joined, joined.saturating_add(count))
    }

    pub fn collective(&mut self, end: End, communicator: u64, size: u32) -> LinkId {
        let key = (communicator, self.join(end.0, communicator, size, 1));
        let id = *self.collectives.entry(key).or_insert_with(|| self.links.open());
        self.links.add_end(id, end, false);
        if self.links.get(id).ends.len() >= size as usize {
            self.collectives.remove(&key);
            self.links.close(id);
        }
        id
    }

    /// Notes that a rank, which had not finished, will add no more ends.
    pub fn finish(&mut self, rank: u32) {
        self.is_finished[rank as usize] = true;
        self.unfinished -= 1;
        self.has_orphans = true;
    }

    /// Closes the links whose missing ends are lost, or belong to ranks that have finished.
    pub fn close_hopeless(&mut self) {
        if std::mem::take(&mut self.has_orphans) {
            self.close_orphans();
        }
        self.close_collectives();
        if self.communicators.len() > self.most_communicators {
            // When all members have counted equally far, all can count from zero again.
            self.communicators.retain(|&id, Communicator { size, joined }| {
                joined.len() != *size as usize
                    || joined.values().min() != joined.values().max()
                    || self.collectives.range((id, 0)..=(id, u64::MAX)).next().is_some()
            });
            self.most_communicators = MANY_COMMUNICATORS.max(2 * self.communicators.len());
        }
    }

    fn close_orphans(&mut self) {
        self.channels.retain(|&(from, to, ..), channel| {
            if !is_gone(&self.is_finished, if channel.are_sends { to } else { from }) {
                return true;
            }
            for places in channel.places.iter().filter(|places| !matches!(places, Places::Lost(_)))
            {
                self.unmatched_messages += places.count();
                if let Places::Recorded(id) = *places {
                    self.links.close(id);
                }
            }
            false
        });
    }

    fn close_collectives(&mut self) {
        let mut next = Some(0);
        while let Some((&(id, _), _)) = next.and_then(|id| self.collectives.range((id, 0)..).next())
        {
            next = id.checked_add(1);
            let Communicator { size, joined } = &self.communicators[&id];
            let live = joined.iter().filter(|(rank, _)| !self.is_finished[**rank as usize]);
            // A member that has not shown itself may be any other rank that is still going.
            if joined.len() < *size as usize && live.clone().count() < self.unfinished {
                continue;
            }
            let passed_by_live = live.map(|(_, count)| *count).min().unwrap_or(u64::MAX);
            let passed_by_all = joined.values().min().filter(|_| joined.len() >= *size as usize);
            let passed = self.collectives.range((id, 0)..(id, passed_by_live));
            for (key, link) in passed.map(|(&key, &link)| (key, link)).collect::<Vec<_>>() {
                match passed_by_all.is_some_and(|&count| key.1 < count) {
                    true => self.lost_partners += 1,
                    false => self.unmatched_collectives += 1,
                }
                self.collectives.remove(&key);
                self.links.close(link);
            }
        }
    }

    /// By rank.
    pub fn balances(&self) -> Vec<Balance> {
        let mut balances = vec![Balance::default(); self.is_finished.len()];
        for (&(from, to, ..), channel) in &self.channels {
            let (ahead, behind) = if channel.are_sends { (from, to) } else { (to, from) };
            if !is_gone(&self.is_finished, behind) {
                balances[behind as usize].owes += channel.places.len();
                balances[ahead as usize].is_owed += channel.places.len();
            }
        }
        for &id in self.collectives.values().filter(|&&id| !self.links.is_stranded(id)) {
            let members = self.links.get(id).ends.iter();
            members.for_each(|&(rank, _)| balances[rank as usize].is_early = true);
        }
        balances
    }

    /// After a forced cut, keeps only a count of the messages whose one end it took. Later ends
    /// keep their partners, and a channel that is never received from takes no memory.
    pub fn forget_solved(&mut self) {
        for channel in self.channels.values_mut() {
            for places in std::mem::take(&mut channel.places) {
                match places {
                    Places::Recorded(id) if self.links.is_stranded(id) => {
                        self.links.close(id);
                        channel.push(Places::Solved(1));
                    }
                    other => channel.push(other),
                }
            }
        }
    }
}

fn key(
    rank: u32,
    Envelope { peer, communicator, tag }: Envelope,
    is_send: bool,
) -> (u32, u32, u32, u64) {
    if is_send { (rank, peer, tag, communicator) } else { (peer, rank, tag, communicator) }
}

fn is_gone(is_finished: &[bool], rank: u32) -> bool {
    is_finished.get(rank as usize).is_none_or(|&is_finished| is_finished)
}
