//! Pairs the ends of messages and collectives by counting, so that times play no part.
//!
//! By the time a channel's k-th receive has completed, k of its sends have begun. That holds
//! whichever send it truly matched, so posting order does not matter, and channels may be lumped.

use laggard_matching::{Channel, Collectives, Ends, Membership, Messages, Side};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use crate::evidence::{Evidence, Visit};

/// What a rank did, for the analyst of the receiver or of the communicator.
#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    End(Channel, Side, i64),
    LostEnds(Channel, Side, u64),
    /// With its entry and exit.
    Member(Membership, i64, i64),
    Skipped(Membership, u64),
}

pub(crate) struct Pairing {
    pub evidence: Evidence,
    /// Each end leaves its time.
    messages: Messages<i64>,
    /// The members so far, each with its entry and exit.
    collectives: Collectives<Vec<Visit>>,
    hubs: FxHashMap<u64, Vec<u32>>,
}

impl Pairing {
    pub fn new(domains: usize) -> Self {
        let (messages, collectives, hubs) = Default::default();
        Self { evidence: Evidence::new(domains), messages, collectives, hubs }
    }

    /// `domains` are by rank. `release` gets the rank of each time that no longer waits for a partner's.
    pub fn take(&mut self, step: Step, domains: &[u32], mut release: impl FnMut(u32)) {
        match step {
            Step::End(channel, side, ns) => {
                let Some(partner) = self.messages.meet(channel, side, || Some(ns)) else { return };
                release(channel.rank(side));
                if let Ends::Known(other_ns) = partner {
                    release(channel.rank(side.other()));
                    let (sent, received) =
                        if side == Side::Send { (ns, other_ns) } else { (other_ns, ns) };
                    let [from, to] =
                        [channel.sender, channel.receiver].map(|it| domains[it as usize]);
                    self.evidence.precedes((from, sent), (to, received));
                }
            }
            Step::LostEnds(channel, side, count) => {
                self.messages.lose(channel, side, count, |partners| {
                    if let Ends::Known(_) = partners {
                        release(channel.rank(side.other()));
                    }
                })
            }
            Step::Member(member, enter, exit) => {
                let visit = (member.rank, enter, exit);
                if let Some(members) =
                    self.collectives.join(member, Vec::new, |all| all.push(visit))
                {
                    members.iter().for_each(|(rank, ..)| release(*rank));
                    self.close(member.communicator, members, domains);
                }
            }
            Step::Skipped(member, count) => _ = self.collectives.skip(member, count),
        }
    }

    fn close(&mut self, communicator: u64, mut members: Vec<Visit>, domains: &[u32]) {
        members.iter_mut().for_each(|(rank, ..)| *rank = domains[*rank as usize]);
        self.evidence.synchronised(members, self.hubs.entry(communicator).or_default());
    }

    /// Drops the times that wait, and keeps the counts. Some of a collective's members say as much
    /// about one another as all would.
    pub fn forget(&mut self, domains: &[u32]) {
        for (communicator, members) in self.collectives.forget() {
            self.close(communicator, members, domains);
        }
        self.messages.forget(|_| true);
    }
}
