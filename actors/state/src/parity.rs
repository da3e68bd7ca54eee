//! XOR parity, as in RAID 5.
//!
//! Each of a set's N members cuts its file into N - 1 chunks, and gives one to each other member: the first
//! to the next, and so on round the set. A member's parity is the XOR of those that it is given.

use std::fs::File;
use std::ops::Range;
use std::os::unix::fs::FileExt;

use anyhow::{Context, Result};

use crate::part::{Content, Header, SLICE, Writer};
use crate::places::Places;
use crate::ranks::Ranks;
use crate::sets::Set;

/// A set's members, each with the length of its file.
pub struct Layout<'a>(pub &'a [(usize, u64)]);

impl Layout<'_> {
    /// The bytes of one member's file that go to another. Later chunks may be short, or empty.
    pub fn chunk(&self, owner: usize, holder: usize) -> Range<u64> {
        let count = self.0.len();
        let size = self.0.iter().map(|it| it.1).max().unwrap_or(0).div_ceil(count as u64 - 1);
        let start = size * ((holder + count - owner - 1) % count) as u64;
        start.min(self.0[owner].1)..(start + size).min(self.0[owner].1)
    }

    /// The places of the other members, from the next one on.
    pub fn after(&self, place: usize) -> impl Iterator<Item = usize> + use<> {
        let count = self.0.len();
        (1..count).map(move |shift| (place + shift) % count)
    }

    fn parity_bytes(&self, holder: usize) -> u64 {
        self.after(holder).map(|owner| length(&self.chunk(owner, holder))).max().unwrap_or(0)
    }
}

pub fn length(range: &Range<u64>) -> u64 {
    range.end - range.start
}

/// How many of a range's bytes are in its slice that begins `offset` into it.
pub fn in_slice(range: &Range<u64>, offset: u64) -> usize {
    length(range).saturating_sub(offset).min(SLICE as u64) as usize
}

pub fn xor(sum: &mut [u8], more: &[u8]) {
    sum.iter_mut().zip(more).for_each(|(sum, more)| *sum ^= more);
}

/// Writes this rank's parity for a set, unsynced. `own` is its part, `like` that part's header, and `lengths`
/// every rank's. The outer error is MPI's.
pub fn encode(
    (ranks, places): (&Ranks, &Places),
    set: &Set,
    (own, like): (&File, &Header),
    lengths: &[u64],
) -> Result<Result<File>> {
    let mut members: Vec<_> = set.members.iter().map(|rank| (*rank, lengths[*rank])).collect();
    members.last_mut().filter(|_| set.has_helper).into_iter().for_each(|helper| helper.1 = 0);
    let (layout, count) = (Layout(&members), members.len());
    let place = set.members.iter().position(|it| *it == ranks.own).context("it is in the set")?;
    let (bytes, path) = (layout.parity_bytes(place), places.parity(like.id, set.number, place));
    let content = Content::Parity { members: members.clone(), place, bytes };
    places.prepare(&path);
    let mut writer = Writer::create(&path, &Header { content, ..like.clone() });

    let longest = (0..count).map(|it| layout.parity_bytes(it)).max().unwrap_or(0);
    let [mut sum, mut sent, mut received] = [(); 3].map(|()| vec![0; SLICE]);
    for offset in (0..longest).step_by(SLICE) {
        let sum = &mut sum[..in_slice(&(0..bytes), offset)];
        for shift in 1..count {
            let (to, from) = ((place + shift) % count, (place + count - shift) % count);
            let given = layout.chunk(place, to);
            let sent = &mut sent[..in_slice(&given, offset)];
            let taken = in_slice(&layout.chunk(from, place), offset);
            if let Err(error) = own.read_exact_at(sent, given.start + offset) {
                writer = Err(error.into());
            }
            // The first chunk is the sum so far.
            let room = if shift == 1 { &mut sum[..taken] } else { &mut received[..taken] };
            ranks.exchange(Some((members[to].0, sent)), Some((members[from].0, room)))?;
            if shift == 1 { sum[taken..].fill(0) } else { xor(sum, &received[..taken]) }
        }
        writer = writer.and_then(|mut it| it.write(sum).map(|()| it));
    }
    Ok(writer.and_then(Writer::finish).with_context(|| format!("cannot write {}", path.display())))
}
