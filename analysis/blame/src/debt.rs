//! Delay that a timeline carries, by where it came from.
//!
//! A timeline that runs long owes its own excess. One that waits takes on the debt of whoever it
//! waited for, and passes it on to those who wait for it in turn. A message, a task dependence and a
//! nested team's join are all edges of that sort.

use smallvec::SmallVec;

use crate::scale;
use crate::thresholds::{DEBTS, NEWEST_DEBTS};

/// Amounts by source, of which the smallest makes room. The first `INLINE` need no allocation.
#[derive(Clone)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Debt<Source, const INLINE: usize> {
    entries: SmallVec<[(Source, u64); INLINE]>,
}

impl<Source, const INLINE: usize> Default for Debt<Source, INLINE> {
    fn default() -> Self {
        Self { entries: SmallVec::new() }
    }
}

impl<Source: Clone + PartialEq, const INLINE: usize> Debt<Source, INLINE> {
    /// Each source with its nanoseconds.
    pub fn entries(&self) -> &[(Source, u64)] {
        &self.entries
    }

    /// Their sum.
    pub fn total_ns(&self) -> u64 {
        self.entries.iter().map(|(_, amount_ns)| *amount_ns).fold(0, u64::saturating_add)
    }

    /// Adds to a source's amount.
    pub fn add(&mut self, source: Source, amount_ns: u64) {
        match self.entries.iter_mut().find(|(known, _)| *known == source) {
            Some((_, known_ns)) => *known_ns = known_ns.saturating_add(amount_ns),
            None if amount_ns > 0 => self.push(source, amount_ns, 0),
            None => {}
        }
    }

    /// The same for a debt that is kept oldest first. The source becomes the newest, and so is safe
    /// from larger ones for a while.
    pub fn renew(&mut self, source: Source, amount_ns: u64) {
        let known = self.entries.iter().rposition(|(known, _)| *known == source);
        let known_ns = known.map_or(0, |at| self.entries.remove(at).1);
        self.push(source, known_ns.saturating_add(amount_ns), NEWEST_DEBTS.get());
    }

    fn push(&mut self, source: Source, amount_ns: u64, safe: usize) {
        self.entries.push((source, amount_ns));
        if self.entries.len() > DEBTS.get() {
            let exposed = 0..self.entries.len().saturating_sub(safe);
            self.entries.remove(exposed.min_by_key(|&at| self.entries[at].1).unwrap_or(0));
        }
    }

    /// Takes on `amount_ns` of another debt, in its proportions.
    pub fn inherit(&mut self, other: &Self, amount_ns: u64) {
        for (source, part_ns) in other.split(amount_ns) {
            self.add(source, part_ns);
        }
    }

    /// Divides `amount_ns` among the sources, in proportion.
    pub fn split(&self, amount_ns: u64) -> impl Iterator<Item = (Source, u64)> {
        let total_ns = self.total_ns();
        let parts = self.entries.iter();
        parts.map(move |(source, part_ns)| (source.clone(), scale(amount_ns, *part_ns, total_ns)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sources(add: fn(&mut Debt<u64, 2>, u64, u64)) -> Vec<u64> {
        let mut debt = Debt::default();
        (0..12).for_each(|source| add(&mut debt, source, 100 - source));
        add(&mut debt, 0, 1);
        debt.entries().iter().map(|(source, _)| *source).collect()
    }

    #[test]
    fn a_full_debt_keeps_the_largest_and_if_asked_the_newest() {
        assert_eq!(sources(Debt::add), [0, 1, 2, 3, 4, 5, 6, 7]);
        assert_eq!(sources(Debt::renew), [1, 2, 3, 4, 9, 10, 11, 0]);
    }
}
