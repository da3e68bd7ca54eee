//! How many of a job's processes live on a host, over time.

use std::collections::BTreeMap;

/// A start and an end, since 1970.
pub(super) type Period = (u64, u64);

/// For each time at which the number changes: the share of one process summed up to then, and the
/// number from then on.
pub(super) struct Presence(Vec<(u64, f64, i64)>);

fn share(ns: u64, living: i64) -> f64 {
    if living > 0 { ns as f64 / living as f64 } else { 0.0 }
}

impl Presence {
    pub fn of(lives: impl Iterator<Item = Period>) -> Self {
        let mut steps: BTreeMap<u64, i64> = BTreeMap::new();
        for (start_ns, end_ns) in lives {
            *steps.entry(start_ns).or_default() += 1;
            *steps.entry(end_ns).or_default() -= 1;
        }
        let mut last = (0, 0.0, 0);
        let accrue = |(time_ns, step): (u64, i64)| {
            last = (time_ns, last.1 + share(time_ns - last.0, last.2), last.2 + step);
            last
        };
        Self(steps.into_iter().map(accrue).collect())
    }

    fn sum(&self, until_ns: u64) -> f64 {
        let before = self.0[..self.0.partition_point(|it| it.0 <= until_ns)].last();
        before.map_or(0.0, |&(time_ns, sum, living)| sum + share(until_ns - time_ns, living))
    }

    /// The mean of one over the number that lived.
    pub fn share(&self, (start_ns, end_ns): Period) -> f64 {
        (self.sum(end_ns) - self.sum(start_ns)) / end_ns.saturating_sub(start_ns).max(1) as f64
    }

    /// The time in which any lived.
    pub fn lived_ns(&self) -> u64 {
        self.0.windows(2).filter(|it| it[0].2 > 0).map(|it| it[1].0 - it[0].0).sum()
    }
}
