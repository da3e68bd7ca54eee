//! Who is waiting in which call, and for whom, at the end of the files.

use std::collections::BTreeSet;

use laggard_record::{Communication, Operation};
use rustc_hash::FxHashMap;

/// Requests, peers and communicators that are followed for one rank.
const MAX_FOLLOWED: usize = 1 << 14;
/// A rank whose last poll is this close to its last flush is still polling.
const POLL_GAP_NS: u64 = 500_000_000;

/// What one rank has begun, and not finished.
#[derive(Default)]
pub struct Outstanding {
    /// Each request's row and, for a collective, how many came before it.
    requests: FxHashMap<u64, (Communication, u64)>,
    /// By communicator, the collectives that it has begun.
    collectives: FxHashMap<u64, u64>,
    /// By peer.
    sent: FxHashMap<u32, u64>,
    received: FxHashMap<u32, u64>,
    /// Its last call. A run of polls reaches back to the first of them.
    pub last: Option<Communication>,
}

impl Outstanding {
    pub fn note(&mut self, rows: &[Communication]) {
        for row in rows.iter().filter(|row| !row.operation.is_part()) {
            let (count, mut before) = (row.lost.unwrap_or(1), 0);
            let counter = match (row.operation, row.peer, row.communicator) {
                (Operation::Send, Some(peer), _) => Some(self.sent.entry(peer.0).or_default()),
                (Operation::Receive, Some(peer), _) => {
                    Some(self.received.entry(peer.0).or_default())
                }
                (Operation::Join, _, Some(id)) if self.collectives.len() < MAX_FOLLOWED => {
                    self.collectives.insert(id, 0);
                    None
                }
                (operation, _, Some(id)) if operation.is_collective() => {
                    self.collectives.get_mut(&id)
                }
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
pub struct Standing<'a> {
    pub outstanding: &'a Outstanding,
    pub calls: Vec<Communication>,
    /// The function of each.
    pub functions: Vec<Option<String>>,
}

/// The ranks that `call` of `rank` waits for, and whether any sender would do instead.
pub fn awaited(
    rank: u32,
    call: &Communication,
    ranks: &[Option<Standing>],
) -> (BTreeSet<u32>, bool) {
    let standing = |rank: u32| ranks.get(rank as usize).and_then(Option::as_ref);
    let Some(own) = standing(rank).map(|own| own.outstanding) else { return Default::default() };
    let begun =
        |rank: &Outstanding, row: &Communication| rank.collectives.get(&row.communicator?).copied();
    let mut rows: Vec<(Communication, u64)> = match call.operation {
        Operation::Done | Operation::Poll => own.requests.values().copied().collect(),
        _ => vec![(*call, begun(own, call).unwrap_or(0))],
    };
    // A wait for several is held up by the receives that have not been sent, if there are any.
    let posted = |peer| {
        rows.iter().filter(|(row, _)| (row.operation, row.peer) == (Operation::Post, peer)).count()
            as u64
    };
    let is_unsent = |row: &Communication| {
        let Some(peer) = row.peer.map(|peer| peer.0) else { return true };
        let sent = standing(peer).and_then(|peer| peer.outstanding.sent.get(&rank));
        sent.copied().unwrap_or(0).saturating_sub(own.received.get(&peer).copied().unwrap_or(0))
            < posted(row.peer)
    };
    let unsent: Vec<_> = rows
        .iter()
        .filter(|(row, _)| row.operation == Operation::Post && is_unsent(row))
        .copied()
        .collect();
    if !unsent.is_empty() {
        rows = unsent;
    }

    // Members in different collectives will never meet.
    let named = standing(rank)
        .and_then(|own| own.calls.iter().zip(&own.functions).find(|(its, _)| *its == call));
    let function = named.map(|(_, function)| function).filter(|_| call.operation.is_collective());
    let (mut awaited, mut takes_any) = (BTreeSet::new(), false);
    for (row, before) in &rows {
        let is_in = |other: &Standing| {
            let is_alike = |its: &Communication| {
                (its.communicator, its.operation) == (row.communicator, row.operation)
            };
            other
                .calls
                .iter()
                .zip(&other.functions)
                .any(|(its, name)| is_alike(its) && function.is_none_or(|ours| ours == name))
        };
        let has_come = |other: &Standing| {
            begun(other.outstanding, row)
                .is_none_or(|count| count > *before || (count == *before && is_in(other)))
        };
        let absent = |has_come: &dyn Fn(&Standing) -> bool| -> Vec<u32> {
            (0..)
                .zip(ranks)
                .filter(|(_, other)| other.as_ref().is_some_and(|other| !has_come(other)))
                .map(|(number, _)| number)
                .collect()
        };
        match (row.operation, row.peer) {
            (Operation::Post | Operation::Send, Some(peer)) => _ = awaited.insert(peer.0),
            (Operation::Post, None) => takes_any = true,
            (Operation::FromRoot, Some(root))
                if standing(root.0).is_none_or(|root| !has_come(root)) =>
            {
                _ = awaited.insert(root.0)
            }
            (Operation::Finalize, _) => awaited.extend(absent(&|other| {
                is_in(other)
                    || other
                        .outstanding
                        .last
                        .is_some_and(|last| last.operation == Operation::Finalize)
            })),
            (operation, _) if operation.is_collective() => awaited.extend(absent(&has_come)),
            _ => {}
        }
    }
    (awaited, takes_any)
}
