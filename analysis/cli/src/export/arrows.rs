//! Gives both ends of each message the same number, a rank at a time.
//!
//! A channel's k-th send goes with its k-th posted receive, so an end needs only to know its k.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use laggard_record::Operation;
use rustc_hash::FxHashMap;

use super::sorter::Sorter;
use super::source::Source;
use crate::ranks::Calls;

/// A send, at the start of its call; or a receive, at the end of the call that completed it.
pub struct End {
    pub message: u64,
    pub timeline: u32,
    pub time_ns: u64,
    pub peer: u64,
    pub tag: u64,
    pub bytes: Option<u64>,
}

/// Visits a rank's sends or its receives, by channel.
pub fn ends(
    source: &Source,
    process: &str,
    (world, rank): (usize, u32),
    wanted: Operation,
    mut visit: impl FnMut(End) -> Result<()>,
) -> Result<()> {
    let (mut calls, mut sorter) = (Calls::new(process, 64), Sorter::new(source.draft.path()));
    let (mut place, mut posted) = (0, FxHashMap::default());
    while let Some(rows) = calls.next(&source.run)? {
        source.draft.check_signals()?;
        for row in rows {
            place += 1;
            let order = match (row.operation, row.request) {
                (Operation::Post, Some(request)) => posted.insert(request, place),
                (Operation::Receive | Operation::Cancel, Some(request)) => posted.remove(&request),
                _ => None,
            };
            let channel = row.peer.zip(row.communicator).zip(row.tag);
            let Some(((peer, communicator), tag)) = channel.filter(|_| row.operation == wanted)
            else {
                continue;
            };
            let time_ns = if wanted == Operation::Send { row.start_ns } else { row.end_ns() };
            let (peer, timeline) = (peer.0.into(), row.timeline.0.into());
            let [lost, bytes] = [row.lost, row.bytes].map(|it| it.map_or(0, |it| it + 1));
            let order = order.unwrap_or(place);
            sorter.push([peer, communicator, tag, order, lost, timeline, time_ns, bytes])?;
        }
    }
    let (mut sorted, mut channel, mut count) = (sorter.finish()?, None, 0u64);
    while let Some([peer, communicator, tag, _, lost, timeline, time_ns, bytes]) = sorted.pop()? {
        source.draft.check_signals()?;
        let own = u64::from(rank);
        let pair = if wanted == Operation::Send { (own, peer) } else { (peer, own) };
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
