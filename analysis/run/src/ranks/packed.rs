//! Rows that wait their turn, in a tenth of their size, so that thousands of ranks can each hold a
//! whole batch. Each is a mask of the fields that differ from the row before, and their differences.

use laggard_record::{Communication, ContextId, Operation, RankId, TimelineId};

const FIELDS: usize = 19;

#[derive(Default)]
pub struct Packed {
    bytes: Vec<u8>,
    at: usize,
    last: [u64; FIELDS],
}

impl Packed {
    pub fn new(rows: &[Communication]) -> Self {
        let (mut bytes, mut last) = (Vec::new(), [0; FIELDS]);
        for fields in rows.iter().map(fields) {
            let changed = || (0..FIELDS).filter(|&at| fields[at] != last[at]);
            put(&mut bytes, changed().map(|at| 1 << at).sum());
            for difference in changed().map(|at| fields[at].wrapping_sub(last[at]) as i64) {
                put(&mut bytes, (difference << 1 ^ difference >> 63) as u64);
            }
            last = fields;
        }
        bytes.shrink_to_fit();
        Self { bytes, ..Self::default() }
    }

    fn take(&mut self) -> Option<u64> {
        let mut value = 0;
        for shift in (0..64).step_by(7) {
            let byte = *self.bytes.get(self.at)?;
            self.at += 1;
            value |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                break;
            }
        }
        Some(value)
    }
}

impl Iterator for Packed {
    type Item = Communication;

    fn next(&mut self) -> Option<Communication> {
        let mut mask = self.take()?;
        while mask != 0 {
            let (at, zigzag) = (mask.trailing_zeros() as usize, self.take()?);
            self.last[at] = self.last[at].wrapping_add(zigzag >> 1 ^ (zigzag & 1).wrapping_neg());
            mask &= mask - 1;
        }
        Some(row(self.last))
    }
}

fn put(bytes: &mut Vec<u8>, mut value: u64) {
    while value >= 0x80 {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
}

/// Those that change most come first, which keeps the mask short. Null is 0.
fn fields(row: &Communication) -> [u64; FIELDS] {
    let known = |value: Option<u64>| value.map_or(0, |value| value.saturating_add(1));
    let context = |id: Option<ContextId>| known(id.map(|id| id.0.into()));
    [
        row.start_ns,
        row.duration_ns,
        row.context.0.into(),
        row.operation as u64,
        known(row.peer.map(|rank| rank.0.into())),
        known(row.request),
        known(row.tag),
        known(row.bytes),
        known(row.communicator),
        known(row.size),
        context(row.around),
        row.follows_region.into(),
        row.timeline.0.into(),
        row.thread.into(),
        known(row.lost),
        known(row.polls),
        known(row.inside_ns),
        context(row.workshare),
        known(row.outer_thread),
    ]
}

fn row(fields: [u64; FIELDS]) -> Communication {
    let known = |at: usize| fields[at].checked_sub(1);
    let context = |at: usize| known(at).map(|id| ContextId(id as u32));
    Communication {
        start_ns: fields[0],
        duration_ns: fields[1],
        context: ContextId(fields[2] as u32),
        operation: Operation::ALL[fields[3] as usize],
        peer: known(4).map(|rank| RankId(rank as u32)),
        request: known(5),
        tag: known(6),
        bytes: known(7),
        communicator: known(8),
        size: known(9),
        around: context(10),
        follows_region: fields[11] != 0,
        timeline: TimelineId(fields[12] as u32),
        thread: fields[13] as u32,
        lost: known(14),
        polls: known(15),
        inside_ns: known(16),
        workshare: context(17),
        outer_thread: known(18),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_field_comes_back() {
        let distinct = row(std::array::from_fn(|at| if at == 11 { 1 } else { at as u64 + 2 }));
        let rows = [
            distinct,
            Communication::default(),
            Communication { start_ns: u64::MAX, ..distinct },
            distinct,
        ];
        assert_eq!(Packed::new(&rows).collect::<Vec<_>>(), rows);
    }
}
