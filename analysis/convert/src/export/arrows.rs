//! Gives both ends of each message the same number, a rank at a time.
//!
//! A channel's k-th send goes with its k-th posted receive, so an end needs only to know its k.
//! `laggard_matching` would hold every end until its partner came, which is a whole rank here.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::Path;

use anyhow::Result;
use laggard_record::{Communication, Operation};
use rustc_hash::FxHashMap;

use super::sorter::Sorter;

/// A send, at the start of its call; or a receive, at the end of the call that completed it.
pub struct End {
    pub message: u64,
    pub timeline: u32,
    pub time_ns: u64,
    pub peer: u64,
    pub tag: u64,
    pub bytes: Option<u64>,
}

/// Peer, communicator, tag, place in the order of matching, `lost` plus one, timeline, time, and
/// bytes plus one.
type EndRecord = [u64; 8];

/// Two of these are filled while the calls themselves are sorted, so each holds less.
const HELD_BYTES: usize = 2 << 20;

/// Gathers a rank's sends or its receives.
pub struct Ends {
    wanted: Operation,
    sorter: Sorter<8>,
    /// The rows so far.
    place: u64,
    /// The place of each request that is posted and not yet complete.
    posted: FxHashMap<u64, u64>,
}

impl Ends {
    pub fn new(wanted: Operation, directory: &Path) -> Self {
        let sorter = Sorter::holding(HELD_BYTES, directory);
        Self { wanted, sorter, place: 0, posted: FxHashMap::default() }
    }

    /// Takes every row of the rank, in order.
    pub fn add(&mut self, row: &Communication) -> Result<()> {
        self.place += 1;
        let is_send = self.wanted == Operation::Send;
        let order = match (row.operation, row.request.filter(|_| !is_send)) {
            (Operation::Post, Some(request)) => self.posted.insert(request, self.place),
            (Operation::Receive | Operation::Cancel, Some(request)) => self.posted.remove(&request),
            _ => None,
        };
        let channel = row.peer.zip(row.communicator).zip(row.tag);
        let Some(((peer, communicator), tag)) = channel.filter(|_| row.operation == self.wanted)
        else {
            return Ok(());
        };
        let time_ns = if is_send { row.start_ns } else { row.end_ns() };
        let (peer, timeline) = (peer.0.into(), row.timeline.0.into());
        let [lost, bytes] = [row.lost, row.bytes].map(|it| it.map_or(0, |it| it + 1));
        let order = order.unwrap_or(self.place);
        let record: EndRecord = [peer, communicator, tag, order, lost, timeline, time_ns, bytes];
        Ok(self.sorter.push(record)?)
    }

    /// Visits them by channel.
    pub fn visit(
        self,
        (world, rank): (usize, u32),
        mut visit: impl FnMut(End) -> Result<()>,
    ) -> Result<()> {
        let (mut sorted, mut channel, mut count) = (self.sorter.finish()?, None, 0u64);
        while let Some(record) = sorted.pop()? {
            let [peer, communicator, tag, _, lost, timeline, time_ns, bytes] = record;
            let own = u64::from(rank);
            let pair = if self.wanted == Operation::Send { (own, peer) } else { (peer, own) };
            if channel.replace((pair, communicator, tag)) != channel {
                count = 0;
            }
            // Those whose records were lost keep their places.
            count = count.saturating_add(lost.checked_sub(1).unwrap_or(1));
            if lost == 0 {
                let mut hasher = DefaultHasher::new();
                (world, channel, count).hash(&mut hasher);
                let (timeline, bytes) = (timeline as u32, bytes.checked_sub(1));
                visit(End { message: hasher.finish(), timeline, time_ns, peer, tag, bytes })?;
            }
        }
        Ok(())
    }
}
