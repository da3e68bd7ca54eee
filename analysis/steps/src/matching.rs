//! Gives each message and collective one link, which its ends share.

use laggard_matching::{Collectives, Ends, Envelope, Lack, Membership, Messages, Side};

use crate::links::{End, LinkId, Links};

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
    messages: Messages<LinkId>,
    collectives: Collectives<LinkId>,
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
            messages: Messages::default(),
            collectives: Collectives::default(),
        }
    }

    pub fn message(&mut self, end: End, envelope: Envelope, side: Side) -> LinkId {
        let mut id = 0;
        let partner = self.messages.meet(envelope.channel(end.0, side), side, || {
            id = self.links.open();
            Some(id)
        });
        match partner {
            None => self.has_orphans |= is_gone(&self.is_finished, envelope.peer),
            Some(Ends::Known(known)) => id = known,
            Some(Ends::Lost(_) | Ends::Forgotten(_)) => id = self.links.open(),
        }
        self.lost_partners += u64::from(matches!(partner, Some(Ends::Lost(_))));
        self.links.add_end(id, end, side == Side::Send);
        if partner.is_some() {
            self.links.close(id);
        }
        id
    }

    pub fn lose_messages(&mut self, rank: u32, envelope: Envelope, side: Side, count: u64) {
        self.messages.lose(envelope.channel(rank, side), side, count, |partners| {
            self.lost_partners += close(partners, &mut self.links);
        });
        self.has_orphans |= is_gone(&self.is_finished, envelope.peer);
    }

    pub fn collective(&mut self, end: End, communicator: u64, size: u32) -> LinkId {
        let (member, mut id) = (Membership { rank: end.0, communicator, size }, 0);
        let whole = self.collectives.join(member, || self.links.open(), |shared| id = *shared);
        self.links.add_end(id, end, false);
        whole.inspect(|&id| self.links.close(id));
        id
    }

    pub fn lose_collectives(&mut self, member: Membership, count: u64) {
        self.collectives.skip(member, count);
    }

    /// Notes that a rank, which had not finished, will add no more ends.
    pub fn finish(&mut self, rank: u32) {
        self.is_finished[rank as usize] = true;
        self.unfinished -= 1;
        self.has_orphans = true;
    }

    /// Closes the links whose missing ends are lost, or belong to ranks that have finished.
    pub fn close_hopeless(&mut self) {
        let is_gone = |rank| is_gone(&self.is_finished, rank);
        if std::mem::take(&mut self.has_orphans) {
            self.messages.abandon(is_gone, |_, ends| {
                self.unmatched_messages += close(ends, &mut self.links);
            });
        }
        self.collectives.abandon(is_gone, self.unfinished, |id, lack| {
            match lack {
                Lack::Record => self.lost_partners += 1,
                Lack::Member => self.unmatched_collectives += 1,
            }
            self.links.close(id);
        });
    }

    /// By rank.
    pub fn balances(&self) -> Vec<Balance> {
        let mut balances = vec![Balance::default(); self.is_finished.len()];
        for (channel, side, ends) in self.messages.under_way() {
            let (ahead, behind) = (channel.rank(side), channel.rank(side.other()));
            if !is_gone(&self.is_finished, behind) {
                balances[behind as usize].owes += ends.len();
                balances[ahead as usize].is_owed += ends.len();
            }
        }
        for &id in self.collectives.under_way().filter(|&&id| !self.links.is_stranded(id)) {
            let members = self.links.get(id).ends.iter();
            members.for_each(|&(rank, _)| balances[rank as usize].is_early = true);
        }
        balances
    }

    /// After a forced cut, keeps only a count of the messages whose one end it took.
    pub fn forget_solved(&mut self) {
        self.messages.forget(|&id| {
            let is_solved = self.links.is_stranded(id);
            if is_solved {
                self.links.close(id);
            }
            is_solved
        });
    }
}

/// Notes that these ends get no partner. Returns how many of them were recorded.
fn close(ends: Ends<LinkId>, links: &mut Links) -> u64 {
    match ends {
        Ends::Known(id) => links.close(id),
        Ends::Lost(_) => return 0,
        Ends::Forgotten(_) => {}
    }
    ends.count()
}

/// A rank beyond the job counts as one that has finished.
fn is_gone(is_finished: &[bool], rank: u32) -> bool {
    is_finished.get(rank as usize).is_none_or(|&is_finished| is_finished)
}
