//! Each rank's delays over the run, and groups of ranks in which those are alike, so that many read as a few.

use laggard_blame::thresholds::DISTINCT_PART;
use serde::{Deserialize, Serialize};

use crate::{add, total};

/// The periods in which a rank's delays are summed. Their length doubles as needed.
const PERIODS: usize = 32;
const MAX_GROUPS: usize = 6;

/// The delays of one rank that others waited for, by when they began.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Curve {
    /// It ends with the last period that has any.
    sums_ns: Vec<u64>,
    /// A period is 2 to this power nanoseconds long.
    shift: u32,
}

impl Curve {
    /// Takes a delay that began so long into the job.
    #[inline]
    pub fn add(&mut self, time_ns: u64, delay_ns: u64) {
        self.widen(shift_for(time_ns));
        let at = (time_ns >> self.shift) as usize;
        self.sums_ns.resize(self.sums_ns.len().max(at + 1), 0);
        add(&mut self.sums_ns[at], delay_ns);
    }

    #[inline]
    fn widen(&mut self, shift: u32) {
        if shift > self.shift {
            let joined = 1 << (shift - self.shift).min(PERIODS.ilog2());
            self.sums_ns =
                self.sums_ns.chunks(joined).map(|sums| total(sums.iter().copied())).collect();
            self.shift = shift;
        }
    }
}

fn shift_for(time_ns: u64) -> u32 {
    (u64::BITS - time_ns.leading_zeros()).saturating_sub(PERIODS.ilog2())
}

/// How late one rank was, by its own doing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lateness {
    pub(crate) curve: Curve,
    /// Its stretches of computation.
    pub stretches: u64,
}

impl Lateness {
    fn total_ns(&self) -> u64 {
        total(self.curve.sums_ns.iter().copied())
    }

    /// The mean over its stretches, if it has any.
    pub fn mean_ns(&self) -> Option<u64> {
        self.total_ns().checked_div(self.stretches)
    }

    /// The same in each of so many periods, as if its stretches were spread evenly.
    fn means_ns(&self, shift: u32, periods: usize) -> [f32; PERIODS] {
        let mut curve = self.curve.clone();
        curve.widen(shift);
        let stretches = self.stretches as f32 / periods as f32;
        std::array::from_fn(|at| curve.sums_ns.get(at).map_or(0.0, |&ns| ns as f32 / stretches))
    }
}

/// Ranks that behave alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// In order.
    pub ranks: Vec<u32>,
    /// The mean over their stretches.
    pub lateness_ns: u64,
}

/// The groups of a job of some length, the latest first. Ranks that differ by less than `noise_ns` are never told
/// apart.
///
/// Each new group is centred on the rank that is farthest from all the others' centres, so a
/// single odd rank among thousands is never sampled away.
pub fn groups(ranks: &[(u32, &Lateness)], length_ns: u64, noise_ns: u64) -> Vec<Group> {
    let ranks: Vec<_> = ranks.iter().filter(|(_, it)| it.stretches > 0).collect();
    let shift = ranks.iter().map(|(_, it)| it.curve.shift).fold(shift_for(length_ns), u32::max);
    let periods = (length_ns >> shift) as usize + 1;
    let curves: Vec<_> = ranks.iter().map(|(_, it)| it.means_ns(shift, periods)).collect();
    let distance = |a: usize, b: usize| {
        let squares = curves[a].iter().zip(&curves[b]).map(|(a, b)| f64::from(a - b).powi(2));
        (squares.sum::<f64>() / periods as f64).sqrt()
    };

    let Some(first) = (0..ranks.len()).min_by_key(|&at| ranks[at].1.mean_ns()) else {
        return Vec::new();
    };
    // For each rank: its distance from its group's centre, and that group.
    let mut nearest: Vec<(f64, usize)> =
        (0..ranks.len()).map(|at| (distance(at, first), 0)).collect();
    let farthest = |nearest: &[(f64, usize)]| {
        (0..nearest.len()).max_by(|&a, &b| nearest[a].0.total_cmp(&nearest[b].0)).unwrap_or(0)
    };
    let least = (nearest[farthest(&nearest)].0 * DISTINCT_PART.share()).max(noise_ns as f64);
    for group in 1..MAX_GROUPS {
        let centre = farthest(&nearest);
        if nearest[centre].0 <= least {
            break;
        }
        for (at, nearest) in nearest.iter_mut().enumerate() {
            *nearest = Some((distance(at, centre), group))
                .filter(|it| it.0 < nearest.0)
                .unwrap_or(*nearest);
        }
    }
    let group = |group| {
        let members =
            || ranks.iter().zip(&nearest).filter(|(_, it)| it.1 == group).map(|(rank, _)| **rank);
        let stretches = total(members().map(|(_, it)| it.stretches));
        let lateness_ns = total(members().map(|(_, it)| it.total_ns())).checked_div(stretches)?;
        Some(Group { ranks: members().map(|(rank, _)| rank).collect(), lateness_ns })
    };
    let mut groups: Vec<Group> = (0..MAX_GROUPS).filter_map(group).collect();
    groups.sort_by_key(|group| std::cmp::Reverse(group.lateness_ns));
    groups
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(delay_ns: impl Fn(u32, u64) -> u64) -> Vec<Vec<u32>> {
        let lateness = |rank: u32| {
            let mut curve = Curve::default();
            (0..500).for_each(|step| {
                curve.add(step << 20, delay_ns(rank, step) + (u64::from(rank) * 7 + step * 13) % 50)
            });
            Lateness { curve, stretches: 500 }
        };
        let all: Vec<Lateness> = (0..1000).map(lateness).collect();
        let groups = super::groups(&Vec::from_iter((0..).zip(&all)), 500 << 20, 100);
        groups.into_iter().map(|group| group.ranks).collect()
    }

    #[test]
    fn a_thousand_ranks_read_as_their_behaviours() {
        let found = groups(|rank, step| match rank {
            617 => 9000,
            0..64 if step < 250 => 8000,
            64..128 if step >= 250 => 7000,
            _ => 0,
        });
        assert_eq!(found[..3], [vec![617], (0..64).collect(), (64..128).collect()]);
        assert_eq!(found[3..].iter().map(Vec::len).collect::<Vec<_>>(), [871]);
    }

    #[test]
    fn jitter_makes_no_groups() {
        assert_eq!(groups(|_, _| 0).len(), 1);
    }
}
