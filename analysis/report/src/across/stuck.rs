//! Who is waiting in which call, and for whom, at the end of the files.

use std::collections::BTreeSet;

use laggard_matching::Channel;
use laggard_record::{Communication, Operation};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::Stuck;

/// Requests and communicators that are followed for one rank.
const MAX_FOLLOWED: usize = 1 << 14;
/// A rank whose last poll is this close to its last flush is still polling.
const POLL_GAP_NS: u64 = 500_000_000;

/// What one rank has begun, and not finished.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outstanding {
    /// By request.
    requests: FxHashMap<u64, Begun>,
    /// By communicator, the collectives that it has begun.
    collectives: FxHashMap<u64, u64>,

    /// Its last call. A run of polls reaches back to the first of them.
    pub last: Option<Communication>,
}

impl Outstanding {
    pub fn note(&mut self, rows: &[Communication]) {
        for row in rows.iter().filter(|row| !row.operation.is_part()) {
            let (count, mut before) = (row.lost.unwrap_or(1), 0);
            let counter = match (row.operation, row.communicator) {
                (Operation::Join, Some(id)) if self.collectives.len() < MAX_FOLLOWED => {
                    self.collectives.insert(id, 0);
                    None
                }
                (operation, Some(id)) if operation.is_collective() => self.collectives.get_mut(&id),
                _ => None,
            };
            if let Some(counter) = counter {
                before = std::mem::replace(counter, counter.saturating_add(count));
            }
            match (row.operation, row.request) {
                (Operation::Receive | Operation::Done | Operation::Cancel, Some(id)) => {
                    _ = self.requests.remove(&id)
                }
                (_, Some(id)) if self.requests.len() < MAX_FOLLOWED => {
                    _ = self.requests.insert(id, (*row, before))
                }
                _ => {}
            }
            let is_poll = |row: &Communication| row.operation == Operation::Poll;
            let start_ns = self
                .last
                .filter(|last| is_poll(last) && is_poll(row))
                .map_or(row.start_ns, |last| last.start_ns);
            self.last = Some(Communication {
                start_ns,
                duration_ns: row.end_ns().saturating_sub(start_ns),
                ..*row
            });
        }
    }

    /// The polling that went on until the flush at `now_ns`.
    pub fn polling(&self, now_ns: u64) -> Option<Communication> {
        self.last.filter(|last| {
            last.operation == Operation::Poll && now_ns.saturating_sub(last.end_ns()) < POLL_GAP_NS
        })
    }
}

/// One rank, with the calls that its threads are in.
#[derive(Serialize, Deserialize)]
pub struct Standing {
    pub outstanding: Outstanding,
    /// Whether it has made calls since its last row, whose counts it has yet to write.
    pub is_in_gap: bool,
    pub calls: Vec<Communication>,
    /// Each as it is reported, if it has a name; and its last call, if it is in none.
    pub entries: Vec<Option<Stuck>>,
    pub outside: Option<Stuck>,
    /// Counts of the messages that were sent to it, and that it has not received.
    pub unreceived: Vec<(Channel, u64)>,
}

/// A request or a blocking call and, for a collective, how many the rank had begun before it.
type Begun = (Communication, u64);

/// Whom a call waits for.
#[derive(Default)]
pub struct Awaited {
    pub ranks: BTreeSet<u32>,
    /// Whether any sender would do instead.
    pub takes_any: bool,
}

impl Standing {
    /// That of each call.
    fn functions(&self) -> impl Iterator<Item = Option<&str>> {
        self.entries.iter().map(|entry| Some(entry.as_ref()?.call.trim_end_matches("_c")))
    }

    /// How many collectives it has begun on a row's communicator. `None` if it is no member.
    fn collectives_on(&self, row: &Communication) -> Option<u64> {
        self.outstanding.collectives.get(&row.communicator?).copied()
    }

    /// What may hold a call up. For a wait, that is the receives that have not been sent, if there are any.
    fn holding_up(&self, call: &Communication) -> Vec<Begun> {
        let all: Vec<Begun> = match call.operation {
            Operation::Done | Operation::Poll => {
                self.outstanding.requests.values().copied().collect()
            }
            _ => vec![(*call, self.collectives_on(call).unwrap_or(0))],
        };
        let posts = || all.iter().filter(|(row, _)| row.operation == Operation::Post);
        let envelope = |row: &Communication| (row.peer, row.communicator, row.tag);
        let is_unsent = |(post, _): &&Begun| {
            let alike = posts().filter(|(row, _)| envelope(row) == envelope(post));
            self.sent_for(post) < alike.count() as u64
        };
        let unsent: Vec<Begun> = posts().filter(is_unsent).copied().collect();
        if unsent.is_empty() { all } else { unsent }
    }

    /// The messages that a posted receive could take. None, if it has not named a sender.
    fn sent_for(&self, post: &Communication) -> u64 {
        let fits = |channel: &Channel| {
            post.peer.is_some_and(|peer| peer.0 == channel.sender)
                && post.communicator == Some(channel.communicator)
                && post.tag.is_none_or(|tag| tag == u64::from(channel.tag))
        };
        let fitting = self.unreceived.iter().filter(|(channel, _)| fits(channel));
        fitting.fold(0, |sum, (_, count)| sum.saturating_add(*count))
    }

    /// Whether a thread is in a call like `row`, and in its function if that is given. Members in different ones will
    /// never meet.
    fn is_in(&self, row: &Communication, function: Option<&str>) -> bool {
        self.calls.iter().zip(self.functions()).any(|(call, name)| {
            (call.communicator, call.operation) == (row.communicator, row.operation)
                && (function.is_none() || function == name)
        })
    }
}

/// Whom `call` of `own` waits for.
pub fn awaited(own: &Standing, call: &Communication, ranks: &[Option<Box<Standing>>]) -> Awaited {
    let named = own.calls.iter().zip(own.functions()).find(|(its, _)| *its == call);
    let function =
        named.and_then(|(_, function)| function).filter(|_| call.operation.is_collective());
    let mut awaited = Awaited::default();
    for (row, before) in own.holding_up(call) {
        let has_come = |other: &Standing| match row.operation {
            Operation::Finalize => {
                let last = other.outstanding.last;
                other.is_in(&row, function) || last.is_some_and(|it| it.operation == row.operation)
            }
            _ => other.collectives_on(&row).is_none_or(|count| {
                count > before || (count == before && other.is_in(&row, function))
            }),
        };
        let standing = |rank: u32| ranks.get(rank as usize).and_then(Option::as_deref);
        let absent =
            (0..ranks.len() as u32).filter(|&it| standing(it).is_some_and(|it| !has_come(it)));
        match (row.operation, row.peer) {
            (Operation::Post | Operation::Send, Some(peer)) => _ = awaited.ranks.insert(peer.0),
            (Operation::Post, None) => awaited.takes_any = true,
            (Operation::FromRoot, Some(root)) if !standing(root.0).is_some_and(has_come) => {
                awaited.ranks.insert(root.0);
            }
            (operation, _) if operation.is_collective() || operation == Operation::Finalize => {
                awaited.ranks.extend(absent)
            }
            _ => {}
        }
    }
    awaited
}
