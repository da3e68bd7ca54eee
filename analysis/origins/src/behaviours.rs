//! Groups ranks whose lateness is alike over the run, so that many read as a few.

/// The windows of steps in which each rank's lateness is averaged. Their width doubles as needed.
const WINDOWS: usize = 32;
const MAX_GROUPS: usize = 6;
/// A rank starts a group if it is this share of the widest spread away from every other group.
const DISTINCT: f64 = 0.25;

/// Ranks that behave alike.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// In order.
    pub ranks: Vec<u32>,
    /// The mean lateness of their events.
    pub lateness_ns: u64,
}

#[derive(Clone, Copy, Default)]
struct Window {
    total_ns: f64,
    count: u64,
}

impl Window {
    fn and(self, other: Self) -> Self {
        Self { total_ns: self.total_ns + other.total_ns, count: self.count + other.count }
    }

    fn mean_ns(self) -> Option<f64> {
        (self.count > 0).then(|| self.total_ns / self.count as f64)
    }
}

/// Each rank's lateness by step, in bounded memory.
pub struct Behaviours {
    ranks: Vec<[Window; WINDOWS]>,
    /// A window is 2 to this power steps wide.
    shift: u32,
}

impl Behaviours {
    /// For ranks `0..ranks`.
    pub fn new(ranks: u32) -> Self {
        Self { ranks: vec![Default::default(); ranks as usize], shift: 0 }
    }

    /// Takes an event's lateness.
    pub fn add(&mut self, rank: u32, step: u64, lateness_ns: u64) {
        while step >> self.shift >= WINDOWS as u64 {
            self.shift += 1;
            for windows in &mut self.ranks {
                *windows = std::array::from_fn(|at| {
                    windows
                        .get(2 * at)
                        .map_or(Window::default(), |first| first.and(windows[2 * at + 1]))
                });
            }
        }
        let window = &mut self.ranks[rank as usize][(step >> self.shift) as usize];
        *window = window.and(Window { total_ns: lateness_ns as f64, count: 1 });
    }

    fn whole(&self, rank: u32) -> Window {
        self.ranks[rank as usize].into_iter().fold(Window::default(), Window::and)
    }

    /// The mean lateness of a rank's events, if it has any.
    pub fn lateness_ns(&self, rank: u32) -> Option<u64> {
        self.whole(rank).mean_ns().map(|mean_ns| mean_ns as u64)
    }

    /// The events of the rank that has most.
    pub fn most_events(&self) -> u64 {
        (0..self.ranks.len() as u32).map(|rank| self.whole(rank).count).max().unwrap_or(0)
    }

    /// The latest group first. Ranks that differ by less than `noise_ns` are never told apart.
    ///
    /// Each new group is centred on the rank that is farthest from all the others' centres, so a
    /// single odd rank among thousands is never sampled away.
    pub fn groups(&self, noise_ns: u64) -> Vec<Group> {
        let ranks: Vec<u32> =
            (0..self.ranks.len() as u32).filter(|&rank| self.whole(rank).count > 0).collect();
        let curves: Vec<[f64; WINDOWS]> = ranks.iter().map(|&rank| self.curve(rank)).collect();
        let used = (0..WINDOWS)
            .rfind(|&at| self.ranks.iter().any(|windows| windows[at].count > 0))
            .map_or(1, |last| last + 1);
        let distance = |a: usize, b: usize| {
            (curves[a].iter().zip(&curves[b]).take(used).map(|(a, b)| (a - b).powi(2)).sum::<f64>()
                / used as f64)
                .sqrt()
        };

        let Some(first) = (0..ranks.len()).min_by_key(|&at| self.lateness_ns(ranks[at])) else {
            return Vec::new();
        };
        // For each rank: its distance from its group's centre, and that group.
        let mut nearest: Vec<(f64, usize)> =
            (0..ranks.len()).map(|at| (distance(at, first), 0)).collect();
        let farthest = |nearest: &[(f64, usize)]| {
            (0..nearest.len()).max_by(|&a, &b| nearest[a].0.total_cmp(&nearest[b].0)).unwrap_or(0)
        };
        let least = (nearest[farthest(&nearest)].0 * DISTINCT).max(noise_ns as f64);
        for group in 1..MAX_GROUPS {
            let centre = farthest(&nearest);
            if nearest[centre].0 <= least {
                break;
            }
            for (at, nearest) in nearest
                .iter_mut()
                .enumerate()
                .filter(|(at, nearest)| distance(*at, centre) < nearest.0)
            {
                *nearest = (distance(at, centre), group);
            }
        }
        let group = |group| {
            let ranks: Vec<u32> = ranks
                .iter()
                .zip(&nearest)
                .filter(|(_, nearest)| nearest.1 == group)
                .map(|(rank, _)| *rank)
                .collect();
            let lateness_ns = ranks
                .iter()
                .map(|&rank| self.whole(rank))
                .fold(Window::default(), Window::and)
                .mean_ns()? as u64;
            Some(Group { ranks, lateness_ns })
        };
        let mut groups: Vec<Group> = (0..MAX_GROUPS).filter_map(group).collect();
        groups.sort_by_key(|group| std::cmp::Reverse(group.lateness_ns));
        groups
    }

    /// A window without events repeats the one before.
    fn curve(&self, rank: u32) -> [f64; WINDOWS] {
        let mut last_ns = 0.0;
        self.ranks[rank as usize].map(|window| {
            last_ns = window.mean_ns().unwrap_or(last_ns);
            last_ns
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn groups(lateness_ns: impl Fn(u32, u64) -> u64) -> Vec<Vec<u32>> {
        let mut behaviours = Behaviours::new(1000);
        for step in 0..500 {
            (0..1000).for_each(|rank| {
                behaviours.add(
                    rank,
                    step,
                    lateness_ns(rank, step) + (u64::from(rank) * 7 + step * 13) % 50,
                )
            });
        }
        behaviours.groups(100).into_iter().map(|group| group.ranks).collect()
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
