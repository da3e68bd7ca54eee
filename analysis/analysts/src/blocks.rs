//! Which analyst has which ranks. Neighbours mostly have close numbers, so each gets a run of them.

use std::ops::Range;

/// A job's ranks, as one analyst sees them divided.
#[derive(Clone, Copy, Debug, Default)]
pub struct Blocks {
    ranks: u32,
    /// The length of each block but the last ones.
    length: u32,
    number: usize,
    first: u32,
    end: u32,
}

impl Blocks {
    pub(crate) fn new(ranks: u32, number: usize, count: usize) -> Self {
        let length = ranks.div_ceil(count as u32).max(1);
        let start_of = |number: usize| length.saturating_mul(number as u32).min(ranks);
        Self { ranks, length, number, first: start_of(number), end: start_of(number + 1) }
    }

    /// The size of the job.
    #[inline]
    pub fn ranks(&self) -> u32 {
        self.ranks
    }

    /// This analyst's ranks, which may be none.
    #[inline]
    pub fn own(&self) -> Range<u32> {
        self.first..self.end
    }

    /// The place of one of them, among them.
    #[inline]
    pub fn place(&self, rank: u32) -> usize {
        (rank - self.first) as usize
    }

    /// The analyst that has a rank. One beyond the job is nobody else's.
    #[inline]
    pub fn analyst_of(&self, rank: u32) -> usize {
        self.other_analyst_of(rank).unwrap_or(self.number)
    }

    /// The same, unless it is this one.
    #[inline]
    pub fn other_analyst_of(&self, rank: u32) -> Option<usize> {
        (!self.own().contains(&rank) && rank < self.ranks).then(|| (rank / self.length) as usize)
    }
}
